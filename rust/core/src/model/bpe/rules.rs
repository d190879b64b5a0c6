//! The merge rules, in a perfect hash table: a lookup is two loads and no branch, and no text can make it slower.
//!
//! A pair has two hashes. The first picks a bucket, which is a word of 32 bits. The second is multiplied by that word to pick
//! a slot. Each word is chosen at build time so that it sends the bucket's pairs to slots of their own.
//!
//! A word also has the *marks* of each of its pairs: the two bits that its symbols name. It has few other bits. So most pairs
//! that have no rule find a mark missing, and go to slot 0, which stays in the processor's cache.
//!
//! All the arithmetic is on 32 bits, so that vector units can do it for many pairs at once.

use std::hint::select_unpredictable;

use crate::array::Array;
use crate::simd::{dispatch, eight};
use crate::stored::{every, stored};
use crate::table::Table;

/// A symbol that is in no rule.
pub const NO_SYMBOL: u32 = (1 << 21) - 1;
/// The rank of a pair that does not merge.
pub const NO_RANK: u32 = (1 << VALUE_BITS) - 1;
const VALUE_BITS: u32 = 22;
const EMPTY: u64 = u64::MAX;
/// Pairs that `Lookup::values` takes at each step.
pub const LANES: usize = 8;

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Rule {
    pub left: u32,
    pub right: u32,
    /// The lowest merges first; the leftmost, among equals.
    pub rank: u32,
    pub product: u32,
}

pub struct Rules {
    seeds: [u32; 2],
    buckets: Array<u32>,
    /// The pair, then a value: the product, or else an index into `outcomes`.
    slots: Array<u64>,
    /// Rank and product, ending in an entry for "no rule". Empty if the products themselves are in order of rank.
    outcomes: Array<[u32; 2]>,
}
stored!(Rules {
    seeds,
    buckets,
    slots,
    outcomes
});

/// [`Rules`], borrowed in the shape that the merge loops keep in registers.
#[derive(Clone, Copy)]
pub struct Lookup<'a> {
    seeds: [u32; 2],
    buckets: ByHash<'a, u32>,
    slots: ByHash<'a, u64>,
    outcomes: &'a [[u32; 2]],
}

#[inline(always)]
pub const fn key(left: u32, right: u32) -> u64 {
    (left as u64) << 21 | right as u64
}

#[inline(always)]
fn hashes(seeds: [u32; 2], left: u32, right: u32) -> [u32; 2] {
    let left = left.wrapping_mul(seeds[0]);
    let right = right.wrapping_mul(seeds[1]);
    // The offset keeps this from zero, which no word could move to another slot.
    let second = left.wrapping_sub(right).wrapping_add(0x9E37_79B9);
    [left.wrapping_add(right), second]
}

#[inline(always)]
fn value_in(entry: u64, left: u32, right: u32) -> u32 {
    let value = entry ^ key(left, right) << VALUE_BITS;
    // An empty slot looks like a rule for two of `NO_SYMBOL`, with the value `NO_RANK`.
    select_unpredictable(value < NO_RANK.into(), value as u32, u32::MAX)
}

/// A table that is indexed by the top bits of a hash.
#[derive(Clone, Copy)]
struct ByHash<'a, T> {
    entries: &'a [T],
    shift: u32,
}

/// The shift that makes a hash an index. It reaches all of a table whose length is a power of two, and part of any other.
#[inline(always)]
fn shift_for(len: usize) -> u32 {
    assert!(is_table_size(len));
    u32::BITS - len.trailing_zeros()
}

#[inline(always)]
fn is_table_size(len: usize) -> bool {
    (1..u32::BITS).contains(&len.trailing_zeros())
}

impl<'a, T> ByHash<'a, T> {
    #[inline(always)]
    fn new(entries: &'a [T]) -> Self {
        let shift = shift_for(entries.len());
        Self { entries, shift }
    }

    /// The compiler does not see that it needs no bounds check.
    #[inline(always)]
    fn at(self, hash: u32) -> &'a T {
        // SAFETY: the index is under the lowest bit of the length.
        unsafe { self.entries.get_unchecked((hash >> self.shift) as usize) }
    }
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
        let mut rng = fastrand::Rng::with_seed(0);
        let mut room = (rules.len() * 5 / 4).max(64);
        loop {
            let seeds = [rng.u32(..) | 1, rng.u32(..) | 1];
            if let Some((buckets, slots)) = place(entries.clone(), rules.len(), room.next_power_of_two(), seeds) {
                return Self {
                    seeds,
                    buckets: buckets.into(),
                    slots: slots.into(),
                    outcomes,
                };
            }
            // If many seeds fail, the table grows until one does not.
            room += room / 32;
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
        let has_pair = |entry: u64| (pair_of(entry)[0] != NO_SYMBOL) & (pair_of(entry)[1] != NO_SYMBOL);
        let is_entry = |entry: u64| (entry == EMPTY) | has_pair(entry) & (entry as u32 & NO_RANK < values_end);
        is_table_size(self.buckets.len())
            && is_table_size(self.slots.len())
            && outcomes_are_in_range
            && every(&self.slots, is_entry)
    }

    #[inline(always)]
    pub fn lookup(&self) -> Lookup<'_> {
        Lookup {
            seeds: self.seeds,
            buckets: ByHash::new(&self.buckets),
            slots: ByHash::new(&self.slots),
            outcomes: &self.outcomes,
        }
    }
}

