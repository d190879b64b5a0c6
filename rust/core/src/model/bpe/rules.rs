//! The merge rules, in a perfect hash table: a lookup is two loads and no branch, and no text can make it slower.
//!
//! A pair's hash picks a bucket. The bucket's *pilot* is a multiplier, found at build time, that sends each of its
//! pairs to a slot of their own.

use std::hint::select_unpredictable;

use crate::array::Array;
use crate::stored::{every, stored};
use crate::table::Table;

/// A symbol that is in no rule.
pub const NO_SYMBOL: u32 = (1 << 21) - 1;
/// The rank of a pair that does not merge.
pub const NO_RANK: u32 = (1 << VALUE_BITS) - 1;
const VALUE_BITS: u32 = 22;
const EMPTY: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rule {
    pub left: u32,
    pub right: u32,
    /// The lowest merges first; the leftmost, among equals.
    pub rank: u32,
    pub product: u32,
}

/// A pilot, and under it `MARKS` bits, of which each pair here sets one. Most pairs asked for have no rule, and the marks
/// spare most of them the second load.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Bucket(u32);

const MARKS: u32 = 16;

pub struct Rules {
    seed: u64,
    pilots: Array<Bucket>,
    /// The pair, then a value: the product, or else an index into `outcomes`.
    slots: Array<u64>,
    /// Rank and product, ending in an entry for "no rule". Empty if the products themselves are in order of rank.
    outcomes: Array<[u32; 2]>,
}
stored!(Rules {
    seed,
    pilots,
    slots,
    outcomes
});

/// [`Rules`], borrowed in the shape that the merge loops keep in registers.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    seed: u64,
    pilots: &'a [Bucket],
    slots: &'a [u64],
    outcomes: &'a [[u32; 2]],
}

#[inline(always)]
pub const fn key(left: u32, right: u32) -> u64 {
    (left as u64) << 21 | right as u64
}

/// Both lengths are powers of two.
#[inline(always)]
fn bucket(hash: u64, buckets: usize) -> usize {
    (hash >> 38) as usize & (buckets - 1)
}

#[inline(always)]
fn mark(hash: u64) -> u32 {
    1 << (hash >> (u64::BITS - MARKS.ilog2()))
}

#[inline(always)]
fn slot(hash: u64, pilot: u32, slots: usize) -> usize {
    (hash.rotate_left(20).wrapping_mul(pilot.into()) >> 40) as usize & (slots - 1)
}

impl Rules {
    /// `rules` has no pair twice, and fewer than `NO_RANK` entries.
    pub fn new(rules: &mut [Rule]) -> Self {
        rules.sort_unstable_by_key(|rule| rule.rank);
        let direct = rules
            .windows(2)
            .all(|two| two[0].rank.cmp(&two[1].rank) == two[0].product.cmp(&two[1].product));
        let outcomes = rules
            .iter()
            .map(|rule| [rule.rank, rule.product])
            .chain([[NO_RANK, NO_SYMBOL]]);
        let outcomes = if direct { Array::default() } else { outcomes.collect() };
        let entry = |(rule, index): (&Rule, u32)| {
            key(rule.left, rule.right) << VALUE_BITS | u64::from(if direct { rule.product } else { index })
        };
        let entries = rules.iter().zip(0..).map(entry);
        let mut seeds = fastrand::Rng::with_seed(0);
        loop {
            let seed = seeds.u64(..) | 1;
            if let Some((pilots, slots)) = place(entries.clone(), rules.len(), seed) {
                return Self {
                    seed,
                    pilots: pilots.into(),
                    slots: slots.into(),
                    outcomes,
                };
            }
        }
    }

