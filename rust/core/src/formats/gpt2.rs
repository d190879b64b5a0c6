//! OpenAI's GPT-2 vocabulary (MIT licence), embedded as the two IDs that each merge joins.

use crate::byte_alphabet;
use crate::error::Result;
use crate::vocab::{Vocab, VocabBuilder};

const PAIRS: &[u8] = include_bytes!("../../data/gpt2.pairs");

/// The ranks of r50k; or, with `space_runs`, of p50k, which adds runs of 2 to 25 spaces after the end-of-text ID.
pub fn ranks(space_runs: bool) -> Result<Vocab> {
    let mut tokens: Vec<Vec<u8>> = byte_alphabet::in_id_order().map(|byte| vec![byte]).into();
    for &[a, b, c, d] in PAIRS.as_chunks().0 {
        tokens.push(
            [[a, b], [c, d]]
                .map(|id| &tokens[usize::from(u16::from_le_bytes(id))][..])
                .concat(),
        );
    }
    let runs = (2..=25)
        .filter(|_| space_runs)
        .map(|len| vec![b' '; len])
        .zip(tokens.len() as u32 + 1..);
    let mut builder = VocabBuilder::default();
    tokens
        .into_iter()
        .zip(0..)
        .chain(runs)
        .try_for_each(|(token, id)| builder.push(&token, id))?;
    builder.finish()
}
