//! Python's files and decoders as inputs of the corpus reader.

use std::io::{self, Read};
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyString};
use tokmill_corpus::{Blocks, Charset, Input, Source, standard_charset};

use super::arrow::one_chunk_of;
use super::errors::to_python;
use super::iterators::items_of;
use crate::shutdown::attach;
use crate::text::text_of;

/// Bytes that are asked of Python at a time.
const BLOCK: usize = 256 << 10;

struct PythonFile {
    /// A binary file's `read`, which gives fewer bytes than it is asked for only at the end.
    read: Py<PyAny>,
    block: Option<io::Cursor<PyBackedBytes>>,
    /// A terminal would wait for more, if it were read again after its end.
    is_last_block: bool,
}

impl Read for PythonFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(block) = &mut self.block {
            let len = block.read(buffer)?;
            if len > 0 || buffer.is_empty() || self.is_last_block {
                return Ok(len);
            }
        }
        attach(|py| self.next_block(py)).map_err(io::Error::other)?;
        self.read(buffer)
    }
}

impl PythonFile {
    fn next_block(&mut self, py: Python) -> PyResult<()> {
        let block = self.read.bind(py).call1((BLOCK,))?.cast_into::<PyBytes>()?;
        self.is_last_block = block.as_bytes().len() < BLOCK;
        self.block = Some(io::Cursor::new(block.into()));
        Ok(())
    }
}

/// From the standard name of a charset, or from a `_corpus.charsets.PythonDecoder`.
fn to_charset(charset: &Bound<PyAny>) -> PyResult<Charset> {
    if let Ok(name) = charset.cast::<PyString>() {
        let standard = standard_charset(name.to_str()?);
        return standard
            .map(Charset::Standard)
            .ok_or_else(|| PyValueError::new_err(format!("{name:?} is not a standard charset")));
    }
    let decode = charset.getattr("decode")?.unbind();
    let decoder = move |block: &[u8], is_last: bool| {
        let text = attach(|py| {
            let text = decode.bind(py).call1((block, is_last))?.cast_into::<PyString>()?;
            PyResult::Ok(text_of(&text)?.to_string_lossy())
        });
        text.map_err(io::Error::other)
    };
    Ok(Charset::Other {
        decoder: Box::new(decoder),
        is_utf32: charset.getattr("is_utf32")?.extract()?,
    })
}

/// The standard name of a charset that browsers know by this label.
#[pyfunction]
pub fn standard_charset_name(label: &Bound<PyString>) -> Option<&'static str> {
    Some(standard_charset(&label.to_string_lossy())?.name())
}

enum State {
    Unread(Input),
    Iterating(Blocks),
    Taken,
}

/// Iterates over a file's text, a block at a time. Or it is handed, unread, to a method that reads all of it.
#[pyclass(module = "tokmill._native")]
pub struct TextReader {
    /// Never locked: it is in a mutex because a Python object must be `Sync`.
    state: Mutex<State>,
    keeps_bom: bool,
}

impl TextReader {
    fn take(&mut self) -> State {
        std::mem::replace(
            self.state.get_mut().unwrap_or_else(PoisonError::into_inner),
            State::Taken,
        )
    }

    pub fn take_blocks(&mut self) -> PyResult<Blocks> {
        match self.take() {
            State::Unread(input) => Blocks::open(input, self.keeps_bom).map_err(to_python),
            State::Iterating(blocks) => Ok(blocks),
            State::Taken => Err(already_read()),
        }
    }

    fn take_input(&mut self) -> PyResult<Input> {
        match self.take() {
            State::Unread(input) => Ok(input),
            _ => Err(already_read()),
        }
    }
}

fn already_read() -> PyErr {
    PyRuntimeError::new_err("this TextReader has been read")
}

#[pymethods]
impl TextReader {
    #[new]
    fn new(read: Py<PyAny>, name: String, charset: &Bound<PyAny>, keeps_bom: bool) -> PyResult<Self> {
        let file = PythonFile {
            read,
            block: None,
            is_last_block: false,
        };
        let input = Input::Reader {
            name,
            bytes: Box::new(file),
            charset: to_charset(charset)?,
        };
        Ok(Self {
            state: Mutex::new(State::Unread(input)),
            keeps_bom,
        })
    }

    fn __iter__(this: PyRef<Self>) -> PyRef<Self> {
        this
    }

    fn __next__(&mut self) -> PyResult<Option<String>> {
        let mut blocks = self.take_blocks()?;
        let mut text = String::new();
        let has_more = blocks.read_into(&mut text).map_err(to_python)?;
        self.state = Mutex::new(State::Iterating(blocks));
        Ok((has_more || !text.is_empty()).then_some(text))
    }
}

/// From a `_corpus.reading.Documents`.
pub fn to_source(documents: &Bound<PyAny>) -> PyResult<Source> {
    let (name, format, content): (String, String, Bound<PyAny>) = documents.extract()?;
    if format == "parquet" {
        let columns = items_of(&content, one_chunk_of)?;
        return Ok(Source::Columns(name.into(), Box::new(columns)));
    }
    let input = content.cast::<TextReader>()?.try_borrow_mut()?.take_input()?;
    Ok(if format == "jsonl" {
        Source::Jsonl(input, 0..u64::MAX)
    } else {
        Source::Text(input)
    })
}