    /// Whether the tables, from an image, give only products under `end`.
    pub fn is_in_range(&self, end: u32) -> bool {
        let (values_end, outcomes_are_in_range) = match self.outcomes.split_last() {
            None => (end, true),
            Some((&[last_rank, _], outcomes)) => {
                let is_rule = |[rank, product]: [u32; 2]| (rank < NO_RANK) & (product < end);
                (outcomes.len() as u32, last_rank == NO_RANK && every(outcomes, is_rule))
            }
        };
        // A rule for `NO_SYMBOL` would merge a piece with its edge.
        let has_symbol = |entry: u64, shift: u32| (entry >> shift) as u32 & NO_SYMBOL != NO_SYMBOL;
        let has_pair = |entry: u64| has_symbol(entry, VALUE_BITS) & has_symbol(entry, VALUE_BITS + 21);
        let is_entry = |entry: u64| (entry == EMPTY) | has_pair(entry) & (entry as u32 & NO_RANK < values_end);
        self.pilots.len().is_power_of_two()
            && self.slots.len().is_power_of_two()
            && outcomes_are_in_range
            && every(&self.slots, is_entry)
    }

    #[inline(always)]
    pub fn lookup(&self) -> Lookup<'_> {
        Lookup {
            seed: self.seed,
            pilots: &self.pilots,
            slots: &self.slots,
            outcomes: &self.outcomes,
        }
    }
}

/// Finds a pilot for each bucket, the fullest first. Fails, rarely, if the seed hashes two pairs almost alike.
fn place(entries: impl Iterator<Item = u64> + Clone, count: usize, seed: u64) -> Option<(Vec<Bucket>, Table<u64>)> {
    let slot_count = (count * 5 / 4).max(64).next_power_of_two();
    let bucket_count = slot_count / 4;
    let hash = |entry: u64| (entry >> VALUE_BITS).wrapping_mul(seed);
    let bucket_of = |entry: u64| bucket(hash(entry), bucket_count);
    let (grouped, entries_by_size) = group(entries, count, bucket_count, bucket_of);

    let mut pilots = vec![Bucket::default(); bucket_count];
    let mut slots = Table::zeroed(slot_count);
    slots.fill(EMPTY);
    let table = &mut *slots;
    let mut taken = Taken(vec![0; slot_count / 64]);
    let mut rest = &grouped[..];
    for (size, &len) in entries_by_size.iter().enumerate().skip(1).rev() {
        for members in rest.split_off(..len)?.chunks_exact(size) {
            let home = |entry: u64, pilot: u16| slot(hash(entry), pilot.into(), slot_count);
            let mut pilot = 1u16;
            while !taken.take_all(members, |entry| home(entry, pilot)) {
                pilot = pilot.checked_add(1)?;
            }
            let marks = members.iter().fold(0, |all, &entry| all | mark(hash(entry)));
            pilots[bucket_of(members[0])] = Bucket(u32::from(pilot) << MARKS | marks);
            for &entry in members {
                table[home(entry, pilot)] = entry;
            }
        }
    }
    Some((pilots, slots))
}

/// The entries, bucket by bucket and the fullest first; and for each size, how many are in buckets of that size.
fn group(
    entries: impl Iterator<Item = u64> + Clone,
    count: usize,
    bucket_count: usize,
    bucket_of: impl Fn(u64) -> usize,
) -> (Table<u64>, Vec<usize>) {
    let mut sizes = vec![0u32; bucket_count];
    for entry in entries.clone() {
        sizes[bucket_of(entry)] += 1;
    }
    let mut entries_by_size = vec![0; sizes.iter().fold(0, |most, &size| most.max(size)) as usize + 1];
    for &size in &sizes {
        entries_by_size[size as usize] += size as usize;
    }
    let mut starts_by_size = Vec::new();
    let mut end = count;
    for len in &entries_by_size {
        end -= len;
        starts_by_size.push(end as u32);
    }
    let mut next_places = Vec::from_iter(sizes.into_iter().map(|size| {
        let start = starts_by_size[size as usize];
        starts_by_size[size as usize] += size;
        start
    }));
    let mut grouped = Table::zeroed(count);
    let places = &mut *grouped;
    for entry in entries {
        let next = &mut next_places[bucket_of(entry)];
        places[*next as usize] = entry;
        *next += 1;
    }
    (grouped, entries_by_size)
}

