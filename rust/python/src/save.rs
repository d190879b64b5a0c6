//! An `Encoding` as the content of files, and as the parts of a pickle.

use std::collections::BTreeMap;
use std::ffi::CString;

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;
use tokmill_core::convert;
use tokmill_core::formats::{Warnings, remainder};
use tokmill_core::spec::Dialect;

use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::gil::detached;
use crate::spec::FileFormat;

/// The frame that called `Encoding.save`, counted from the one that calls `_files`.
const CALLER_OF_SAVE: i32 = 3;

#[pymethods]
impl Encoding {
    /// The content of each file of a format. `place` starts each message.
    fn _files(&self, py: Python, format: FileFormat, place: &str) -> PyResult<Vec<Vec<u8>>> {
        let tokenizer = self.tokenizer()?;
        let mut warnings = Warnings::new();
        let files = detached(py, || {
            convert::files(tokenizer, format.0, &mut warnings)
                .map_err(|error| error.within(format!("{place} cannot hold this encoding exactly")))
        })?;
        for warning in warnings {
            let message = CString::new(format!("{place}: {warning}"))?;
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &message, CALLER_OF_SAVE)?;
        }
        Ok(files)
    }

    /// What `_own_file` has no place for, if anything.
    fn _remainder(&self) -> PyResult<Option<String>> {
        remainder::write(self.tokenizer()?.spec()).or_raise()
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

    /// The same for `lstrip`, `rstrip`, `single_word` and `normalized`, by token, where any is set.
    fn _token_flags(&self) -> PyResult<BTreeMap<&str, [bool; 4]>> {
        let spec = self.tokenizer()?.spec();
        let mut by_token = BTreeMap::new();
        for token in &spec.added {
            let flags = [token.lstrip, token.rstrip, token.single_word, token.normalized];
            if spec.dialect() == Dialect::Tiktoken && flags.contains(&true) {
                by_token.insert(token.content.as_str(), flags);
            }
        }
        Ok(by_token)
    }
}
