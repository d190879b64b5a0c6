//! The rules of a rank table.
//!
//! Wherever BPE forms a token, no merge has crossed its edges, so its last step is the last step of BPE on its own
//! bytes. That one pair is the only rule the token needs. Only shorter tokens take part in finding it, so tokens of one
//! length can take their steps in turn, and their lookups overlap.

use super::heap::HeapMerger;
use super::rules::{NO_RANK, NO_SYMBOL, Rule, key};
use crate::simd::{dispatch, prefetch};
use crate::table::Table;
use crate::vocab::Vocab;

/// Tokens of up to this many bytes are merged in groups, and the rest with a heap.
const LONGEST_GROUPED: usize = 31;
/// The last never has a symbol, and stands for what is beyond both ends of a token.
const PLACES: usize = LONGEST_GROUPED + 1;
const GROUP: usize = 32;
const PRODUCT_BITS: u32 = NO_RANK.count_ones();

pub struct LastSteps {
    /// For each byte. One with no token has a symbol of its own, past the vocabulary's end.
    pub symbols: [u32; 256],
    /// In order of rank.
    pub rules: Table<Rule>,
    /// The tokens that no merge makes.
    pub unreachable: Vec<u32>,
}

/// The rules that are known so far, in a hash table that can be prefetched.
struct Products {
    /// Each entry is a pair's key and its product, inverted so that zero is free. A full bucket spills into the next.
    buckets: Table<[u64; 4]>,
    seed: u64,
    /// Half of all lookups are of two bytes.
    by_bytes: Vec<u32>,
    /// The two symbols of each product, or `NO_SYMBOL`.
    pairs: Table<[u32; 2]>,
    count: usize,
}

impl Products {
    fn new(end: usize) -> Self {
        let mut pairs = Table::zeroed(end);
        pairs.fill([NO_SYMBOL; 2]);
        Self {
            buckets: Table::zeroed((end / 2 + 1).next_power_of_two()),
            seed: 0x9E37_79B9_7F4A_7C15 ^ fastrand::u64(..) << 1,
            by_bytes: vec![NO_RANK; 1 << 16],
            pairs,
            count: 0,
        }
    }

    #[inline(always)]
    fn home(&self, buckets: &[[u64; 4]], key: u64) -> usize {
        (key.wrapping_mul(self.seed) >> 40) as usize & (buckets.len() - 1)
    }

    /// `NO_RANK` if the pair has no rule.
    #[inline(always)]
    fn get(&self, buckets: &[[u64; 4]], key: u64) -> u32 {
        let mut at = self.home(buckets, key);
        loop {
            let bucket = buckets[at];
            let products = bucket.map(|entry| !entry ^ key << PRODUCT_BITS);
            let product = products.into_iter().fold(NO_RANK.into(), u64::min) as u32;
            if bucket[3] == 0 || product != NO_RANK {
                return product;
            }
            at = (at + 1) & (buckets.len() - 1);
        }
    }

    #[inline(always)]
    fn insert(&mut self, [left, right]: [u32; 2], product: u32) {
        let key = key(left, right);
        let mut at = self.home(&self.buckets, key);
        let buckets = &mut *self.buckets;
        while buckets[at][3] != 0 {
            at = (at + 1) & (buckets.len() - 1);
        }
        let free = buckets[at].iter().filter(|&&entry| entry != 0).count();
        buckets[at][free] = !(key << PRODUCT_BITS | u64::from(product));
        self.pairs[product as usize] = [left, right];
        self.count += 1;
    }
}

/// A short token, partly merged.
#[derive(Clone, Copy, Default)]
struct Merging {
    symbols: [u32; PLACES],
    /// The product of each symbol and the next, then its place: the least is the next merge.
    keys: [u32; PLACES],
    /// A bit for each place that still has a symbol.
    alive: u32,
    /// The two pairs that the last merge made: the place of each one's left symbol, and its key.
    asked: [(usize, u64); 2],
}

#[inline(always)]
fn merge_key(product: u32, place: usize) -> u32 {
    product * PLACES as u32 + place as u32
}

impl Merging {
    #[inline(always)]
    fn start(&mut self, token: &[u8], symbols: &[u32; 256], products: &Products) {
        self.keys = [u32::MAX; PLACES];
        self.alive = (1 << token.len()) - 1;
        self.symbols[PLACES - 1] = NO_SYMBOL;
        for (symbol, &byte) in self.symbols.iter_mut().zip(token) {
            *symbol = symbols[usize::from(byte)];
        }
        for (place, &pair) in token.array_windows().enumerate() {
            self.keys[place] = merge_key(products.by_bytes[usize::from(u16::from_le_bytes(pair))], place);
        }
    }

    /// Makes one merge, if any is left.
    #[inline(always)]
    fn merge(&mut self) {
        const OUTSIDE: usize = PLACES - 1;
        let least = self.keys.iter().fold(u32::MAX, |least, &key| least.min(key));
        let product = least / PLACES as u32;
        if product >= NO_RANK {
            self.asked = [(OUTSIDE, key(NO_SYMBOL, NO_SYMBOL)); 2];
            return;
        }
        let place = least as usize % PLACES;
        let above = self.alive & (!1 << place);
        let absorbed = above.trailing_zeros() as usize % PLACES;
        let right = (above & above.wrapping_sub(1) | 1 << OUTSIDE).trailing_zeros() as usize;
        let below = self.alive & !(u32::MAX << place);
        let left = OUTSIDE.wrapping_sub(below.leading_zeros() as usize) % PLACES;
        self.alive &= !(1 << absorbed);
        self.symbols[place] = product;
        self.keys[absorbed] = u32::MAX;
        self.asked = [
            (left, key(self.symbols[left], product)),
            (place, key(product, self.symbols[right])),
        ];
    }

