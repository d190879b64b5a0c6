//! Cuts between any two characters that a model never joins, for pipelines that have no split pattern.
//!
//! If no token holds two given characters side by side, no token spans them, and the two sides encode alone. Mostly just
//! the two bytes that meet are looked at, which finds fewer cuts and never a wrong one. In Chinese or Japanese that would
//! find almost none, so two *wide* characters, of three bytes each, are looked up whole. So is the mark for a
//! space, which has its first byte in common with quotes and dashes.

use std::ops::Range;

use super::batch::{Batch, Cutter, FULL, Taken};
use super::window::{below, bits};
use crate::simd::{Simd, dispatch};
use crate::stored::{Reader, Stored, write_bytes};

const WIDE: usize = 3;
const MARK: [u8; WIDE] = [0xE2, 0x96, 0x81];
/// Stands for all of `MARK` in the table of bytes. UTF-8 has no such byte.
const FOR_MARK: u8 = 0xFF;
const WIDE_HASH_BITS: u32 = 19;
const WIDE_BYTES: usize = (1 << WIDE_HASH_BITS) / 8;

#[derive(Clone)]
pub struct CutTable {
    /// For each pair of bytes, 1 if there is a cut between them.
    bytes: Box<[u8; 1 << 16]>,
    /// A bit for the hash of each two wide characters that some token joins. `None` if only the bytes count.
    joined: Option<Box<[u8; WIDE_BYTES]>>,
}

/// Whether these bytes start with two wide characters, and the hash of those.
#[inline(always)]
fn wide_pair(bytes: [u8; 8]) -> (bool, usize) {
    let word = u64::from_le_bytes(bytes);
    let hash = (word << 16).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - WIDE_HASH_BITS);
    (word as u32 & 0xF000_00F0 == 0xE000_00E0, hash as usize)
}

impl CutTable {
    /// `is_cut` is asked about the last byte of each character and the first byte of each other.
    fn new(is_cut: impl Fn(u8, u8) -> bool) -> Self {
        let mut bytes = bytemuck::zeroed_box::<[u8; 1 << 16]>();
        for before in 0..0xC0 {
            for after in (0..0x80).chain(0xC0..=0xFF) {
                bytes[Self::index(before, after)] = is_cut(before, after).into();
            }
        }
        Self { bytes, joined: None }
    }

    pub fn between_tokens<'a>(tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut cuts = Self::new(|_, _| true);
        cuts.joined = Some(bytemuck::zeroed_box());
        cuts.keeping_whole(tokens)
    }

    /// Removes the cuts inside these tokens.
    pub fn keeping_whole<'a>(mut self, tokens: impl Iterator<Item = &'a [u8]>) -> Self {
        for token in tokens {
            for &[before, after] in token.array_windows() {
                self.bytes[Self::index(before, after)] = 0;
            }
            // A token that ends inside a character could join it to any other.
            if !token.is_ascii() && str::from_utf8(token).is_err() {
                self.joined = None;
            }
            let Some(joined) = &mut self.joined else { continue };
            for &[before, ref after @ ..] in token.array_windows::<{ 1 + WIDE }>() {
                if *after == MARK {
                    self.bytes[Self::index(before, FOR_MARK)] = 0;
                }
            }
            for &[a, b, c, d, e, f] in token.array_windows() {
                let (is_wide, hash) = wide_pair([a, b, c, d, e, f, 0, 0]);
                joined[hash / 8] |= u8::from(is_wide) << (hash % 8);
            }
        }
        self
    }

    #[inline(always)]
    fn index(before: u8, after: u8) -> usize {
        u16::from_le_bytes([before, after]).into()
    }

    /// Whether there is a cut between any two characters that meet with these bytes.
    #[inline(always)]
    pub fn is_cut(&self, before: u8, after: u8) -> bool {
        self.bytes[Self::index(before, after)] != 0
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
                found += self.bytes[usize::from(u16::from_le_bytes(pair))];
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

    /// `end_pieces`, with the cuts before marks and between wide characters too. It goes by blocks of 64 places.
    #[inline(always)]
    fn end_wide_pieces(&self, simd: impl Simd, joined: &[u8; WIDE_BYTES], text: Range<usize>, batch: &mut Batch) {
        // The lanes of the next block that follow a wide character. The text's first is before any block.
        let mut carried = u64::from(batch.block(text.start)[0] >> 4 == 0xE) << (WIDE - 1);
        for first in (text.start + 1..text.end).step_by(64) {
            // From the byte before the first place.
            let block = batch.block(first - 1);
            let from = |at: usize| block[at..].first_chunk().expect("a block is longer");
            let having = |nth: usize| simd.between(from(1 + nth), MARK[nth], MARK[nth]);
            // The last character may be loaded only in part.
            let whole = below((text.end - first).saturating_sub(WIDE - 1));
            let wide = simd.between(from(1), 0xE0, 0xEF) & whole;
            let marks = having(0) & having(1) & having(2) & whole;
            let wide_pairs = wide & !marks & (wide << WIDE | carried);
            carried = wide >> (64 - WIDE);

            let mut cuts = 0;
            for lane in 0..64 {
                cuts |= u64::from(self.bytes[Self::index(block[lane], block[lane + 1])]) << lane;
            }
            for lane in bits(marks) {
                cuts |= u64::from(self.is_cut(block[lane], FOR_MARK)) << lane;
            }
            for lane in bits(wide_pairs) {
                let pair = batch
                    .block(first + lane - WIDE)
                    .first_chunk()
                    .expect("a block is longer");
                let (_, hash) = wide_pair(*pair);
                cuts |= u64::from(joined[hash / 8] >> (hash % 8) & 1 == 0) << lane;
            }
            batch.end_pieces(simd, first, cuts & below(text.end - first));
        }
    }
}

impl Cutter for CutTable {
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        let text = text.as_bytes();
        let start = batch.used();
        let end = batch.load(text);
        let loaded = &text[..end - start];
        match &self.joined {
            Some(joined) if !loaded.is_ascii() => {
                dispatch!(|simd| self.end_wide_pieces(simd, joined, start..end, batch));
            }
            _ => self.end_pieces(loaded, start, batch),
        }
        let first_cut = || {
            let mut pairs = text[FULL..].array_windows();
            Some(FULL + 1 + pairs.position(|&[before, after]| self.is_cut(before, after))?)
        };
        batch.close(start..end, text.len(), first_cut)
    }
}

/// It is rebuilt from its answers, so no image can put a cut inside a character.
impl Stored for CutTable {
    fn write(&self, image: &mut Vec<u8>) {
        write_bytes(&self.bytes[..], image);
        write_bytes(self.joined.as_deref().map_or(&[], |joined| joined), image);
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        let answers: &[u8; 1 << 16] = reader.bytes()?.try_into().ok()?;
        let mut cuts = Self::new(|before, after| answers[Self::index(before, after)] != 0);
        cuts.joined = Box::<[u8]>::from(reader.bytes()?).try_into().ok();
        Some(cuts)
    }
}
