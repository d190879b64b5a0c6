//! The first look in the cache, for every piece of a batch, with no branch on the text.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(any(test, fuzzing))]
pub mod check;
#[cfg(target_arch = "aarch64")]
mod neon;

use bytemuck::Zeroable;

use super::cache::{Key, Open, SLOTS, Slot, Value};
use crate::simd::Portable;
use crate::split::{Batch, SPAN, bits};

/// Pieces whose slots are asked for before the first is read.
const GROUP: usize = 64;

/// The keys of some pieces and the places of their slots, in whatever form suits the [`Probe`] that wrote them.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Group {
    keys: [Key; GROUP],
    homes: [u32; GROUP],
}

/// The two steps, for `count` pieces, which is from 1 to `GROUP`.
pub trait Probe: Copy {
    /// Takes the pieces from `first` on, and asks for their home slots.
    fn ask(self, group: &mut Group, batch: &Batch, first: usize, count: usize, cache: &Open);

    /// Copies each home slot's value, and gives a bit for each that holds its piece. What is past `count` is junk.
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64;
}

impl Probe for Portable {
    #[inline(always)]
    fn ask(self, group: &mut Group, batch: &Batch, first: usize, count: usize, cache: &Open) {
        let mut start = usize::from(batch.bounds[first]);
        let ends = &batch.bounds[first + 1..][..count];
        for ((&end, key), home) in ends.iter().zip(&mut group.keys).zip(&mut group.homes) {
            *key = Key::short(batch.sixteen_at(start), usize::from(end).wrapping_sub(start));
            *home = key.home(cache.mask) as u32;
            cache.prefetch(*key);
            start = end.into();
        }
    }

    #[inline(always)]
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
        let mut hits = 0u64;
        for ((value, key), &home) in values[..count].iter_mut().zip(&group.keys).zip(&group.homes) {
            let home = &slots[home as usize % SLOTS];
            *value = home.value;
            hits = 2 * hits + u64::from(home.key == *key);
        }
        hits.reverse_bits() >> (GROUP - count)
    }
}

/// Takes each piece's value from its home slot, right or not. Lists and counts the pieces for which it is not.
#[inline(always)]
pub fn probe_homes(
    simd: impl Probe,
    groups: &mut [Group; 2],
    batch: &Batch,
    cache: &Open,
    values: &mut [Value; SPAN],
    missed: &mut [u16; SPAN],
) -> usize {
    let [mut now, mut next] = groups.each_mut();
    let mut misses = 0;
    let count_from = |first: usize| GROUP.min(batch.count - first);
    simd.ask(now, batch, 0, count_from(0), cache);
    for (values, first) in values.as_chunks_mut().0.iter_mut().zip((0..batch.count).step_by(GROUP)) {
        // One group ahead, so that its slots arrive while this one's are read.
        if first + GROUP < batch.count {
            simd.ask(next, batch, first + GROUP, count_from(first + GROUP), cache);
        }
        let hits = simd.read(now, count_from(first), cache.slots, values);
        for nth in bits(!hits & u64::MAX >> (GROUP - count_from(first))) {
            missed[misses % SPAN] = (first + nth) as u16;
            misses += 1;
        }
        std::mem::swap(&mut now, &mut next);
    }
    misses
}

#[cfg(test)]
mod tests {
    use super::GROUP;
    use super::check::check_probe;
    use crate::testing::tricky_text;

    #[test]
    fn every_level_finds_just_the_short_pieces_that_are_at_home() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..100 {
            let texts = Vec::from_iter((0..3 * GROUP).map(|nth| tricky_text(&mut rng, 1 + nth % 8)));
            let count = rng.usize(1..5 * GROUP);
            let pieces = (0..count).map(|_| (texts[rng.usize(..texts.len())].as_str(), rng.bool()));
            check_probe(&Vec::from_iter(pieces));
        }
    }
}
