//! One `int` for each token ID, side by side and never freed, as CPython keeps its own small ones.
//!
//! An ID's object is at an address that follows from the ID, and needs no counting of references. So a list is filled
//! by arithmetic alone, where ordinary objects would cost two cache misses each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyInt;
use tokmill_core::Table;

/// Larger IDs get ordinary objects. Only the part of the table that is in use takes memory.
const MOST: usize = 1 << 19;

/// CPython's `int` of one digit.
#[repr(C)]
struct Int {
    header: ffi::PyObject,
    sign_and_size: usize,
    digit: u32,
}

static FIRST: AtomicPtr<Int> = AtomicPtr::new(std::ptr::null_mut());
static READY: AtomicUsize = AtomicUsize::new(0);
static GROWING: Mutex<()> = Mutex::new(());

/// The objects that existed at some moment.
#[derive(Clone, Copy)]
pub struct Immortals {
    first: *mut Int,
    count: usize,
}

impl Immortals {
    #[inline]
    pub fn now() -> Self {
        let count = READY.load(Ordering::Acquire);
        Self {
            first: FIRST.load(Ordering::Relaxed),
            count,
        }
    }

    /// Makes the objects up to `id`, unless that is too large or another thread is at it.
    #[inline]
    pub fn up_to(py: Python, id: u32) -> Self {
        if id as usize >= READY.load(Ordering::Relaxed) {
            grow(py, id);
        }
        Self::now()
    }

    /// As good as a new reference.
    #[inline(always)]
    pub fn get(self, id: u32) -> Option<*mut ffi::PyObject> {
        ((id as usize) < self.count).then(|| self.first.wrapping_add(id as usize).cast())
    }

    /// The value of an object that is one of these, without reading it.
    #[inline(always)]
    pub fn recognize(self, object: *mut ffi::PyObject) -> Option<u32> {
        let id = object.addr().wrapping_sub(self.first.addr()) / size_of::<Int>();
        (id < self.count).then_some(id as u32)
    }
}

/// A copy of the interpreter's own object for `value`.
fn copy_of(py: Python, value: u32) -> Int {
    let object = PyInt::new(py, value);
    let int = object.as_ptr().cast::<Int>();
    // SAFETY: every `int` has these fields, and nothing changes them while this thread is attached.
    unsafe {
        Int {
            header: (&raw const (*int).header).read(),
            sign_and_size: (*int).sign_and_size,
            digit: (*int).digit,
        }
    }
}

/// An object header that no number of lost references can free.
fn undying_header(py: Python) -> ffi::PyObject {
    let header = copy_of(py, 0).header;
    // Small ints are immortal from 3.12 on. Before, a count that takes centuries to use up does as well.
    #[cfg(not(Py_3_12))]
    let header = ffi::PyObject {
        ob_refcnt: isize::MAX / 2,
        ..header
    };
    header
}

#[cold]
fn grow(py: Python, id: u32) {
    // Never waits: the lock may be held by a thread that a forked child does not have.
    let Some(_alone) = GROWING.try_lock().ok().filter(|_| (id as usize) < MOST) else {
        return;
    };
    let (header, zero, positive) = (undying_header(py), copy_of(py, 0), copy_of(py, MOST as u32));
    if cfg!(not(target_pointer_width = "64")) || positive.digit != MOST as u32 {
        return;
    }
    let ready = READY.load(Ordering::Relaxed);
    if ready == 0 {
        let table = Box::leak(Box::new(Table::<u8>::zeroed(MOST * size_of::<Int>())));
        FIRST.store(table.as_mut_ptr().cast(), Ordering::Relaxed);
    }
    let (first, end) = (
        FIRST.load(Ordering::Relaxed),
        (id as usize + 1).next_multiple_of(1024).max(ready),
    );
    for at in ready..end {
        let sign_and_size = if at == 0 {
            zero.sign_and_size
        } else {
            positive.sign_and_size
        };
        // SAFETY: the place is in the table, and no thread knows of it yet. A header is plain data.
        unsafe {
            first.add(at).write(Int {
                header: (&raw const header).read(),
                sign_and_size,
                digit: at as u32,
            })
        };
    }
    READY.store(end, Ordering::Release);
}
