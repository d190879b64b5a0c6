//! The core's errors as Python's exceptions.

use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::Error;

use crate::shutdown::attach;

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) | Error::Unsupported(message) | Error::Unencodable(message) => {
            PyValueError::new_err(message)
        }
        Error::DisallowedSpecial(token) => attach(|py| disallowed(&PyString::new(py, &token))),
        Error::InText(index, error) => attach(|py| in_text(py, to_python(*error), index)),
        Error::UnknownId(_) => PyKeyError::new_err(error.to_string()),
        Error::Stopped => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Starts the message of one of our own errors with the index of the text that it is about.
pub fn in_text(py: Python, error: PyErr, index: usize) -> PyErr {
    let class = error.get_type(py);
    if !class.is(py.get_type::<PyValueError>()) && !class.is(py.get_type::<PyTypeError>()) {
        return error;
    }
    PyErr::from_type(class, format!("text {index}: {}", error.value(py)))
}

/// Programs look for "disallowed special token" in this message, as tiktoken words it.
#[pyfunction(name = "disallowed_special_error")]
pub fn disallowed(token: &Bound<PyString>) -> PyErr {
    PyValueError::new_err(format!(
        "Encountered text corresponding to disallowed special token {token:?}.\n\
         To encode it as that token, pass allowed_special={{{token:?}}}. To encode it as ordinary text, pass \
         disallowed_special=() or call encode_ordinary."
    ))
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for tokmill_core::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}

/// A panic is a bug of ours, but must not pass a server's `except Exception`, as PyO3's own class for it would.
pub fn make_panics_ordinary(module: &Bound<PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<PanicException>();
    class.setattr("__bases__", (module.py().get_type::<PyRuntimeError>(),))?;
    module.add("PanicException", class)
}
