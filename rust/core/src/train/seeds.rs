//! Unigram's first pieces: the substrings that recur in the words, found by sorting suffixes one symbol at a time.
//!
//! The pieces that start at one place are prefixes of each other. So each place need only know the longest, and each
//! piece its own longest prefix: that is the lattice of every word, with no trie to search.

use super::slots::{GAP, Slot};
use crate::error::Result;
use crate::interrupt::{self, paced};
use crate::parallel::in_order;

/// In place of a piece.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Piece {
    /// How often it occurs; later, its probability.
    pub weight: f64,
    /// The longest piece that it starts with, which comes before it; `NONE` for a single symbol.
    pub prefix: u32,
    pub len: u16,
    /// At how many places it occurs in the distinct words, as far as this can count.
    pub spread: u16,
}

pub struct Lattice {
    /// In the order of their symbols, whatever that of the words.
    pub pieces: Vec<Piece>,
    /// For each piece, one slot at which it starts.
    pub examples: Vec<u32>,
    /// For each slot, the longest piece that starts there; `NONE` at a gap.
    pub longest: Vec<u32>,
}

impl Lattice {
    /// The pieces that start at a slot, longest first.
    #[inline(always)]
    pub fn starting_at(&self, slot: usize) -> impl Iterator<Item = (u32, &Piece)> {
        let mut next = self.longest[slot];
        std::iter::from_fn(move || {
            let piece = self.pieces.get(next as usize)?;
            Some((std::mem::replace(&mut next, piece.prefix), piece))
        })
    }

    /// Removes the pieces that are not `kept`. Single symbols must be.
    pub fn retain(&mut self, kept: &[bool]) {
        // The new number of each piece, or else of its longest prefix that is left.
        let (mut heirs, mut count) = (Vec::with_capacity(kept.len()), 0);
        for (nth, &is_kept) in kept.iter().enumerate() {
            let prefix = heirs.get(self.pieces[nth].prefix as usize).copied().unwrap_or(NONE);
            heirs.push(if is_kept { count as u32 } else { prefix });
            (self.pieces[count], self.examples[count]) = (
                Piece {
                    prefix,
                    ..self.pieces[nth]
                },
                self.examples[nth],
            );
            count += usize::from(is_kept);
        }
        self.pieces.truncate(count);
        self.pieces.shrink_to_fit();
        self.examples.truncate(count);
        self.longest
            .iter_mut()
            .for_each(|piece| *piece = heirs.get(*piece as usize).copied().unwrap_or(NONE));
    }
}

#[derive(Clone, Copy)]
struct Suffix {
    start: u32,
    /// Its symbol at the depth being sorted; in the end, its longest piece.
    key: u32,
}

/// The pieces with one first symbol.
struct Search<'a> {
    slots: &'a [Slot],
    min_count: u64,
    max_len: usize,
    found: Vec<(Piece, u32)>,
}

impl Search<'_> {
    /// `group` is all the suffixes that start with some `len` symbols.
    fn explore(&mut self, group: &mut [Suffix], len: usize, mut prefix: u32) -> Result<()> {
        if group.len() > 1024 {
            interrupt::check()?;
        }
        let (slots, first) = (self.slots, group[0].start as usize);
        let (mut count, mut varies_before, mut varies_after) = (0, len == self.max_len, false);
        for suffix in paced(&mut *group) {
            let start = suffix.start as usize;
            suffix.key = if len < self.max_len {
                slots[start + len].symbol
            } else {
                GAP
            };
            count += u64::from(slots[start].weight);
            varies_before |= slots[start - 1].symbol == GAP || slots[start - 1].symbol != slots[first - 1].symbol;
            varies_after |= suffix.key == GAP || suffix.key != slots[first + len].symbol;
        }
        // A substring that is only ever part of one longer one is left to that.
        if len == 1 || count >= self.min_count && varies_before && varies_after {
            self.found.push((
                Piece {
                    weight: count as f64,
                    prefix,
                    len: len as u16,
                    spread: group.len().try_into().unwrap_or(u16::MAX),
                },
                first as u32,
            ));
            prefix = self.found.len() as u32 - 1;
        }
        group.sort_unstable_by_key(|suffix| suffix.key);
        for next in group.chunk_by_mut(|a, b| a.key == b.key) {
            if next[0].key == GAP || count < self.min_count {
                next.iter_mut().for_each(|suffix| suffix.key = prefix);
            } else {
                self.explore(next, len + 1, prefix)?;
            }
        }
        Ok(())
    }
}

/// Every symbol that occurs, and the substrings of up to `max_len` that occur at least `min_count` times.
pub fn find(slots: &[Slot], min_count: u64, max_len: usize, threads: usize) -> Result<Lattice> {
    let mut starts: Vec<Vec<u32>> = Vec::new();
    for (slot, start) in paced(slots).zip(0..).filter(|(slot, _)| slot.symbol != GAP) {
        starts.resize_with(starts.len().max(slot.symbol as usize + 1), Vec::new);
        starts[slot.symbol as usize].push(start);
    }
    starts.retain(|starts| !starts.is_empty());
    let work = |(): &mut (), task: usize| {
        let mut group: Vec<Suffix> = starts[task].iter().map(|&start| Suffix { start, key: 0 }).collect();
        let mut search = Search {
            slots,
            min_count,
            max_len,
            found: Vec::new(),
        };
        search.explore(&mut group, 1, NONE)?;
        Ok((group, search.found))
    };
    let mut lattice = Lattice {
        pieces: Vec::new(),
        examples: Vec::new(),
        longest: vec![NONE; slots.len()],
    };
    let commit = |(group, found): (Vec<Suffix>, Vec<(Piece, u32)>)| {
        let first = lattice.pieces.len() as u32;
        group
            .iter()
            .for_each(|suffix| lattice.longest[suffix.start as usize] = first + suffix.key);
        for (piece, example) in found {
            lattice.pieces.push(Piece {
                prefix: piece.prefix.saturating_add(first),
                ..piece
            });
            lattice.examples.push(example);
        }
        Ok(())
    };
    in_order(0..starts.len(), threads, || (), work, commit)?;
    Ok(lattice)
}
