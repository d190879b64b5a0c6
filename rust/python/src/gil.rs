//! When to give up the GIL, and how long work stays open to Ctrl-C.
//!
//! Beside a busy Python thread, a call that gives up the GIL waits 5 ms to get it back. So work that is much shorter
//! keeps it. Size alone cannot say which work that is, because hard text takes many times as long as prose:
//!
//! | Units of text | The GIL |
//! |---|---|
//! | Under `WATCH_FROM` | Is kept |
//! | Under `DETACH_FROM` | Is kept until `PATIENCE` runs out, or the work has to wait for another thread |
//! | More | Is given up at once |

use std::cell::OnceCell;
use std::ptr::NonNull;
use std::rc::Rc;
use std::time::{Duration, Instant};

use pyo3::ffi;
use pyo3::prelude::*;
use tokmill_core::Text;
use tokmill_core::interrupt::{Watcher, watched};

use crate::errors::OrRaise;
use crate::shutdown::{keeping_stack, protect_thread};

/// Less is soon done by any tokenizer, and would feel the cost of a watcher.
const WATCH_FROM: usize = 4096;
/// The fastest tokenizers take nearly half of `PATIENCE` for this much prose.
const DETACH_FROM: usize = 128 << 10;
const PATIENCE: Duration = Duration::from_millis(1);
/// Items that a loop may handle, with the GIL held, before signal handlers get a turn.
pub const SIGNALS_EVERY: usize = 1 << 16;

#[inline]
pub fn is_brief(units: usize) -> bool {
    units < WATCH_FROM
}

/// The units of a batch, as far as `run` needs them. Each text costs some beyond its length.
pub fn units_of(texts: &[Text]) -> usize {
    units_within(texts, usize::MAX)
}

/// `units_of`, for work that is likely to stop after so many `tokens` of each text.
pub fn units_within(texts: &[Text], tokens: usize) -> usize {
    // Where the work does not stop early, some passes over a whole text have no checkpoint. So a huge one is long work.
    let likely = |len: usize| len.min(tokens.saturating_mul(4).max(len / 8).max(WATCH_FROM));
    let costs = texts.iter().map(|text| likely(text.len()) + 16);
    costs.take(DETACH_FROM / 16).fold(0, usize::saturating_add)
}

/// The units of work that may be long even if its text is short.
pub fn open_ended(units: usize) -> usize {
    units.max(WATCH_FROM)
}

/// Does `work` on so many units of text, or IDs. The work is the core's alone: it must not call Python.
#[inline]
pub fn run<T: Send>(py: Python, units: usize, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    match units {
        ..WATCH_FROM => work().or_raise(),
        WATCH_FROM..DETACH_FROM => with_signals(|signals| watched(Holder::new(py, signals), work))?.or_raise(),
        DETACH_FROM.. => detached(py, work),
    }
}

/// Runs `work` without the GIL. Signal handlers still run now and then, and their exception ends the work.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    // An interpreter that is shutting down has no handlers to run.
    let run_handlers = || Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()));
    protect_thread();
    py.detach(|| with_signals(|mut signals| watched(move || signals.should_stop(run_handlers), work)))?
        .or_raise()
}

/// Gives signal handlers a turn every tenth of a second.
struct Signals {
    raised: Rc<OnceCell<PyErr>>,
    checked: Instant,
}

impl Signals {
    fn should_stop(&mut self, run_handlers: impl FnOnce() -> PyResult<()>) -> bool {
        const INTERVAL: Duration = Duration::from_millis(100);
        if self.checked.elapsed() > INTERVAL && self.raised.get().is_none() {
            if let Err(error) = run_handlers() {
                self.raised.get_or_init(|| error);
            }
            self.checked = Instant::now();
        }
        self.raised.get().is_some()
    }
}

/// The result of `work`, or the exception of a signal handler.
fn with_signals<T>(work: impl FnOnce(Signals) -> T) -> PyResult<T> {
    let raised = Rc::new(OnceCell::new());
    let signals = Signals {
        raised: raised.clone(),
        checked: Instant::now(),
    };
    let result = keeping_stack(|| work(signals));
    let error = Rc::into_inner(raised).and_then(OnceCell::into_inner);
    error.map_or(Ok(result), Err)
}

/// Watches work that starts with the GIL, and gives that up if the work turns out long. It takes it back when dropped.
///
/// `Python::detach` cannot begin in the middle of a closure. PyO3 is not told, which is why the work must not call Python.
struct Holder {
    signals: Signals,
    since: Instant,
    /// This thread's state, while the GIL is given up.
    saved: Option<NonNull<ffi::PyThreadState>>,
}

impl Holder {
    fn new(_attached: Python, signals: Signals) -> Self {
        Self {
            since: signals.checked,
            signals,
            saved: None,
        }
    }
}

impl Watcher for Holder {
    fn should_stop(&mut self) -> bool {
        let Some(state) = self.saved else {
            if self.since.elapsed() > PATIENCE {
                self.before_waiting();
            }
            return false;
        };
        self.signals.should_stop(|| {
            // SAFETY: the state is this thread's, and is detached. The token is gone before it is detached again.
            unsafe {
                ffi::PyEval_RestoreThread(state.as_ptr());
                let outcome = Python::assume_attached().check_signals();
                ffi::PyEval_SaveThread();
                outcome
            }
        })
    }

    fn before_waiting(&mut self) {
        if self.saved.is_none() {
            protect_thread();
            // SAFETY: the thread has been attached since `new`. The work is `Send`, so it has no token and no `Bound`.
            self.saved = NonNull::new(unsafe { ffi::PyEval_SaveThread() });
        }
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if let Some(state) = self.saved {
            // SAFETY: the state is detached, and is this thread's because a `Holder` is not `Send`.
            unsafe { ffi::PyEval_RestoreThread(state.as_ptr()) };
        }
    }
}

/// The same items, or the exception of a signal handler.
pub fn heeding_signals<T>(py: Python, items: impl IntoIterator<Item = T>) -> impl Iterator<Item = PyResult<T>> {
    items.into_iter().zip(1usize..).map(move |(item, nth)| {
        if nth.is_multiple_of(SIGNALS_EVERY) {
            py.check_signals()?;
        }
        Ok(item)
    })
}
