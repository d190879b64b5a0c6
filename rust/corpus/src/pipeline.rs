//! Read, work and commit, for a stream of unknown length.
//!
//! Every thread does all three, so none idles while there is work. One reads at a time, and one commits at a time, in
//! the order of reading. Only a few items are between the two, which bounds the memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokmill_core::Error::Stopped;
use tokmill_core::parallel::{Poll, in_order};

use crate::error::{Error, Result};

/// Items under way, for each thread.
const WINDOW: usize = 4;
/// The longest that a waiting thread goes without polling.
pub const NAP: Duration = Duration::from_millis(50);

struct State<N, R> {
    /// `None` while a thread is reading, and after the end.
    read: Option<N>,
    has_ended: bool,
    started: usize,
    committed: usize,
    waiting: BTreeMap<usize, Result<R>>,
    error: Option<Error>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// However a thread leaves, a panic included, the others must not wait for it.
struct StopOnLeaving<'a>(&'a AtomicBool, &'a Condvar);

impl Drop for StopOnLeaving<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
        self.1.notify_all();
    }
}

/// The error is that of the first item to have one, and all items before it are committed.
pub fn run<T, R: Send, S>(
    threads: usize,
    read: impl FnMut(Poll) -> Result<Option<T>> + Send,
    memory: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T, Poll) -> Result<R> + Sync,
    commit: impl FnMut(R) -> Result<()> + Send,
    poll: Poll,
) -> Result<()> {
    let waiting = BTreeMap::new();
    let shared = Mutex::new(State {
        read: Some(read),
        has_ended: false,
        started: 0,
        committed: 0,
        waiting,
        error: None,
    });
    let (commit, changed, stopped) = (Mutex::new(commit), Condvar::new(), AtomicBool::new(false));
    let serve = |memory: &mut S, poll: Poll| -> Result<()> {
        let mut poll = || if stopped.load(Relaxed) { Err(Stopped) } else { poll() };
        loop {
            poll()?;
            let mut state = lock(&shared);
            let (turn, under_way) = (state.started, state.started - state.committed);
            if state.has_ended && under_way == 0 {
                return Ok(());
            }
            let Some(mut read) = state.read.take_if(|_| under_way < WINDOW * threads) else {
                drop(changed.wait_timeout(state, NAP));
                continue;
            };
            drop(state);

            let item = read(&mut poll).transpose();
            let mut state = lock(&shared);
            state.started += usize::from(item.is_some());
            state.has_ended = !matches!(item, Some(Ok(_)));
            state.read = (!state.has_ended).then_some(read);
            drop(state);
            changed.notify_all();

            let Some(item) = item else { continue };
            let result = item.and_then(|item| work(memory, item, &mut poll));
            let mut state = lock(&shared);
            state.waiting.insert(turn, result);
            // Whoever takes out the next result is the only one to commit, until it has counted that.
            while let turn = state.committed
                && let Some(result) = state.waiting.remove(&turn)
            {
                drop(state);
                result.and_then(&mut *lock(&commit))?;
                state = lock(&shared);
                state.committed += 1;
                changed.notify_all();
            }
        }
    };
    let thread = |memory: &mut S, _, poll: Poll| {
        let _leaving = StopOnLeaving(&stopped, &changed);
        if let Err(error) = serve(memory, poll)
            && !stopped.load(Relaxed)
        {
            lock(&shared).error.get_or_insert(error);
        }
        Ok(())
    };
    let outcome = in_order(threads, threads, memory, thread, |()| Ok(()), poll);
    lock(&shared).error.take().map_or(outcome.map_err(Error::Core), Err)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;
    use crate::error::invalid;

    /// The items that were committed, and the most that were under way.
    fn numbers(threads: usize, work: impl Fn(usize) -> Result<usize> + Sync) -> (Vec<usize>, usize, Result<()>) {
        let (read, mut committed, mut most) = (AtomicUsize::new(0), Vec::new(), 0);
        let next = |_: Poll| Ok(Some(read.fetch_add(1, Relaxed)).filter(|&item| item < 500));
        let commit = |item| {
            most = most.max(read.load(Relaxed) - committed.len());
            committed.push(item);
            Ok(())
        };
        let outcome = run(threads, next, || (), |(), item, _| work(item), commit, &mut || Ok(()));
        (committed, most, outcome)
    }

    fn unevenly(item: usize) -> Result<usize> {
        std::thread::sleep(Duration::from_millis(if item.is_multiple_of(100) { 5 } else { 0 }));
        Ok(item)
    }

    #[test]
    fn commits_in_order_and_never_reads_far_ahead() {
        for threads in [1, 2, 7] {
            let (committed, most, outcome) = numbers(threads, unevenly);
            assert!(outcome.is_ok());
            assert_eq!(committed, Vec::from_iter(0..500));
            assert!(most <= WINDOW * threads, "{most}");
        }
    }

    #[test]
    fn the_first_error_wins_although_a_later_one_comes_sooner() {
        let work = |item| {
            unevenly(item).and_then(|_| {
                if item < 200 {
                    Ok(item)
                } else {
                    Err(invalid(item.to_string()))
                }
            })
        };
        let (committed, _, outcome) = numbers(4, work);
        assert_eq!(committed, Vec::from_iter(0..200));
        assert!(matches!(outcome, Err(Error::Core(error)) if error.to_string() == "200"));
    }

    #[test]
    #[should_panic = "panicked"]
    fn a_panic_does_not_leave_the_others_waiting() {
        let _ = numbers(3, |item| if item == 50 { panic!("panicked") } else { Ok(item) });
    }
}
