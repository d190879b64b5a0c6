//! The fast path from pieces to IDs: batches, the cache, and the model on what the cache lacks.

mod cache;
mod probe;
mod resolve;

use cache::{Cache, INLINE_IDS, Key, LONGEST_SHORT_KEY, Open, Value};
use resolve::Resolver;

use crate::error::Result;
use crate::interrupt::checkpoint;
use crate::model::unigram::{Running, RunningLattice, Unigram};
use crate::model::{Model, Resolved, Scratch};
use crate::simd::dispatch;
use crate::split::{Batch, Cut, Cutter, FULL, SPAN};
use crate::vocab::Vocab;

/// Twice what the pieces of a batch can need, written inline.
const ROOM: usize = 2 * INLINE_IDS * SPAN;

/// The seeds that start in their home slots. Most of the rest are never asked for.
const FAVOURED: usize = 1 << 16;

/// Takes the IDs of a text, a few at a time, and may end the work with `Error::Stopped`.
pub type Sink<'a> = &'a mut dyn FnMut(&[u32]) -> Result<()>;

/// The memory that one thread needs to encode with one model.
pub struct Engine {
    batch: Box<Batch>,
    cache: Cache,
    resolver: Resolver,
    ids: Vec<u32>,
    lattice: RunningLattice,
}

impl Engine {
    /// An engine that is not `lasting` is quicker to make and slower to use.
    pub fn new(lasting: bool) -> Self {
        let (ids, lattice) = (vec![0; 2 * ROOM], Vec::new());
        Self {
            batch: Batch::new(),
            cache: Cache::new(lasting),
            resolver: Resolver::new(),
            ids,
            lattice,
        }
    }

    /// Starts the cache with tokens that each encode to themselves. The first get the best places.
    pub fn seed(&mut self, indexes: &[u32], tokens: &Vocab) {
        let mut cache = self.cache.open();
        let (favoured, rare) = indexes.split_at(FAVOURED.min(indexes.len()));
        plant(&mut cache, rare, tokens, Open::lodge);
        plant(&mut cache, favoured, tokens, Open::settle);
    }
}

/// Gives `put` each token that has a short key, the last first. A group's slots are asked for before any is written.
fn plant<'c>(cache: &mut Open<'c>, indexes: &[u32], tokens: &Vocab, put: impl Fn(&mut Open<'c>, Key, Value)) {
    let entry = |&index: &u32| {
        let [start, len] = tokens.spans[index as usize].map(|number| number as usize);
        let bytes = tokens.arena[start..]
            .first_chunk()
            .filter(|_| len <= LONGEST_SHORT_KEY)?;
        Some((Key::short(bytes, len), Value::single(index)))
    };
    let mut group = Vec::new();
    for indexes in indexes.rchunks(64) {
        group.extend(
            indexes
                .iter()
                .rev()
                .filter_map(entry)
                .inspect(|&(key, _)| cache.prefetch(key)),
        );
        group.drain(..).for_each(|(key, value)| put(cache, key, value));
    }
}

/// What sentencepiece carries from one piece to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Carry {
    total: Running,
    after_unknown: bool,
}

/// One text on its way through an engine. Pieces wait in the batch until it is full or `flush` is called.
pub struct Run<'a> {
    engine: &'a mut Engine,
    model: &'a Model,
    vocab: &'a Vocab,
    /// A token of which a run becomes one.
    fused: Option<u32>,
    pub carry: Carry,
    sink: Sink<'a>,
}

impl<'a> Run<'a> {
    #[inline]
    pub fn new(engine: &'a mut Engine, model: &'a Model, vocab: &'a Vocab, fused: Option<u32>, sink: Sink<'a>) -> Self {
        engine.batch.clear();
        Self {
            engine,
            model,
            vocab,
            fused,
            carry: Carry::default(),
            sink,
        }
    }

    /// Text that `cutter` splits into pieces.
    #[inline]
    pub fn text(&mut self, mut text: &str, cutter: &impl Cutter) -> Result<()> {
        while !text.is_empty() {
            let (Cut::Batched(len) | Cut::Long(len)) = cutter.cut(text, &mut self.engine.batch);
            if self.engine.batch.count == 0 {
                self.long_piece(&text.as_bytes()[..len])?;
            } else if len < text.len() || self.engine.batch.used() >= FULL {
                self.flush()?;
            }
            text = &text[len..];
        }
        Ok(())
    }

    #[inline]
    pub fn piece(&mut self, piece: &str) -> Result<()> {
        if piece.is_empty() || self.engine.batch.push(piece.as_bytes()) {
            return Ok(());
        }
        self.flush()?;
        if self.engine.batch.push(piece.as_bytes()) {
            Ok(())
        } else {
            self.long_piece(piece.as_bytes())
        }
    }

