//! Cuts before blanks, for stages that end a word at each.

use super::neighbours::ByNeighbours;
use crate::simd::Simd;

#[derive(Clone, Copy)]
pub(crate) enum Blanks {
    /// There is a cut before each space.
    Spaces,
    /// All ASCII white space. A run of it is cut before its first byte and before its last, so a word keeps one blank.
    Runs,
}

impl Blanks {
    #[inline(always)]
    pub fn has(self, byte: u8) -> bool {
        byte == b' ' || matches!(self, Self::Runs) && (b'\t'..=b'\r').contains(&byte)
    }
}

impl ByNeighbours for Blanks {
    #[inline(always)]
    fn cuts(self, simd: impl Simd, block: &[u8; 64]) -> u64 {
        let spaces = simd.equal(block, b' ');
        if let Self::Spaces = self {
            return spaces;
        }
        let blanks = spaces | simd.between(block, b'\t', b'\r');
        blanks & !(blanks << 1 & blanks >> 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::{Batch, Cutter, Taken};
    use crate::testing::tricky_text;

    #[test]
    fn pieces_join_to_the_text_and_have_one_word_with_at_most_one_blank() {
        let mut rng = fastrand::Rng::with_seed(14);
        for round in 0..200 {
            let blanks = [Blanks::Spaces, Blanks::Runs][round % 2];
            let text = tricky_text(&mut rng, 1 + 5 * round);
            let mut batch = Batch::new();
            let (Taken::Batched(len) | Taken::Long(len)) = blanks.cut(&text, &mut batch);
            let pieces: Vec<&[u8]> = (0..batch.count).map(|piece| batch.piece(piece)).collect();
            assert_eq!(pieces.concat(), text.as_bytes()[..len]);
            for (nth, piece) in pieces.iter().enumerate() {
                let inner_blanks = piece[1..].iter().filter(|&&byte| blanks.has(byte)).count();
                assert!(nth == 0 || blanks.has(piece[0]));
                assert!(
                    inner_blanks == 0 || inner_blanks == piece.len() - 1 && blanks.has(piece[0]),
                    "{text:?}"
                );
            }
        }
    }
}
