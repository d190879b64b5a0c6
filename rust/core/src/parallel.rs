//! All threading. Threads live for one call only, so a forked child inherits no pool that it could wait on for ever.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::interrupt::{self, stoppable, watched};
use crate::text::Text;

/// The longest that a waiting thread goes without asking whether to stop.
pub const NAP: Duration = Duration::from_millis(50);
/// Items of a stream that may be under way, for each thread.
const WINDOW: usize = 4;
/// Results that may pile up while one is being committed.
const BACKLOG: usize = 16;
/// Rust's default. A thread that is given no size reads the environment for one.
const STACK_SIZE: usize = 2 << 20;
/// What a text costs beyond its length, in units of text.
const OVERHEAD: usize = 24;

/// Zero if the user has chosen no number.
static CHOSEN_THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets the number that `available_threads` gives, or with `None` leaves it to the system.
pub fn choose_threads(threads: Option<NonZeroUsize>) {
    CHOSEN_THREADS.store(threads.map_or(0, NonZeroUsize::get), Relaxed);
}

/// The chosen number, or else the cores that this process may use. To find those, the system reads several files.
pub fn available_threads() -> usize {
    match CHOSEN_THREADS.load(Relaxed) {
        0 => std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
        chosen => chosen,
    }
}

/// Groups neighbouring texts into tasks. Each ends with the text that brings it to `size` units, or with the last.
pub fn group_by_size(texts: &[Text], size: usize) -> impl Iterator<Item = Range<usize>> {
    group_by_weight(texts.iter().map(|text| text.len()), size)
}

/// `group_by_size`, given the units of each text.
pub fn group_by_weight(mut weights: impl Iterator<Item = usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let first = next;
        let mut units = 0;
        while units < size
            && let Some(weight) = weights.next()
        {
            units += weight + OVERHEAD;
            next += 1;
        }
        (first < next).then_some(first..next)
    })
}

/// Runs `work` on each item, and gives the results to `commit` in the order of the items.
///
/// It uses at most `threads` threads, and no more than are available. The caller's is one of them. Each has its own
/// `state`, and each reads items, works and commits, so none idles while there is something to do.
///
/// A stream, whose `size_hint` has no upper bound, is read only a few items ahead of `commit`, which bounds the memory.
/// Other items are in memory already, so a slow one does not hold up those after it.
///
/// The error is that of the first item to have one, and all items before it are committed.
pub fn in_order<T: Send, S, R: Send, E: Send + From<Error>>(
    mut items: impl Iterator<Item = T> + Send,
    threads: usize,
    state: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, T) -> Result<R, E> + Sync,
    mut commit: impl FnMut(R) -> Result<(), E> + Send,
) -> Result<(), E> {
    // A stream may know after its first item that there is no other.
    let Some(first) = items.next() else { return Ok(()) };
    let items = std::iter::once(first).chain(items);
    let count = items.size_hint().1;
    let mut threads = threads.min(count.unwrap_or(usize::MAX));
    if threads > 1 {
        threads = threads.min(available_threads());
    }
    if threads > 1 {
        interrupt::prepare_to_wait();
        let window = if count.is_some() { usize::MAX } else { WINDOW * threads };
        return Team::new(items, commit, window).run(threads, state, work);
    }
    let mut state = state();
    for item in items {
        interrupt::check()?;
        commit(work(&mut state, item)?)?;
    }
    Ok(())
}

/// What the threads of one call share.
struct Team<I, C, R, E> {
    queue: Mutex<Queue<I, C, R, E>>,
    changed: Condvar,
    /// Set by a stop, a panic, or an error whose turn has come. It ends the work that is under way.
    stopped: Arc<AtomicBool>,
    /// The most items that may be read and not yet committed.
    window: usize,
}

struct Queue<I, C, R, E> {
    /// Taken out by the thread that is reading.
    items: Option<I>,
    /// Taken out by the thread that is committing.
    commit: Option<C>,
    /// No more items are to be read: there are none, or one has failed.
    is_closed: bool,
    started: usize,
    committed: usize,
    /// Results whose turn has not come.
    waiting: BTreeMap<usize, Result<R, E>>,
    error: Option<E>,
    /// Threads that wait for a change. To wake none would still cost a system call.
    sleepers: usize,
}

type Locked<'a, I, C, R, E> = MutexGuard<'a, Queue<I, C, R, E>>;

