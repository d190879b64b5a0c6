//! Workers hold all that changes while encoding. They outlive threads, so a short-lived thread finds a warm cache.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use super::Tokenizer;
use crate::aligned::Buffer;
use crate::engine::Engine;
use crate::interrupt;
use crate::lazy::Lazy;
use crate::model::Model;
use crate::parallel::available_threads;
use crate::spec::Dialect;

/// Working memory over this many bytes is given back when a call ends.
const KEPT: usize = 8 << 20;

/// Workers that only brief calls may take, so that long ones cannot keep them waiting.
const RESERVED: usize = 2;
/// With more threads than workers the cores are busy anyway, and a spare worker is many times slower than a warm one.
/// So a thread waits in naps, for as long as workers keep changing hands, up to a limit.
const NAP: Duration = Duration::from_millis(5);
const NAPS_WITH_NO_LOAN: usize = 10;
const MOST_NAPS: usize = 400;

/// Belongs to the tokenizer whose `session` gave it.
pub struct Worker {
    pub(super) engine: Engine,
    pub(super) utf8: Vec<u8>,
    pub(super) normalized: [Buffer; 2],
    pub(super) staged: Vec<Buffer>,
    pub(super) ids: Vec<u32>,
}

type Guard<'a> = MutexGuard<'a, Option<Box<Worker>>>;

#[derive(Default)]
#[repr(align(128))]
struct Slot {
    worker: Mutex<Option<Box<Worker>>>,
    /// Counts loans, and is written only under the lock.
    loans: AtomicUsize,
}

impl Slot {
    #[inline]
    fn take(&self) -> Option<Guard<'_>> {
        let guard = match self.worker.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::WouldBlock) => return None,
            // Its worker was stopped in the middle of something.
            Err(TryLockError::Poisoned(poisoned)) => {
                self.worker.clear_poison();
                let mut guard = poisoned.into_inner();
                *guard = None;
                guard
            }
        };
        self.loans.store(self.loans.load(Relaxed).wrapping_add(1), Relaxed);
        Some(guard)
    }
}

struct Slots {
    slots: Box<[Slot]>,
    process: u32,
    /// A forked child lacks the threads that held workers at the fork, so it may need a set of its own.
    in_child: Lazy<Slots>,
}

impl Slots {
    fn new() -> Self {
        let slots = (0..2 * available_threads() + 2 + RESERVED)
            .map(|_| Slot::default())
            .collect();
        Self {
            slots,
            process: std::process::id(),
            in_child: Lazy::new(),
        }
    }

    #[inline]
    fn all_but(&self, spared: usize) -> &[Slot] {
        &self.slots[..self.slots.len() - spared]
    }

    /// The first free slot that is not among the last `spared`.
    #[inline]
    fn take(&self, spared: usize) -> Option<Guard<'_>> {
        self.all_but(spared).iter().find_map(Slot::take)
    }

    /// Never blocks on a slot: its holder may be this very thread, or one that is gone.
    #[cold]
    fn wait_for(&self, spared: usize) -> Option<Guard<'_>> {
        if self.process != std::process::id() {
            let own = self.in_child.get(Self::new);
            return own.take(spared).or_else(|| own.wait_for(spared));
        }
        let loans = || {
            self.all_but(spared)
                .iter()
                .fold(0usize, |sum, slot| sum.wrapping_add(slot.loans.load(Relaxed)))
        };
        for _ in 0..MOST_NAPS / NAPS_WITH_NO_LOAN {
            let before = loans();
            let found = (0..NAPS_WITH_NO_LOAN).find_map(|_| {
                std::thread::sleep(NAP);
                self.take(spared)
            });
            if found.is_some() || loans() == before || interrupt::check().is_err() {
                return found;
            }
        }
        None
    }
}

#[derive(Default)]
pub(super) struct Pool {
    slots: Lazy<Slots>,
    /// The tokens that each new cache starts with: a third of a text's distinct words are among them.
    seeds: Lazy<Vec<u32>>,
}

/// A worker, on loan for one call.
pub struct Session<'a>(Loan<'a>);

enum Loan<'a> {
    Pooled(Guard<'a>),
    Spare(Box<Worker>),
}

impl Tokenizer {
    #[inline]
    pub fn session(&self) -> Session<'_> {
        self.lend(RESERVED)
    }

    /// `session`, for microseconds of work.
    #[inline]
    pub fn brief_session(&self) -> Session<'_> {
        self.lend(0)
    }

    #[inline]
    fn lend(&self, spared: usize) -> Session<'_> {
        let slots = self.pool.slots.get(Slots::new);
        let Some(mut guard) = slots.take(spared).or_else(|| slots.wait_for(spared)) else {
            return Session(Loan::Spare(self.new_worker(false)));
        };
        guard.get_or_insert_with(|| self.new_worker(true));
        Session(Loan::Pooled(guard))
    }

    #[cold]
    fn new_worker(&self, lasting: bool) -> Box<Worker> {
        let mut engine = Engine::new(lasting);
        if let Model::Bpe(model) = &self.model
            && lasting
            && (self.spec.dialect() == Dialect::Tiktoken || self.spec.spells_bytes())
        {
            engine.seed(
                self.pool
                    .seeds
                    .get(|| model.common_tokens(&self.spec.vocab, self.tokens().surfaces())),
                self.tokens().surfaces(),
            );
        }
        let staged = self.stages.iter().map(|_| Buffer::default()).collect();
        Box::new(Worker {
            engine,
            utf8: Vec::new(),
            normalized: Default::default(),
            staged,
            ids: Vec::new(),
        })
    }
}

impl Deref for Session<'_> {
    type Target = Worker;

    #[inline]
    fn deref(&self) -> &Worker {
        match &self.0 {
            Loan::Pooled(guard) => guard.as_deref().expect("filled when lent"),
            Loan::Spare(worker) => worker,
        }
    }
}

impl DerefMut for Session<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Worker {
        match &mut self.0 {
            Loan::Pooled(guard) => guard.as_deref_mut().expect("filled when lent"),
            Loan::Spare(worker) => worker,
        }
    }
}

impl Drop for Session<'_> {
    #[inline]
    fn drop(&mut self) {
        let Worker {
            utf8,
            normalized,
            staged,
            ids,
            ..
        } = &mut **self;
        if utf8.capacity() > KEPT || ids.capacity() > KEPT / 4 {
            (*utf8, *ids) = (Vec::new(), Vec::new());
        }
        for buffer in normalized
            .iter_mut()
            .chain(staged)
            .filter(|buffer| buffer.text.capacity() > KEPT)
        {
            *buffer = Buffer::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brief_calls_and_a_forked_child_find_a_worker_when_long_calls_hold_all_that_they_may() {
        let mut slots = Slots::new();
        let held = std::iter::from_fn(|| slots.take(RESERVED).map(std::mem::forget)).count();
        assert_eq!(held + RESERVED, slots.slots.len());
        assert!(slots.wait_for(RESERVED).is_none() && slots.take(0).is_some());
        slots.process += 1;
        assert!(slots.wait_for(RESERVED).is_some());
    }
}
