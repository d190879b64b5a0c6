//! A stream of bytes as text, a block at a time.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use pyo3::exceptions::{PyUnicodeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tokmill_core::Tokenizer;

/// It starts as that of UTF-16 does, so the decoder would misread the file and not complain.
const UTF_32_BOM: &[u8] = b"\xff\xfe\0\0";

/// Iterates over a file's text. A BOM overrides the charset, and bytes that do not fit it are an error.
#[pyclass(module = "tokmill._native")]
pub struct TextReader {
    /// A binary file's `read`, which gives fewer bytes than it is asked for only at the end.
    read: Py<PyAny>,
    name: String,
    decoder: Decoder,
    keeps_bom: bool,
    offset: usize,
    ended: bool,
}

impl TextReader {
    /// Appends the next `size` bytes to `text`, and says whether more may follow.
    pub fn read_into(&mut self, text: &mut String, size: usize) -> PyResult<bool> {
        if !self.ended {
            Python::attach(|py| {
                let block = self.read.bind(py).call1((size,))?;
                let block = block.cast::<PyBytes>()?.as_bytes();
                self.ended = block.len() < size;
                self.decode(block, text)
            })?;
        }
        Ok(!self.ended)
    }

    fn decode(&mut self, block: &[u8], text: &mut String) -> PyResult<()> {
        if self.offset == 0 && block.starts_with(UTF_32_BOM) {
            return Err(PyValueError::new_err(format!(
                "{}: this is UTF-32: save it as UTF-8",
                self.name
            )));
        }
        if self.keeps_bom && self.offset == 0 && Encoding::for_bom(block).is_some() {
            text.push('\u{feff}');
        }
        text.reserve(
            self.decoder
                .max_utf8_buffer_length_without_replacement(block.len())
                .expect("a block is small"),
        );
        let (result, used) = self
            .decoder
            .decode_to_string_without_replacement(block, text, self.ended);
        self.offset += used;
        let DecoderResult::Malformed(length, past) = result else {
            return Ok(());
        };
        let (at, charset) = (self.offset - usize::from(length + past), self.decoder.encoding().name());
        Err(PyUnicodeError::new_err(format!(
            "{}: the bytes at offset {at} are not {charset}",
            self.name
        )))
    }
}

#[pymethods]
impl TextReader {
    #[new]
    #[pyo3(signature = (read, name, charset = None, keeps_bom = false))]
    fn new(read: Py<PyAny>, name: String, charset: Option<&str>, keeps_bom: bool) -> PyResult<Self> {
        let known = |label: &str| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                PyValueError::new_err(format!(
                    "{label:?} is not a charset, such as latin1, utf-16le, gbk or shift_jis"
                ))
            })
        };
        let decoder = charset.map_or(Ok(UTF_8), known)?.new_decoder();
        Ok(Self {
            read,
            name,
            decoder,
            keeps_bom,
            offset: 0,
            ended: false,
        })
    }

    /// The standard name, which `new` may have been given another label for.
    #[getter]
    fn charset(&self) -> &'static str {
        self.decoder.encoding().name()
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self) -> PyResult<Option<String>> {
        let mut text = String::new();
        Ok((self.read_into(&mut text, Tokenizer::SECTION)? || !text.is_empty()).then_some(text))
    }
}
