//! The first look in the cache, for every piece of a batch, with no branch on the text.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(any(test, fuzzing))]
pub mod check;
#[cfg(target_arch = "aarch64")]
mod neon;

use bytemuck::Zeroable;

use super::cache::{Key, Open, SLOTS, Slot, Value};
use crate::simd::{Portable, prefetch};
use crate::split::{Batch, SPAN, bits};

/// Pieces whose slots are asked for before the first is read.
const GROUP: usize = 64;
/// Pieces that a vector level takes at a time.
const STEP: usize = 8;
/// The bits that the offset of a slot can have.
const OFFSETS: usize = (SLOTS - 1) * size_of::<Slot>();

/// The keys of some pieces, in whatever order suits the [`Probe`] that wrote them, and their home slots.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub struct Group {
    keys: [Key; GROUP],
    /// As offsets in bytes.
    homes: [u32; GROUP],
}

impl Group {
    /// This has a loop of its own, so that the processor has more of them under way at once.
    #[inline(always)]
    fn prefetch(&self, count: usize, cache: &Open) {
        for homes in &self.homes.as_chunks::<STEP>().0[..count.div_ceil(STEP)] {
            for &home in homes {
                prefetch(cache.slots.as_ptr().wrapping_byte_add(home as usize));
            }
        }
    }
}

/// The two steps, for `count` pieces, which is from 1 to `GROUP`.
pub trait Probe: Copy {
    /// Takes the pieces from `first` on, and finds their keys and homes. `mask` is for `Key::home`.
    fn locate(self, group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize);

    /// Copies each home slot's value, and gives a bit for each that holds its piece. What is past `count` is junk.
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64;

    /// Where `locate` puts the key of a group's `nth` piece.
    #[inline(always)]
    fn place_of_key(nth: usize) -> usize {
        nth
    }
}

impl Probe for Portable {
    #[inline(always)]
    fn locate(self, group: &mut Group, batch: &Batch, first: usize, count: usize, mask: usize) {
        let mut start = usize::from(batch.bounds[first]);
        let ends = &batch.bounds[first + 1..][..count];
        for ((&end, key), home) in ends.iter().zip(&mut group.keys).zip(&mut group.homes) {
            *key = Key::short(batch.sixteen_at(start), usize::from(end).wrapping_sub(start));
            *home = (key.home(mask) * size_of::<Slot>()) as u32;
            start = end.into();
        }
    }

    #[inline(always)]
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64 {
        let mut hits = 0u64;
        for ((value, key), &home) in values[..count].iter_mut().zip(&group.keys).zip(&group.homes) {
            let home = &slots[(home as usize & OFFSETS) / size_of::<Slot>()];
            *value = home.value;
            hits = 2 * hits + u64::from(home.key == *key);
        }
        hits.reverse_bits() >> (GROUP - count)
    }
}

/// A piece that is not in its home slot.
#[derive(Clone, Copy, Zeroable)]
pub struct Miss {
    pub key: Key,
    pub home: u32,
    /// Its index in the batch.
    pub piece: u32,
}

/// Takes each piece's value from its home slot, right or not. Calls `missed` for those for which it is not, with the value to
/// mend. That may move keys about in the cache.
#[inline(always)]
pub fn probe_homes<P: Probe>(
    simd: P,
    groups: &mut [Group; 2],
    batch: &Batch,
    cache: &mut Open,
    values: &mut [Value; SPAN],
    mut missed: impl FnMut(Miss, &mut Open, &mut Value),
) {
    let [mut now, mut next] = groups.each_mut();
    let mut first = 0;
    simd.locate(now, batch, 0, GROUP.min(batch.count), cache.mask);
    // A lone group is read at once, and would gain nothing.
    if batch.count > GROUP {
        now.prefetch(GROUP, cache);
    }
    while first + GROUP < batch.count {
        // One group ahead, so that its slots arrive while this one's are read.
        let count = GROUP.min(batch.count - first - GROUP);
        simd.locate(next, batch, first + GROUP, count, cache.mask);
        next.prefetch(count, cache);
        read_group(simd, now, first, GROUP, cache, values, &mut missed);
        first += GROUP;
        std::mem::swap(&mut now, &mut next);
    }
    read_group(simd, now, first, batch.count - first, cache, values, &mut missed);
}

#[inline(always)]
fn read_group<P: Probe>(
    simd: P,
    group: &Group,
    first: usize,
    count: usize,
    cache: &mut Open,
    values: &mut [Value; SPAN],
    missed: &mut impl FnMut(Miss, &mut Open, &mut Value),
) {
    let values = &mut values.as_chunks_mut().0[first % SPAN / GROUP];
    let hits = simd.read(group, count, cache.slots, values);
    for nth in bits(!hits & u64::MAX >> (GROUP - count)) {
        let miss = Miss {
            key: group.keys[P::place_of_key(nth)],
            home: group.homes[nth] / size_of::<Slot>() as u32,
            piece: (first + nth) as u32,
        };
        missed(miss, cache, &mut values[nth]);
    }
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
