//! `Encoding.stream_decoder`, and what it returns.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use tokmill_core::{Skip, decode};

use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::ints;

/// Decodes one stream of IDs. The parts that `push` and then `flush` return, joined, are what `decode` gives.
#[pyclass(module = "tokmill._native")]
pub struct StreamDecoder {
    decoder: decode::StreamDecoder,
    skip_unknown: bool,
}

#[pymethods]
impl StreamDecoder {
    /// The text that this ID completes, which may be none.
    fn push(&mut self, id: &Bound<PyAny>) -> PyResult<String> {
        let mut text = String::new();
        match id.extract::<u32>() {
            Err(error) if self.skip_unknown && error.is_instance_of::<PyOverflowError>(id.py()) => {}
            id => self.decoder.push(id?, &mut text).or_raise()?,
        }
        Ok(text)
    }

    /// The text that was held back. Call it when the stream has ended.
    fn flush(&mut self) -> PyResult<String> {
        let mut text = String::new();
        self.decoder.flush(&mut text).or_raise()?;
        Ok(text)
    }
}

#[pymethods]
impl Encoding {
    /// A decoder for IDs that come one at a time. With the IDs of a `prompt`, it gives the text that follows that.
    ///
    /// >>> decoder = enc.stream_decoder()
    /// >>> [decoder.push(id) for id in enc.encode("hi 😀")]
    /// ['hi', ' ', '😀']
    #[pyo3(signature = (prompt = None, *, skip_special_tokens = false, skip_unknown = false))]
    fn stream_decoder(
        &self,
        prompt: Option<&Bound<PyAny>>,
        skip_special_tokens: bool,
        skip_unknown: bool,
    ) -> PyResult<StreamDecoder> {
        let prompt = prompt
            .map(|ids| ints::from_python(ids, skip_unknown))
            .transpose()?
            .unwrap_or_default();
        let (decoding, skip) = (
            self.tokenizer()?.decoding(),
            Skip {
                special: skip_special_tokens,
                unknown: skip_unknown,
            },
        );
        let decoder = decode::StreamDecoder::new(decoding, &prompt, skip).or_raise()?;
        Ok(StreamDecoder { decoder, skip_unknown })
    }
}
