//! Lets a caller stop long work, however deep inside one huge piece it is.
//!
//! A loop that can run for long passes checkpoints, which ask this thread's watcher. To stop, a checkpoint unwinds to
//! where the watch began, with no message. So the inner loops need no way to fail, and pay for none.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::error::{Error, Result};

/// A function that says whether to stop is one.
pub trait Watcher {
    /// Once it has said to stop, it must say so from then on.
    fn should_stop(&mut self) -> bool;

    /// The work is about to wait for other threads, so this is the time to let go of what they may need.
    fn before_waiting(&mut self) {}
}

impl<F: FnMut() -> bool> Watcher for F {
    fn should_stop(&mut self) -> bool {
        self()
    }
}

thread_local! {
    static WATCHER: Cell<Option<Box<dyn Watcher>>> = const { Cell::new(None) };
}

struct Stop;

/// Runs `work` under `watcher`, which is dropped when the work ends. Work that is stopped gives `Error::Stopped`.
pub fn watched<T>(watcher: impl Watcher + 'static, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let outer = WATCHER.replace(Some(Box::new(watcher)));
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
    let Some(mut watcher) = WATCHER.take() else {
        return Ok(());
    };
    let stops = watcher.should_stop();
    WATCHER.set(Some(watcher));
    if stops { Err(Error::Stopped) } else { Ok(()) }
}

/// Runs a caller's own code, from inside watched work. A call that it makes is no part of that work.
pub fn unwatched<T>(work: impl FnOnce() -> T) -> T {
    let watcher = WATCHER.take();
    let result = work();
    WATCHER.set(watcher);
    result
}

/// Tells the watcher that this thread is about to wait for others. Work that has none must not wait, and gets `false`.
pub(crate) fn prepare_to_wait() -> bool {
    let Some(mut watcher) = WATCHER.take() else {
        return false;
    };
    watcher.before_waiting();
    WATCHER.set(Some(watcher));
    true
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
