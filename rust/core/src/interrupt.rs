//! Lets a caller stop long work, however deep inside one huge piece it is.
//!
//! A loop that can run for long passes checkpoints, which ask this thread's watcher. To stop, a checkpoint unwinds to
//! where the watch began, with no message. So the inner loops need no way to fail, and pay for none.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::error::{Error, Result};

type Watcher = Box<dyn FnMut() -> bool>;

thread_local! {
    static WATCHER: Cell<Option<Watcher>> = const { Cell::new(None) };
}

struct Stop;

/// Runs `work` with `should_stop` as this thread's watcher. Work that is stopped gives `Error::Stopped`.
///
/// A watcher that has once said to stop must say so from then on.
pub fn watched<T>(should_stop: impl FnMut() -> bool + 'static, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = WATCHER.replace(Some(Box::new(should_stop)));
    let outcome = catch_unwind(AssertUnwindSafe(|| stoppable(work)));
    WATCHER.set(outer);
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

/// Keeps a stop inside `work` from unwinding further, for a caller that must tidy up.
pub(crate) fn stoppable<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        if panic.is::<Stop>() {
            Err(Error::Stopped)
        } else {
            resume_unwind(panic)
        }
    })
}

/// Asks the watcher, if there is one.
pub fn check() -> Result<()> {
    // It is taken out meanwhile, because it may run a signal handler that encodes.
    let Some(mut should_stop) = WATCHER.take() else {
        return Ok(());
    };
    let stops = should_stop();
    WATCHER.set(Some(should_stop));
    if stops { Err(Error::Stopped) } else { Ok(()) }
}

/// Runs a caller's own code, from inside watched work. A call that it makes is no part of that work.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let watcher = WATCHER.take();
    let result = work();
    WATCHER.set(watcher);
    result
}

/// Whether this thread's work can be stopped.
pub(crate) fn is_watched() -> bool {
    let watcher = WATCHER.take();
    let is_watched = watcher.is_some();
    WATCHER.set(watcher);
    is_watched
}

/// `check`, where no error can be returned. What outlives the call must be fit for the next one.
#[inline(never)]
pub(crate) fn checkpoint() {
    if check().is_err() {
        resume_unwind(Box::new(Stop));
    }
}

/// Passes a checkpoint every 65,536 steps, which is more than a batch has bytes.
#[derive(Default)]
pub(crate) struct Pace(u16);

impl Pace {
    /// Takes many steps at once.
    #[inline]
    pub fn skip(&mut self, steps: usize) {
        let total = usize::from(self.0).saturating_add(steps);
        self.0 = total as u16;
        if total > u16::MAX.into() {
            checkpoint();
        }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        self.0 = self.0.wrapping_add(1);
        if self.0 == 0 {
            std::hint::cold_path();
            checkpoint();
        }
    }
}

/// The same items, each a step of a [`Pace`].
#[inline(always)]
pub(crate) fn paced<T>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut pace = Pace::default();
    items.into_iter().inspect(move |_| pace.step())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_loop_stops_and_the_outer_watcher_returns() {
        let outer = watched(
            || false,
            || Ok((watched(|| true, || Ok(paced(std::iter::repeat(())).count())), check())),
        );
        assert!(matches!(outer, Ok((Err(Error::Stopped), Ok(())))));
    }

    #[test]
    fn a_real_panic_is_not_taken_for_a_stop() {
        let outcome = catch_unwind(|| watched(|| true, || -> Result<()> { resume_unwind(Box::new("a bug")) }));
        assert!(outcome.is_err() && check().is_ok());
    }
}
