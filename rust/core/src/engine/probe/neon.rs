//! The probe, eight pieces at a time. A key fills a vector, so each is made and compared in one step.

use std::arch::aarch64::*;

use bytemuck::{cast, cast_mut, cast_ref, pod_read_unaligned};

use super::{GROUP, Group, OFFSETS, Probe, STEP};
use crate::engine::cache::{HOME_SALT, HOME_SHIFT, LONGEST_SHORT_KEY, SLOTS, Slot, Value};
use crate::simd::{Neon, eight};
use crate::split::Batch;

/// The sixteen bytes from `16 - len` on keep a short piece, and those from 17 on keep the last byte alone. The rest is
/// there so that any byte is an index in range.
static KEPT: [u8; 256 + 16] = {
    let mut kept = [0; _];
    let mut at = 0;
    while at < LONGEST_SHORT_KEY {
        kept[at] = 0xFF;
        at += 1;
    }
    kept[2 * LONGEST_SHORT_KEY] = 0xFF;
    kept
};

impl Probe for Neon {
    #[inline(always)]
    fn locate(self, group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize) {
        // SAFETY: the function is unsafe only for its use of NEON, which `self` proves.
        unsafe { locate(group, batch, first, count, mask) }
    }

    #[inline(always)]
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
        // SAFETY: the function is unsafe only for its use of NEON, which `self` proves.
        unsafe { read(group, count, slots, values) }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn locate(group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize) {
    let bounds: &[u16; GROUP + 1] = batch.bounds[first..].first_chunk().expect("bounds to spare");
    let keys: &mut [[uint32x4_t; STEP]; GROUP / STEP] = cast_mut(&mut group.keys);
    let homes: &mut [[u32; STEP]; GROUP / STEP] = cast_mut(&mut group.homes);
    let steps = count.div_ceil(STEP).min(GROUP / STEP);
    for step in 0..steps {
        keys[step] = keys_of(
            batch,
            bounds[step * STEP..].first_chunk().expect("within a group"),
            count - step * STEP,
        );
        homes[step] = homes_of(keys[step], mask);
    }
}

/// `Key::short` for eight pieces. Those past `count` get the key of no bytes, whose slot stays in the nearest cache.
#[inline]
#[target_feature(enable = "neon")]
fn keys_of(batch: &Batch, bounds: &[u16; STEP + 1], count: usize) -> [uint32x4_t; STEP] {
    let from = |at: usize| pod_read_unaligned(bytemuck::cast_slice(&bounds[at..at + STEP]));
    let wanted = vcgtq_u16(vdupq_n_u16(count as u16), cast([0u16, 1, 2, 3, 4, 5, 6, 7]));
    let lens = vandq_u16(vsubq_u16(from(1), from(0)), wanted);
    // For a long piece the difference wraps around.
    let shortfalls = vsubq_u16(vdupq_n_u16(LONGEST_SHORT_KEY as u16), lens);
    let places = vminq_u16(shortfalls, vdupq_n_u16(LONGEST_SHORT_KEY as u16 + 1));
    let places: [u8; STEP] = cast(vmovn_u16(places));
    eight(
        #[inline(always)]
        |nth| {
            let kept = pod_read_unaligned(&KEPT[places[nth].into()..][..16]);
            vbicq_u32(kept, cast(*batch.sixteen_at(bounds[nth].into())))
        },
    )
}

/// `Key::home` for eight keys, as offsets.
#[inline]
#[target_feature(enable = "neon")]
fn homes_of(keys: [uint32x4_t; STEP], mask: usize) -> [u32; STEP] {
    let two_hashes = |nth: usize| {
        let first = veorq_u32(keys[nth], cast(HOME_SALT));
        let second = veorq_u32(keys[nth + 1], cast(HOME_SALT));
        // The low half of these has the first word of each key, and the high half the second.
        let lows = vtrn1q_u32(first, second);
        let highs = vtrn2q_u32(first, second);
        vmlal_high_u32(vmull_u32(vget_low_u32(lows), vget_low_u32(highs)), lows, highs)
    };
    let four_homes = |nth: usize| {
        const SHIFT: i32 = (HOME_SHIFT - size_of::<Slot>().ilog2()) as i32;
        let shifted = vshrn_high_n_u64::<SHIFT>(vshrn_n_u64::<SHIFT>(two_hashes(nth)), two_hashes(nth + 2));
        vandq_u32(shifted, vdupq_n_u32((mask * size_of::<Slot>()) as u32))
    };
    cast([four_homes(0), four_homes(4)])
}

#[inline]
#[target_feature(enable = "neon")]
fn read(group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
    let keys: &[[uint32x4_t; STEP]; GROUP / STEP] = cast_ref(&group.keys);
    let homes: &[[u32; STEP]; GROUP / STEP] = cast_ref(&group.homes);
    let values: &mut [[Value; STEP]; GROUP / STEP] = cast_mut(values);
    let bytes = bytemuck::bytes_of(slots);
    let mut hits = 0;
    for step in 0..count.div_ceil(STEP).min(GROUP / STEP) {
        // Copies each home slot's value, and compares its key.
        let [a, b, c, d, e, f, g, h] = eight(
            #[inline(always)]
            |nth| {
                let home = homes[step][nth] as usize & OFFSETS;
                let slot: &Slot = bytemuck::from_bytes(&bytes[home..][..size_of::<Slot>()]);
                values[step][nth] = slot.value;
                vceqq_u32(cast(slot.key), keys[step][nth])
            },
        );
        let whole = |a, b, c, d| cast(vpminq_u32(vpminq_u32(a, b), vpminq_u32(c, d)));
        let whole = vuzp1q_u16(whole(a, b, c, d), whole(e, f, g, h));
        let bits = vandq_u16(whole, cast([1u16, 2, 4, 8, 16, 32, 64, 128]));
        hits |= u64::from(vaddvq_u16(bits)) << (step * STEP);
    }
    hits
}
