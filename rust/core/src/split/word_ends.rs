//! Cuts at the places in raw text where one of BERT's words ends, whatever its normalizer does.
//!
//! Those are both sides of ASCII punctuation and blanks, and the start of an ideograph. A run of blanks is one piece, but
//! for a last space, which stays with what follows it.

use super::neighbours::ByNeighbours;
use crate::simd::Simd;

/// Every character with a first byte from one of these to the other is an ideograph.
const IDEOGRAPHS: [u8; 2] = [0xE5, 0xE9];

#[derive(Clone, Copy)]
pub(crate) struct WordEnds {
    /// Each ideograph is a word.
    pub at_ideographs: bool,
}

impl ByNeighbours for WordEnds {
    #[inline(always)]
    fn cuts(self, simd: impl Simd, block: &[u8; 64]) -> u64 {
        let space = simd.equal(block, b' ');
        let blank = space | simd.between(block, b'\t', b'\n') | simd.equal(block, b'\r');
        let letter = simd.between(block, b'A', b'Z') | simd.between(block, b'a', b'z');
        let ends_word = blank | simd.between(block, b'!', b'~') & !letter & !simd.between(block, b'0', b'9');
        let mut starts = ends_word;
        if self.at_ideographs {
            starts |= simd.between(block, IDEOGRAPHS[0], IDEOGRAPHS[1]);
        }
        let last_spaces = space & !(blank >> 1);
        (starts | ends_word << 1) & !(space << 1) & !(blank & blank << 1) | last_spaces
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::{Batch, Cutter};
    use crate::testing::tricky_text;

    /// Whether a piece may end between these bytes.
    fn allows(ends: WordEnds, before: u8, after: u8) -> bool {
        let is_blank = |byte: u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
        let ends_word = |byte: u8| is_blank(byte) || byte.is_ascii_punctuation();
        let is_ideograph = ends.at_ideographs && (IDEOGRAPHS[0]..=IDEOGRAPHS[1]).contains(&after);
        match before {
            b' ' => is_blank(after),
            _ => ends_word(before) || ends_word(after) || is_ideograph,
        }
    }

    #[test]
    fn every_place_that_is_allowed_is_cut_but_those_inside_a_run_of_blanks() {
        let mut rng = fastrand::Rng::with_seed(15);
        for round in 0..400 {
            let ends = WordEnds {
                at_ideographs: rng.bool(),
            };
            let text = tricky_text(&mut rng, 1 + 2 * round) + ".";
            let mut batch = Batch::new();
            ends.cut(&text, &mut batch);
            let text = text.as_bytes();
            let is_blank = |at: usize| b" \t\n\r".contains(&text[at]);
            let is_inside_run = |at: usize| is_blank(at - 1) && is_blank(at) && (text[at] != b' ' || is_blank(at + 1));
            let is_cut = |&at: &usize| allows(ends, text[at - 1], text[at]) && !is_inside_run(at);
            let found = batch.bounds[1..batch.count].iter().map(|&at| usize::from(at));
            assert_eq!(Vec::from_iter(found), Vec::from_iter((1..text.len()).filter(is_cut)));
        }
    }
}
