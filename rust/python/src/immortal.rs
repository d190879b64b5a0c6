//! One `int` for each token ID, side by side and never freed, as CPython keeps its own small ones.
//!
//! An ID's object is at an address that follows from the ID, and needs no counting of references. So a list is filled
//! by arithmetic alone, where ordinary objects would cost two cache misses each.

use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyInt};
use tokmill_core::Table;

use crate::lists::Slot;

/// For fewer, a plain loop is quicker than a vectorized one.
const FEW_IDS: usize = 64;

/// Larger IDs get ordinary objects. Only the part of the table that is in use takes memory.
const MOST: usize = 1 << 19;

/// Making the table takes as long as making some 50,000 ordinary objects, which a short program never needs.
const ORDINARY_AT_START: usize = 8192;
/// A forked child pays for the table in memory of its own. The low IDs, which most text is made of, take 1 MB.
const LOW_IDS: usize = 1 << 15;
const ORDINARY_AFTER_FORK: usize = 1 << 20;

/// The versions of CPython 3 whose layout of an `int` we have tested. Any other gets ordinary objects.
pub const TESTED_MINOR_VERSIONS: (u8, u8) = (11, 15);

/// CPython's `int` of one digit.
#[repr(C)]
struct Int {
    header: ffi::PyObject,
    sign_and_size: usize,
    digit: u32,
}

static FIRST: AtomicPtr<Int> = AtomicPtr::new(std::ptr::null_mut());
static READY: AtomicUsize = AtomicUsize::new(0);
/// The IDs from here on never get an object of ours.
static END: AtomicUsize = AtomicUsize::new(0);
/// How many more ordinary objects to give before the table grows.
static PATIENCE: AtomicUsize = AtomicUsize::new(ORDINARY_AT_START);
/// For the IDs under this, it grows all the same.
static MADE_AT_ONCE: AtomicUsize = AtomicUsize::new(0);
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

    /// Call it for an ID that `get` lacks. Makes the objects up to `id`, if they are worth their memory by now.
    #[inline]
    pub fn up_to(py: Python, id: u32) -> Self {
        if (READY.load(Ordering::Relaxed)..END.load(Ordering::Relaxed)).contains(&(id as usize)) {
            // Threads that race here only miscount.
            let patience = PATIENCE.load(Ordering::Relaxed);
            if patience == 0 || (id as usize) < MADE_AT_ONCE.load(Ordering::Relaxed) {
                grow(py, id);
            } else {
                PATIENCE.store(patience - 1, Ordering::Relaxed);
            }
        }
        Self::now()
    }

    /// As good as a new reference.
    #[inline(always)]
    pub fn get(self, id: u32) -> Option<*mut ffi::PyObject> {
        ((id as usize) < self.count).then(|| self.first.wrapping_add(id as usize).cast())
    }

    /// `get` for each ID. False if some ID has no object, and then the slots hold junk.
    ///
    /// Whoever reads or frees the list will touch each object, one miss at a time, so they are prefetched.
    #[inline(always)]
    pub fn fill(self, ids: &[u32], slots: &mut [Slot]) -> bool {
        if ids.len() >= FEW_IDS {
            return self.fill_many(ids, slots);
        }
        let mut highest = 0;
        for (slot, &id) in slots.iter_mut().zip(ids) {
            tokmill_core::prefetch(*slot.write(self.first.wrapping_add(id as usize).cast()));
            highest = highest.max(id);
        }
        (highest as usize) < self.count
    }

    #[inline(never)]
    fn fill_many(self, ids: &[u32], slots: &mut [Slot]) -> bool {
        let mut lacks = false;
        for (slot, &id) in slots.iter_mut().zip(ids) {
            slot.write(self.first.wrapping_add(id as usize).cast());
            lacks |= id >= self.count as u32;
        }
        // In a long list, most objects come again.
        let awaited = if ids.len() < 8192 { ids } else { &[] };
        for eight in awaited.as_chunks::<8>().0 {
            for &id in eight {
                tokmill_core::prefetch(self.first.wrapping_add(id as usize));
            }
        }
        !lacks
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
    // SAFETY: in a tested version every `int` has these fields. This one is immortal, or ours alone.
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

/// Allows our objects, if this interpreter is one that they are tested on.
pub fn enable(py: Python) -> PyResult<()> {
    let version = py.version_info();
    let (oldest, newest) = TESTED_MINOR_VERSIONS;
    let is_usual_build = cfg!(all(
        target_pointer_width = "64",
        not(any(PyPy, GraalPy, py_sys_config = "Py_REF_DEBUG"))
    ));
    let is_tested = is_usual_build && version.major == 3 && (oldest..=newest).contains(&version.minor);
    // A build with digits of 15 bits needs two for this.
    if is_tested && copy_of(py, MOST as u32).digit == MOST as u32 {
        END.store(MOST, Ordering::Relaxed);
    }
    if cfg!(unix) {
        let hooks = [("after_in_child", wrap_pyfunction!(after_fork, py)?)].into_py_dict(py)?;
        py.import("os")?.call_method("register_at_fork", (), Some(&hooks))?;
    }
    Ok(())
}

#[pyfunction]
fn after_fork() {
    PATIENCE.store(ORDINARY_AFTER_FORK, Ordering::Relaxed);
    MADE_AT_ONCE.store(LOW_IDS, Ordering::Relaxed);
    // Before 3.12, each use of an object writes to its count, and so copies its page from the parent.
    if cfg!(not(Py_3_12)) {
        READY.fetch_min(LOW_IDS, Ordering::Relaxed);
    }
}

#[cold]
fn grow(py: Python, id: u32) {
    // Never waits: the lock may be held by a thread that a forked child does not have.
    let Ok(_alone) = GROWING.try_lock() else { return };
    let header = undying_header(py);
    let zero = copy_of(py, 0);
    let positive = copy_of(py, MOST as u32);
    let ready = READY.load(Ordering::Relaxed);
    if ready == 0 {
        let table = Box::leak(Box::new(Table::<u8>::zeroed(MOST * size_of::<Int>())));
        FIRST.store(table.as_mut_ptr().cast(), Ordering::Relaxed);
    }
    let first = FIRST.load(Ordering::Relaxed);
    let end = (id as usize + 1).next_multiple_of(1024).max(ready);
    for at in ready..end {
        let int = Int {
            // SAFETY: a header is plain data.
            header: unsafe { (&raw const header).read() },
            sign_and_size: if at == 0 {
                zero.sign_and_size
            } else {
                positive.sign_and_size
            },
            digit: at as u32,
        };
        // SAFETY: `id` is under `MOST`, so the place is in the table. No other thread knows of it until `READY` says so.
        // In a forked child the object may exist already: that is under the GIL, and only its count changes.
        unsafe { first.add(at).write(int) };
    }
    READY.store(end, Ordering::Release);
}
