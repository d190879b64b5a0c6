//! Cuts between any two bytes that a model never joins, for pipelines that have no split pattern.
//!
//! If no token holds two given characters side by side, no token spans them, and the two sides encode alone. Only the
//! two bytes that meet are looked at, which finds fewer cuts and never a wrong one.

use std::ops::Range;

use super::batch::{Batch, Cutter, FULL, Taken};
use crate::simd::{Simd, dispatch};

/// For each pair of bytes, 1 if there is a cut between them.
pub struct CutTable(Box<[u8; 1 << 16]>);

impl CutTable {
    /// `is_cut` is asked about the last byte of each character and the first byte of each other.
    pub fn new(is_cut: impl Fn(u8, u8) -> bool) -> Self {
        let mut table = bytemuck::zeroed_box::<[u8; 1 << 16]>();
        for before in 0..0xC0 {
            for after in (0..0x80).chain(0xC0..=0xFF) {
                table[Self::index(before, after)] = is_cut(before, after).into();
            }
        }
        Self(table)
    }

    pub fn between_tokens<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut table = Self::new(|_, _| true);
        for pair in tokens.flat_map(|token| token.windows(2)) {
            table.0[Self::index(pair[0], pair[1])] = 0;
        }
        table
    }

    #[inline(always)]
    fn index(before: u8, after: u8) -> usize {
        u16::from_le_bytes([before, after]).into()
    }

    /// Ends a piece at each cut inside some bytes of the batch.
    #[inline(always)]
    fn end_pieces(&self, simd: impl Simd, batch: &mut Batch, bytes: Range<usize>) {
        for at in (bytes.start + 1..bytes.end).step_by(64) {
            // Bit `i` is about the place `at + i`. Whole groups are looked up, and what is past the end is then dropped.
            let places = (bytes.end - at).min(64);
            let mut cuts = 0u64;
            for first in (0..places).step_by(16) {
                let group: &[u8; 17] = batch.text[at + first - 1..].first_chunk().expect("a block to spare");
                let pairs = group.array_windows().rev();
                let bits = pairs.fold(0, |bits, &[before, after]| {
                    2 * bits + u64::from(self.0[Self::index(before, after)])
                });
                cuts |= bits << first;
            }
            batch.end_pieces(simd, at, cuts & u64::MAX >> (64 - places));
        }
    }

    pub fn is_cut(&self, before: u8, after: u8) -> bool {
        self.0[Self::index(before, after)] != 0
    }
}

impl Cutter for CutTable {
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        let text = text.as_bytes();
        let start = batch.used();
        let end = batch.load(text);
        dispatch!(|simd| self.end_pieces(simd, batch, start..end));
        if end - start == text.len() {
            batch.end_piece(end);
        } else if batch.used() == 0 {
            let mut pairs = text[FULL..].array_windows();
            let cut = pairs.position(|&[before, after]| self.is_cut(before, after));
            return Taken::Long(cut.map_or(text.len(), |at| FULL + at + 1));
        }
        Taken::Batched(batch.used() - start)
    }
}
