//! The few vector operations that the fast paths need, for AVX-512, for AVX2, for NEON and for any processor.
//!
//! An algorithm is written once, generic over [`Simd`], and [`dispatch!`] compiles it for each level.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod levels;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;

use std::ops::RangeInclusive;

use bytemuck::Pod;

#[cfg(any(test, fuzzing))]
pub(crate) use levels::at_each_level;
pub use levels::simd_level;
pub(crate) use levels::{dispatch, for_each_vector_level, rank_in_use};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// So long that eight may be written at any index that fits in a byte.
pub(crate) type Positions = [u16; 256 + 8];

/// Sixteen words of three bytes, and room for one write of a whole vector after them.
pub(crate) type Joined = [u8; 80];

/// Eight sets of ASCII bytes, in two forms. Make it a constant, so that the first form is compiled away.
pub(crate) struct AsciiSets {
    ranges: [&'static [RangeInclusive<u8>]; 8],
    /// For each byte, a bit for each set that has it.
    #[cfg(target_arch = "aarch64")]
    flags: [u8; 128],
}

impl AsciiSets {
    pub const fn new(ranges: [&'static [RangeInclusive<u8>]; 8]) -> Self {
        Self {
            ranges,
            #[cfg(target_arch = "aarch64")]
            flags: neon::flags_of(ranges),
        }
    }
}

/// Tests on 64 bytes at once: bit `i` of a result is about byte `i`. A value proves that the processor can run them.
pub(crate) trait Simd: Copy {
    /// For `TOKMILL_SIMD`.
    const NAME: &str;

    /// Bytes from `low` to `high`, both ASCII or neither, and not all of either half.
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64;
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64;
    /// Bytes that have the one bit of `flag`.
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64;

    /// `flagged` for each bit, lowest first. Where a mask is costly to gather, eight together are much cheaper.
    #[inline(always)]
    fn all_flagged(self, block: &[u8; 64]) -> [u64; 8] {
        eight(
            #[inline(always)]
            |bit| self.flagged(block, 1 << bit),
        )
    }

    /// The bytes in each set.
    #[inline(always)]
    fn members(self, block: &[u8; 64], sets: &AsciiSets) -> [u64; 8] {
        eight(
            #[inline(always)]
            |set| {
                let mut members = 0;
                for range in sets.ranges[set] {
                    let (low, high) = (*range.start(), *range.end());
                    members |= if low == high {
                        self.equal(block, low)
                    } else {
                        self.between(block, low, high)
                    };
                }
                members
            },
        )
    }

    /// Writes `start` plus the position of each bit of `mask`, lowest first, and then junk.
    #[inline(always)]
    fn positions(self, mask: u64, start: u16, out: &mut Positions) {
        // Eight are written for each byte of the mask, and the next eight overwrite the excess.
        let mut filled = 0;
        for (byte, offset) in mask.to_le_bytes().into_iter().zip((start..).step_by(8)) {
            out[filled..][..8].copy_from_slice(&POSITIONS[usize::from(byte)].map(|bit| offset + bit));
            filled += byte.count_ones() as usize;
        }
    }

    /// Writes the words that are under `limit`, and then junk. Gives a bit for each of them. All are under 2^31.
    #[inline(always)]
    fn keep_under(self, words: [u32; 8], limit: u32, out: &mut [u32; 8]) -> u8 {
        let mut kept = 0;
        let mut count = 0;
        for (lane, word) in words.into_iter().enumerate() {
            out[count] = word;
            count += usize::from(word < limit);
            kept |= u8::from(word < limit) << lane;
        }
        kept
    }

    /// Copies fewer than 64 bytes to the start of `out`. The rest of that is left as it is, or is made zeros.
    #[inline(always)]
    fn put_short(self, bytes: &[u8], out: &mut [u8; 64]) {
        out[..bytes.len()].copy_from_slice(bytes);
    }

    #[inline(always)]
    fn widen<U: Pod + Into<u32>>(self, units: &[U; 16]) -> [u32; 16] {
        let mut codes = [0; 16];
        for (code, &unit) in codes.iter_mut().zip(units) {
            *code = unit.into();
        }
        codes
    }

    /// Writes each code as a byte, if all are ASCII.
    #[inline(always)]
    fn put_ascii(self, codes: [u32; 16], out: &mut Joined) -> bool {
        let is_ascii = codes.iter().fold(0, |all, code| all | code) < 0x80;
        if is_ascii {
            for (byte, code) in out.iter_mut().zip(codes) {
                *byte = code as u8;
            }
        }
        is_ascii
    }

    /// Lays the low bytes of each word end to end, and counts them. A word's top byte says how many: one, two or three.
    #[inline(always)]
    fn join(self, words: [u32; 16], out: &mut Joined) -> usize {
        let mut used = 0;
        for word in words {
            out[used % 64..][..4].copy_from_slice(&word.to_le_bytes());
            used += (word >> 24) as usize;
        }
        used
    }
}

/// `array::from_fn`, but sure to be inlined and unrolled.
#[inline(always)]
pub(crate) fn eight<T>(mut nth: impl FnMut(usize) -> T) -> [T; 8] {
    [nth(0), nth(1), nth(2), nth(3), nth(4), nth(5), nth(6), nth(7)]
}

/// The positions of the bits of each byte.
static POSITIONS: [[u16; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut entry = 0;
    while entry < 8 * 256 {
        let byte = entry / 8;
        let bit = entry % 8;
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u16;
        }
        entry += 1;
    }
    table
};

/// For the lengths of four words, in two bits each and the first lowest: where their bytes are.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
static JOINS: [[u8; 16]; 256] = {
    let mut table = [[0; 16]; 256];
    let mut lengths = 0;
    while lengths < 256 {
        let mut used = 0;
        let mut at = 0;
        while at < 16 {
            if at % 4 < lengths >> (at / 4 * 2) & 3 {
                table[lengths][used] = at as u8;
                used += 1;
            }
            at += 1;
        }
        lengths += 1;
    }
    table
};

/// Asks for `item` to be brought into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no visible effect, whatever the address, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch has no visible effect, whatever the address, and every aarch64 processor has it.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) item.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = item;
}
