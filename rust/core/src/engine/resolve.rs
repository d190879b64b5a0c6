//! Finds the tokens of every piece in a batch: from the cache if it has them, and from the model for the rest.
//!
//! The work goes in passes, each over the pieces that the one before has left. Those over short pieces have no branch: a
//! piece is written to the next list in any case, and is counted only if it belongs there.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::Tables;
use super::cache::{INLINE_IDS, Key, LONGEST_KEY, LONGEST_SHORT_KEY, Open, SPILL_STEP, Value};
use super::probe::{Group, probe_homes};
use super::repeats::Seen;
use crate::error::Result;
use crate::model::{self, Piece, Resolved};
use crate::simd::dispatch;
use crate::split::{Batch, SPAN};

const RECENT: usize = 1024;

pub struct Resolver {
    /// One for each piece of the batch.
    pub values: Box<[Value; SPAN]>,
    /// What the model made of this batch's new pieces.
    pub fresh: Resolved,
    groups: Box<[Group; 2]>,
    lists: Box<Lists>,
    seen: Seen,
    scratch: model::Scratch,
}

/// Pieces of the batch, by their indexes.
#[derive(Zeroable)]
struct Lists {
    missed: [u16; SPAN],
    long: [u16; SPAN / LONGEST_SHORT_KEY],
    /// The distinct pieces for the model. The first `keyed` are worth keeping, and have `keys`.
    jobs: [u16; SPAN],
    keys: [Key; SPAN],
    keyed: usize,
    count: usize,
    /// Pieces that are the same as a job, and that job's piece.
    repeats: [[u16; 2]; SPAN],
    repeated: usize,
    /// The latest job for each hash. An entry from an earlier batch is harmless, since the keys are compared.
    recent: [u16; RECENT],
}

/// The key of a long piece that is worth looking up and keeping.
///
/// A long run of kana or ideographs is a whole clause, and most are never seen again. One gets a key when it is.
#[inline(always)]
fn long_key(bytes: &[u8], seen: &mut Seen) -> Option<Key> {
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
            lists: bytemuck::zeroed_box(),
            seen: Seen::new(),
            scratch: model::Scratch::default(),
        }
    }

    #[inline(always)]
    pub fn resolve(&mut self, batch: &Batch, cache: &mut Open, tables: &Tables) -> Result<()> {
        let Self {
            groups, values, lists, ..
        } = self;
        let missed = dispatch!(|simd| probe_homes(simd, groups, batch, cache, values, &mut lists.missed));
        if missed == 0 {
            return Ok(());
        }
        self.resolve_missed(missed, batch, cache, tables)
    }

    #[inline(never)]
    fn resolve_missed(&mut self, missed: usize, batch: &Batch, cache: &mut Open, tables: &Tables) -> Result<()> {
        let Self {
            values, lists, fresh, ..
        } = self;
        // With wider registers, a slot is moved in one step.
        let long = dispatch!(|_simd| lists.look_up_short(missed, batch, cache, values));
        if long > 0 {
            dispatch!(|_simd| lists.look_up_long(long, batch, cache, values, &mut self.seen));
        }
        if lists.count == 0 {
            return Ok(());
        }
        let jobs = lists.jobs[..lists.count].iter();
        let pieces = jobs.map(|&piece| Piece::within(&batch.text, batch.range(piece.into())));
        let raw = tables.shortcut.raw_words();
        (tables.cached).encode_pieces(pieces, raw, tables.vocab, &mut self.scratch, fresh)?;
        fresh.ids.extend([0; SPILL_STEP]);
        dispatch!(|_simd| lists.keep_results(fresh, batch, cache, values));
        Ok(())
    }
}

