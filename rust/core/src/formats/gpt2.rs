//! OpenAI's GPT-2 vocabulary (MIT licence), embedded as the two IDs that each merge joins.

use crate::byte_alphabet;
use crate::error::Result;
use crate::vocab::{Vocab, VocabBuilder};

const PAIRS: &[u8] = include_bytes!("../../data/gpt2.pairs");

/// The ranks of r50k; or, with `space_runs`, of p50k, which adds runs of 2 to 25 spaces after the end-of-text ID.
pub fn ranks(space_runs: bool) -> Result<Vocab> {
    let mut tokens: Vec<Vec<u8>> = byte_alphabet::in_id_order().map(|byte| vec![byte]).into();
    for &[left_low, left_high, right_low, right_high] in PAIRS.as_chunks().0 {
        let left = usize::from(u16::from_le_bytes([left_low, left_high]));
        let right = usize::from(u16::from_le_bytes([right_low, right_high]));
        tokens.push([&tokens[left][..], &tokens[right]].concat());
    }
    let mut builder = VocabBuilder::default();
    for (id, token) in (0..).zip(&tokens) {
        builder.push(token, id)?;
    }
    if space_runs {
        let end_of_text = tokens.len() as u32;
        for (id, len) in (end_of_text + 1..).zip(2..=25) {
            builder.push(&vec![b' '; len], id)?;
        }
    }
    builder.finish()
}
