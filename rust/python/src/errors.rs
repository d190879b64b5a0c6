//! The core's errors as Python's exceptions, and long work that Ctrl-C can stop.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use pyo3::exceptions::{PyKeyError, PyRuntimeError, PyValueError};
use pyo3::panic::PanicException;
use pyo3::prelude::*;
use pyo3::types::PyString;
use tokmill_core::{Error, interrupt};

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Invalid(message) | Error::Unsupported(message) | Error::Unencodable(message) => {
            PyValueError::new_err(message)
        }
        Error::DisallowedSpecial(token) => Python::attach(|py| disallowed(&PyString::new(py, &token))),
        Error::UnknownId(_) => PyKeyError::new_err(error.to_string()),
        Error::Stopped => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Programs look for "disallowed special token" in this message, as tiktoken words it.
#[pyfunction(name = "disallowed_special_error")]
pub fn disallowed(token: &Bound<PyString>) -> PyErr {
    PyValueError::new_err(format!(
        "Encountered text corresponding to disallowed special token {token:?}.\n\
         To encode it as that token, pass allowed_special={{{token:?}}}. To encode it as ordinary text, pass \
         disallowed_special=() or call encode_ordinary."
    ))
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for tokmill_core::Result<T> {
    #[inline]
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_python)
    }
}

/// A panic is a bug of ours, but must not pass a server's `except Exception`, as PyO3's own class for it would.
pub fn make_panics_ordinary(module: &Bound<PyModule>) -> PyResult<()> {
    let class = module.py().get_type::<PanicException>();
    class.setattr("__bases__", (module.py().get_type::<PyRuntimeError>(),))?;
    module.add("PanicException", class)
}

/// Runs `work` without the GIL. Signal handlers still run now and then, and their exception ends the work.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    const INTERVAL: Duration = Duration::from_millis(100);
    let (result, raised) = py.detach(|| {
        let (raised, mut checked) = (Rc::new(OnceCell::new()), Instant::now());
        let shared = raised.clone();
        let should_stop = move || {
            if checked.elapsed() > INTERVAL && shared.get().is_none() {
                // An interpreter that is shutting down has no handlers to run.
                if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                    shared.get_or_init(|| error);
                }
                checked = Instant::now();
            }
            shared.get().is_some()
        };
        let result = interrupt::watched(should_stop, work);
        (result, Rc::into_inner(raised).and_then(OnceCell::into_inner))
    });
    raised.map_or_else(|| result.or_raise(), Err)
}

/// Items that a loop may handle, with the GIL held, before signal handlers get a turn.
pub const SIGNALS_EVERY: usize = 1 << 16;

/// The same items, or the exception of a signal handler.
pub fn heeding_signals<T>(py: Python, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = PyResult<T>> {
    let turn = move |nth: usize| {
        if nth.is_multiple_of(SIGNALS_EVERY) {
            py.check_signals()
        } else {
            Ok(())
        }
    };
    items
        .into_iter()
        .zip(1..)
        .map(move |(item, nth)| turn(nth).map(|()| item))
}
