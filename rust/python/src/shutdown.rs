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

/// Call it before running Python code.
#[inline]
pub fn protect_thread() {
    #[cfg(all(target_os = "linux", target_env = "gnu", not(Py_3_14)))]
    glibc::protect_thread();
}

/// `protect_thread`, for the start of every method. After the first time on a thread, it costs one read.
#[inline]
pub fn protect_thread_once() {
    thread_local! {
        static IS_DONE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
    }
    if !IS_DONE.replace(true) {
        protect_thread();
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu", not(Py_3_14)))]
mod glibc {
    use std::cell::{OnceCell, UnsafeCell};
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;

    /// `struct _pthread_cleanup_buffer`. A thread's handlers form a list.
    #[derive(Default)]
    #[repr(C)]
    struct Handler {
        private: [usize; 3],
        next: usize,
    }

    unsafe extern "C" {
        fn _pthread_cleanup_push(handler: *mut Handler, routine: extern "C" fn(*mut c_void), argument: *mut c_void);
        fn _pthread_cleanup_pop(handler: *mut Handler, runs: c_int);
        #[cfg_attr(not(Py_3_13), link_name = "_Py_IsFinalizing")]
        safe fn Py_IsFinalizing() -> c_int;
    }

    thread_local! {
        /// On the heap, because glibc runs a handler that is outside the stack before it unwinds the first frame.
        static HANDLER: OnceCell<Box<UnsafeCell<Handler>>> = const { OnceCell::new() };
    }

    /// It is asked again each time, because a `longjmp` in any library on this thread empties the list.
    pub fn protect_thread() {
        if has_handler() {
            return;
        }
        // This fails only while the thread is ending.
        let _ = HANDLER.try_with(|handler| {
            let handler = handler.get_or_init(Box::default);
            // SAFETY: it is not in the list, which is empty. Only this thread reads the list, in `longjmp` and in
            // `pthread_exit`, and the handler lives until after that, when its thread-locals are dropped.
            unsafe { _pthread_cleanup_push(handler.get(), sleep_if_finalizing, null_mut()) };
        });
    }

    fn has_handler() -> bool {
        let mut probe = Handler::default();
        // SAFETY: the probe is taken off the list at once, and is never run.
        unsafe {
            _pthread_cleanup_push(&raw mut probe, sleep_if_finalizing, null_mut());
            _pthread_cleanup_pop(&raw mut probe, 0);
        }
        probe.next != 0
    }

    extern "C" fn sleep_if_finalizing(_: *mut c_void) {
        if Py_IsFinalizing() != 0 {
            loop {
                std::thread::sleep(std::time::Duration::MAX);
            }
        }
    }
}
