//! Workers hold all that changes while encoding. They outlive threads, so a short-lived thread finds a warm cache.

use std::iter::repeat_n;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use super::model_tables::tokens_are_pieces;
use super::{Buffers, Tokenizer};
use crate::engine::{Engine, Size};
use crate::lazy::Lazy;
use crate::model::Model;
use crate::parallel::available_threads;
use crate::shortcut::Shortcut;
use crate::text::Text;
use crate::view::{Buffer, Span};
use crate::{fork, interrupt};

/// Working memory over this many bytes is given back when a call ends.
const KEPT: usize = 8 << 20;

/// Workers that only brief calls may take. A call is brief if it has no watcher: nothing can interrupt it, and it may
/// hold Python's GIL, so it must never wait.
const RESERVED: usize = 2;
/// With more threads than workers the cores are busy anyway, and a spare worker is many times slower than a warm one.
/// So a long call waits in naps, for as long as workers keep changing hands, up to a limit.
const NAP: Duration = Duration::from_millis(5);
const NAPS_WITH_NO_LOAN: usize = 10;
const MOST_NAPS: usize = 400;

/// Belongs to the tokenizer whose `session` gave it.
pub struct Worker {
    pub(super) engine: Engine,
    pub(super) utf8: Vec<u8>,
    pub(super) buffers: Buffers,
    pub(super) ids: Vec<u32>,
    /// For each byte of `utf8`, and of the engine's batch.
    pub(super) source_spans: Vec<Span>,
    pub(super) batch_spans: Vec<Span>,
    /// Since it was lent, it has had a text that may have made its memory large.
    had_long_text: bool,
}

impl Worker {
    /// Call it with each text that is given to the worker, so that the memory for a long one is freed afterwards.
    #[inline]
    pub(super) fn note_text(&mut self, text: Text) {
        self.had_long_text |= text.len() > 4096;
    }

    #[cold]
    fn free_large_memory(&mut self) {
        self.had_long_text = false;
        free_if_large(&mut self.utf8);
        free_if_large(&mut self.ids);
        free_if_large(&mut self.source_spans);
        let Buffers { normalized, staged } = &mut self.buffers;
        for buffer in normalized.iter_mut().chain(staged) {
            if buffer.capacity() > KEPT {
                *buffer = Buffer::default();
            }
        }
    }
}

type Guard<'a> = MutexGuard<'a, Place>;

struct Place {
    /// Made when it is first lent, with a cache of this size.
    worker: Option<Box<Worker>>,
    size: Size,
}

#[repr(align(128))]
struct Slot {
    place: Mutex<Place>,
    /// Counts loans, and is written only under the lock.
    loans: AtomicUsize,
}

impl Slot {
    fn new(size: Size) -> Self {
        Self {
            place: Mutex::new(Place { worker: None, size }),
            loans: AtomicUsize::new(0),
        }
    }

    #[inline]
    fn take(&self) -> Option<Guard<'_>> {
        let guard = match self.place.try_lock() {
            Ok(guard) => guard,
            Err(TryLockError::WouldBlock) => return None,
            // A panic or an interrupt may have left its worker half updated, so that is dropped.
            Err(TryLockError::Poisoned(poisoned)) => {
                self.place.clear_poison();
                let mut guard = poisoned.into_inner();
                guard.worker = None;
                guard
            }
        };
        self.loans.store(self.loans.load(Relaxed).wrapping_add(1), Relaxed);
        Some(guard)
    }
}

struct Slots {
    common: Box<[Slot]>,
    reserved: [Slot; RESERVED],
    generation: u32,
    /// A forked child has a set of its own. It lacks the threads that held workers at the fork, and to write to its parent's
    /// caches would copy them, a small page at a time.
    in_child: Lazy<Slots>,
}

impl Slots {
    fn new() -> Self {
        fork::watch();
        let cores = available_threads();
        let usual = if fork::generation() == 0 {
            Size::Full
        } else {
            Size::Half
        };
        // The first free slot is lent, so the later ones serve only while threads outnumber the cores. That may be a moment.
        let sizes = repeat_n(usual, cores).chain(repeat_n(Size::Small, cores + 2));
        Self {
            common: sizes.map(Slot::new).collect(),
            reserved: [Size::Small; RESERVED].map(Slot::new),
            generation: fork::generation(),
            in_child: Lazy::new(),
        }
    }