impl Lists {
    /// Settles the short pieces that the cache has after all, in their other slots, and makes jobs of the rest. Lists and
    /// counts the long pieces.
    #[inline(always)]
    fn look_up_short(&mut self, missed: usize, batch: &Batch, cache: &mut Open, values: &mut [Value; SPAN]) -> usize {
        let mut long = 0;
        let mut new = 0;
        for nth in 0..missed.min(SPAN) {
            let piece = self.missed[nth];
            let range = batch.range(piece.into());
            let len = range.end.wrapping_sub(range.start);
            let key = Key::short(batch.sixteen_at(range.start), len);
            let (value, is_found) = cache.get_short(key);
            values[usize::from(piece) % SPAN] = value;
            self.long[long % self.long.len()] = piece;
            long += usize::from(len > LONGEST_SHORT_KEY);
            self.jobs[new % SPAN] = piece;
            self.keys[new % SPAN] = key;
            new += usize::from(!is_found & (len <= LONGEST_SHORT_KEY));
        }
        let mut count = 0;
        let mut repeated = 0;
        for nth in 0..new.min(SPAN) {
            let piece = self.jobs[nth];
            let key = self.keys[nth];
            let recent = &mut self.recent[key.home(RECENT - 1)];
            let other = usize::from(*recent) % SPAN;
            let is_repeat = (other < count) & self.keys[other].is(key);
            *recent = select_unpredictable(is_repeat, other, count) as u16;
            self.repeats[repeated % SPAN] = [piece, self.jobs[other]];
            repeated += usize::from(is_repeat);
            self.jobs[count % SPAN] = piece;
            self.keys[count % SPAN] = key;
            count += usize::from(!is_repeat);
        }
        self.keyed = count;
        self.count = count;
        self.repeated = repeated;
        long
    }

    /// The same for the long pieces.
    #[inline(always)]
    fn look_up_long(&mut self, long: usize, batch: &Batch, cache: &Open, values: &mut [Value; SPAN], seen: &mut Seen) {
        let mut end = self.count;
        let mut unkeyed = 0;
        for nth in 0..long {
            let piece = self.long[nth];
            if let Some(key) = long_key(batch.piece(piece.into()), seen) {
                cache.prefetch(key);
                self.jobs[end] = piece;
                self.keys[end] = key;
                end += 1;
            } else {
                self.long[unkeyed] = piece;
                unkeyed += 1;
            }
        }
        for nth in self.count..end {
            let piece = self.jobs[nth];
            let key = self.keys[nth];
            let bytes = batch.piece(piece.into());
            if let Some(value) = cache.get_long(key, bytes) {
                values[usize::from(piece) % SPAN] = value;
                continue;
            }
            let recent = &mut self.recent[key.home(RECENT - 1)];
            let other = usize::from(*recent);
            if other < self.count && self.keys[other] == key && batch.piece(self.jobs[other].into()) == bytes {
                self.repeats[self.repeated] = [piece, self.jobs[other]];
                self.repeated += 1;
            } else {
                *recent = self.count as u16;
                self.jobs[self.count] = piece;
                self.keys[self.count] = key;
                self.count += 1;
            }
        }
        self.keyed = self.count;
        self.jobs[self.count..][..unkeyed].copy_from_slice(&self.long[..unkeyed]);
        self.count += unkeyed;
    }

    /// `fresh` ends in `SPILL_STEP` spare words.
    #[inline(always)]
    fn keep_results(&self, fresh: &Resolved, batch: &Batch, cache: &mut Open, values: &mut [Value; SPAN]) {
        let results = fresh.places.iter().zip(&fresh.tolerances);
        for (&piece, (place, &tolerance)) in self.jobs.iter().zip(results) {
            values[usize::from(piece) % SPAN] = Value::fresh(&fresh.ids, place.clone(), tolerance);
        }
        for (nth, (&piece, &key)) in self.jobs[..self.keyed].iter().zip(&self.keys).enumerate() {
            let value = values[usize::from(piece) % SPAN];
            if key.is_long() | (value.kind() > INLINE_IDS) {
                cache.insert(key, batch.piece(piece.into()), value, fresh.ids_of(nth));
            } else {
                cache.settle(key, value);
            }
        }
        cache.count_in(self.keyed);
        for &[piece, same] in &self.repeats[..self.repeated] {
            values[usize::from(piece) % SPAN] = values[usize::from(same) % SPAN];
        }
    }
}
