//! The native half of `accelerate`: a tokenizers backend's `encode_batch` and `decode`.
//!
//! A call that we cannot answer exactly gives None, and Python hands it to tokenizers, whose errors it then has too.

mod inputs;
mod rows;
mod tables;

use pyo3::prelude::*;
use pyo3::types::PyModule;
use tokmill_core::Skip;
use tokmill_core::formats::huggingface::live;

use crate::encoding::Encoding;
use crate::{gil, ints};

#[pymethods]
impl Encoding {
    /// Fills this encoding with `base`, and the added tokens and the post-processor that the JSON texts describe.
    fn _complete(&self, py: Python, base: &Self, added_tokens: &str, post_processor: &str) -> PyResult<()> {
        let base = base.tokenizer()?;
        let derive = || base.derive(live::complete(base.spec(), added_tokens, post_processor)?);
        self.adopt(gil::detached(py, derive)?)
    }

    fn _model_size(&self) -> PyResult<usize> {
        Ok(self.tokenizer()?.spec().vocab.count())
    }

    fn _takes_pairs(&self) -> PyResult<bool> {
        Ok(!self.tokenizer()?.spec().framing.pair.is_empty())
    }

    /// tokenizers' `decode`, for a list or a tuple of plain `int`s.
    fn _decode_as_tokenizers(&self, ids: &Bound<PyAny>, skip_special_tokens: bool) -> PyResult<Option<String>> {
        let py = ids.py();
        let decoder = self.tokenizer()?.decoding();
        let Some(ids) = ints::of_plain_ints(ids) else {
            return Ok(None);
        };
        let skip = Skip {
            special: skip_special_tokens,
            unknown: true,
        };
        gil::run(py, ids.len(), || Ok(decoder.decode(&ids, skip).ok()))
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<rows::Rows>()?;
    module.add_function(wrap_pyfunction!(rows::encode_rows, module)?)?;
    module.add_function(wrap_pyfunction!(tables::table_of, module)?)
}
