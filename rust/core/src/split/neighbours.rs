//! Cuts that depend only on the bytes beside them, found 62 places at a time.

use std::ops::Range;

use super::batch::{Batch, Cutter, FULL, Taken};
use super::window::below;
use crate::simd::{Simd, dispatch};

/// Bytes 0 and 63 of a block are context. Cuts are taken before bytes 1 to 62.
const PLACES: usize = 62;

pub(super) trait ByNeighbours: Copy + Send + Sync {
    /// A bit for each byte that there is a cut before. Those for the first byte and the last may be wrong.
    fn cuts(self, simd: impl Simd, block: &[u8; 64]) -> u64;
}

impl<T: ByNeighbours> Cutter for T {
    #[inline]
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        dispatch!(|simd| cut_with(*self, simd, text.as_bytes(), batch))
    }
}

#[inline(always)]
fn cut_with(rule: impl ByNeighbours, simd: impl Simd, text: &[u8], batch: &mut Batch) -> Taken {
    let loaded = batch.used()..batch.load(text);
    let Range { start, end } = loaded;
    for at in (start..end - 1).step_by(PLACES) {
        let cuts = rule.cuts(simd, batch.block(at).first_chunk().expect("a block is longer"));
        batch.end_pieces(simd, at, cuts & below(PLACES.min(end - 1 - at)) << 1);
    }
    batch.close(
        loaded,
        text.len(),
        #[inline(always)]
        || first_cut_after_batch(rule, simd, text),
    )
}

#[inline(always)]
fn first_cut_after_batch(rule: impl ByNeighbours, simd: impl Simd, text: &[u8]) -> Option<usize> {
    for at in (FULL..text.len() - 1).step_by(PLACES) {
        let rest = &text[at..];
        let mut last = [0; 64];
        let block = match rest.first_chunk() {
            Some(block) => block,
            None => {
                simd.put_short(rest, &mut last);
                &last
            }
        };
        let cuts = rule.cuts(simd, block) & below(PLACES.min(rest.len() - 1)) << 1;
        if cuts != 0 {
            return Some(at + cuts.trailing_zeros() as usize);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::super::blanks::Blanks;
    use super::*;

    #[test]
    fn a_piece_that_is_longer_than_a_batch_ends_at_its_first_cut() {
        for len in 2 * FULL - 70..2 * FULL + 70 {
            for after in ["", " ", " b c", "  \n b"] {
                let text = "a".repeat(len) + after;
                let taken = Blanks::Runs.cut(&text, &mut Batch::new());
                assert!(matches!(taken, Taken::Long(found) if found == len));
            }
        }
    }
}
