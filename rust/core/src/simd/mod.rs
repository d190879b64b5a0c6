//! The few vector operations that the fast paths need, for AVX-512, for AVX2 and for any processor.
//!
//! An algorithm is written once, generic over [`Simd`], and [`dispatch!`] compiles it for each level.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod portable;

use std::sync::atomic::{AtomicUsize, Ordering};

pub(crate) use portable::Portable;
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512};

/// So long that eight may be written at any index that fits in a byte.
pub(crate) type Positions = [u16; 256 + 8];

/// Tests on 64 bytes at once: bit `i` of a result is about byte `i`. A value proves that the processor can run them.
pub(crate) trait Simd: Copy {
    /// Bytes from `low` to `high`, both ASCII or neither, and not all of either half.
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64;
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64;
    /// Bytes that have the one bit of `flag`.
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64;

    /// Writes `start` plus the position of each bit of `mask`, lowest first, and then junk.
    #[inline(always)]
    fn positions(self, mask: u64, start: u16, out: &mut Positions) {
        // Eight are written for each byte of the mask, and the next eight overwrite the excess.
        let mut filled = 0u8;
        for (byte, offset) in mask.to_le_bytes().into_iter().zip((start..).step_by(8)) {
            out[filled.into()..][..8].copy_from_slice(&POSITIONS[usize::from(byte)].map(|bit| offset + bit));
            filled += byte.count_ones() as u8;
        }
    }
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

/// Each level has all the instructions of those before it.
const LEVELS: [&str; 3] = ["portable", "avx2", "avx512"];
#[cfg(target_arch = "x86_64")]
const AVX2: usize = 1;
#[cfg(target_arch = "x86_64")]
const AVX512: usize = 2;

/// The highest level that the processor has and `TOKMILL_SIMD` allows.
#[inline]
fn level() -> usize {
    const UNKNOWN: usize = usize::MAX;
    static LEVEL: AtomicUsize = AtomicUsize::new(UNKNOWN);
    #[cold]
    fn find_out() -> usize {
        #[cfg(target_arch = "x86_64")]
        let present = usize::from(Avx2::is_present()) + usize::from(Avx512::is_present());
        #[cfg(not(target_arch = "x86_64"))]
        let present = 0;
        let asked = std::env::var_os("TOKMILL_SIMD").unwrap_or_default();
        let level = LEVELS[..present]
            .iter()
            .position(|&name| asked == name)
            .unwrap_or(present);
        LEVEL.store(level, Ordering::Relaxed);
        level
    }
    match LEVEL.load(Ordering::Relaxed) {
        UNKNOWN => find_out(),
        known => known,
    }
}

/// The name of the instruction set in use.
pub fn simd_level() -> &'static str {
    LEVELS[level()]
}

/// Evaluates `$body` with `$simd` bound to the best level. What it calls must be `#[inline(always)]`.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        'dispatch: {
            #[cfg(target_arch = "x86_64")]
            if let Some($simd) = $crate::simd::Avx512::detect() {
                break 'dispatch $simd.run(
                    #[inline(always)]
                    || $body,
                );
            } else if let Some($simd) = $crate::simd::Avx2::detect() {
                break 'dispatch $simd.run(
                    #[inline(always)]
                    || $body,
                );
            }
            let $simd = $crate::simd::Portable;
            break 'dispatch $body;
        }
    };
}
pub(crate) use dispatch;

/// Runs `$body` at every level that the processor has.
#[cfg(any(test, fuzzing))]
macro_rules! at_each_level {
    (|$simd:ident| $body:expr) => {{
        #[cfg(target_arch = "x86_64")]
        if let Some($simd) = $crate::simd::Avx512::detect() {
            $simd.run(|| $body);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some($simd) = $crate::simd::Avx2::detect() {
            $simd.run(|| $body);
        }
        let $simd = $crate::simd::Portable;
        $body;
    }};
}
#[cfg(any(test, fuzzing))]
pub(crate) use at_each_level;

/// Asks for `item` to be brought into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no visible effect, whatever the address, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(item.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = item;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(simd: impl Simd) {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let block: [u8; 64] = std::array::from_fn(|_| rng.u8(..));
            let naive = |test: &dyn Fn(u8) -> bool| (0..64).map(|i| u64::from(test(block[i])) << i).sum::<u64>();
            let low = rng.u8(..127);
            let flag = 1 << rng.u8(..8);
            let high = rng.u8(low..127);
            assert_eq!(
                simd.between(&block, low, high),
                naive(&|byte| (low..=high).contains(&byte))
            );
            assert_eq!(
                simd.between(&block, low + 129, high + 129),
                naive(&|byte| (low + 129..=high + 129).contains(&byte))
            );
            assert_eq!(simd.equal(&block, low), naive(&|byte| byte == low));
            assert_eq!(simd.flagged(&block, flag), naive(&|byte| byte & flag != 0));

            let mask = naive(&|byte| byte / 2 <= low + 1);
            let start = rng.u16(..20_000);
            let mut positions = [0; _];
            simd.positions(mask, start, &mut positions);
            let expected = Vec::from_iter((0..64).filter(|at| mask >> at & 1 == 1).map(|at| start + at));
            assert_eq!(positions[..expected.len()], expected);
        }
    }

    #[test]
    fn every_level_agrees_with_a_byte_by_byte_test() {
        at_each_level!(|simd| check(simd));
    }
}