    #[inline(always)]
    fn take(&self) -> Option<Guard<'_>> {
        if self.generation != fork::generation() {
            return self.take_in_child();
        }
        self.take_common().or_else(|| self.take_when_busy())
    }

    #[inline(never)]
    fn take_in_child(&self) -> Option<Guard<'_>> {
        self.in_child.get(Self::new).take()
    }

    #[inline]
    fn take_common(&self) -> Option<Guard<'_>> {
        self.common.iter().find_map(Slot::take)
    }

    #[cold]
    fn take_when_busy(&self) -> Option<Guard<'_>> {
        if !interrupt::prepare_to_wait() {
            return self.reserved.iter().find_map(Slot::take);
        }
        // Never blocks on a slot: its holder may be this very thread.
        for _ in 0..MOST_NAPS / NAPS_WITH_NO_LOAN {
            let loans_before = self.loans();
            for _ in 0..NAPS_WITH_NO_LOAN {
                std::thread::sleep(NAP);
                if let Some(guard) = self.take_common() {
                    return Some(guard);
                }
            }
            if self.loans() == loans_before || interrupt::check().is_err() {
                break;
            }
        }
        None
    }

    fn loans(&self) -> usize {
        let counts = self.common.iter().map(|slot| slot.loans.load(Relaxed));
        counts.fold(0, usize::wrapping_add)
    }
}

#[derive(Default)]
pub(super) struct Pool {
    slots: Lazy<Slots>,
}

/// A worker, on loan for one call.
pub struct Session<'a>(Loan<'a>);

enum Loan<'a> {
    Pooled(Guard<'a>),
    Spare(Box<Worker>),
}

impl Tokenizer {
    #[inline(always)]
    pub fn session(&self) -> Session<'_> {
        let Some(mut guard) = self.core.pool.slots.get(Slots::new).take() else {
            return Session(Loan::Spare(self.new_worker(Size::Small)));
        };
        if guard.worker.is_none() {
            guard.worker = Some(self.new_worker(guard.size));
        }
        Session(Loan::Pooled(guard))
    }

    #[cold]
    fn new_worker(&self, size: Size) -> Box<Worker> {
        let mut engine = Engine::new(size);
        if let Model::Bpe(model) = &*self.model
            && size != Size::Small
            && tokens_are_pieces(&self.spec, matches!(*self.shortcut, Shortcut::WithinWords(_)))
        {
            let pieces = if self.spec.spells_bytes() {
                self.tokens.surfaces()
            } else {
                &self.spec.vocab
            };
            // A third of a text's distinct words are among these.
            engine.seed(model.common_tokens(&self.spec.vocab, pieces), pieces);
        }
        Box::new(Worker {
            engine,
            utf8: Vec::new(),
            buffers: Buffers::default(),
            ids: Vec::new(),
            source_spans: Vec::new(),
            batch_spans: Vec::new(),
            had_long_text: false,
        })
    }
}

impl Deref for Session<'_> {
    type Target = Worker;

    #[inline]
    fn deref(&self) -> &Worker {
        match &self.0 {
            Loan::Pooled(guard) => guard.worker.as_deref().expect("filled when lent"),
            Loan::Spare(worker) => worker,
        }
    }
}

impl DerefMut for Session<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Worker {
        match &mut self.0 {
            Loan::Pooled(guard) => guard.worker.as_deref_mut().expect("filled when lent"),
            Loan::Spare(worker) => worker,
        }
    }
}

impl Drop for Session<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.had_long_text {
            self.free_large_memory();
        }
    }
}

#[inline]
fn free_if_large<T>(memory: &mut Vec<T>) {
    if memory.capacity() > KEPT / size_of::<T>() {
        *memory = Vec::new();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brief_calls_and_a_forked_child_find_a_worker_when_long_calls_hold_all_that_they_may() {
        let finds_one_for_a_long_call =
            |slots: &Slots| interrupt::watched(|| false, || Ok(slots.take().is_some())).unwrap();
        let mut slots = Slots::new();
        while let Some(guard) = slots.take_common() {
            std::mem::forget(guard);
        }
        assert!(!finds_one_for_a_long_call(&slots));
        assert!(slots.take().is_some());
        slots.generation += 1;
        assert!(finds_one_for_a_long_call(&slots));
    }
}
