//! Eight bytes at a time, in ordinary arithmetic.

use super::Simd;

#[derive(Clone, Copy)]
pub(crate) struct Portable;

impl Portable {
    const ONES: u64 = u64::MAX / 255;
    const TOPS: u64 = Self::ONES * 0x80;

    /// Collects the top bit of each byte of `test`'s results.
    #[inline(always)]
    fn gather(block: &[u8; 64], test: impl Fn(u64) -> u64) -> u64 {
        let words = block
            .as_chunks()
            .0
            .iter()
            .map(|word| test(u64::from_le_bytes(*word)) & Self::TOPS);
        words.rev().fold(0, |mask, tops| {
            mask << 8 | tops.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }
}

impl Simd for Portable {
    const NAME: &str = "portable";

    #[inline(always)]
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64 {
        let at_least = |word: u64, bound: u8| (word | Self::TOPS) - Self::ONES * u64::from(bound);
        let in_half = |word: u64| if low.is_ascii() { !word } else { word };
        Self::gather(block, |word| {
            at_least(word, low & 0x7F) & !at_least(word, (high & 0x7F) + 1) & in_half(word)
        })
    }

    #[inline(always)]
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64 {
        self.between(block, ascii, ascii)
    }

    #[inline(always)]
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64 {
        Self::gather(block, |word| word << flag.leading_zeros())
    }
}
