//! Results as Python's lists.

use std::mem::MaybeUninit;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::gil::{SIGNALS_EVERY, heeding_signals};
use crate::immortal::Immortals;

pub type Slot = MaybeUninit<*mut ffi::PyObject>;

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

#[inline(always)]
pub fn list_of_ids<'py>(py: Python<'py>, ids: &[u32]) -> PyResult<Bound<'py, PyList>> {
    let fill = |first: usize, slots: &mut [Slot]| {
        let ids = &ids[first..][..slots.len()];
        if !Immortals::now().fill(ids, slots) {
            fill_one_by_one(py, ids, slots);
        }
        Ok(())
    };
    // SAFETY: either way, each slot gets an `int`. To make one runs no Python code.
    unsafe { filled_list(py, ids.len(), false, fill) }
}

#[cold]
fn fill_one_by_one(py: Python, ids: &[u32], slots: &mut [Slot]) {
    for (slot, &id) in slots.iter_mut().zip(ids) {
        let forged = Immortals::up_to(py, id).get(id);
        slot.write(forged.unwrap_or_else(|| PyInt::new(py, id).into_ptr()));
    }
}

/// Pairs of offsets, of which there are `len`.
pub fn list_of_offsets<'py>(
    py: Python<'py>,
    len: usize,
    mut offsets: impl Iterator<Item = (u32, u32)>,
) -> PyResult<Bound<'py, PyList>> {
    let ints = Immortals::now();
    let int = |value: u32| match ints.get(value) {
        // SAFETY: it is an `int` that is never freed, so a pointer to it is as good as a new reference.
        Some(forged) => unsafe { Bound::from_owned_ptr(py, forged) },
        None => PyInt::new(py, value).into_any(),
    };
    let fill = |_, slots: &mut [Slot]| {
        // Most tokens start where the one before ends, and can share its object.
        let mut last_end = (0, int(0));
        for slot in slots {
            let (start, end) = offsets.next().expect("there are `len`");
            let first = if start == last_end.0 { last_end.1 } else { int(start) };
            last_end = (end, int(end));
            let pair = (first, &last_end.1).into_pyobject(py)?;
            // SAFETY: a tuple of ints is in no cycle. The collector would untrack it too, on its first visit.
            unsafe { ffi::PyObject_GC_UnTrack(pair.as_ptr().cast()) };
            slot.write(pair.into_ptr());
        }
        Ok(())
    };
    // SAFETY: each slot gets a tuple. To make one can start a collection, which runs finalizers.
    unsafe { filled_list(py, len, true, fill) }
}

/// A list of `len` items, whose making Ctrl-C can stop. `fill` is given some slots at a time, and the index of the first.
///
/// # Safety
/// `fill` puts a new reference in every slot, unless it fails. `runs_python` is true if it may run Python code.
#[inline(always)]
unsafe fn filled_list<'py>(
    py: Python<'py>,
    len: usize,
    runs_python: bool,
    mut fill: impl FnMut(usize, &mut [Slot]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyList>> {
    if len == 0 {
        return Ok(PyList::empty(py));
    }
    let list = with_capacity(py, len)?;
    let object = list.as_ptr().cast::<ffi::PyListObject>();
    // Python code could find the list through the collector, and change it.
    let is_hidden = runs_python || len > SIGNALS_EVERY;
    if is_hidden {
        // SAFETY: a list is an object of the collector's. It may be freed whether it is tracked or not.
        unsafe { ffi::PyObject_GC_UnTrack(object.cast()) };
    }
    let mut done = 0;
    loop {
        let count = SIGNALS_EVERY.min(len - done);
        // SAFETY: the list has room for `len` items. No other code has it, or can find it.
        let slots = unsafe { std::slice::from_raw_parts_mut((*object).ob_item.add(done).cast(), count) };
        fill(done, slots)?;
        done += count;
        // SAFETY: so many slots are filled.
        unsafe { (*object).ob_base.ob_size = done as ffi::Py_ssize_t };
        if done == len {
            break;
        }
        py.check_signals()?;
    }
    if is_hidden {
        // SAFETY: it is untracked.
        unsafe { ffi::PyObject_GC_Track(object.cast()) };
    }
    Ok(list)
}

/// An empty list with room for `len` items. `PyList_New` would write a null to each.
#[inline(always)]
fn with_capacity(py: Python, len: usize) -> PyResult<Bound<PyList>> {
    // With no GIL, the slots have a header that only CPython can make.
    let own_len = if cfg!(Py_GIL_DISABLED) { len } else { 0 };
    // SAFETY: `PyList_New` gives a new list or sets an error.
    let list: Bound<PyList> =
        unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyList_New(own_len as ffi::Py_ssize_t))?.cast_into_unchecked() };
    // SAFETY: it is a list, and ours alone.
    let object = unsafe { &mut *list.as_ptr().cast::<ffi::PyListObject>() };
    object.ob_base.ob_size = 0;
    if own_len < len {
        // SAFETY: this thread is attached. A list frees and resizes its slots with this same allocator.
        object.ob_item = unsafe { ffi::PyMem_Malloc(len.saturating_mul(size_of::<Slot>())) }.cast();
        if object.ob_item.is_null() {
            return Err(PyMemoryError::new_err(()));
        }
        object.allocated = len as ffi::Py_ssize_t;
    }
    Ok(list)
}
