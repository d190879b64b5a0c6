//! Cuts between any two bytes that a model never joins, for pipelines that have no split pattern.
//!
//! If no token holds two given characters side by side, no token spans them, and the two sides encode alone. Only the
//! two bytes that meet are looked at, which finds fewer cuts and never a wrong one.

use super::batch::{Batch, Cutter, FULL, Taken};

/// For each pair of bytes, 1 if there is a cut between them.
#[derive(Clone)]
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
        Self::new(|_, _| true).keeping_whole(tokens)
    }

    /// Removes the cuts inside these tokens.
    pub fn keeping_whole<'a>(mut self, tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        for pair in tokens.flat_map(|token| token.windows(2)) {
            self.0[Self::index(pair[0], pair[1])] = 0;
        }
        self
    }

    #[inline(always)]
    fn index(before: u8, after: u8) -> usize {
        u16::from_le_bytes([before, after]).into()
    }

    /// Ends a piece at each cut inside some text, which is in the batch from `start` on. Every place is written, and is
    /// kept only if it is a cut, so that there is no branch.
    #[inline(always)]
    fn end_pieces(&self, text: &[u8], start: usize, batch: &mut Batch) {
        const GROUP: usize = 16;
        let mut add = |bytes: &[u8], at: usize| {
            let room: &mut [u16; 256] = batch.bounds[batch.count + 1..]
                .first_chunk_mut()
                .expect("bounds to spare");
            let mut found = 0u8;
            for (&pair, place) in bytes.array_windows().zip((start + at + 1) as u16..) {
                room[usize::from(found)] = place;
                found += self.0[usize::from(u16::from_le_bytes(pair))];
            }
            batch.count += usize::from(found);
        };
        let mut at = 0;
        while let Some(group) = text[at..].first_chunk::<{ GROUP + 1 }>() {
            add(group, at);
            at += GROUP;
        }
        add(&text[at..], at);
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
        self.end_pieces(&text[..end - start], start, batch);
        let first_cut = || {
            let mut pairs = text[FULL..].array_windows();
            Some(FULL + 1 + pairs.position(|&[before, after]| self.is_cut(before, after))?)
        };
        batch.close(start..end, text.len(), first_cut)
    }
}
