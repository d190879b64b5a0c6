//! Lists of token IDs, to and from Python.

use numpy::PyArrayMethods;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::errors::{SIGNALS_EVERY, heeding_signals};
use crate::immortal::Immortals;

/// Equals `PyList::new(py, ids)`.
#[inline]
pub fn to_list<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let ints = Immortals::now();
    // SAFETY: `PyList_New` gives a new list, with as many null slots as asked for, to which nothing else refers.
    let (list, slots) = unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(ids.len() as ffi::Py_ssize_t))?;
        let first = (*list.as_ptr().cast::<ffi::PyListObject>()).ob_item;
        (
            list.cast_into_unchecked::<PyList>(),
            std::slice::from_raw_parts_mut(first, ids.len()),
        )
    };
    for (slots, ids) in slots.chunks_mut(SIGNALS_EVERY).zip(ids.chunks(SIGNALS_EVERY)) {
        for (slot, &id) in slots.iter_mut().zip(ids) {
            *slot = ints.get(id).unwrap_or_else(|| new_int(py, id));
            // Whoever reads or frees the list will touch each object, one miss at a time.
            tokmill_core::prefetch(*slot);
        }
        if ids.len() == SIGNALS_EVERY {
            py.check_signals()?;
        }
    }
    Ok(list)
}

#[cold]
fn new_int(py: Python, id: u32) -> *mut ffi::PyObject {
    Immortals::up_to(py, id)
        .get(id)
        .unwrap_or_else(|| PyInt::new(py, id).into_ptr())
}

/// A list of any values, whose making Ctrl-C can stop.
pub fn list_of<'py>(
    py: Python<'py>,
    items: impl IntoIterator<Item: IntoPyObject<'py>>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    heeding_signals(py, items).try_for_each(|item| list.append(item?))?;
    Ok(list)
}

/// Reads any iterable of integers. With `lenient`, one that no ID could be, such as -100, is left out.
pub fn from_python(tokens: &Bound<PyAny>, lenient: bool) -> PyResult<Vec<u32>> {
    if let Some(ids) = tokens.cast_exact::<PyList>().ok().and_then(plain_ids) {
        return Ok(ids);
    }
    if tokens.get_type().name()? == "ndarray"
        && let Ok(array) = tokens.cast::<numpy::PyArray1<u32>>()
    {
        return Ok(array.readonly().as_array().to_vec());
    }
    let is_skipped = |id: &PyResult<u32>| {
        lenient
            && id
                .as_ref()
                .is_err_and(|error| error.is_instance_of::<pyo3::exceptions::PyOverflowError>(tokens.py()))
    };
    heeding_signals(tokens.py(), tokens.try_iter()?)
        .map(|token| token??.extract())
        .filter(|id| !is_skipped(id))
        .collect()
}

/// `None` unless every member is an exact `int` in range; the general way then finds out what is wrong.
fn plain_ids(list: &Bound<PyList>) -> Option<Vec<u32>> {
    pyo3::sync::critical_section::with_critical_section(list, || {
        let (mut all_bits, mut overflow, ints) = (0, 0, Immortals::now());
        let read = |at| {
            // SAFETY: `at` is in range, and no Python code runs here that could change the list.
            let value = unsafe {
                let item = ffi::PyList_GET_ITEM(list.as_ptr(), at as ffi::Py_ssize_t);
                if let Some(id) = ints.recognize(item) {
                    id.into()
                } else if ffi::PyLong_CheckExact(item) != 0 {
                    ffi::PyLong_AsLongLongAndOverflow(item, &mut overflow)
                } else {
                    -1
                }
            };
            all_bits |= value;
            value as u32
        };
        let ids = (0..list.len()).map(read).collect();
        u32::try_from(all_bits).is_ok().then_some(ids)
    })
}
