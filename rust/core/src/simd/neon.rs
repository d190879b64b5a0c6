//! 16 bytes at a time, on every aarch64 processor.
//!
//! NEON has no instruction that takes a bit from each byte. So a block is dealt out to four vectors as it is loaded, and
//! the four bytes in a lane are neighbours: shifts within that lane then make four bits of a mask. The same shifts can
//! move the other bits of the bytes too, so eight masks cost about as much as three.

use std::arch::aarch64::*;
use std::ops::RangeInclusive;

use bytemuck::cast;

use super::levels::Rank;
use super::{AsciiSets, JOINS, Joined, POSITIONS, Positions, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Neon(());

impl Neon {
    pub(super) const RANK: u8 = 1;

    #[inline]
    pub fn within(rank: Rank) -> Option<Self> {
        rank.has(Self::RANK).then_some(Self(()))
    }

    /// Lanes are cast to and from arrays throughout, which takes the usual order of bytes.
    pub(super) fn is_present() -> bool {
        cfg!(all(target_feature = "neon", target_endian = "little"))
    }

    /// The whole program is compiled with these instructions. This only keeps `work` apart from its portable twin.
    #[inline(never)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }
}

impl Simd for Neon {
    const NAME: &str = "neon";

    #[inline(always)]
    fn between(self, block: &[u8; 64], low: u8, high: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe {
            gather(block, |bytes| {
                vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(high - low))
            })
        }
    }

    #[inline(always)]
    fn equal(self, block: &[u8; 64], ascii: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe { gather(block, |bytes| vceqq_u8(bytes, vdupq_n_u8(ascii))) }
    }

    #[inline(always)]
    fn flagged(self, block: &[u8; 64], flag: u8) -> u64 {
        // SAFETY: `self` proves NEON.
        unsafe { gather(block, |bytes| vshlq_u8(bytes, vdupq_n_s8(flag.leading_zeros() as i8))) }
    }

    #[inline(always)]
    fn all_flagged(self, block: &[u8; 64]) -> [u64; 8] {
        // SAFETY: `self` proves NEON.
        unsafe { transpose(deal(block)) }
    }

    #[inline(always)]
    fn members(self, block: &[u8; 64], sets: &AsciiSets) -> [u64; 8] {
        // SAFETY: `self` proves NEON.
        unsafe { members(block, &sets.flags) }
    }

    /// Only a vector can count bits, so all eight bytes are counted at once.
    #[inline(always)]
    fn positions(self, mask: u64, start: u16, out: &mut Positions) {
        // SAFETY: `self` proves NEON.
        let counts: u64 = cast(unsafe { vcnt_u8(cast(mask)) });
        // Each byte of the product is the sum of the counts before it, times the size of a position.
        let places = counts.wrapping_mul(0x0202_0202_0202_0200);
        // SAFETY: `self` proves NEON.
        let add = |a: uint16x8_t, b: [u16; 8]| unsafe { vaddq_u16(a, cast(b)) };
        let out: &mut [u8] = bytemuck::cast_slice_mut(out);
        let mut offset = cast([start; 8]);
        for nth in 0..8 {
            let byte = (mask >> (8 * nth)) as u8;
            let place = (places >> (8 * nth)) as u8;
            let found: [u8; 16] = cast(add(offset, POSITIONS[usize::from(byte)]));
            out[place.into()..][..16].copy_from_slice(&found);
            offset = add(offset, [8; 8]);
        }
    }

    #[inline(always)]
    fn put_ascii(self, codes: [u32; 16], out: &mut Joined) -> bool {
        // SAFETY: `self` proves NEON.
        unsafe { put_ascii(codes, out) }
    }

    #[inline(always)]
    fn join(self, words: [u32; 16], out: &mut Joined) -> usize {
        // SAFETY: `self` proves NEON.
        unsafe { join(words, out) }
    }
}

/// Lane `i` of vector `j` is byte `4 * i + j`.
#[inline]
#[target_feature(enable = "neon")]
fn deal(block: &[u8; 64]) -> [uint8x16_t; 4] {
    // SAFETY: this reads the 64 bytes of `block`, and needs no alignment.
    let uint8x16x4_t(a, b, c, d) = unsafe { vld4q_u8(block.as_ptr()) };
    [a, b, c, d]
}

/// Collects the top bit of each byte of `test`'s results.
#[inline]
#[target_feature(enable = "neon")]
fn gather(block: &[u8; 64], test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
    let [a, b, c, d] = deal(block);
    let ba = vsriq_n_u8::<1>(test(b), test(a));
    let dc = vsriq_n_u8::<1>(test(d), test(c));
    let dcba = vsriq_n_u8::<2>(dc, ba);
    // With its four bits in both halves of each lane, the middle of two lanes is a byte of the mask.
    let twice = vsriq_n_u8::<4>(dcba, dcba);
    cast(vshrn_n_u16::<4>(cast(twice)))
}

