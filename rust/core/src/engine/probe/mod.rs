//! The first look in the cache, for every piece of a batch, with no branch on the text.

#[cfg(target_arch = "x86_64")]
mod avx2;

use bytemuck::Zeroable;

use super::cache::{Key, SLOTS, Slot, Value};
use crate::simd::{Portable, prefetch};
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
    fn ask(self, group: &mut Group, batch: &Batch, first: usize, count: usize, slots: &[Slot; SLOTS]);

    /// Copies each home slot's value, and gives a bit for each that holds its piece. What is past `count` is junk.
    fn read(self, group: &Group, count: usize, slots: &[Slot; SLOTS], values: &mut [Value; GROUP]) -> u64;
}

impl Probe for Portable {
    #[inline(always)]
    fn ask(self, group: &mut Group, batch: &Batch, first: usize, count: usize, slots: &[Slot; SLOTS]) {
        let (mut start, ends) = (usize::from(batch.bounds[first]), &batch.bounds[first + 1..][..count]);
        for ((&end, key), home) in ends.iter().zip(&mut group.keys).zip(&mut group.homes) {
            *key = Key::short(batch.sixteen_at(start), usize::from(end).wrapping_sub(start));
            *home = key.home() as u32;
            prefetch(&slots[key.home()]);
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
    slots: &[Slot; SLOTS],
    values: &mut [Value; SPAN],
    missed: &mut [u16; SPAN],
) -> usize {
    let ([mut now, mut next], mut misses) = (groups.each_mut(), 0);
    let count_from = |first: usize| GROUP.min(batch.count - first);
    simd.ask(now, batch, 0, count_from(0), slots);
    for (values, first) in values.as_chunks_mut().0.iter_mut().zip((0..batch.count).step_by(GROUP)) {
        // One group ahead, so that its slots arrive while this one's are read.
        if first + GROUP < batch.count {
            simd.ask(next, batch, first + GROUP, count_from(first + GROUP), slots);
        }
        let hits = simd.read(now, count_from(first), slots, values);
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
    use super::super::cache::{Cache, LONGEST_SHORT_KEY};
    use super::*;
    use crate::simd::at_each_level;
    use crate::testing::tricky_text;

    #[test]
    fn every_level_finds_just_the_short_pieces_that_are_at_home() {
        let (mut rng, mut batch, mut cache) = (fastrand::Rng::with_seed(3), Batch::new(), Cache::new(false));
        let mut groups: Box<[Group; 2]> = bytemuck::zeroed_box();
        let mut values: Box<[Value; SPAN]> = bytemuck::zeroed_box();
        let mut missed: Box<[u16; SPAN]> = bytemuck::zeroed_box();
        for _ in 0..300 {
            let (mut cache, mut keys) = (cache.open(), Vec::new());
            batch.clear();
            for _ in 0..rng.usize(1..5 * GROUP) {
                let (parts, index) = (rng.usize(1..9), rng.u32(..1 << 21));
                let piece = tricky_text(&mut rng, parts).into_bytes();
                assert!(batch.push(&piece));
                let short = Key::short(batch.sixteen_at(batch.used() - piece.len()), piece.len());
                let key = if piece.len() <= LONGEST_SHORT_KEY {
                    short
                } else {
                    Key::long(&piece)
                };
                if rng.bool() {
                    cache.insert(key, &piece, Value::single(index), &[index]);
                }
                keys.push(Some(short).filter(|_| piece.len() <= LONGEST_SHORT_KEY));
            }
            let at_home = |key: Key| Some(cache.slots[key.home()]).filter(|slot| slot.key == key);
            let expected = Vec::from_iter(
                keys.iter()
                    .map(|key| key.and_then(at_home).map(|slot| slot.value.inline())),
            );
            at_each_level!(|simd| {
                values.fill(Value::zeroed());
                let misses = probe_homes(simd, &mut groups, &batch, cache.slots, &mut values, &mut missed);
                let mut found = Vec::from_iter(values[..batch.count].iter().map(|value| Some(value.inline())));
                missed[..misses]
                    .iter()
                    .for_each(|&piece| found[usize::from(piece)] = None);
                assert_eq!(found, expected);
            });
        }
    }
}
