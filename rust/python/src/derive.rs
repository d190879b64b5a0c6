//! The native half of `Encoding.with_tokens`.

use pyo3::prelude::*;
use tokmill_core::convert::{self, Matching};

use crate::encoding::Encoding;
use crate::gil::detached;

#[pymethods]
impl Encoding {
    /// Fills this encoding with `parent` and more tokens. `flags` are lstrip, rstrip, single_word and normalized.
    fn _derive(
        &self,
        py: Python,
        parent: &Self,
        tokens: Vec<String>,
        special: bool,
        flags: [Option<bool>; 4],
    ) -> PyResult<()> {
        let parent = parent.tokenizer()?;
        let [lstrip, rstrip, single_word, normalized] = flags;
        let matching = Matching {
            lstrip,
            rstrip,
            single_word,
            normalized,
        };
        let derive = || parent.derive(convert::with_tokens(parent.spec(), &tokens, special, matching)?);
        self.adopt(detached(py, derive)?)
    }
}
