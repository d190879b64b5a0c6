//! Cuts between any two bytes that a model never joins, for pipelines that have no split pattern.
//!
//! If no token holds two given characters side by side, no token spans them, and the two sides encode alone. Only the
//! two bytes that meet are looked at, which finds fewer cuts and never a wrong one.

use super::batch::{Batch, Cutter, FULL, SPAN, Taken};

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

    pub fn is_cut(&self, before: u8, after: u8) -> bool {
        self.0[Self::index(before, after)] != 0
    }
}

impl Cutter for CutTable {
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        let text = text.as_bytes();
        let start = batch.used();
        let end = batch.load(text);
        let mut count = batch.count;
        // Every place is written, and kept only if it is a cut, so that there is no branch.
        for (pair, at) in text[..end - start].array_windows().zip(start as u16 + 1..) {
            batch.bounds[count % SPAN + 1] = at;
            count += usize::from(self.0[usize::from(u16::from_le_bytes(*pair))]);
        }
        batch.count = count;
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
