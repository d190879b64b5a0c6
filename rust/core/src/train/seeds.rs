//! Unigram's first tokens: the substrings that recur in the words, found by sorting suffixes one symbol at a time.
//!
//! The tokens that start at one place are prefixes of each other. So each place need only know the longest, and each
//! token its own longest prefix: that is the lattice of every word, with no trie to search.

use super::slots::{SEPARATOR, Slot};
use crate::error::Result;
use crate::interrupt::{self, paced};
use crate::parallel::in_order;

/// In place of a token.
pub const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Token {
    /// How often it occurs; later, its probability.
    pub weight: f64,
    /// The longest token that it starts with, which comes before it; `NONE` for a single symbol.
    pub prefix: u32,
    pub len: u16,
    /// At how many places it occurs in the distinct words, up to `u16::MAX`.
    pub spread: u16,
}

pub struct Lattice {
    /// In the order of their symbols, whatever that of the words.
    pub tokens: Vec<Token>,
    /// For each token, one slot at which it starts.
    pub examples: Vec<u32>,
    /// For each slot, the longest token that starts there; `NONE` at a separator.
    pub longest: Vec<u32>,
}

impl Lattice {
    /// The tokens that start at a slot, longest first.
    #[inline(always)]
    pub fn starting_at(&self, slot: usize) -> impl Iterator<Item = (u32, &Token)> {
        let mut next = self.longest[slot];
        std::iter::from_fn(move || {
            let token = self.tokens.get(next as usize)?;
            let number = next;
            next = token.prefix;
            Some((number, token))
        })
    }

    /// Removes the tokens that are not `kept`. Single symbols must be.
    pub fn retain(&mut self, kept: &[bool]) {
        // The new number of each token, or else of its longest prefix that is left.
        let mut renumbered = Vec::with_capacity(kept.len());
        let mut count = 0;
        for (nth, &is_kept) in kept.iter().enumerate() {
            let prefix = renumbered
                .get(self.tokens[nth].prefix as usize)
                .copied()
                .unwrap_or(NONE);
            renumbered.push(if is_kept { count as u32 } else { prefix });
            self.tokens[count] = Token {
                prefix,
                ..self.tokens[nth]
            };
            self.examples[count] = self.examples[nth];
            count += usize::from(is_kept);
        }
        self.tokens.truncate(count);
        self.tokens.shrink_to_fit();
        self.examples.truncate(count);
        for token in &mut self.longest {
            *token = renumbered.get(*token as usize).copied().unwrap_or(NONE);
        }
    }
}

#[derive(Clone, Copy)]
struct Suffix {
    start: u32,
    /// Its symbol at the depth being sorted; in the end, its longest token.
    key: u32,
}

/// The tokens with one first symbol.
struct Search<'a> {
    slots: &'a [Slot],
    min_count: u64,
    max_len: usize,
    found: Vec<(Token, u32)>,
}

impl Search<'_> {
    /// `group` is all the suffixes that start with some `len` symbols.
    fn explore(&mut self, group: &mut [Suffix], len: usize, mut prefix: u32) -> Result<()> {
        if group.len() > 1024 {
            interrupt::check()?;
        }
        let slots = self.slots;
        let first = group[0].start as usize;
        let mut count = 0;
        let mut varies_before = len == self.max_len;
        let mut varies_after = false;
        for suffix in paced(&mut *group) {
            let start = suffix.start as usize;
            suffix.key = if len < self.max_len {
                slots[start + len].symbol
            } else {
                SEPARATOR
            };
            count += u64::from(slots[start].weight);
            varies_before |= slots[start - 1].symbol == SEPARATOR || slots[start - 1].symbol != slots[first - 1].symbol;
            varies_after |= suffix.key == SEPARATOR || suffix.key != slots[first + len].symbol;
        }
        // A substring that always has the same neighbour is no candidate: the longer substring covers all its uses.
        if len == 1 || count >= self.min_count && varies_before && varies_after {
            let token = Token {
                weight: count as f64,
                prefix,
                len: len as u16,
                spread: group.len().try_into().unwrap_or(u16::MAX),
            };
            self.found.push((token, first as u32));
            prefix = self.found.len() as u32 - 1;
        }
        group.sort_unstable_by_key(|suffix| suffix.key);
        for next in group.chunk_by_mut(|a, b| a.key == b.key) {
            if next[0].key == SEPARATOR || count < self.min_count {
                for suffix in next {
                    suffix.key = prefix;
                }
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
    for (slot, start) in paced(slots).zip(0..).filter(|(slot, _)| slot.symbol != SEPARATOR) {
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
        tokens: Vec::new(),
        examples: Vec::new(),
        longest: vec![NONE; slots.len()],
    };
    let commit = |(group, found): (Vec<Suffix>, Vec<(Token, u32)>)| {
        let first = lattice.tokens.len() as u32;
        for suffix in group {
            lattice.longest[suffix.start as usize] = first + suffix.key;
        }
        for (token, example) in found {
            lattice.tokens.push(Token {
                prefix: token.prefix.saturating_add(first),
                ..token
            });
            lattice.examples.push(example);
        }
        Ok(())
    };
    in_order(0..starts.len(), threads, || (), work, commit)?;
    Ok(lattice)
}
