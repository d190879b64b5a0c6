//! Finds the tokens of every piece in a batch: from the cache if it has them, and from the model for the rest.
//!
//! The work goes in passes, each over the pieces that the one before has left. Those over short pieces have no branch: a
//! piece is written to the next list in any case, and is counted only if it belongs there.

use std::hint::select_unpredictable;

use bytemuck::Zeroable;

use super::Tables;
use super::cache::{INLINE_IDS, Key, LONGEST_KEY, LONGEST_SHORT_KEY, Open, SPILL_STEP, Value};
use super::probe::{Group, Miss, Probe, probe_homes};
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

#[derive(Zeroable)]
struct Lists {
    /// The indexes of the long pieces.
    long: [u16; SPAN / LONGEST_SHORT_KEY],
    /// The distinct pieces for the model. The first `keyed` are worth keeping, and only those have keys.
    jobs: [Miss; SPAN],
    keyed: usize,
    count: usize,
    /// Pieces that are the same as a job, and that job's piece.
    repeats: [[u16; 2]; SPAN],
    repeated: usize,
    /// The latest job for each home. An entry from an earlier batch is harmless, since the keys are compared.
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
    pub fn resolve(&mut self, simd: impl Probe, batch: &Batch, cache: &mut Open, tables: &Tables) -> Result<()> {
        let [short, long] = self.look_up_short(simd, batch, cache);
        if short == 0 && long == 0 {
            return Ok(());
        }
        self.resolve_rest(short, long, batch, cache, tables)
    }

    /// Settles the short pieces that the cache has, in either slot, and makes jobs of the rest. Lists the long pieces. Counts
    /// both.
    #[inline(always)]
    fn look_up_short(&mut self, simd: impl Probe, batch: &Batch, cache: &mut Open) -> [usize; 2] {
        let lists = &mut *self.lists;
        let mut short = 0;
        let mut long = 0;
        probe_homes(
            simd,
            &mut self.groups,
            batch,
            cache,
            &mut self.values,
            #[inline(always)]
            |miss, cache, value| {
                let is_found;
                (*value, is_found) = cache.get_short(miss.key, miss.home as usize);
                lists.jobs[short % SPAN] = miss;
                short += usize::from(!is_found & !miss.key.is_stand_in());
                lists.long[long % lists.long.len()] = miss.piece as u16;
                long += usize::from(miss.key.is_stand_in());
            },
        );
        [short, long]
    }

    #[inline(never)]
    fn resolve_rest(
        &mut self,
        short: usize,
        long: usize,
        batch: &Batch,
        cache: &mut Open,
        tables: &Tables,
    ) -> Result<()> {
        let Self {
            values, lists, fresh, ..
        } = self;
        lists.drop_repeats(short);
        if long > 0 {
            dispatch!(|_simd| lists.look_up_long(long, batch, cache, values, &mut self.seen));
        }
        if lists.count == 0 {
            return Ok(());
        }
        let jobs = lists.jobs[..lists.count].iter();
        let pieces = jobs.map(|job| Piece::within(&batch.text, batch.range(job.piece as usize)));
        let raw = tables.shortcut.raw_words();
        (tables.cached).encode_pieces(pieces, raw, tables.vocab, &mut self.scratch, fresh)?;
        fresh.ids.extend([0; SPILL_STEP]);
        // With wider registers, a slot is moved in one step.
        dispatch!(|_simd| lists.keep_results(fresh, batch, cache, values));
        Ok(())
    }
}

impl Lists {
    /// Of the first `short` jobs, keeps those that are unlike any before them.
    #[inline(always)]
    fn drop_repeats(&mut self, short: usize) {
        let mut count = 0;
        for nth in 0..short.min(SPAN) {
            let job = self.jobs[nth];
            let recent = &mut self.recent[job.home as usize % RECENT];
            let other = usize::from(*recent) % SPAN;
            let is_repeat = (other < count) & self.jobs[other].key.is(job.key);
            *recent = select_unpredictable(is_repeat, other, count) as u16;
            self.repeats[nth.wrapping_sub(count) % SPAN] = [job.piece as u16, self.jobs[other].piece as u16];
            self.jobs[count % SPAN] = job;
            count += usize::from(!is_repeat);
        }
        self.keyed = count;
        self.count = count;
        self.repeated = short - count;
    }

    /// Settles the long pieces that the cache has, and makes jobs of the distinct ones that it lacks.
    #[inline(always)]
    fn look_up_long(&mut self, long: usize, batch: &Batch, cache: &Open, values: &mut [Value; SPAN], seen: &mut Seen) {
        let mut end = self.count;
        let mut unkeyed = 0;
        for nth in 0..long {
            let piece = self.long[nth];
            if let Some(key) = long_key(batch.piece(piece.into()), seen) {
                let home = cache.ask_for(key) as u32;
                let piece = piece.into();
                self.jobs[end] = Miss { key, home, piece };
                end += 1;
            } else {
                self.long[unkeyed] = piece;
                unkeyed += 1;
            }
        }
        for nth in self.count..end {
            let job = self.jobs[nth];
            let bytes = batch.piece(job.piece as usize);
            if let Some(value) = cache.get_long(job.key, job.home as usize, bytes) {
                values[job.piece as usize % SPAN] = value;
                continue;
            }
            let recent = &mut self.recent[job.home as usize % RECENT];
            let is_same = |other: &&Miss| other.key == job.key && batch.piece(other.piece as usize) == bytes;
            if let Some(other) = self.jobs[..self.count].get(usize::from(*recent)).filter(is_same) {
                self.repeats[self.repeated] = [job.piece as u16, other.piece as u16];
                self.repeated += 1;
            } else {
                *recent = self.count as u16;
                self.jobs[self.count] = job;
                self.count += 1;
            }
        }
        self.keyed = self.count;
        for (job, &piece) in self.jobs[self.count..].iter_mut().zip(&self.long[..unkeyed]) {
            job.piece = piece.into();
        }
        self.count += unkeyed;
    }

    /// `fresh` ends in `SPILL_STEP` spare words.
    #[inline(always)]
    fn keep_results(&self, fresh: &Resolved, batch: &Batch, cache: &mut Open, values: &mut [Value; SPAN]) {
        let results = fresh.places.iter().zip(&fresh.tolerances);
        for (nth, (job, (place, &tolerance))) in self.jobs.iter().zip(results).enumerate() {
            let value = Value::fresh(&fresh.ids, place.clone(), tolerance);
            values[job.piece as usize % SPAN] = value;
            if nth >= self.keyed {
                continue;
            }
            let home = job.home as usize;
            if job.key.is_long() || place.end - place.start > INLINE_IDS {
                cache.insert(job.key, home, batch.piece(job.piece as usize), value, fresh.ids_of(nth));
            } else {
                cache.settle(job.key, home, value);
            }
        }
        for &[piece, same] in &self.repeats[..self.repeated] {
            values[usize::from(piece) % SPAN] = values[usize::from(same) % SPAN];
        }
    }
}
