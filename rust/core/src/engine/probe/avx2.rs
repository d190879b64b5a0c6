//! The probe, eight pieces at a time. A vector holds the keys of pieces `i` and `i + 4`: in that order, no step has to
//! move anything between its halves.

use std::arch::x86_64::*;
use std::hint::black_box;

use bytemuck::{cast, cast_mut, cast_ref, pod_read_unaligned};

use super::{GROUP, Group, OFFSETS, Probe, STEP};
use crate::engine::cache::{HOME_SALT, HOME_SHIFT, LONGEST_SHORT_KEY, SLOTS, Slot, Value};
use crate::simd::Avx2;
use crate::split::Batch;

/// For AVX2 and for AVX-512.
impl<S: Copy + Into<Avx2>> Probe for S {
    #[inline(always)]
    fn locate(self, group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize) {
        // SAFETY: the function is unsafe only for its use of AVX2, and only a proof of that converts to `Avx2`.
        unsafe { locate(group, batch, first, count, mask) }
    }

    #[inline(always)]
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
        // SAFETY: the function is unsafe only for its use of AVX2, and only a proof of that converts to `Avx2`.
        unsafe { read(group, count, slots, values) }
    }

    #[inline(always)]
    fn place_of_key(nth: usize) -> usize {
        // Pieces `i` and `i + 4` of a step share a vector.
        const PLACES: [u8; GROUP] = {
            let mut places = [0; _];
            let mut nth = 0;
            while nth < GROUP {
                places[nth] = (nth - nth % STEP + nth % 4 * 2 + nth % STEP / 4) as u8;
                nth += 1;
            }
            places
        };
        usize::from(PLACES[nth]) % GROUP
    }
}

#[inline]
#[target_feature(enable = "avx2")]
fn locate(group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize) {
    let bounds: &[u16; GROUP + 1] = batch.bounds[first..].first_chunk().expect("bounds to spare");
    let keys: &mut [[__m256i; STEP / 2]; GROUP / STEP] = cast_mut(&mut group.keys);
    let homes: &mut [[u32; STEP]; GROUP / STEP] = cast_mut(&mut group.homes);
    let steps = count.div_ceil(STEP).min(GROUP / STEP);
    // The compiler would take the bounds out of the vector that it has loaded, and split each shuffle into three. Both
    // are slower, so it is not told that these are the same bounds and constants.
    let (same_bounds, own_lens) = black_box((bounds, &OWN_LENS));
    for step in 0..steps {
        let own_bounds = bounds[step * STEP..].first_chunk().expect("within a group");
        let lens = lens_of(own_bounds, count - step * STEP);
        keys[step] = keys_of(batch, &same_bounds[step * STEP..][..STEP], lens, cast(*own_lens));
        homes[step] = homes_of(keys[step], mask);
    }
}

/// Byte `i` of a key is kept if `len - i` is from 1 to 16. So 31, for any long piece, keeps the last byte alone. The pieces
/// past `count` get the key of no bytes, whose slot stays in the nearest cache.
#[inline]
#[target_feature(enable = "avx2")]
fn lens_of(bounds: &[u16; STEP + 1], count: usize) -> __m256i {
    let from = |at: usize| pod_read_unaligned(bytemuck::cast_slice(&bounds[at..at + STEP]));
    let wanted = _mm_cmpgt_epi16(_mm_set1_epi16(count as i16), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
    let lens = _mm_and_si128(_mm_sub_epi16(from(1), from(0)), wanted);
    let is_long = _mm_cmpgt_epi16(lens, _mm_set1_epi16(LONGEST_SHORT_KEY as i16));
    _mm256_broadcastsi128_si256(_mm_blendv_epi8(lens, _mm_set1_epi16(31), is_long))
}

/// For each vector of keys, the shuffle that fills each half with its own piece's length.
static OWN_LENS: [[[u8; 16]; 2]; STEP / 2] = [
    [[0; 16], [8; 16]],
    [[2; 16], [10; 16]],
    [[4; 16], [12; 16]],
    [[6; 16], [14; 16]],
];

/// `Key::short` for eight pieces.
#[inline]
#[target_feature(enable = "avx2")]
fn keys_of(batch: &Batch, starts: &[u16], lens: __m256i, own_lens: [__m256i; STEP / 2]) -> [__m256i; STEP / 2] {
    let to_lowest: __m256i = cast::<[u8; 32], _>(std::array::from_fn(|at| 127 - at as u8 % 16));
    let two = |nth: usize| {
        let shifted = _mm256_add_epi8(_mm256_shuffle_epi8(lens, own_lens[nth]), to_lowest);
        let text = |nth: usize| cast(*batch.sixteen_at(starts[nth].into()));
        let kept = _mm256_cmpgt_epi8(_mm256_set1_epi8(i8::MIN + 16), shifted);
        _mm256_andnot_si256(_mm256_setr_m128i(text(nth), text(nth + 4)), kept)
    };
    [two(0), two(1), two(2), two(3)]
}

/// `Key::home` for eight keys, as offsets.
#[inline]
#[target_feature(enable = "avx2")]
fn homes_of(keys: [__m256i; STEP / 2], mask: usize) -> [u32; STEP] {
    let products = |nth: usize| {
        let salted = _mm256_xor_si256(keys[nth], cast([HOME_SALT; 2]));
        _mm256_mul_epu32(salted, _mm256_srli_epi64::<32>(salted))
    };
    let sums = |a, b| {
        let sums = _mm256_add_epi64(_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b));
        _mm256_castsi256_ps(_mm256_srli_epi64::<{ (HOME_SHIFT - size_of::<Slot>().ilog2()) as i32 }>(sums))
    };
    let low_halves = _mm256_shuffle_ps::<0b10_00_10_00>(sums(products(0), products(1)), sums(products(2), products(3)));
    cast(_mm256_and_si256(
        _mm256_castps_si256(low_halves),
        _mm256_set1_epi32((mask * size_of::<Slot>()) as i32),
    ))
}

#[inline]
#[target_feature(enable = "avx2")]
fn read(group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
    let keys: &[[__m256i; STEP / 2]; GROUP / STEP] = cast_ref(&group.keys);
    let homes: &[[u32; STEP]; GROUP / STEP] = cast_ref(&group.homes);
    let values: &mut [[Value; STEP]; GROUP / STEP] = cast_mut(values);
    let bytes = bytemuck::bytes_of(slots);
    let mut hits = 0;
    for step in 0..count.div_ceil(STEP).min(GROUP / STEP) {
        // Copies a home slot's value, and gives its key.
        let mut take = |nth: usize| {
            let slot: &Slot = bytemuck::from_bytes(&bytes[homes[step][nth] as usize & OFFSETS..][..size_of::<Slot>()]);
            values[step][nth] = slot.value;
            cast(slot.key)
        };
        let mut equal = |nth: usize| _mm256_cmpeq_epi32(_mm256_setr_m128i(take(nth), take(nth + 4)), keys[step][nth]);
        let words = _mm256_packs_epi16(
            _mm256_packs_epi32(equal(0), equal(1)),
            _mm256_packs_epi32(equal(2), equal(3)),
        );
        let whole = _mm256_cmpeq_epi32(words, _mm256_set1_epi32(-1));
        hits |= (_mm256_movemask_ps(_mm256_castsi256_ps(whole)) as u64) << (step * STEP);
    }
    hits
}
