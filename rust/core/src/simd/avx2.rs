//! 32 bytes at a time, on most x86-64 processors.

use std::arch::x86_64::*;

use bytemuck::{Pod, pod_read_unaligned};

use super::levels::Rank;
use super::{Avx512, JOINS, Joined, POSITIONS, Positions, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    pub(super) const RANK: u8 = 1;

    #[inline]
    pub fn within(rank: Rank) -> Option<Self> {
        rank.has(Self::RANK).then_some(Self(()))
    }

    pub(super) fn is_present() -> bool {
        is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("lzcnt")
            && is_x86_feature_detected!("popcnt")
    }

    /// Runs `work`, which must be inlined to gain anything, with these instructions enabled.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` exists only where `is_present` has found each of these features.
        unsafe { enabled(work) }
    }
}

/// `Avx512::is_present` asks for all that `Avx2::is_present` does.
impl From<Avx512> for Avx2 {
    fn from(_: Avx512) -> Self {
        Self(())
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn gather(block: &[u8; 64], test: impl Fn(__m256i) -> __m256i) -> u64 {
    let [low, high]: [__m256i; 2] = bytemuck::cast(*block);
    u64::from(_mm256_movemask_epi8(test(low)) as u32) | u64::from(_mm256_movemask_epi8(test(high)) as u32) << 32
}

/// Eight numbers of one, two or four bytes, as words.
#[inline]
#[target_feature(enable = "avx2")]
fn widen<U: Pod>(units: &[U]) -> __m256i {
    let bytes = bytemuck::cast_slice(units);
    match size_of::<U>() {
        1 => _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(pod_read_unaligned(bytes))),
        2 => _mm256_cvtepu16_epi32(pod_read_unaligned(bytes)),
        _ => pod_read_unaligned(bytes),
    }
}

/// Each word as a byte. None is over 255.
#[inline]
#[target_feature(enable = "avx2")]
fn narrow([low, high]: [__m256i; 2]) -> [u8; 16] {
    let halves = _mm256_packus_epi32(low, high);
    let bytes = _mm_packus_epi16(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
    bytemuck::cast(_mm_shuffle_epi32::<0b11_01_10_00>(bytes))
}

#[inline]
#[target_feature(enable = "avx2")]
fn put_ascii(codes: [u32; 16], out: &mut Joined) -> bool {
    let [low, high]: [__m256i; 2] = bytemuck::cast(codes);
    let is_ascii = _mm256_testz_si256(_mm256_or_si256(low, high), _mm256_set1_epi32(!0x7F)) != 0;
    if is_ascii {
        out[..16].copy_from_slice(&narrow([low, high]));
    }
    is_ascii
}

/// One shuffle joins four words.
#[inline]
#[target_feature(enable = "avx2")]
fn join(words: [u32; 16], out: &mut Joined) -> usize {
    let [low, high]: [__m256i; 2] = bytemuck::cast(words);
    let lengths: [u32; 4] = bytemuck::cast(narrow([_mm256_srli_epi32::<24>(low), _mm256_srli_epi32::<24>(high)]));
    let fours: [__m128i; 4] = bytemuck::cast(words);
    let mut used = 0;
    for (four, lengths) in fours.into_iter().zip(lengths) {
        // The top byte of each product has the four lengths: side by side in the first, and added up in the second.
        let row = lengths.wrapping_mul(1 << 24 | 1 << 18 | 1 << 12 | 1 << 6) >> 24;
        let sum = lengths.wrapping_mul(0x0101_0101) >> 24;
        let joined: [u8; 16] = bytemuck::cast(_mm_shuffle_epi8(four, bytemuck::cast(JOINS[row as usize])));
        out[used % 64..][..16].copy_from_slice(&joined);
        used += sum as usize;
    }
    used
}

#[inline]
#[target_feature(enable = "avx2")]
fn keep_under(words: [u32; 8], limit: u32, out: &mut [u32; 8]) -> u8 {
    let words = bytemuck::cast(words);
    let is_under = _mm256_cmpgt_epi32(_mm256_set1_epi32(limit as i32), words);
    let kept = _mm256_movemask_ps(_mm256_castsi256_ps(is_under)) as u8;
    *out = bytemuck::cast(_mm256_permutevar8x32_epi32(words, widen(&POSITIONS[usize::from(kept)])));
    kept
}

impl Simd for Avx2 {
    const NAME: &str = "avx2";

    #[inline(always)]
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            // The shift puts `high` at the top of the signed range, so one comparison tests both ends.
            let shift = _mm256_set1_epi8(127u8.wrapping_sub(high) as i8);
            let floor = _mm256_set1_epi8(126 - (high - low) as i8);
            gather(block, |bytes| _mm256_cmpgt_epi8(_mm256_add_epi8(bytes, shift), floor))
        }
    }

    #[inline(always)]
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe { gather(block, |bytes| _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(ascii as i8))) }
    }

    #[inline(always)]
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            gather(block, |bytes| {
                _mm256_sll_epi16(bytes, _mm_cvtsi32_si128(flag.leading_zeros() as i32))
            })
        }
    }

    /// As the default does, but the offset stays in a vector.
    #[inline(always)]
    fn positions(self, mask: u64, start: u16, out: &mut Positions) {
        // SAFETY: `self` proves AVX2.
        let add = |a: __m128i, b: [u16; 8]| unsafe { _mm_add_epi16(a, bytemuck::cast(b)) };
        let mut offset = bytemuck::cast([start; 8]);
        let mut filled = 0;
        for nth in 0..8 {
            // The byte, as the offset of its row in the table.
            let row = mask.rotate_right((8 * nth + 60) % 64) as usize & 0xFF0;
            let bits = pod_read_unaligned(&bytemuck::bytes_of(&POSITIONS)[row..][..16]);
            let found: [u16; 8] = bytemuck::cast(add(offset, bits));
            out[filled..][..8].copy_from_slice(&found);
            filled += row.count_ones() as usize;
            offset = add(offset, [8; 8]);
        }
    }

    #[inline(always)]
    fn keep_under(self, words: [u32; 8], limit: u32, out: &mut [u32; 8]) -> u8 {
        // SAFETY: `self` proves AVX2.
        unsafe { keep_under(words, limit, out) }
    }

    /// The compiler does not always vectorize the default, nor that of `put_ascii`.
    #[inline(always)]
    fn widen<U: Pod + Into<u32>>(self, units: &[U; 16]) -> [u32; 16] {
        // SAFETY: `self` proves AVX2.
        bytemuck::cast(unsafe { [widen(&units[..8]), widen(&units[8..])] })
    }

    #[inline(always)]
    fn put_ascii(self, codes: [u32; 16], out: &mut Joined) -> bool {
        // SAFETY: `self` proves AVX2.
        unsafe { put_ascii(codes, out) }
    }

    #[inline(always)]
    fn join(self, words: [u32; 16], out: &mut Joined) -> usize {
        // SAFETY: `self` proves AVX2.
        unsafe { join(words, out) }
    }
}
