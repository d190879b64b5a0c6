//! Reads a `str` where Python keeps it.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::string::PyStringData;
use pyo3::types::{PyIterator, PyList, PyString};
use tokmill_core::Text;

use crate::arguments::{items, type_name};
use crate::gil::{SIGNALS_EVERY, heeding_signals};

/// The text may be read without the GIL: a `str` never changes, and the borrow keeps it alive.
#[inline(always)]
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

/// The members of an iterable, held so that another thread cannot free them. An error calls each a `noun`.
pub fn strings<'py>(members: Bound<'py, PyIterator>, noun: &str) -> PyResult<Vec<Bound<'py, PyString>>> {
    let mut strings = Vec::new();
    for member in heeding_signals(members.py(), members) {
        let string = member??.cast_into().map_err(|error| {
            let got = type_name(&error.into_inner());
            PyTypeError::new_err(format!("{noun} {}: expected a str, and got {got}", strings.len()))
        })?;
        strings.push(string);
    }
    Ok(strings)
}

/// The texts of one of tiktoken's batch calls, which read one `str` as a batch of characters.
pub fn tiktokens_batch<'py>(texts: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    match of_short_list(texts) {
        Some(strings) => Ok(strings),
        None => strings(items(texts, "texts")?, "text"),
    }
}

/// Spares a small batch the iterator. `None` unless it is a list of `str`s, and the general way then finds out why.
fn of_short_list<'py>(texts: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyString>>> {
    let list = texts
        .cast_exact::<PyList>()
        .ok()
        .filter(|list| list.len() < SIGNALS_EVERY)?;
    let mut strings = Vec::with_capacity(list.len());
    for member in list {
        strings.push(member.cast_into().ok()?);
    }
    Some(strings)
}

/// The texts of any other batch call.
pub fn batch<'py>(texts: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    if texts.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(
            "expected several texts, and got one str: put it in a list",
        ));
    }
    tiktokens_batch(texts)
}

/// A text that is split into words.
pub fn words<'py>(words: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyString>>> {
    if words.is_instance_of::<PyString>() {
        return Err(PyTypeError::new_err(
            "with is_split_into_words, each text is a list of words, and this is a str",
        ));
    }
    strings(items(words, "words")?, "word")
}

pub fn texts_of<'a>(strings: &'a [Bound<PyString>]) -> PyResult<Vec<Text<'a>>> {
    let mut texts = Vec::with_capacity(strings.len());
    for string in strings {
        texts.push(text_of(string)?);
    }
    Ok(texts)
}
