//! The pairs of neighbouring symbols, with their counts and places, kept up to date through merges.
//!
//! All of a pair's occurrences appear at once, when the newer of its symbols is made. After that its count only falls.
//! So its list of places never grows, and a pair that is under some floor can be forgotten.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::slots::{SEPARATOR, Slot};
use crate::error::Result;
use crate::interrupt::{self, paced};
use crate::simd::prefetch;

pub type Pair = [u32; 2];

/// Slots between two checks for a stop.
const STRIDE: usize = 1 << 16;
const PREFETCH_AHEAD: usize = 12;

#[derive(Default)]
struct Occurrences {
    count: u64,
    /// Where the left symbol starts, in ascending order. Some may have been merged away.
    /// Most lists are short, and freeing millions of those would hold up Ctrl-C for seconds.
    places: SmallVec<[u32; 4]>,
}

/// The occurrences that one merge makes on one of its sides, by the neighbouring symbol.
#[derive(Default)]
struct Neighbours {
    by_symbol: Vec<Occurrences>,
    seen: Vec<u32>,
}

impl Neighbours {
    #[inline(always)]
    fn note(&mut self, symbol: u32, place: usize, weight: u32) {
        let occurrences = &mut self.by_symbol[symbol as usize];
        if occurrences.count == 0 {
            self.seen.push(symbol);
        }
        occurrences.count += u64::from(weight);
        occurrences.places.push(place as u32);
    }
}

pub struct Pairs {
    /// A merged symbol covers the slots of its parts. It is written in the first and the last, where its neighbours
    /// look. It is also written where its right part began, so that an old entry in `places` finds no pair there.
    slots: Vec<Slot>,
    /// How many slots each symbol covers.
    spans: Vec<u32>,
    /// Every pair whose count is at least `floor`.
    known: HashMap<u64, Occurrences>,
    floor: u64,
    sides: [Neighbours; 2],
}

#[inline(always)]
fn key([left, right]: Pair) -> u64 {
    u64::from(left) << 32 | u64::from(right)
}

impl Pairs {
    /// The first merge makes the symbol `symbols`. No pair is known until `index` is called.
    pub fn new(slots: Vec<Slot>, symbols: usize) -> Self {
        Self {
            slots,
            spans: vec![1; symbols],
            known: HashMap::default(),
            floor: u64::MAX,
            sides: Default::default(),
        }
    }

    /// Finds the pairs that occur at least `floor` times.
    pub fn index(&mut self, floor: u64) -> Result<()> {
        self.known = HashMap::default();
        self.floor = floor;
        let mut counts = HashMap::<u64, u64>::default();
        self.walk(|pair, _, weight| *counts.entry(key(pair)).or_default() += u64::from(weight))?;
        let mut known = HashMap::<u64, Occurrences>::default();
        for (key, count) in counts {
            if count >= floor {
                known.entry(key).or_default().count = count;
            }
        }
        self.walk(|pair, place, _| {
            if let Some(occurrences) = known.get_mut(&key(pair)) {
                occurrences.places.push(place as u32);
            }
        })?;
        self.known = known;
        Ok(())
    }

    #[inline(always)]
    fn walk(&self, mut visit: impl FnMut(Pair, usize, u32)) -> Result<()> {
        let last = self.slots.len() - 1;
        let mut at = 0;
        while at < last {
            interrupt::check()?;
            let end = last.min(at + STRIDE);
            while at < end {
                let Slot { symbol, weight } = self.slots[at];
                let next = at + self.spans.get(symbol as usize).map_or(1, |&span| span as usize);
                if symbol != SEPARATOR && self.slots[next].symbol != SEPARATOR {
                    visit([symbol, self.slots[next].symbol], at, weight);
                }
                at = next;
            }
        }
        Ok(())
    }

    pub fn count(&self, pair: Pair) -> Option<u64> {
        self.known.get(&key(pair)).map(|occurrences| occurrences.count)
    }

    pub fn iter(&self) -> impl Iterator<Item = (Pair, u64)> {
        self.known
            .iter()
            .map(|(&key, occurrences)| ([(key >> 32) as u32, key as u32], occurrences.count))
    }

    pub fn forget(&mut self, pair: Pair) {
        self.known.remove(&key(pair));
    }

    /// Replaces a pair by the next symbol, from left to right, and tells `appeared` of each new pair and its count.
    /// Gives the new symbol's count.
    pub fn merge(&mut self, [left, right]: Pair, mut appeared: impl FnMut(Pair, u64)) -> u64 {
        let Self {
            slots,
            spans,
            known,
            floor,
            sides,
        } = self;
        let product = spans.len() as u32;
        let left_span = spans[left as usize] as usize;
        let span = left_span + spans[right as usize] as usize;
        spans.push(span as u32);
        for side in sides.iter_mut() {
            side.by_symbol.resize_with(spans.len(), Occurrences::default);
        }
        let starts_at = |slots: &[Slot], at: usize| slots[at].symbol == left && slots[at + left_span].symbol == right;

        let merged = known.remove(&key([left, right])).unwrap_or_default();
        let places = &merged.places[..];
        let mut total = 0;
        for (nth, at) in paced(places).map(|&at| at as usize).enumerate() {
            if let Some(&coming) = places.get(nth + PREFETCH_AHEAD) {
                prefetch(&slots[coming as usize]);
            }
            if !starts_at(slots, at) {
                continue;
            }
            for inside in [at, at + left_span, at + span - 1] {
                slots[inside].symbol = product;
            }
            let before = slots[at - 1].symbol;
            let after = slots[at + span].symbol;
            let weight = slots[at].weight;
            if before != SEPARATOR {
                sides[0].note(before, at - spans[before as usize] as usize, weight);
            }
            // If the next two symbols merge too, the new pair is noted then, as their left neighbour.
            if after != SEPARATOR && !starts_at(slots, at + span) {
                sides[1].note(after, at, weight);
            }
            total += u64::from(weight);
        }

        for (side, Neighbours { by_symbol, seen }) in sides.iter_mut().enumerate() {
            for other in seen.drain(..) {
                let (lost, gained) = match side {
                    0 => ([if other == product { right } else { other }, left], [other, product]),
                    _ => ([right, other], [product, other]),
                };
                let Occurrences { count, places } = &mut by_symbol[other as usize];
                if let Some(occurrences) = known.get_mut(&key(lost)) {
                    occurrences.count -= *count;
                    if occurrences.count < *floor {
                        known.remove(&key(lost));
                    }
                }
                if *count >= *floor {
                    let places = std::mem::take(places);
                    known.insert(key(gained), Occurrences { count: *count, places });
                    appeared(gained, *count);
                }
                *count = 0;
                places.clear();
            }
        }
        total
    }
}