fn pair_of(entry: u64) -> [u32; 2] {
    [VALUE_BITS + 21, VALUE_BITS].map(|shift| (entry >> shift) as u32 & NO_SYMBOL)
}

/// What is tried beside a bucket's marks: every word of up to three bits, the fewest first.
fn extra_bits() -> Vec<u32> {
    let mut words = vec![0u32];
    let mut nth = 0;
    while words[nth].count_ones() < 3 {
        let word = words[nth];
        words.extend((0..word.trailing_zeros()).map(|bit| word | 1 << bit));
        nth += 1;
    }
    words
}

/// Finds a word for each bucket, the fullest first. Fails, rarely, if the seeds hash two pairs almost alike.
fn place(
    entries: impl Iterator<Item = u64> + Clone,
    count: usize,
    slot_count: usize,
    seeds: [u32; 2],
) -> Option<(Vec<u32>, Table<u64>)> {
    let bucket_count = slot_count / 4;
    let hashes_of = |entry: u64| {
        let [left, right] = pair_of(entry);
        hashes(seeds, left, right)
    };
    let [bucket_shift, slot_shift] = [bucket_count, slot_count].map(shift_for);
    let bucket_of = |entry: u64| (hashes_of(entry)[0] >> bucket_shift) as usize;
    let home = |entry: u64, word: u32| (hashes_of(entry)[1].wrapping_mul(word) >> slot_shift) as usize;
    let (grouped, entries_by_size) = group(entries, count, bucket_count, bucket_of);

    let extras = extra_bits();
    let mut buckets = vec![0; bucket_count];
    let mut slots = Table::zeroed(slot_count);
    slots.fill(EMPTY);
    let table = &mut *slots;
    let mut taken = Taken(vec![0; slot_count / 64]);
    let mut rest = &grouped[..];
    for (size, &len) in entries_by_size.iter().enumerate().skip(1).rev() {
        for members in rest.split_off(..len)?.chunks_exact(size) {
            let symbols = members.iter().flat_map(|&entry| pair_of(entry));
            let marks = symbols.fold(0, |all, symbol| all | 1 << (symbol % u32::BITS));
            let mut words = extras.iter().map(|extra| marks | extra);
            let word = words.find(|&word| taken.take_all(members, |entry| home(entry, word)))?;
            buckets[bucket_of(members[0])] = word;
            for &entry in members {
                table[home(entry, word)] = entry;
            }
        }
    }
    Some((buckets, slots))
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

    #[inline(always)]
    fn bucket(self, left: u32, right: u32) -> u32 {
        hashes(self.seeds, left, right)[0]
    }

    #[inline(always)]
    fn slot(self, left: u32, right: u32, word: u32) -> u32 {
        let is_marked = word >> (left % u32::BITS) & word >> (right % u32::BITS) & 1 == 1;
        hashes(self.seeds, left, right)[1].wrapping_mul(select_unpredictable(is_marked, word, 0))
    }

    /// What the table has for a pair, for `outcome`. It is `u32::MAX` if there is no rule, as for any pair with `NO_SYMBOL`.
    #[inline(always)]
    pub fn value(self, left: u32, right: u32) -> u32 {
        let word = *self.buckets.at(self.bucket(left, right));
        value_in(*self.slots.at(self.slot(left, right, word)), left, right)
    }

    /// `value` for as many pairs as `values` has room for. `entries` is working memory.
    #[inline(never)]
    pub fn values(&self, pairs: [&[[u32; LANES]]; 2], entries: &mut [[u64; LANES]], values: &mut [[u32; LANES]]) {
        dispatch!(|_simd| self.values_by_passes(pairs, entries, values));
    }

    /// Each part of a lookup has a loop of its own. So the arithmetic vectorizes, and the loads are so close together that many
    /// are under way at once.
    #[inline(always)]
    fn values_by_passes(self, pairs: [&[[u32; LANES]]; 2], entries: &mut [[u64; LANES]], found: &mut [[u32; LANES]]) {
        let steps = found.len();
        let lefts = &pairs[0][..steps];
        let rights = &pairs[1][..steps];
        let entries = &mut entries[..steps];
        for step in 0..steps {
            let [left, right] = [lefts[step], rights[step]];
            found[step] = eight(
                #[inline(always)]
                |lane| self.bucket(left[lane], right[lane]),
            );
        }
        for buckets in found.iter_mut() {
            for bucket in buckets {
                *bucket = *self.buckets.at(*bucket);
            }
        }
        for step in 0..steps {
            let [left, right, word] = [lefts[step], rights[step], found[step]];
            found[step] = eight(
                #[inline(always)]
                |lane| self.slot(left[lane], right[lane], word[lane]),
            );
        }
        for step in 0..steps {
            for lane in 0..LANES {
                entries[step][lane] = *self.slots.at(found[step][lane]);
            }
        }
        for step in 0..steps {
            let [left, right] = [lefts[step], rights[step]];
            let entry = entries[step];
            found[step] = eight(
                #[inline(always)]
                |lane| value_in(entry[lane], left[lane], right[lane]),
            );
        }
    }

    /// The rank and product for a `value`. The rank is `NO_RANK` if there is no rule. `DIRECT` is `is_direct()`.
    #[inline(always)]
    pub fn outcome<const DIRECT: bool>(self, value: u32) -> [u32; 2] {
        if DIRECT {
            [value & NO_RANK, value]
        } else {
            self.outcomes[select_unpredictable(value == u32::MAX, self.outcomes.len() - 1, value as usize)]
        }
    }

    /// `outcome`, for one pair alone.
    #[inline(always)]
    pub fn outcome_of(self, left: u32, right: u32) -> [u32; 2] {
        let value = self.value(left, right);
        if self.is_direct() {
            self.outcome::<true>(value)
        } else {
            self.outcome::<false>(value)
        }
    }

    #[inline]
    pub fn get(self, left: u32, right: u32) -> Option<[u32; 2]> {
        Some(self.outcome_of(left, right)).filter(|found| found[0] != NO_RANK)
    }

    /// Every rule, with ranks as `get` gives them.
    pub fn iter(self) -> impl Iterator<Item = Rule> {
        let entries = self.slots.entries.iter();
        entries.filter(|&&entry| entry != EMPTY).map(move |&entry| {
            let [left, right] = pair_of(entry);
            let value = entry as u32 & NO_RANK;
            let [rank, product] = if self.is_direct() {
                [value; 2]
            } else {
                self.outcomes[value as usize]
            };
            Rule {
                left,
                right,
                rank,
                product,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn one_pair_and_many_at_once_find_just_the_rules_that_were_given() {
        let mut rng = fastrand::Rng::with_seed(9);
        for round in 0..60 {
            // From few symbols, nearly every pair has a rule. Some tables have only symbols whose low bits are zeros.
            let symbols = rng.u32(1..=[4, 100, 50_000][round % 3]);
            let step = [1, (1 << 21) / symbols.next_power_of_two().max(2)][round % 2];
            let mut pick = rng.fork();
            let mut symbol = || step * pick.u32(..symbols);
            let pairs = HashMap::<_, _>::from_iter((0..rng.u32(..20_000)).map(|rank| ([symbol(), symbol()], rank)));
            let product_of = |rank: u32| if round % 4 < 2 { rank } else { rank ^ 5 };
            let mut list = Vec::from_iter(pairs.iter().map(|(&[left, right], &rank)| Rule {
                left,
                right,
                rank,
                product: product_of(rank),
            }));
            let rules = Rules::new(&mut list);
            assert!(rules.is_in_range(20_008));
            let rules = rules.lookup();

            let mut asked = Vec::from_iter(list.iter().map(|rule| [rule.left, rule.right]));
            for _ in 0..200 {
                let [left, right] = [symbol(), symbol()];
                asked.extend([[left, right], [left, NO_SYMBOL], [NO_SYMBOL, right], [NO_SYMBOL; 2]]);
            }
            let [lefts, rights] = [0, 1].map(|side| Vec::from_iter(asked.iter().map(|pair| pair[side])));
            let mut values = vec![[0; LANES]; asked.len() / LANES];
            let mut entries = vec![[0; LANES]; values.len()];
            rules.values([lefts.as_chunks().0, rights.as_chunks().0], &mut entries, &mut values);
            for (&[left, right], &value) in asked.iter().zip(values.as_flattened()) {
                let expected = pairs.get(&[left, right]).map(|&rank| product_of(rank));
                assert_eq!(rules.get(left, right).map(|[_, product]| product), expected);
                assert_eq!(value, rules.value(left, right));
                let hash = rules.bucket(left, right);
                let checked =
                    &rules.slots.entries[((u64::from(hash) * rules.slots.entries.len() as u64) >> 32) as usize];
                assert!(std::ptr::eq(rules.slots.at(hash), checked));
            }
        }
    }
}
