//! The parts of a GGUF model that Python asks for before it opens the tokenizer.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use pyo3::prelude::*;
use tokmill_core::formats::gguf;

use crate::spec::named;

/// A GGUF file with only the tokenizer of the model at `path`. None if that is another kind of file, or unreadable, or a
/// pipe, whose start cannot be read twice.
#[pyfunction]
pub fn gguf_tokenizer(py: Python, path: PathBuf) -> PyResult<Option<Vec<u8>>> {
    let open = || {
        let mut file = path.is_file().then(|| File::open(&path))?.ok()?;
        let mut magic = [0; gguf::MAGIC.len()];
        file.read_exact(&mut magic).ok()?;
        (magic == gguf::MAGIC).then_some(gguf::MAGIC.chain(file))
    };
    named(py, &path.to_string_lossy(), |_| {
        open().map(gguf::tokenizer_of).transpose()
    })
}

/// The name and the source of each chat template.
#[pyfunction]
pub fn gguf_templates(py: Python, name: &str, file: &[u8]) -> PyResult<Vec<(String, String)>> {
    named(py, name, |_| gguf::chat_templates(file))
}
