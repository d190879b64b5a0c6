//! Keeps the process alive when the interpreter shuts down under a daemon thread that is in one of our calls.
//!
//! Before 3.14, CPython ends such a thread with `pthread_exit` when it next wants the GIL. That can be in any Python code
//! that we run: an iterator, a callback, an import, a finalizer. glibc then unwinds the stack, and unwinding through Rust
//! frames aborts the process. So we do what CPython does from 3.14 on: the thread sleeps until the process ends.

use pyo3::prelude::*;

/// `Python::attach`, for a thread that may be one of ours and so may never have called `protect_thread`.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn attach<T>(work: impl FnOnce(Python) -> T) -> T {
    protect_thread();
    tokmill_core::interrupt::unwatched(|| Python::attach(work))
}

/// Call it before running Python code. After the first time on a thread, it costs one read.
#[inline]
pub fn protect_thread() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(Py_3_14)))]
    glibc::protect_thread();
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(Py_3_14)))]
mod glibc {
    use std::cell::{Cell, OnceCell, UnsafeCell};
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    /// Room for `struct _pthread_cleanup_buffer`.
    type Handler = [usize; 4];

    unsafe extern "C" {
        fn _pthread_cleanup_push(handler: *mut Handler, routine: extern "C" fn(*mut c_void), argument: *mut c_void);
        #[cfg_attr(not(Py_3_13), link_name = "_Py_IsFinalizing")]
        safe fn Py_IsFinalizing() -> c_int;
    }

    thread_local! {
        /// It has no destructor, and so is quicker to read than `HANDLER`.
        static IS_PROTECTED: Cell<bool> = const { Cell::new(false) };
        /// On the heap, because glibc runs a handler that is outside the stack before it unwinds the first frame.
        static HANDLER: OnceCell<Box<UnsafeCell<Handler>>> = const { OnceCell::new() };
    }

    #[inline]
    pub fn protect_thread() {
        if !IS_PROTECTED.get() {
            register();
        }
    }

    #[cold]
    fn register() {
        IS_PROTECTED.set(true);
        // This fails only while the thread is ending.
        let _ = HANDLER.try_with(|handler| {
            let handler = handler.get_or_init(Box::default);
            // SAFETY: glibc reads the handler only while this thread unwinds, which is before its thread-locals go.
            unsafe { _pthread_cleanup_push(handler.get(), sleep_if_finalizing, null_mut()) };
        });
    }

    extern "C" fn sleep_if_finalizing(_: *mut c_void) {
        if Py_IsFinalizing() != 0 {
            loop {
                std::thread::sleep(std::time::Duration::MAX);
            }
        }
    }
}