impl<I, C, R, E> Team<I, C, R, E>
where
    I: Iterator + Send,
    C: FnMut(R) -> Result<(), E> + Send,
    R: Send,
    E: Send + From<Error>,
{
    fn new(items: I, commit: C, window: usize) -> Self {
        let queue = Queue {
            items: Some(items),
            commit: Some(commit),
            is_closed: false,
            started: 0,
            committed: 0,
            waiting: BTreeMap::new(),
            error: None,
            sleepers: 0,
        };
        Self {
            queue: Mutex::new(queue),
            changed: Condvar::new(),
            stopped: Arc::default(),
            window,
        }
    }

    fn run<S>(
        &self,
        threads: usize,
        state: impl Fn() -> S + Sync,
        work: impl Fn(&mut S, I::Item) -> Result<R, E> + Sync,
    ) -> Result<(), E> {
        let serve = || {
            let mut state = state();
            while let Some((turn, item)) = self.take_item()? {
                let result = work(&mut state, item);
                self.hand_in(turn, result);
            }
            Ok(())
        };
        let help = || {
            let stopped = self.stopped.clone();
            self.stopping_all_on_failure(|| watched(move || stopped.load(Relaxed), serve));
        };
        std::thread::scope(|scope| {
            let mut helpers = Vec::new();
            for _ in 1..threads {
                let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
                // If the system refuses a thread, the others do its share.
                if let Ok(helper) = builder.spawn_scoped(scope, help) {
                    helpers.push(helper);
                }
            }
            self.stopping_all_on_failure(|| {
                stoppable(serve)?;
                self.wait_for_the_last_commit()
            });
            // The scope would wait for their work alone, and a fork right after the call must find no thread left.
            for helper in helpers {
                if let Err(panic) = helper.join() {
                    resume_unwind(panic);
                }
            }
        });
        match self.lock().error.take() {
            Some(error) => Err(error),
            None if self.stopped.load(Relaxed) => Err(Error::Stopped.into()),
            None => Ok(()),
        }
    }

    /// If a thread is stopped or panics, the others must not wait for its item.
    fn stopping_all_on_failure(&self, part: impl FnOnce() -> Result<()>) {
        let outcome = catch_unwind(AssertUnwindSafe(part));
        if !matches!(outcome, Ok(Ok(()))) {
            self.stopped.store(true, Relaxed);
            self.announce(self.lock());
        }
        if let Err(panic) = outcome {
            resume_unwind(panic);
        }
    }

    /// The next item and its turn, once there is room for it.
    fn take_item(&self) -> Result<Option<(usize, I::Item)>> {
        let mut queue = self.wait_until(|queue| {
            let has_room = queue.started - queue.committed < self.window;
            let commit_lags = queue.commit.is_none() && queue.waiting.len() > BACKLOG;
            queue.is_closed || queue.items.is_some() && has_room && !commit_lags
        })?;
        if queue.is_closed {
            return Ok(None);
        }
        let mut items = queue.items.take().expect("no other thread is reading");
        let turn = queue.started;
        drop(queue);

        let item = items.next();

        let mut queue = self.lock();
        queue.items = Some(items);
        match item {
            Some(_) => queue.started += 1,
            None => queue.is_closed = true,
        }
        self.announce(queue);
        Ok(item.map(|item| (turn, item)))
    }

    /// Queues a result. Unless another thread is committing, this one then commits all whose turn has come.
    fn hand_in(&self, turn: usize, result: Result<R, E>) {
        let mut queue = self.lock();
        queue.is_closed |= result.is_err();
        queue.waiting.insert(turn, result);
        let Some(mut commit) = queue.commit.take() else { return };
        while !self.stopped.load(Relaxed)
            && let turn = queue.committed
            && let Some(result) = queue.waiting.remove(&turn)
        {
            self.announce(queue);
            let outcome = result.and_then(&mut commit);
            queue = self.lock();
            queue.committed += 1;
            if let Err(error) = outcome {
                queue.error = Some(error);
                self.stopped.store(true, Relaxed);
            }
        }
        queue.commit = Some(commit);
        self.announce(queue);
    }

    /// Only the caller's thread hears signals, so it must not just block until the others end.
    fn wait_for_the_last_commit(&self) -> Result<()> {
        self.wait_until(|queue| queue.committed == queue.started).map(drop)
    }

    fn wait_until(&self, is_ready: impl Fn(&Queue<I, C, R, E>) -> bool) -> Result<Locked<'_, I, C, R, E>> {
        loop {
            // The watcher may run a signal handler, so it is asked with no lock held.
            interrupt::check()?;
            let mut queue = self.lock();
            if self.stopped.load(Relaxed) {
                return Err(Error::Stopped);
            }
            if is_ready(&queue) {
                return Ok(queue);
            }
            queue.sleepers += 1;
            let woken = self.changed.wait_timeout(queue, NAP);
            let (mut queue, _) = woken.unwrap_or_else(PoisonError::into_inner);
            queue.sleepers -= 1;
        }
    }

    /// Unlocks the queue, and wakes the threads that wait for it to change.
    fn announce(&self, queue: Locked<I, C, R, E>) {
        let sleepers = queue.sleepers;
        drop(queue);
        if sleepers > 0 {
            self.changed.notify_all();
        }
    }

    fn lock(&self) -> Locked<'_, I, C, R, E> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::invalid;

    struct Run {
        committed: Vec<usize>,
        most_under_way: usize,
        outcome: Result<()>,
    }

    /// Runs `work` on a stream of the numbers below 500.
    fn stream(threads: usize, work: impl Fn(usize) -> Result<usize> + Sync) -> Run {
        choose_threads(NonZeroUsize::new(8));
        let read = AtomicUsize::new(0);
        let mut committed = Vec::new();
        let mut most_under_way = 0;
        let items = std::iter::from_fn(|| Some(read.fetch_add(1, Relaxed)).filter(|&item| item < 500));
        let commit = |item| {
            most_under_way = most_under_way.max(read.load(Relaxed) - committed.len());
            committed.push(item);
            Ok(())
        };
        let outcome = in_order(items, threads, || (), |(), item| work(item), commit);
        Run {
            committed,
            most_under_way,
            outcome,
        }
    }

    fn unevenly(item: usize) -> Result<usize> {
        if item.is_multiple_of(100) {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(item)
    }

    #[test]
    fn commits_in_order_and_never_reads_a_stream_far_ahead() {
        for threads in [1, 2, 7] {
            let run = stream(threads, unevenly);
            assert!(run.outcome.is_ok());
            assert_eq!(run.committed, Vec::from_iter(0..500));
            assert!(run.most_under_way <= WINDOW * threads, "{}", run.most_under_way);
        }
    }

    #[test]
    fn a_slow_item_of_a_list_does_not_hold_up_the_rest() {
        choose_threads(NonZeroUsize::new(8));
        let done = AtomicUsize::new(0);
        let work = |(): &mut (), item: usize| -> Result<()> {
            while item == 0 && done.load(Relaxed) < 499 {
                std::thread::yield_now();
            }
            done.fetch_add(1, Relaxed);
            Ok(())
        };
        in_order(0..500, 2, || (), work, Ok).unwrap();
        assert_eq!(done.into_inner(), 500);
    }

    #[test]
    fn the_first_error_wins_although_a_later_one_comes_sooner() {
        let run = stream(4, |item| match unevenly(item)? {
            ..200 => Ok(item),
            _ => Err(invalid!("{item}")),
        });
        assert_eq!(run.committed, Vec::from_iter(0..200));
        assert_eq!(run.outcome.unwrap_err().to_string(), "200");
    }

    #[test]
    fn a_stop_on_the_callers_thread_ends_endless_work_on_the_others() {
        let mut asked = 0;
        let should_stop = move || {
            asked += 1;
            asked > 3
        };
        let endless = |_| Ok(interrupt::paced(std::iter::repeat(())).count());
        let outcome = watched(should_stop, || stream(3, endless).outcome);
        assert!(matches!(outcome, Err(Error::Stopped)));
    }

    #[test]
    #[should_panic = "panicked"]
    fn a_panic_does_not_leave_the_others_waiting() {
        stream(3, |item| if item == 50 { panic!("panicked") } else { Ok(item) });
    }

    #[test]
    fn groups_hold_each_text_once_and_end_when_they_are_large_enough() {
        let long = "a".repeat(100);
        let texts = ["", &long, &long, "", "", "", "", "", ""].map(Text::from);
        assert_eq!(Vec::from_iter(group_by_size(&texts, 100)), [0..2, 2..3, 3..8, 8..9]);
    }
}
