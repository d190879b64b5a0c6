//! Keeps the process alive when the interpreter shuts down under a daemon thread that is in one of our calls.
//!
//! Before 3.14, CPython ends such a thread with `pthread_exit` when it next wants the GIL. That can be in any Python code
//! that we run: an iterator, a callback, an import, a finalizer. glibc then unwinds the stack, and unwinding through Rust
//! frames aborts the process. So we do what CPython does from 3.14 on: the thread sleeps until the process ends.
//!
//! Other systems unwind nothing, but free the stack, which the call's other threads still use. So it sleeps there too.

use pyo3::prelude::*;

/// `Python::attach`, for a thread that may be one of ours and so may never have called `protect_thread`.
#[expect(clippy::disallowed_methods, reason = "this is the one place")]
pub fn attach<T>(work: impl FnOnce(Python) -> T) -> T {
    protect_thread();
    keeping_stack(|| tokmill_core::interrupt::unwatched(|| Python::attach(work)))
}

/// Runs `work`, which may ask for the GIL while other threads use this one's stack.
#[inline]
pub fn keeping_stack<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(not(any(all(target_os = "linux", target_env = "gnu"), Py_3_14)))]
    let _inside = stack::Inside::enter();
    work()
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

#[cfg(not(any(all(target_os = "linux", target_env = "gnu"), Py_3_14)))]
mod stack {
    /// Marks this thread while it lives. It holds whether the thread was marked before.
    pub struct Inside(bool);

    impl Inside {
        pub fn enter() -> Self {
            Self(replace_mark(true))
        }
    }

    impl Drop for Inside {
        fn drop(&mut self) {
            replace_mark(self.0);
        }
    }

    /// For a marked thread that is ending. That may also be because it ends the process, as `os._exit` does.
    fn sleep_if_finalizing() {
        // SAFETY: it only reads a flag, and may be called at any time.
        while unsafe { pyo3::ffi::Py_IsInitialized() } == 0 {
            std::thread::sleep(std::time::Duration::MAX);
        }
    }

    #[cfg(not(windows))]
    fn replace_mark(is_marked: bool) -> bool {
        struct Mark(std::cell::Cell<bool>);

        impl Drop for Mark {
            fn drop(&mut self) {
                if self.0.get() {
                    sleep_if_finalizing();
                }
            }
        }

        thread_local! {
            static MARK: Mark = const { Mark(std::cell::Cell::new(false)) };
        }
        // This fails only while the thread is ending.
        MARK.try_with(|mark| mark.0.replace(is_marked)).unwrap_or(false)
    }

    /// In a fiber-local slot. A thread-local is dropped under the loader's lock, without which no process can end.
    #[cfg(windows)]
    fn replace_mark(is_marked: bool) -> bool {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            safe fn FlsAlloc(at_end: extern "system" fn(usize)) -> u32;
            fn FlsGetValue(slot: u32) -> usize;
            fn FlsSetValue(slot: u32, value: usize) -> i32;
        }

        extern "system" fn at_end(mark: usize) {
            if mark != 0 {
                sleep_if_finalizing();
            }
        }

        static SLOT: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| FlsAlloc(at_end));
        // SAFETY: the slot is ours, and its value is never used as a pointer. If there was none left, both calls fail.
        unsafe {
            let was_marked = FlsGetValue(*SLOT) != 0;
            FlsSetValue(*SLOT, usize::from(is_marked));
            was_marked
        }
    }
}