    /// An ID that the model has no say in. What follows is a new text to it.
    pub fn token(&mut self, id: u32) -> Result<()> {
        self.flush()?;
        self.carry = Carry::default();
        (self.sink)(&[id])
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.engine.batch.count == 0 {
            return Ok(());
        }
        if self.engine.batch.used() >= FULL / 2 {
            checkpoint();
        }
        let Engine {
            batch,
            cache,
            resolver,
            ids,
            lattice,
        } = &mut *self.engine;
        let mut cache = cache.open();
        dispatch!(|simd| resolver.resolve(simd, batch, &mut cache, self.model, self.vocab))?;
        let (values, fresh) = (&resolver.values[..batch.count], &resolver.fresh.ids);
        let count = match self.model {
            Model::Unigram(model) if model.is_running() => {
                let mut search = Search {
                    model,
                    total: &mut self.carry.total,
                    lattice,
                };
                search.emit(batch, values, &cache, fresh, ids)?
            }
            _ => emit(values, &cache, fresh, ids),
        };
        batch.clear();
        deliver(&mut ids[..count], self.vocab, self.fused, &mut self.carry, self.sink)
    }

    /// Works in memory of its own, so that the engine does not keep what one huge piece needed.
    #[cold]
    fn long_piece(&mut self, piece: &[u8]) -> Result<()> {
        let mut out = Resolved::default();
        match self.model {
            Model::Unigram(model) if model.is_running() => {
                model.encode_running(piece, &mut self.carry.total, &mut Vec::new(), &mut out.ids, |token| {
                    token.index
                })?;
            }
            model => model.encode_pieces([piece].into_iter(), self.vocab, &mut Scratch::default(), &mut out)?,
        }
        deliver(&mut out.ids, self.vocab, self.fused, &mut self.carry, self.sink)
    }
}

/// Writes the tokens of `values` to the start of `ids`, and counts them.
#[inline(never)]
fn emit(values: &[Value], cache: &Open, fresh: &[u32], ids: &mut Vec<u32>) -> usize {
    const RUN: usize = 16;
    let one_by_one = |values: &[Value], ids: &mut Vec<u32>, count| {
        values
            .iter()
            .fold(count, |count, &value| emit_one(value, cache, fresh, ids, count))
    };
    let ((runs, rest), mut count) = (values.as_chunks::<RUN>(), 0);
    for run in runs {
        // A kind is a byte, so this window needs no bounds checks.
        let room: &mut [u32; RUN << 8] = ids[count..].first_chunk_mut().expect("`append` keeps this much room");
        let mut used = 0;
        for value in run {
            room[used..][..INLINE_IDS].copy_from_slice(&value.inline());
            used += value.kind();
        }
        // A kind that is no count is more than all of a run's counts together.
        count = if used <= RUN * INLINE_IDS {
            count + used
        } else {
            one_by_one(run, ids, count)
        };
    }
    one_by_one(rest, ids, count)
}

#[inline(always)]
fn emit_one(value: Value, cache: &Open, fresh: &[u32], ids: &mut Vec<u32>, count: usize) -> usize {
    if value.kind() > INLINE_IDS {
        return append(cache.spilled(value, fresh), ids, count);
    }
    ids[count..count + INLINE_IDS].copy_from_slice(&value.inline());
    count + value.kind()
}

/// Keeps room after `more` for every piece of a batch to be written inline.
#[inline(always)]
fn append(more: &[u32], ids: &mut Vec<u32>, count: usize) -> usize {
    let end = count + more.len();
    if ids.len() < end + ROOM {
        ids.resize(2 * end + ROOM, 0);
    }
    ids[count..end].copy_from_slice(more);
    end
}

/// sentencepiece's Unigram, which checks each cached split against the total so far.
struct Search<'a> {
    model: &'a Unigram,
    total: &'a mut Running,
    lattice: &'a mut RunningLattice,
}

impl Search<'_> {
    fn emit(
        &mut self,
        batch: &Batch,
        values: &[Value],
        cache: &Open,
        fresh: &[u32],
        ids: &mut Vec<u32>,
    ) -> Result<usize> {
        let (mut count, mut searched) = (0, Vec::new());
        for (piece, value) in values.iter().enumerate() {
            let end = emit_one(*value, cache, fresh, ids, count);
            count = if self.model.accept(&ids[count..end], value.tolerance(), self.total) {
                end
            } else {
                searched.clear();
                self.model
                    .encode_running(batch.piece(piece), self.total, self.lattice, &mut searched, |token| {
                        token.index
                    })?;
                append(&searched, ids, count)
            };
        }
        Ok(count)
    }
}

/// Fuses unknowns, turns indexes into IDs and hands them over.
#[inline(always)]
fn deliver(mut indexes: &mut [u32], vocab: &Vocab, fused: Option<u32>, carry: &mut Carry, sink: Sink) -> Result<()> {
    if let Some(unknown) = fused {
        let mut kept = 0;
        for at in 0..indexes.len() {
            let is_unknown = indexes[at] == unknown;
            indexes[kept] = indexes[at];
            kept += usize::from(!(is_unknown & std::mem::replace(&mut carry.after_unknown, is_unknown)));
        }
        indexes = &mut indexes[..kept];
    }
    if let Some(ids) = vocab.sparse_ids() {
        indexes.iter_mut().for_each(|index| *index = ids[*index as usize]);
    }
    sink(indexes)
}
