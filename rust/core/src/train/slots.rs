//! The distinct words as symbols, laid end to end.

use super::words::Words;
use crate::error::{Result, invalid};
use crate::interrupt::paced;
use crate::table::large_vec;

/// Stands before and after each word, and in place of a character that has no symbol. No token spans it.
pub const SEPARATOR: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct Slot {
    pub symbol: u32,
    /// How often the word occurs.
    pub weight: u32,
}

/// `spell` appends a word's symbols, which are at most as many as its bytes.
pub fn lay_out(words: Words, mut spell: impl FnMut(&[u8], &mut Vec<u32>) -> Result<()>) -> Result<Vec<Slot>> {
    let separator = Slot {
        symbol: SEPARATOR,
        weight: 0,
    };
    let mut slots = large_vec(1 + words.iter().map(|(word, _)| word.len() + 1).sum::<usize>());
    let mut symbols = Vec::new();
    slots.push(separator);
    words.for_each(|word, mut count| {
        symbols.clear();
        spell(word, &mut symbols)?;
        // A count too large for a weight is shared among copies of the word.
        while count > 0 {
            let weight = u32::try_from(count).unwrap_or(u32::MAX);
            slots.extend(paced(&symbols).map(|&symbol| Slot { symbol, weight }));
            slots.push(separator);
            count -= u64::from(weight);
        }
        if u32::try_from(slots.len()).is_err() {
            return Err(invalid!(
                "the distinct words are over the limit of 2^32 symbols: train on a sample"
            ));
        }
        Ok(())
    })?;
    Ok(slots)
}
