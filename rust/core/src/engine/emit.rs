//! Lays the tokens of a batch's pieces end to end. Each function appends to `out`.
//!
//! Tokens are copied at a fixed width, whatever their number. The next piece's overwrite the excess.

use bytemuck::Zeroable;

use super::cache::{INLINE_IDS, SPILL_STEP, Spilled, Value};
use crate::simd::dispatch;

const GROUP: usize = 16;

#[inline(never)]
pub fn put_all(values: &[Value], spilled: &Spilled, out: &mut Vec<u32>) {
    dispatch!(|_simd| put_groups(values, spilled, out));
}

#[inline(always)]
fn put_groups(values: &[Value], spilled: &Spilled, out: &mut Vec<u32>) {
    let (groups, rest) = values.as_chunks::<GROUP>();
    let mut has_spilled = false;
    for group in groups {
        // Where one group has a value that does not hold its own tokens, as in indented text, the next often has too.
        if has_spilled || !put_group(group, out) {
            has_spilled = put_each(group, spilled, out);
        }
    }
    if !rest.is_empty() && !put_group(rest, out) {
        put_each(rest, spilled, out);
    }
}

/// `put_all` for the first `count` values, which are few. A loop that ended just there would be mispredicted, so some after
/// them are made empty and written too.
#[inline(always)]
pub fn put_few(values: &mut [Value], count: usize, spilled: &Spilled, out: &mut Vec<u32>) {
    const STEP: usize = GROUP / 2;
    values[count..][..STEP].fill(Value::zeroed());
    for first in (0..count).step_by(STEP) {
        if !put_group(&values[first..][..STEP], out) {
            put_each(&values[first..count.min(first + STEP)], spilled, out);
        }
    }
}

/// Writes up to `GROUP` values as if each held its own tokens. Keeps nothing, and gives false, if one does not.
#[inline(always)]
fn put_group(group: &[Value], out: &mut Vec<u32>) -> bool {
    // A kind is a byte, so this window needs no bounds checks.
    const WINDOW: usize = GROUP << 8;
    out.reserve(WINDOW + INLINE_IDS);
    let room = &mut out.spare_capacity_mut()[..WINDOW + INLINE_IDS];
    let mut used = 0;
    for value in group {
        room[used % WINDOW..][..INLINE_IDS].write_copy_of_slice(&value.inline());
        used += value.kind();
    }
    // A kind that is no count is more than all of a group's counts together.
    let are_counts = used <= GROUP * INLINE_IDS;
    if are_counts {
        // SAFETY: no count is over `INLINE_IDS`, so the writes have left no gap before `used`.
        unsafe { out.set_len(out.len() + used) };
    }
    are_counts
}

/// Writes up to `GROUP` values, and says whether some did not hold their own tokens.
#[inline(always)]
fn put_each(group: &[Value], spilled: &Spilled, out: &mut Vec<u32>) -> bool {
    const WINDOW: usize = (GROUP * SPILL_STEP).next_power_of_two();
    out.reserve(WINDOW + SPILL_STEP);
    let room = &mut out.spare_capacity_mut()[..WINDOW + SPILL_STEP];
    let mut used = 0;
    let mut has_spilled = false;
    for value in &group[..group.len().min(GROUP)] {
        if value.kind() <= INLINE_IDS {
            room[used % WINDOW..][..INLINE_IDS].write_copy_of_slice(&value.inline());
            used += value.kind();
            continue;
        }
        let (first, len) = spilled.first_of(value);
        if len > SPILL_STEP {
            put_plainly(group, spilled, out);
            return true;
        }
        room[used % WINDOW..][..SPILL_STEP].write_copy_of_slice(first);
        used += len;
        has_spilled = true;
    }
    // SAFETY: no count is over the width of its write, nor are all over the window. So there is no gap before `used`.
    unsafe { out.set_len(out.len() + used) };
    has_spilled
}

/// The safe twin of `put_all` and `put_tolerant`.
#[inline(never)]
fn put_plainly(values: &[Value], spilled: &Spilled, out: &mut Vec<u32>) {
    for &value in values {
        put(value, spilled, out);
    }
}

/// Writes values for as long as they hold their own tokens and have at least this tolerance. Gives how many.
#[inline(always)]
pub fn put_tolerant(values: &[Value], tolerance: u8, out: &mut Vec<u32>) -> usize {
    out.reserve(values.len() * INLINE_IDS);
    let room = out.spare_capacity_mut();
    let mut used = 0;
    let mut taken = 0;
    for value in values {
        if (value.kind() > INLINE_IDS) | (value.tolerance() < tolerance) {
            break;
        }
        room[used..][..INLINE_IDS].write_copy_of_slice(&value.inline());
        used += value.kind();
        taken += 1;
    }
    // SAFETY: no count is over `INLINE_IDS`, so the writes have left no gap before `used`.
    unsafe { out.set_len(out.len() + used) };
    taken
}

#[inline(always)]
pub fn put(value: Value, spilled: &Spilled, out: &mut Vec<u32>) {
    let start = out.len();
    if value.kind() <= INLINE_IDS {
        out.extend_from_slice(&value.inline());
        return out.truncate(start + value.kind());
    }
    out.extend_from_slice(spilled.all_of(&value));
}

#[cfg(test)]
mod tests {
    use super::super::cache::{Cache, Size};
    use super::*;

    #[test]
    fn groups_and_single_values_give_the_same_tokens_end_to_end() {
        let mut rng = fastrand::Rng::with_seed(8);
        let mut cache = Cache::new(Size::Small);
        let fresh = Vec::from_iter((0..200).map(|_| rng.u32(..1 << 21)));
        let cache = cache.open();
        let spilled = &cache.spilled(&fresh);
        for round in 0..500 {
            let places = Vec::from_iter((0..rng.usize(..100)).map(|_| {
                let start = rng.usize(..100);
                let longest = if rng.usize(..=round % 40) == 0 { 60 } else { INLINE_IDS };
                start..start + rng.usize(..=longest)
            }));
            let values = Vec::from_iter(places.iter().map(|place| Value::fresh(&fresh, place.clone(), 0)));
            let expected = Vec::from_iter(places.into_iter().flat_map(|place| &fresh[place]).copied());
            let mut ids = Vec::new();
            put_all(&values, spilled, &mut ids);
            put_plainly(&values, spilled, &mut ids);
            let taken = put_tolerant(&values, 0, &mut ids);
            assert!(values.get(taken).is_none_or(|value| value.kind() > INLINE_IDS));
            put_plainly(&values[taken..], spilled, &mut ids);
            let mut with_room = [&values[..], &[Value::single(1); GROUP]].concat();
            put_few(&mut with_room, values.len(), spilled, &mut ids);
            assert_eq!(ids, expected.repeat(4));
        }
    }
}
