//! The corpus reader's errors as Python's exceptions, and those of Python code that it calls on their way through it.

use std::io;
use std::path::PathBuf;

use pyo3::exceptions::{PyOSError, PyUnicodeError, PyValueError};
use pyo3::prelude::*;
use tokmill_corpus::Error;

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Core(error) => crate::errors::to_python(error),
        Error::File(path, error) => error.downcast().unwrap_or_else(|error| file_error(path, &error)),
        Error::NotText(message) => PyUnicodeError::new_err(message),
        Error::Caller(error) => *error.downcast().expect("only `from_python` makes these"),
    }
}

pub fn from_python(error: PyErr) -> Error {
    Error::Caller(Box::new(error))
}

fn file_error(path: PathBuf, error: &io::Error) -> PyErr {
    match error.raw_os_error() {
        // On Windows the number is no errno, and Python derives that from the fourth argument.
        Some(number) => PyOSError::new_err((number, error.kind().to_string(), path.into_os_string(), number)),
        None => PyValueError::new_err(format!("{} is damaged or cut short: {error}", path.display())),
    }
}