/// A bit for each slot, so that all stay in the processor's cache.
struct Taken(Vec<u64>);

impl Taken {
    #[inline(always)]
    fn has(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    #[inline(always)]
    fn flip(&mut self, slot: usize) {
        self.0[slot / 64] ^= 1 << (slot % 64);
    }

    /// Takes the slot of each member; or none, if one was taken before or two members share one.
    #[inline(always)]
    fn take_all(&mut self, members: &[u64], home: impl Fn(u64) -> usize) -> bool {
        if members
            .iter()
            .fold(false, |clash, &entry| clash | self.has(home(entry)))
        {
            return false;
        }
        for (nth, &entry) in members.iter().enumerate() {
            if self.has(home(entry)) {
                for &placed in &members[..nth] {
                    self.flip(home(placed));
                }
                return false;
            }
            self.flip(home(entry));
        }
        true
    }
}

impl<'a> Lookup<'a> {
    /// Whether a pair's rank is its product.
    #[inline(always)]
    pub fn is_direct(self) -> bool {
        self.outcomes.is_empty()
    }

    /// A loop that follows this needs no bounds checks.
    #[inline(always)]
    pub fn check_sizes(self) {
        assert!(!self.pilots.is_empty() && !self.slots.is_empty());
    }

    /// The one slot that could hold a pair's `key`; and whether it may, which is false for most pairs that have no rule.
    #[inline(always)]
    pub fn find(self, key: u64) -> (usize, bool) {
        let hash = key.wrapping_mul(self.seed);
        let Bucket(bucket) = self.pilots[bucket(hash, self.pilots.len())];
        let is_marked = bucket & mark(hash) != 0;
        // A pair with no mark goes to slot 0, which stays in the processor's cache.
        let pilot = select_unpredictable(is_marked, bucket >> MARKS, 0);
        (slot(hash, pilot, self.slots.len()), is_marked)
    }

    #[inline(always)]
    pub fn entry(self, slot: usize) -> &'a u64 {
        &self.slots[slot & (self.slots.len() - 1)]
    }

    /// The rank and product of a pair, from its slot; `NO_RANK` if it does not merge. `DIRECT` is `is_direct()`.
    #[inline(always)]
    pub fn outcome<const DIRECT: bool>(self, key: u64, entry: u64) -> [u32; 2] {
        let value = entry ^ key << VALUE_BITS;
        // Arithmetic, because the compiler would turn a `min` into a branch.
        let value = (value | ((value >> VALUE_BITS).wrapping_neg() >> 42)) as u32 & NO_RANK;
        if DIRECT {
            [value; 2]
        } else {
            self.outcomes[select_unpredictable(value == NO_RANK, self.outcomes.len() - 1, value as usize)]
        }
    }

    /// `outcome`, for one pair alone.
    #[inline(always)]
    pub fn outcome_of(self, left: u32, right: u32) -> [u32; 2] {
        let key = key(left, right);
        let entry = *self.entry(self.find(key).0);
        if self.is_direct() {
            self.outcome::<true>(key, entry)
        } else {
            self.outcome::<false>(key, entry)
        }
    }

    #[inline]
    pub fn get(self, left: u32, right: u32) -> Option<[u32; 2]> {
        Some(self.outcome_of(left, right)).filter(|found| found[0] != NO_RANK)
    }

    /// Every rule, with ranks as `get` gives them.
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        self.slots.iter().filter(|&&entry| entry != EMPTY).map(move |&entry| {
            let value = entry as u32 & NO_RANK;
            let [rank, product] = if self.is_direct() {
                [value; 2]
            } else {
                self.outcomes[value as usize]
            };
            Rule {
                left: (entry >> (VALUE_BITS + 21)) as u32,
                right: (entry >> VALUE_BITS) as u32 & NO_SYMBOL,
                rank,
                product,
            }
        })
    }
}
