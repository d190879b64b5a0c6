//! Reads a `str` where Python keeps it.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;
use pyo3::types::string::PyStringData;
use tokmill_core::Text;

use crate::errors::heeding_signals;

/// The text may be read without the GIL: a `str` never changes, and the borrow keeps it alive.
#[inline]
pub fn text_of<'a>(string: &'a Bound<PyString>) -> PyResult<Text<'a>> {
    // Only an ASCII string has its characters right after the shortest header. CPython 3.14 exports no other test.
    let ascii_at = string.as_ptr().addr() + size_of::<pyo3::ffi::PyASCIIObject>();
    // SAFETY: `data` relies on the layout of CPython's bit fields. The tests hold it to `str.encode` for every width.
    Ok(match unsafe { string.data() }? {
        PyStringData::Ucs1(units) if units.as_ptr().addr() == ascii_at => {
            // SAFETY: ASCII is UTF-8.
            Text::Utf8(unsafe { str::from_utf8_unchecked(units) })
        }
        PyStringData::Ucs1(units) => Text::Latin1(units),
        PyStringData::Ucs2(units) => Text::Ucs2(units),
        PyStringData::Ucs4(units) => Text::Ucs4(units),
    })
}

/// The members of an iterable, held so that another thread cannot free them.
pub fn strings<'py>(texts: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    heeding_signals(texts.py(), texts.try_iter()?)
        .map(|text| Ok(text??.cast_into()?))
        .collect()
}

/// `strings`, for the calls that need not copy tiktoken's reading of one `str` as a batch of characters.
pub fn batch<'py>(texts: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    if texts.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(
            "expected several texts, and got one str: put it in a list",
        ));
    }
    strings(texts)
}

pub fn texts_of<'a>(strings: &'a [Bound<PyString>]) -> PyResult<Vec<Text<'a>>> {
    strings.iter().map(text_of).collect()
}