    /// What merging has left, if that is two symbols.
    #[inline(always)]
    fn pair(&self) -> Option<[u32; 2]> {
        (self.alive.count_ones() == 2).then(|| [self.symbols[0], self.symbols[self.alive.ilog2() as usize]])
    }
}

/// Merges tokens of `len` bytes until each is two symbols, or has no merge left.
#[inline(always)]
fn merge_group(group: &mut [Merging], len: usize, products: &Products) {
    let buckets = &*products.buckets;
    for _ in 3..len {
        for merging in &mut *group {
            merging.merge();
            for (_, key) in merging.asked {
                prefetch(&buckets[products.home(buckets, key)]);
            }
        }
        for merging in &mut *group {
            for (place, key) in merging.asked {
                merging.keys[place % PLACES] = merge_key(products.get(buckets, key), place);
            }
        }
    }
    for merging in group {
        if len > 2 {
            merging.merge();
        }
        if let Some([left, right]) = merging.pair() {
            prefetch(&buckets[products.home(buckets, key(left, right))]);
        }
    }
}

/// `indexes` are those of the tokens of `len` bytes, which is two or more.
#[inline(always)]
fn add_grouped(ranks: &Vocab, indexes: &[u32], len: usize, symbols: &[u32; 256], products: &mut Products) {
    let mut group = [Merging::default(); GROUP];
    for indexes in indexes.chunks(GROUP) {
        let group = &mut group[..indexes.len()];
        for (merging, &index) in group.iter_mut().zip(indexes) {
            merging.start(ranks.get(index).unwrap_or_default(), symbols, products);
        }
        merge_group(group, len, products);
        for (merging, &index) in group.iter().zip(indexes) {
            if let Some(pair) = merging.pair() {
                products.insert(pair, index);
            }
        }
    }
}

impl LastSteps {
    /// `ranks` has no token twice.
    pub fn new(ranks: &Vocab) -> Self {
        Self::grouping_up_to(LONGEST_GROUPED, ranks)
    }

    fn grouping_up_to(longest_grouped: usize, ranks: &Vocab) -> Self {
        let mut symbols = std::array::from_fn(|byte| ranks.end() + byte as u32);
        let mut products = Products::new(ranks.end() as usize);
        let mut by_length = vec![Vec::new(); longest_grouped + 1];
        let mut long = Vec::new();
        for (index, token) in ranks.iter() {
            match *token {
                [byte] => symbols[usize::from(byte)] = index,
                [first, second] => products.by_bytes[usize::from(u16::from_le_bytes([first, second]))] = index,
                _ => {}
            }
            match by_length.get_mut(token.len()) {
                Some(indexes) => indexes.push(index),
                None => long.push((index, token)),
            }
        }
        for (len, indexes) in by_length.iter().enumerate().skip(2) {
            dispatch!(|_simd| add_grouped(ranks, indexes, len, &symbols, &mut products));
        }

        long.sort_by_key(|(_, token)| token.len());
        let mut merger = HeapMerger::default();
        for (index, token) in long {
            let start = Vec::from_iter(token.iter().map(|&byte| symbols[usize::from(byte)]));
            let product = |left, right| products.get(&products.buckets, key(left, right));
            let rule = |left, right| Some([product(left, right); 2]).filter(|&[rank, _]| rank != NO_RANK);
            if let [(left, _), (right, _)] = Vec::from_iter(merger.merge(&start, rule))[..] {
                products.insert([left, right], index);
            }
        }

        let mut rules = Table::zeroed(products.count);
        let mut places = rules.iter_mut();
        let mut unreachable = Vec::new();
        for (index, &[left, right]) in (0..).zip(&*products.pairs) {
            if left != NO_SYMBOL {
                *places.next().expect("one for each pair") = Rule {
                    left,
                    right,
                    rank: index,
                    product: index,
                };
            } else if ranks.get(index).is_some_and(|token| token.len() != 1) {
                unreachable.push(index);
            }
        }
        Self {
            symbols,
            rules,
            unreachable,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_find_the_rules_that_the_heap_does() {
        let mut rng = fastrand::Rng::with_seed(6);
        for round in 0..100 {
            // Each token joins two others, so that long ones can be reached. The byte `c` has no token.
            let mut tokens = vec![b"a".to_vec(), b"b".to_vec(), b"ac".to_vec(), Vec::new()];
            for _ in 0..300 {
                let joined = [0, 1].map(|_| &tokens[rng.usize(..tokens.len())][..]).concat();
                if joined.len() < 40 && !tokens.contains(&joined) {
                    tokens.push(joined);
                }
            }
            if round % 2 == 0 {
                rng.shuffle(&mut tokens);
            }
            let ranks = Vocab::from_tokens(tokens).unwrap();
            let [grouped, plain] = [LONGEST_GROUPED, 1].map(|longest| {
                let steps = LastSteps::grouping_up_to(longest, &ranks);
                let rules = steps.rules.iter().map(|rule| [rule.left, rule.right, rule.product]);
                (Vec::from_iter(rules), steps.unreachable)
            });
            assert_eq!(grouped, plain);
        }
    }
}
