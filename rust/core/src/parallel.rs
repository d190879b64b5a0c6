//! All threading. Threads live for one call only, so a forked child inherits no pool that it could wait on for ever.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::interrupt::{stoppable, watched};

/// Asked often during long work, on the caller's thread alone, to report progress or to end the work with an error.
/// Loops that can do neither pass the checkpoints of `interrupt`.
pub type Poll<'a> = &'a mut dyn FnMut() -> Result<()>;

/// The cores that this process may use, by affinity and container limits; or `TOKMILL_NUM_THREADS`.
pub fn available_threads() -> usize {
    let chosen = std::env::var("TOKMILL_NUM_THREADS")
        .ok()
        .and_then(|threads| threads.parse().ok());
    chosen
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, std::num::NonZeroUsize::get)
}

/// Results that may wait while one is being committed.
const BACKLOG: usize = 16;

/// Runs `work` on tasks `0..count`, on up to `threads` threads of which the caller's is one, and gives the results to
/// `commit` in order. Each thread has its own `state`. The error is that of the first task to have one.
pub fn in_order<S, R: Send>(
    count: usize,
    threads: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, usize, Poll) -> Result<R> + Sync,
    commit: impl FnMut(R) -> Result<()> + Send,
    poll: Poll,
) -> Result<()> {
    let (next, stopped) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
    let (waiting, committer) = (
        Mutex::new(BTreeMap::new()),
        Mutex::new(Committer {
            commit,
            turn: 0,
            outcome: Ok(()),
        }),
    );
    let serve = |poll: Poll| {
        let mut state = state();
        let mut poll = || match stopped.load(Relaxed) {
            true => Err(Error::Stopped),
            false => poll().inspect_err(|_| stopped.store(true, Relaxed)),
        };
        while let task = next.fetch_add(1, Relaxed)
            && task < count
        {
            let result = poll().and_then(|()| stoppable(|| work(&mut state, task, &mut poll)));
            if result.is_err() {
                next.fetch_max(count, Relaxed);
            }
            let backlog = {
                let mut waiting = lock(&waiting);
                waiting.insert(task, result);
                waiting.len()
            };
            // A commit can be slow, so a thread that finds another at it goes back to work, unless results pile up.
            let free = if backlog > BACKLOG {
                Some(lock(&committer))
            } else {
                committer.try_lock().ok()
            };
            if free.is_some_and(|mut committer| !committer.catch_up(&waiting)) {
                stopped.store(true, Relaxed);
            }
        }
    };
    let crew = Crew::default();
    std::thread::scope(|scope| {
        let start = |_| {
            let (shift, stopped, serve) = (crew.enlist(), stopped.clone(), &serve);
            let help = move || {
                let _shift = shift;
                watched(
                    move || stopped.load(Relaxed),
                    || {
                        serve(&mut || Ok(()));
                        Ok(())
                    },
                )
            };
            // If the system refuses a thread, the others do its share.
            std::thread::Builder::new().spawn_scoped(scope, help).ok()
        };
        let helpers = Vec::from_iter((1..threads.min(count)).filter_map(start));
        serve(poll);
        while crew.is_still_at_work() {
            stopped.fetch_or(!stopped.load(Relaxed) && poll().is_err(), Relaxed);
        }
        // The scope would wait for their work alone, and a fork right after the call must find no thread left.
        helpers
            .into_iter()
            .for_each(|helper| _ = helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    });
    let mut committer = committer.into_inner().unwrap_or_else(PoisonError::into_inner);
    committer.catch_up(&waiting);
    committer.outcome.and_then(|()| {
        if stopped.load(Relaxed) {
            Err(Error::Stopped)
        } else {
            Ok(())
        }
    })
}

/// Counts the threads that are at work.
#[derive(Default)]
struct Crew(Mutex<usize>, Condvar);

struct Shift<'a>(&'a Crew);

impl Crew {
    fn enlist(&self) -> Shift<'_> {
        *lock(&self.0) += 1;
        Shift(self)
    }

    /// Waits for the last to finish, but only a moment.
    fn is_still_at_work(&self) -> bool {
        let waited = self
            .1
            .wait_timeout_while(lock(&self.0), Duration::from_millis(50), |working| *working > 0);
        waited.is_ok_and(|(working, _)| *working > 0)
    }
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        *lock(&self.0.0) -= 1;
        self.0.1.notify_one();
    }
}

/// A panic in another thread is passed on when the threads are joined.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Committer<C> {
    commit: C,
    turn: usize,
    outcome: Result<()>,
}

impl<C> Committer<C> {
    /// Commits the results whose turn has come. Gives whether all is still well.
    fn catch_up<R>(&mut self, waiting: &Mutex<BTreeMap<usize, Result<R>>>) -> bool
    where
        C: FnMut(R) -> Result<()>,
    {
        while self.outcome.is_ok() {
            let Some(result) = lock(waiting).remove(&self.turn) else {
                break;
            };
            self.outcome = result.and_then(&mut self.commit);
            self.turn += 1;
        }
        self.outcome.is_ok()
    }
}
