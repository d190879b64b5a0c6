//! When to give up the GIL, and how long work stays open to Ctrl-C.

use std::cell::OnceCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tokmill_core::{Text, interrupt};

use crate::errors::OrRaise;
use crate::shutdown::protect_thread;

/// Fewer units of text than this are done sooner than another thread could take the GIL and give it back.
const DETACH_FROM: usize = 4096;
/// Items that a loop may handle, with the GIL held, before signal handlers get a turn.
pub const SIGNALS_EVERY: usize = 1 << 16;

#[inline]
pub fn is_brief(units: usize) -> bool {
    units < DETACH_FROM
}

/// The units of a batch, as far as `is_brief` needs them. Each text costs some beyond its length.
pub fn units_of(texts: &[Text]) -> usize {
    texts.iter().take(DETACH_FROM).map(|text| text.len() + 16).sum()
}

/// Does `work` on so many units of text: with the GIL if that is brief, and otherwise `detached`.
#[inline]
pub fn run<T: Send>(py: Python, units: usize, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    if is_brief(units) {
        work().or_raise()
    } else {
        detached(py, work)
    }
}

/// Runs `work` without the GIL. Signal handlers still run now and then, and their exception ends the work.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> tokmill_core::Result<T> + Send) -> PyResult<T> {
    protect_thread();
    py.detach(|| {
        let raised = Rc::new(OnceCell::new());
        let result = interrupt::watched(signal_watcher(raised.clone()), work);
        Rc::into_inner(raised)
            .and_then(OnceCell::into_inner)
            .map_or(Ok(result), Err)
    })?
    .or_raise()
}

/// Gives signal handlers a turn every tenth of a second, and says to stop once one has put its exception in `raised`.
fn signal_watcher(raised: Rc<OnceCell<PyErr>>) -> impl FnMut() -> bool {
    const INTERVAL: Duration = Duration::from_millis(100);
    let mut checked = Instant::now();
    move || {
        if checked.elapsed() > INTERVAL && raised.get().is_none() {
            // An interpreter that is shutting down has no handlers to run.
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                raised.get_or_init(|| error);
            }
            checked = Instant::now();
        }
        raised.get().is_some()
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
