//! Results as Python's lists.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::gil::{SIGNALS_EVERY, heeding_signals};
use crate::immortal::Immortals;

/// For fewer, a plain loop is quicker than a vectorized one.
const FEW_IDS: usize = 64;

/// A list of any values, whose making Ctrl-C can stop. The safe twin of the two below.
pub fn list_of<'py>(
    py: Python<'py>,
    items: impl IntoIterator<Item: IntoPyObject<'py>>,
) -> PyResult<Bound<'py, PyList>> {
    let list = PyList::empty(py);
    for item in heeding_signals(py, items) {
        list.append(item?)?;
    }
    Ok(list)
}

#[inline]
pub fn list_of_ids<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let ints = Immortals::now();
    let fill_one_by_one = |slots: &mut [*mut ffi::PyObject], ids: &[u32]| {
        for (slot, &id) in slots.iter_mut().zip(ids) {
            *slot = ints.get(id).unwrap_or_else(|| new_id(py, id));
            tokmill_core::prefetch(*slot);
        }
    };
    if ids.len() < FEW_IDS {
        return filled_list(py, ids.len(), false, |slots| {
            fill_one_by_one(slots, ids);
            Ok(())
        });
    }
    let heeds_signals = ids.len() >= SIGNALS_EVERY;
    filled_list(py, ids.len(), heeds_signals, |slots| {
        for (slots, ids) in slots.chunks_mut(SIGNALS_EVERY).zip(ids.chunks(SIGNALS_EVERY)) {
            if !ints.fill(ids, slots) {
                fill_one_by_one(slots, ids);
            }
            if heeds_signals {
                py.check_signals()?;
            }
        }
        Ok(())
    })
}

#[cold]
fn new_id(py: Python, id: u32) -> *mut ffi::PyObject {
    let forged = Immortals::up_to(py, id).get(id);
    forged.unwrap_or_else(|| PyInt::new(py, id).into_ptr())
}

/// Pairs of offsets, of which there are `len`.
pub fn list_of_offsets<'py>(
    py: Python<'py>,
    len: usize,
    offsets: impl Iterator<Item = (u32, u32)>,
) -> PyResult<Bound<'py, PyList>> {
    let ints = Immortals::now();
    let int = |value: u32| match ints.get(value) {
        // SAFETY: it is an `int` that is never freed, so a pointer to it is as good as a new reference.
        Some(forged) => unsafe { Bound::from_owned_ptr(py, forged) },
        None => PyInt::new(py, value).into_any(),
    };
    // Making a tuple can start a collection, which runs finalizers.
    filled_list(py, len, true, |slots| {
        let mut offsets = heeding_signals(py, offsets);
        // Most tokens start where the one before ends, and can share its object.
        let mut last_end = (0, int(0));
        for slot in slots {
            let (start, end) = offsets.next().expect("there are `len`")?;
            let first = if start == last_end.0 { last_end.1 } else { int(start) };
            last_end = (end, int(end));
            let pair = (first, &last_end.1).into_pyobject(py)?;
            // SAFETY: a tuple of ints is in no cycle. The collector would untrack it too, on its first visit.
            unsafe { ffi::PyObject_GC_UnTrack(pair.as_ptr().cast()) };
            *slot = pair.into_ptr();
        }
        Ok(())
    })
}

/// A list of `len` items. `fill` puts a new reference in every slot, unless it fails. If it `runs_python`, that code could
/// reach the half-filled list through the garbage collector, so the list is hidden from that until it is whole.
#[inline(always)]
fn filled_list<'py>(
    py: Python<'py>,
    len: usize,
    runs_python: bool,
    fill: impl FnOnce(&mut [*mut ffi::PyObject]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyList>> {
    // An empty list has no slots, and its pointer to them is null.
    if len == 0 {
        return Ok(PyList::empty(py));
    }
    // SAFETY: `PyList_New` gives a new list or sets an error. It may be freed with null slots, tracked or not.
    let list: Bound<PyList> =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(len as ffi::Py_ssize_t))?.cast_into_unchecked() };
    if runs_python {
        // SAFETY: a list is an object of the collector's.
        unsafe { ffi::PyObject_GC_UnTrack(list.as_ptr().cast()) };
    }
    // SAFETY: the list has `len` null slots. No other code has it, or can find it: either none runs, or it is untracked.
    let slots = unsafe { std::slice::from_raw_parts_mut((*list.as_ptr().cast::<ffi::PyListObject>()).ob_item, len) };
    fill(slots)?;
    if runs_python {
        // SAFETY: it is untracked, and every slot is filled.
        unsafe { ffi::PyObject_GC_Track(list.as_ptr().cast()) };
    }
    Ok(list)
}
