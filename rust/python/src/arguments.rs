//! Checks of arguments, whose errors name the cause.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList, PyMapping};

use crate::shutdown::protect_thread;

pub fn type_name(value: &Bound<PyAny>) -> String {
    value
        .get_type()
        .name()
        .map_or_else(|_| "an object".into(), |name| name.to_string())
}

/// Iterates over an argument that is meant as a list of `what`. A mapping or a table would give its keys.
pub fn items<'py>(value: &Bound<'py, PyAny>, what: &str) -> PyResult<Bound<'py, PyIterator>> {
    protect_thread();
    if !value.is_exact_instance_of::<PyList>()
        && (value.cast::<PyMapping>().is_ok() || value.get_type().hasattr(intern!(value.py(), "columns"))?)
    {
        let message = format!(
            "expected a list of {what}, and got {}: pass its values or a column",
            type_name(value)
        );
        return Err(PyTypeError::new_err(message));
    }
    value.try_iter()
}

pub fn natural(name: &str, value: i64) -> PyResult<usize> {
    usize::try_from(value).map_err(|_| PyValueError::new_err(format!("{name} must not be negative, and is {value}")))
}

/// Which of the words that an argument may be it is.
pub fn choose<T: Copy>(name: &str, given: &str, choices: &[(&str, T)]) -> PyResult<T> {
    if let Some(&(_, value)) = choices.iter().find(|&&(word, _)| word == given) {
        return Ok(value);
    }
    let words: Vec<String> = choices.iter().map(|(word, _)| format!("{word:?}")).collect();
    let words = words.join(" or ");
    Err(PyValueError::new_err(format!("{name} must be {words}, not {given:?}")))
}
