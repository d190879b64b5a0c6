//! 64 bytes at a time. The first processors with AVX-512 slow their clocks for it, and they lack VBMI2, which this needs.

use std::arch::x86_64::*;

use bytemuck::{Pod, cast};

use super::levels::Rank;
use super::{Avx2, Joined, Positions, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(super) const RANK: u8 = 2;

    #[inline]
    pub fn within(rank: Rank) -> Option<Self> {
        rank.has(Self::RANK).then_some(Self(()))
    }

    pub(super) fn is_present() -> bool {
        Avx2::is_present()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vbmi2")
    }

    /// Runs `work`, which must be inlined to gain anything, with these instructions enabled.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        #[target_feature(enable = "avx512bw,avx512vl,avx512vbmi2,bmi1,bmi2,lzcnt,popcnt")]
        fn enabled<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: `self` exists only where `is_present` has found each of these features, and AVX-512F, which they imply.
        unsafe { enabled(work) }
    }
}

impl Simd for Avx512 {
    const NAME: &str = "avx512";

    #[inline(always)]
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmple_epu8_mask(_mm512_sub_epi8(cast(*block), cast([low; 64])), cast([high - low; 64])) }
    }

    #[inline(always)]
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_cmpeq_epi8_mask(cast(*block), cast([ascii; 64])) }
    }

    #[inline(always)]
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_test_epi8_mask(cast(*block), cast([flag; 64])) }
    }

    #[inline(always)]
    fn positions(self, mask: u64, start: u16, out: &mut Positions) {
        let all: [u8; 64] = std::array::from_fn(|at| at as u8);
        // SAFETY: `self` proves AVX-512, with VBMI2.
        let [low, high]: [[u8; 32]; 2] = cast(unsafe { _mm512_maskz_compress_epi8(mask, cast(all)) });
        // SAFETY: `self` proves AVX-512.
        let widen = |half| unsafe { _mm512_add_epi16(_mm512_cvtepu8_epi16(cast(half)), cast([start; 32])) };
        out[..32].copy_from_slice(&cast::<_, [u16; 32]>(widen(low)));
        if mask.count_ones() > 32 {
            out[32..64].copy_from_slice(&cast::<_, [u16; 32]>(widen(high)));
        }
    }

    #[inline(always)]
    fn keep_under(self, words: [u32; 8], limit: u32, out: &mut [u32; 8]) -> u8 {
        Avx2::from(self).keep_under(words, limit, out)
    }

    /// One write, with no branch on the length. A read of the whole block need not wait for it.
    #[inline(always)]
    fn put_short(self, bytes: &[u8], out: &mut [u8; 64]) {
        let lanes = (1 << (bytes.len() % 64)) - 1;
        // SAFETY: `self` proves AVX-512. Only the bytes in `lanes` are read, and `bytes` has at least that many.
        *out = cast(unsafe { _mm512_maskz_loadu_epi8(lanes, bytes.as_ptr().cast()) });
    }

    #[inline(always)]
    fn widen<U: Pod + Into<u32>>(self, units: &[U; 16]) -> [u32; 16] {
        Avx2::from(self).widen(units)
    }

    #[inline(always)]
    fn put_ascii(self, codes: [u32; 16], out: &mut Joined) -> bool {
        Avx2::from(self).put_ascii(codes, out)
    }

    #[inline(always)]
    fn join(self, words: [u32; 16], out: &mut Joined) -> usize {
        let top_bytes: [u8; 64] = std::array::from_fn(|at| (at as u8 % 16) | 3);
        let places: [u8; 64] = std::array::from_fn(|at| at as u8 % 4);
        // SAFETY: `self` proves AVX-512.
        let kept = unsafe { _mm512_cmplt_epu8_mask(cast(places), _mm512_shuffle_epi8(cast(words), cast(top_bytes))) };
        // SAFETY: `self` proves AVX-512, with VBMI2.
        let joined: [u8; 64] = cast(unsafe { _mm512_maskz_compress_epi8(kept, cast(words)) });
        out[..64].copy_from_slice(&joined);
        kept.count_ones() as usize
    }
}
