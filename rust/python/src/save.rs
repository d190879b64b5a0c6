//! An `Encoding` as the content of files, and as the parts of a pickle.

use std::ffi::CString;

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use tokmill_core::formats::Warnings;
use tokmill_core::spec::Dialect;
use tokmill_core::{Tokenizer, convert};

use crate::encoding::Encoding;
use crate::errors::detached;

/// The frame that called `Encoding.save`, counted from the one that calls `_files`.
const CALLER_OF_SAVE: i32 = 3;

fn files(tokenizer: &Tokenizer, format: &str, warnings: &mut Warnings) -> tokmill_core::Result<Vec<Vec<u8>>> {
    Ok(match format {
        "ranks" => vec![convert::rank_file(tokenizer)?],
        "merges" => convert::merges_and_vocab(tokenizer, warnings)?.into(),
        "wordpiece" => vec![convert::wordpiece_vocab(tokenizer, warnings)?],
        "sentencepiece" => vec![convert::sentencepiece_model(tokenizer)?],
        _ => vec![convert::tokenizer_json(tokenizer)?],
    })
}

#[pymethods]
impl Encoding {
    /// The content of each file of a format in `_save.Format`. `place` starts each message.
    fn _files(&self, py: Python, format: &str, place: &str) -> PyResult<Vec<Vec<u8>>> {
        let tokenizer = self.tokenizer()?;
        let mut warnings = Warnings::new();
        let files = detached(py, || {
            files(tokenizer, format, &mut warnings)
                .map_err(|error| error.within(format!("{place} cannot hold this encoding exactly")))
        })?;
        for warning in warnings {
            let message = CString::new(format!("{place}: {warning}"))?;
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, CALLER_OF_SAVE)?;
        }
        Ok(files)
    }

    /// The added tokens of a rank table that are not special, for which tiktoken's state has no place.
    fn _ordinary_pairs(&self) -> PyResult<Vec<(&str, u32)>> {
        let spec = self.tokenizer()?.spec();
        if spec.dialect() != Dialect::Tiktoken {
            return Ok(Vec::new());
        }
        let ordinary = spec.added.iter().filter(|token| !token.special);
        Ok(ordinary.map(|token| (&*token.content, token.id)).collect())
    }
}
