//! Corpora: files, folders, shards and Arrow columns.

mod arrow;
mod batches;
mod errors;
mod iterators;
mod reader;
mod streams;

use std::ffi::OsString;
use std::path::PathBuf;

pub use errors::to_python;
pub use iterators::items_of;
use pyo3::prelude::*;
pub use reader::to_source;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(batches::is_seekable, module)?)?;
    module.add_function(wrap_pyfunction!(reader::standard_charset_name, module)?)?;
    module.add_function(wrap_pyfunction!(walk_folder, module)?)?;
    module.add_class::<reader::TextReader>()?;
    module.add_class::<batches::MegatronIndex>()
}

/// The files of a folder, and a message for each thing that could not be read.
///
/// It keeps the GIL, because the walk reads the environment.
#[pyfunction]
fn walk_folder(py: Python, folder: PathBuf, everything: bool) -> PyResult<(Vec<OsString>, Vec<String>)> {
    let mut files = Vec::new();
    let mut failures = Vec::new();
    for entry in tokmill_corpus::walk_folder(&folder, everything)? {
        py.check_signals()?;
        match entry {
            Ok(file) => files.push(file.into()),
            Err(failure) => failures.push(failure),
        }
    }
    Ok((files, failures))
}
