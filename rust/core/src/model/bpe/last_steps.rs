//! The rules of a rank table.
//!
//! Wherever BPE forms a token, no merge has crossed its edges, so its last step is the last step of BPE on its own
//! bytes. That one pair is the only rule the token needs. Only shorter tokens take part in finding it.

use foldhash::{HashMap, HashMapExt};

use super::heap::HeapMerger;
use super::rules::{NO_RANK, Rule, key};
use crate::vocab::Vocab;

/// Tokens of up to this many bytes are merged by scanning, and the rest with a heap.
const LONGEST_SCANNED: usize = 32;
/// Tokens that take their steps in turn, so that their lookups overlap.
const GROUP: usize = 32;

pub struct LastSteps {
    /// For each byte. One with no token has a symbol of its own, past the vocabulary's end.
    pub symbols: [u32; 256],
    pub rules: Vec<Rule>,
    /// The tokens that no merge makes.
    pub unreachable: Vec<u32>,
}

/// The rules that are known so far.
struct Products {
    by_pair: HashMap<u64, u32>,
    /// Half of all lookups are of two bytes.
    by_bytes: Vec<u32>,
}

impl Products {
    #[inline(always)]
    fn get(&self, left: u32, right: u32) -> u32 {
        self.by_pair.get(&key(left, right)).copied().unwrap_or(NO_RANK)
    }
}

/// A short token, partly merged.
struct Merging {
    symbols: [u32; LONGEST_SCANNED],
    /// The product of each symbol and the next, then its place: the least is the next merge.
    keys: [u32; LONGEST_SCANNED],
    /// A bit for each place that still has a symbol.
    alive: u32,
}

fn merge_key(product: u32, place: usize) -> u32 {
    product * LONGEST_SCANNED as u32 + place as u32
}

impl Merging {
    fn new(token: &[u8], symbols: &[u32; 256], products: &Products) -> Self {
        let mut this = Self {
            symbols: [0; LONGEST_SCANNED],
            keys: [u32::MAX; LONGEST_SCANNED],
            alive: u32::MAX >> (LONGEST_SCANNED - token.len()),
        };
        for (symbol, &byte) in this.symbols.iter_mut().zip(token) {
            *symbol = symbols[usize::from(byte)];
        }
        for (place, &pair) in token.array_windows().enumerate() {
            this.keys[place] = merge_key(products.by_bytes[usize::from(u16::from_le_bytes(pair))], place);
        }
        this
    }

    /// Makes one merge, if any is left. The last two symbols are not looked up: their rule is the one being sought.
    #[inline(always)]
    fn step(&mut self, products: &Products, is_last: bool) {
        let least = self.keys.iter().fold(u32::MAX, |least, &key| least.min(key));
        let product = least / LONGEST_SCANNED as u32;
        if product >= NO_RANK {
            return;
        }
        let place = least as usize % LONGEST_SCANNED;
        let above = self.alive & !1 << place;
        let absorbed = above.trailing_zeros() as usize;
        self.alive &= !(1 << absorbed);
        self.symbols[place] = product;
        self.keys[absorbed] = u32::MAX;
        self.keys[place] = u32::MAX;
        if is_last {
            return;
        }
        let right = (above & (above - 1)).trailing_zeros() as usize;
        if let Some(&symbol) = self.symbols.get(right) {
            self.keys[place] = merge_key(products.get(product, symbol), place);
        }
        if let Some(left) = (self.alive & !(u32::MAX << place)).checked_ilog2() {
            let left = left as usize;
            self.keys[left] = merge_key(products.get(self.symbols[left], product), left);
        }
    }

    fn pair(&self) -> Option<[u32; 2]> {
        (self.alive.count_ones() == 2).then(|| [self.symbols[0], self.symbols[self.alive.ilog2() as usize]])
    }
}

impl LastSteps {
    /// `ranks` has no token twice.
    pub fn new(ranks: &Vocab) -> Self {
        let mut this = Self {
            symbols: std::array::from_fn(|byte| ranks.end() + byte as u32),
            rules: Vec::with_capacity(ranks.end() as usize),
            unreachable: Vec::new(),
        };
        let mut products = Products {
            by_pair: HashMap::with_capacity(ranks.end() as usize),
            by_bytes: vec![NO_RANK; 1 << 16],
        };
        let token = |index: u32| ranks.get(index).unwrap_or_default();
        let mut by_length = vec![Vec::new(); LONGEST_SCANNED + 1];
        let mut long = Vec::new();
        for (index, token) in ranks.iter() {
            by_length.get_mut(token.len()).unwrap_or(&mut long).push(index);
        }
        long.sort_by_key(|&index| token(index).len());

        this.unreachable.extend(&by_length[0]);
        for &index in &by_length[1] {
            this.symbols[usize::from(token(index)[0])] = index;
        }
        let mut group = Vec::with_capacity(GROUP);
        for (len, indexes) in by_length.iter().enumerate().skip(2) {
            for indexes in indexes.chunks(GROUP) {
                group.clear();
                group.extend(
                    indexes
                        .iter()
                        .map(|&index| Merging::new(token(index), &this.symbols, &products)),
                );
                for symbols_left in (2..len).rev() {
                    for merging in &mut group {
                        merging.step(&products, symbols_left == 2);
                    }
                }
                for (&index, merging) in indexes.iter().zip(&group) {
                    this.record(index, merging.pair(), &mut products);
                    if let &[first, second] = token(index) {
                        products.by_bytes[usize::from(u16::from_le_bytes([first, second]))] = index;
                    }
                }
            }
        }
        let mut merger = HeapMerger::default();
        for index in long {
            let start = Vec::from_iter(token(index).iter().map(|&byte| this.symbols[usize::from(byte)]));
            let rule = |left, right| products.by_pair.get(&key(left, right)).map(|&product| [product; 2]);
            let parts = Vec::from_iter(merger.merge(&start, rule).map(|(symbol, _)| symbol));
            this.record(index, parts.try_into().ok(), &mut products);
        }
        this
    }

    /// `pair` is what merging has left of a token, if that is two symbols.
    fn record(&mut self, index: u32, pair: Option<[u32; 2]>, products: &mut Products) {
        let Some([left, right]) = pair else {
            self.unreachable.push(index);
            return;
        };
        products.by_pair.insert(key(left, right), index);
        self.rules.push(Rule {
            left,
            right,
            rank: index,
            product: index,
        });
    }
}
