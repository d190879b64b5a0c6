//! The fast path from text to IDs: batches of pieces, the cache, and the model on what the cache lacks.

mod align;
mod cache;
mod emit;
pub(crate) mod found;
mod line;
pub(crate) mod probe;
mod repeats;
mod resolve;
mod run;
mod shapes;
mod sink;

pub use align::Place;
pub(crate) use align::{Aligner, Numbering};
pub(crate) use cache::Size;
use cache::{Cache, Key, LONGEST_SHORT_KEY, Open, Value};
use resolve::Resolver;
pub use run::Carry;
pub(crate) use run::{Run, Screen};
pub(crate) use shapes::{Shapes, count_blanks};
pub use sink::{Sink, TakeIds};

use crate::model::Model;
use crate::model::unigram::RunningLattice;
use crate::shortcut::Shortcut;
use crate::split::Batch;
use crate::vocab::Vocab;

/// The seeds that start in their home slots. Most of the rest are never asked for.
const FAVOURED: usize = 1 << 16;

/// What an engine runs. All who share a cache have the same `cached` model.
#[derive(Clone, Copy)]
pub(crate) struct Tables<'a> {
    pub model: &'a Model,
    /// The model that fills the cache. It is `model`, or its parent if that has an overlay.
    pub cached: &'a Model,
    pub vocab: &'a Vocab,
    pub shortcut: &'a Shortcut,
    /// The index of a token of which a run becomes one.
    pub fused: Option<u32>,
    /// What the cache has for a piece are its IDs as they stand: there is no running total, no fusing and no sparse ID.
    pub is_plain: bool,
}

/// The memory that one thread needs to encode with one model.
pub struct Engine {
    batch: Box<Batch>,
    breaks: Vec<run::Break>,
    cache: Cache,
    texts: repeats::Texts,
    resolver: Resolver,
    indexes: Vec<u32>,
    lattice: RunningLattice,
}

impl Engine {
    pub(crate) fn new(size: Size) -> Self {
        Self {
            batch: Batch::new(),
            breaks: Vec::new(),
            cache: Cache::new(size),
            texts: repeats::Texts::new(),
            resolver: Resolver::new(),
            indexes: Vec::new(),
            lattice: Vec::new(),
        }
    }

    /// Starts the cache with tokens that each encode to themselves. The first get the best places.
    pub fn seed(&mut self, indexes: &[u32], tokens: &Vocab) {
        let mut cache = self.cache.open();
        let (favoured, rare) = indexes.split_at(FAVOURED.min(indexes.len()));
        plant(&mut cache, rare, tokens, Open::lodge);
        plant(&mut cache, favoured, tokens, Open::settle);
        self.cache.restart_count();
    }
}

/// Gives `put` each token that has a short key, the last first. A group's slots are asked for before any is written.
fn plant<'c>(cache: &mut Open<'c>, indexes: &[u32], tokens: &Vocab, put: impl Fn(&mut Open<'c>, Key, usize, Value)) {
    let arena = &tokens.arena[..];
    let spans = &tokens.spans[..];
    let entry = |&index: &u32| {
        let [start, len] = spans[index as usize].map(|number| number as usize);
        let bytes = arena[start..].first_chunk().filter(|_| len <= LONGEST_SHORT_KEY)?;
        Some((Key::short(bytes, len), Value::single(index)))
    };
    let mut group = Vec::new();
    for indexes in indexes.rchunks(64) {
        for (key, value) in indexes.iter().rev().filter_map(entry) {
            group.push((key, cache.ask_for(key), value));
        }
        for (key, home, value) in group.drain(..) {
            put(cache, key, home, value);
        }
    }
}
