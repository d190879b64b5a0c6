//! Cuts between any two bytes that a model never joins, for pipelines that have no split pattern.
//!
//! If no token holds two given characters side by side, no token spans them, and the two sides encode alone. Only the
//! bytes at the joint are looked at, which finds fewer seams and never a wrong one.

use super::batch::{Batch, FULL, SPAN};
use super::{Cut, Cutter};

pub struct Seams(Box<[u8; 1 << 16]>);

impl Seams {
    /// `is_seam` is asked about the bytes before and after each joint between two characters.
    pub fn new(is_seam: impl Fn(u8, u8) -> bool) -> Self {
        let mut table = bytemuck::zeroed_box::<[u8; 1 << 16]>();
        for before in 0..0xC0 {
            for after in (0..0x80).chain(0xC0..=0xFF) {
                table[Self::index(before, after)] = is_seam(before, after).into();
            }
        }
        Self(table)
    }

    pub fn between_tokens<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut seams = Self::new(|_, _| true);
        for pair in tokens.flat_map(|token| token.windows(2)) {
            seams.0[Self::index(pair[0], pair[1])] = 0;
        }
        seams
    }

    #[inline(always)]
    fn index(before: u8, after: u8) -> usize {
        u16::from_le_bytes([before, after]).into()
    }

    pub fn is_seam(&self, before: u8, after: u8) -> bool {
        self.0[Self::index(before, after)] != 0
    }
}

impl Cutter for Seams {
    fn cut(&self, text: &str, batch: &mut Batch) -> Cut {
        let (text, start) = (text.as_bytes(), batch.used());
        let end = batch.load(text);
        let mut count = batch.count;
        for (pair, at) in text[..end - start].array_windows().zip(start as u16 + 1..) {
            batch.bounds[count % SPAN + 1] = at;
            count += usize::from(self.0[usize::from(u16::from_le_bytes(*pair))]);
        }
        batch.count = count;
        if end - start == text.len() {
            batch.end_piece(end);
        } else if batch.used() == 0 {
            let seam = text[FULL..]
                .array_windows()
                .position(|&[before, after]| self.is_seam(before, after));
            return Cut::Long(seam.map_or(text.len(), |at| FULL + at + 1));
        }
        Cut::Batched(batch.used() - start)
    }
}
