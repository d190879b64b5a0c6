//! Token IDs from Python.

use numpy::{Element, PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyOverflowError, PyTypeError};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use crate::arguments::{items, type_name};
use crate::gil::heeding_signals;
use crate::immortal::Immortals;

/// One ID. The error for an integer that no ID could be names it.
pub fn id_from_python(token: &Bound<PyAny>) -> PyResult<u32> {
    token.extract().map_err(|error: PyErr| {
        if !error.is_instance_of::<PyOverflowError>(token.py()) {
            return error;
        }
        PyOverflowError::new_err(format!("{token} is out of range: a token ID is from 0 to {}", u32::MAX))
    })
}

/// Reads any iterable of integers. With `lenient`, one that no ID could be, such as -100, is left out.
pub fn from_python(tokens: &Bound<PyAny>, lenient: bool) -> PyResult<Vec<u32>> {
    let py = tokens.py();
    if let Some(ids) = of_plain_ints(tokens).or_else(|| of_array(tokens, lenient)) {
        return Ok(ids);
    }
    let mut ids = Vec::new();
    for token in heeding_signals(py, items(tokens, "token IDs")?.zip(0usize..)) {
        let (token, index) = token?;
        let token = token?;
        match id_from_python(&token) {
            Ok(id) => ids.push(id),
            Err(error) if error.is_instance_of::<PyOverflowError>(py) && lenient => {}
            Err(error) if error.is_instance_of::<PyOverflowError>(py) => {
                return Err(PyOverflowError::new_err(format!("token {index}: {}", error.value(py))));
            }
            Err(error) if error.is_instance_of::<PyTypeError>(py) => {
                let message = format!("token {index}: expected an integer, and got {}", type_name(&token));
                return Err(PyTypeError::new_err(message));
            }
            Err(error) => return Err(error),
        }
    }
    Ok(ids)
}

/// `None` unless it is a list or a tuple of exact `int`s in range. The general way then finds out what is wrong.
fn of_plain_ints(tokens: &Bound<PyAny>) -> Option<Vec<u32>> {
    if let Ok(list) = tokens.cast_exact::<PyList>() {
        return pyo3::sync::critical_section::with_critical_section(list, || {
            // SAFETY: `at` is in range. The list is locked, and no Python code runs here that could change it.
            of_objects((0..list.len()).map(|at| unsafe { ffi::PyList_GET_ITEM(list.as_ptr(), at as isize) }))
        });
    }
    let tuple = tokens.cast_exact::<PyTuple>().ok()?;
    of_objects(tuple.as_slice().iter().map(Bound::as_ptr))
}

#[inline(always)]
fn of_objects(objects: impl Iterator<Item = *mut ffi::PyObject>) -> Option<Vec<u32>> {
    let ints = Immortals::now();
    let mut all_bits = 0;
    let read = |object| {
        // SAFETY: its container keeps the object alive, and reading an exact `int` runs no Python code. An overflow is -1.
        let value = unsafe {
            match ints.recognize(object) {
                Some(id) => id.into(),
                None if ffi::PyLong_CheckExact(object) != 0 => ffi::PyLong_AsLongLongAndOverflow(object, &mut 0),
                None => -1,
            }
        };
        all_bits |= value;
        value as u32
    };
    let ids = objects.map(read).collect();
    u32::try_from(all_bits).is_ok().then_some(ids)
}

/// `None` unless it is a NumPy array of a usual type, laid out as a slice is. The general way reads any other.
fn of_array(tokens: &Bound<PyAny>, lenient: bool) -> Option<Vec<u32>> {
    // The name is looked at first, because a cast would import NumPy. A subclass may hide some items.
    if tokens.get_type().name().ok()? != "ndarray" {
        return None;
    }
    of_typed_array::<i64>(tokens, lenient)
        .or_else(|| of_typed_array::<u32>(tokens, lenient))
        .or_else(|| of_typed_array::<i32>(tokens, lenient))
        .or_else(|| of_typed_array::<u16>(tokens, lenient))
}

fn of_typed_array<T: Element + Copy + Into<i64>>(tokens: &Bound<PyAny>, lenient: bool) -> Option<Vec<u32>> {
    let array = tokens
        .cast::<PyArray1<T>>()
        .ok()
        .filter(|array| array.data().is_aligned())?;
    let array = array.try_readonly().ok()?;
    let values = array.as_slice().ok()?.iter().map(|&value| value.into());
    let all_bits = values.clone().fold(0, |bits, value: i64| bits | value);
    if u32::try_from(all_bits).is_ok() {
        return Some(values.map(|value| value as u32).collect());
    }
    lenient.then(|| values.filter_map(|value| value.try_into().ok()).collect())
}
