//! Finds the tokens of every piece in a batch: from the cache if it has them, and from the model for the rest.
//!
//! The work goes in passes, so that the pass over all pieces has no branch, and the misses are merged together.

use super::Tables;
use super::cache::{INLINE_IDS, Key, LONGEST_KEY, LONGEST_SHORT_KEY, Open, Value};
use super::probe::{Group, probe_homes};
use super::repeats::Seen;
use crate::error::Result;
use crate::model::{self, Resolved};
use crate::simd::dispatch;
use crate::split::{Batch, SPAN};

const RECENT: usize = 1024;

pub struct Resolver {
    /// One for each piece of the batch.
    pub values: Box<[Value; SPAN]>,
    /// What the model made of this batch's new pieces.
    pub fresh: Resolved,
    groups: Box<[Group; 2]>,
    missed: Box<[u16; SPAN]>,
    missed_keys: Vec<Key>,
    /// The distinct pieces for the model, with their keys if they are worth keeping.
    jobs: Vec<(u16, Option<Key>)>,
    /// Pieces that are the same as a job, and that job.
    repeats: Vec<(u16, u16)>,
    /// The latest job for each hash. An entry from an earlier batch is harmless, since the bytes are compared.
    recent: Box<[u16; RECENT]>,
    seen: Seen,
    scratch: model::Scratch,
}

/// The key of a piece that is worth looking up and keeping.
///
/// A long run of kana or ideographs is a whole clause, and most are never seen again. One gets a key when it is.
#[inline(always)]
fn key_of(batch: &Batch, piece: usize, seen: &mut Seen) -> Option<Key> {
    let bytes = batch.piece(piece);
    if bytes.len() <= LONGEST_SHORT_KEY {
        return Some(Key::short(batch.sixteen_at(batch.range(piece).start), bytes.len()));
    }
    if bytes.len() > LONGEST_KEY {
        return None;
    }
    let key = Key::long(bytes);
    let is_clause = (0xE3..=0xE9).contains(&bytes[bytes.len() - 3]);
    (!is_clause || seen.is_again(key.fingerprint())).then_some(key)
}

impl Resolver {
    pub fn new() -> Self {
        Self {
            values: bytemuck::zeroed_box(),
            fresh: Resolved::default(),
            groups: bytemuck::zeroed_box(),
            missed: bytemuck::zeroed_box(),
            missed_keys: Vec::new(),
            jobs: Vec::new(),
            repeats: Vec::new(),
            recent: bytemuck::zeroed_box(),
            seen: Seen::new(),
            scratch: model::Scratch::default(),
        }
    }

    #[inline(always)]
    pub fn resolve(&mut self, batch: &Batch, cache: &mut Open, tables: &Tables) -> Result<()> {
        let Self {
            groups, values, missed, ..
        } = self;
        let missed = dispatch!(|simd| probe_homes(simd, groups, batch, cache, values, missed));
        if missed == 0 {
            return Ok(());
        }
        self.resolve_missed(missed, batch, cache, tables)
    }

    #[inline(never)]
    fn resolve_missed(&mut self, missed: usize, batch: &Batch, cache: &mut Open, tables: &Tables) -> Result<()> {
        // With wider registers, a slot is moved in one step.
        dispatch!(|_simd| self.look_again(missed, batch, cache));
        if self.jobs.is_empty() {
            return Ok(());
        }
        let pieces = self.jobs.iter().map(|&(piece, _)| batch.piece(piece.into()));
        let raw = tables.shortcut.raw_words();
        tables
            .cached
            .encode_pieces(pieces, raw, tables.vocab, &mut self.scratch, &mut self.fresh)?;
        dispatch!(|_simd| self.keep_results(batch, cache));
        Ok(())
    }

    /// Settles the long pieces and the displaced ones that the cache has after all. The rest become jobs.
    #[inline(always)]
    fn look_again(&mut self, missed: usize, batch: &Batch, cache: &mut Open) {
        self.jobs.clear();
        self.repeats.clear();
        self.missed_keys.clear();
        let mut kept = 0;
        for nth in 0..missed {
            let piece = self.missed[nth];
            let Some(key) = key_of(batch, piece.into(), &mut self.seen) else {
                self.jobs.push((piece, None));
                continue;
            };
            cache.prefetch(key);
            self.missed_keys.push(key);
            self.missed[kept] = piece;
            kept += 1;
        }
        for (&piece, &key) in self.missed.iter().zip(&self.missed_keys) {
            let bytes = batch.piece(piece.into());
            if let Some(value) = cache.get(key, bytes) {
                self.values[usize::from(piece) % SPAN] = value;
                continue;
            }
            let recent = &mut self.recent[key.home(RECENT - 1)];
            let is_same = |&(other, other_key): &(u16, _)| {
                other_key == Some(key) && (bytes.len() <= LONGEST_SHORT_KEY || batch.piece(other.into()) == bytes)
            };
            if self.jobs.get(usize::from(*recent)).is_some_and(is_same) {
                self.repeats.push((piece, *recent));
            } else {
                *recent = self.jobs.len() as u16;
                self.jobs.push((piece, Some(key)));
            }
        }
    }

    #[inline(always)]
    fn keep_results(&mut self, batch: &Batch, cache: &mut Open) {
        let fresh = &mut self.fresh;
        fresh.ids.extend([0; INLINE_IDS]);
        for (nth, &(piece, key)) in self.jobs.iter().enumerate() {
            let value = Value::fresh(&fresh.ids, fresh.places[nth].clone(), fresh.tolerances[nth]);
            self.values[usize::from(piece) % SPAN] = value;
            if let Some(key) = key {
                cache.insert(key, batch.piece(piece.into()), value, fresh.ids_of(nth));
            }
        }
        for &(piece, job) in &self.repeats {
            self.values[usize::from(piece) % SPAN] = self.values[usize::from(self.jobs[usize::from(job)].0) % SPAN];
        }
    }
}