/// A mask for each bit of the bytes that `deal` gave. Each step trades a bit of a byte's place for a bit of a flag's.
#[inline]
#[target_feature(enable = "neon")]
fn transpose([a, b, c, d]: [uint8x16_t; 4]) -> [u64; 8] {
    let even = vdupq_n_u8(0b0101_0101);
    let trade_ones = |x, y| {
        (
            vbslq_u8(even, x, vshlq_n_u8::<1>(y)),
            vbslq_u8(even, vshrq_n_u8::<1>(x), y),
        )
    };
    let (ab_even, ab_odd) = trade_ones(a, b);
    let (cd_even, cd_odd) = trade_ones(c, d);

    // After this, a lane has one flag of its four bytes in its low half, and another in its high half.
    let pairs = vdupq_n_u8(0b0011_0011);
    let trade_twos = |x, y| {
        (
            vbslq_u8(pairs, x, vshlq_n_u8::<2>(y)),
            vbslq_u8(pairs, vshrq_n_u8::<2>(x), y),
        )
    };
    let (flags_04, flags_26) = trade_twos(ab_even, cd_even);
    let (flags_15, flags_37) = trade_twos(ab_odd, cd_odd);

    let trade_halves = |x, y| -> [[u64; 2]; 2] {
        let firsts = vuzp1q_u8(x, y);
        let seconds = vuzp2q_u8(x, y);
        cast([vsliq_n_u8::<4>(firsts, seconds), vsriq_n_u8::<4>(seconds, firsts)])
    };
    let [masks_01, masks_45] = trade_halves(flags_04, flags_15);
    let [masks_23, masks_67] = trade_halves(flags_26, flags_37);
    cast([masks_01, masks_23, masks_45, masks_67])
}

/// For each ASCII byte, a bit for each of `sets` that has it.
pub(super) const fn flags_of(sets: [&[RangeInclusive<u8>]; 8]) -> [u8; 128] {
    let mut flags = [0; 128];
    let mut entry = 0;
    while entry < 8 * 128 {
        let byte = entry / 8;
        let set = entry % 8;
        let mut ranges = sets[set];
        while let [range, rest @ ..] = ranges {
            if *range.start() as usize <= byte && byte <= *range.end() as usize {
                flags[byte] |= 1 << set;
            }
            ranges = rest;
        }
        entry += 1;
    }
    flags
}

#[inline]
#[target_feature(enable = "neon")]
fn members(block: &[u8; 64], flags: &[u8; 128]) -> [u64; 8] {
    let [low, high]: [uint8x16x4_t; 2] = cast(*flags);
    // A table has 64 entries, and an index past them finds nothing. So a byte that is not ASCII is in no set.
    let look_up = |bytes| vqtbx4q_u8(vqtbl4q_u8(low, bytes), high, veorq_u8(bytes, vdupq_n_u8(64)));
    let [a, b, c, d] = deal(block);
    transpose([look_up(a), look_up(b), look_up(c), look_up(d)])
}

#[inline]
#[target_feature(enable = "neon")]
fn put_ascii(codes: [u32; 16], out: &mut Joined) -> bool {
    let [a, b, c, d]: [uint32x4_t; 4] = cast(codes);
    let is_ascii = vmaxvq_u32(vorrq_u32(vorrq_u32(a, b), vorrq_u32(c, d))) < 0x80;
    if is_ascii {
        let low_halves = |x, y| cast(vuzp1q_u16(cast(x), cast(y)));
        let bytes: [u8; 16] = cast(vuzp1q_u8(low_halves(a, b), low_halves(c, d)));
        out[..16].copy_from_slice(&bytes);
    }
    is_ascii
}

/// One shuffle joins four words.
#[inline]
#[target_feature(enable = "neon")]
fn join(words: [u32; 16], out: &mut Joined) -> usize {
    let fours: [uint8x16_t; 4] = cast(words);
    let high_halves = |x, y| cast(vuzp2q_u16(cast(x), cast(y)));
    let lengths = cast(vuzp2q_u8(
        high_halves(fours[0], fours[1]),
        high_halves(fours[2], fours[3]),
    ));
    // The top byte of each product has the four lengths: side by side in the first, and added up in the second.
    let rows: [[u8; 4]; 4] = cast(vmulq_n_u32(lengths, 1 << 24 | 1 << 18 | 1 << 12 | 1 << 6));
    let sums: [[u8; 4]; 4] = cast(vmulq_n_u32(lengths, 0x0101_0101));
    let mut used = 0;
    for nth in 0..4 {
        let joined: [u8; 16] = cast(vqtbl1q_u8(fours[nth], cast(JOINS[usize::from(rows[nth][3])])));
        out[used % 64..][..16].copy_from_slice(&joined);
        used += usize::from(sums[nth][3]);
    }
    used
}
