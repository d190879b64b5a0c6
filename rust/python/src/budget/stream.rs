//! `Encoding.stream_decoder`, and what it returns.

use std::borrow::Cow;

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use tokmill_core::{Skip, decode};

use crate::encoding::Encoding;
use crate::errors::OrRaise;
use crate::{gil, ints};

/// Decodes one stream of IDs. The parts that `push` and then `flush` return, joined, are what `decode` gives.
#[pyclass(module = "tokmill._native")]
pub struct StreamDecoder {
    decoder: decode::StreamDecoder,
    skip_unknown: bool,
    /// The IDs so far, all of which some decoders leave for `flush`.
    count: usize,
}

#[pymethods]
impl StreamDecoder {
    /// The text that this ID completes, which may be none.
    fn push(&mut self, id: &Bound<PyAny>) -> PyResult<Cow<'_, str>> {
        match ints::id_from_python(id) {
            Ok(id) => {
                self.count = self.count.saturating_add(1);
                self.decoder.push(id).or_raise()
            }
            Err(error) if self.skip_unknown && error.is_instance_of::<PyOverflowError>(id.py()) => Ok("".into()),
            Err(error) => Err(error),
        }
    }

    /// The text that was held back. Call it when the stream has ended.
    fn flush(&mut self, py: Python) -> PyResult<String> {
        gil::run(py, self.count, || self.decoder.flush())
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
        py: Python,
        prompt: Option<&Bound<PyAny>>,
        skip_special_tokens: bool,
        skip_unknown: bool,
    ) -> PyResult<StreamDecoder> {
        let decoder = self.tokenizer()?.decoding();
        let prompt = match prompt {
            Some(ids) => ints::from_python(ids, skip_unknown)?,
            None => Vec::new(),
        };
        let skip = Skip {
            special: skip_special_tokens,
            unknown: skip_unknown,
        };
        Ok(StreamDecoder {
            decoder: gil::run(py, prompt.len(), || decode::StreamDecoder::new(decoder, &prompt, skip))?,
            skip_unknown,
            count: prompt.len(),
        })
    }
}
