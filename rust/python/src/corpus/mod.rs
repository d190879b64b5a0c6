//! Corpora: shards and Arrow columns.

mod arrow;
mod batches;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use tokmill_corpus::Error;

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(batches::is_seekable, module)?)?;
    module.add_class::<batches::MegatronIndex>()
}

fn to_python(error: Error) -> PyErr {
    match error {
        Error::Core(error) => crate::errors::to_python(error),
        Error::File(path, error) => match error.raw_os_error() {
            // On Windows the number is no errno, and Python derives that from the fourth argument.
            Some(number) => PyOSError::new_err((number, error.kind().to_string(), path.into_os_string(), number)),
            None => PyValueError::new_err(format!("{} is damaged or cut short: {error}", path.display())),
        },
        Error::Caller(error) => *error.downcast().expect("only `from_python` makes these"),
    }
}

fn from_python(error: PyErr) -> Error {
    Error::Caller(Box::new(error))
}
