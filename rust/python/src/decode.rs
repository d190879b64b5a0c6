//! `Encoding`'s methods from tokens to text.

use std::borrow::Cow;
use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};
use tokmill_core::Skip;

use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::{gil, ints};

impl Encoding {
    #[inline]
    fn decoded(&self, tokens: &Bound<PyAny>, special: bool, unknown: bool) -> PyResult<Cow<'_, [u8]>> {
        let decoder = self.tokenizer()?.decoding();
        let ids = ints::from_python(tokens, unknown)?;
        let skip = Skip { special, unknown };
        if let Some(bytes) = decoder.find(&ids, skip) {
            return Ok(bytes.into());
        }
        let mut bytes = Vec::new();
        gil::run(tokens.py(), ids.len(), || decoder.decode_into(&ids, skip, &mut bytes))?;
        Ok(bytes.into())
    }
}

#[pymethods]
impl Encoding {
    /// The text of some token IDs. Tokens may end inside a character, and `errors` then works as in `bytes.decode`.
    ///
    /// An ID that no token has raises KeyError, unless `skip_unknown` is set.
    ///
    /// >>> enc.decode([31373, 995])
    /// 'hello world'
    #[pyo3(signature = (tokens, errors = "replace", *, skip_special_tokens = false, skip_unknown = false))]
    fn decode<'py>(
        &self,
        tokens: &Bound<'py, PyAny>,
        errors: &str,
        skip_special_tokens: bool,
        skip_unknown: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let py = tokens.py();
        let bytes = self.decoded(tokens, skip_special_tokens, skip_unknown)?;
        PyString::from_bytes(py, &bytes)
            .or_else(|_| PyString::from_encoded_object(&PyBytes::new(py, &bytes), None, Some(&CString::new(errors)?)))
    }

    fn _token_starts(&self, tokens: &Bound<PyAny>) -> PyResult<Vec<usize>> {
        self.tokenizer()?
            .decoding()
            .token_starts(&ints::from_python(tokens, false)?)
            .or_raise()
    }

    /// The bytes of some token IDs.
    #[pyo3(signature = (tokens, *, skip_special_tokens = false, skip_unknown = false))]
    fn decode_bytes(
        &self,
        tokens: &Bound<PyAny>,
        skip_special_tokens: bool,
        skip_unknown: bool,
    ) -> PyResult<Cow<'_, [u8]>> {
        self.decoded(tokens, skip_special_tokens, skip_unknown)
    }
}
