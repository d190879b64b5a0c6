//! Chooses the characters that get a token.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::words::{Words, as_text};
use crate::error::Result;
use crate::interrupt::paced;

/// The fewest characters that make up `coverage` of the corpus: the most frequent first, then by code point.
pub fn covering(words: &Words, coverage: f64) -> Result<Vec<char>> {
    let mut counts = HashMap::<char, u64>::default();
    words.for_each(|word, count| {
        for c in paced(as_text(word).chars()) {
            *counts.entry(c).or_default() += count;
        }
        Ok(())
    })?;
    // sentencepiece loads no model with a NUL in a token.
    counts.remove(&'\0');
    let mut spare = (counts.values().sum::<u64>() as f64 * (1.0 - coverage)) as u64;
    let mut chars = Vec::from_iter(counts);
    chars.sort_unstable_by_key(|&(c, count)| (Reverse(count), c));
    while let Some((_, count)) = chars.pop_if(|&mut (_, count)| count <= spare) {
        spare -= count;
    }
    Ok(chars.into_iter().map(|(c, _)| c).collect())
}
