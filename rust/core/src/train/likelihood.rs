//! Merges the pair with the highest count(ab) / (count(a) * count(b)). Ties go to the lowest pair, as in `bpe`.
//!
//! A merge lowers the counts of its two symbols, and so raises the score of every pair that has one of them. To keep
//! that cheap, each pair is *owned* by its more frequent symbol, and queued there by a score that leaves the owner's
//! count out. Only the pairs in which a symbol is the rarer one, which are few, are queued again when its count falls.

use std::cmp::Ordering;
use std::collections::{BTreeSet, BinaryHeap};

use super::Progress;
use super::lexicon::Lexicon;
use super::pairs::{Pair, Pairs};
use super::slots::{SEPARATOR, Slot};
use crate::error::Result;
use crate::interrupt::{self, paced};

/// A pair with the score `count / divisor`, compared exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Scored {
    count: u64,
    divisor: u128,
    pair: Pair,
}

impl Ord for Scored {
    fn cmp(&self, other: &Self) -> Ordering {
        // Nothing saturates in a corpus of under 2^42 characters.
        let cross = |a: &Self, b: &Self| b.divisor.saturating_mul(a.count.into());
        cross(self, other)
            .cmp(&cross(other, self))
            .then(other.pair.cmp(&self.pair))
    }
}

impl PartialOrd for Scored {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Default)]
struct Symbol {
    count: u64,
    /// Each known pair that it owns has an entry whose divisor is up to date, and whose count is not too low.
    owned: BinaryHeap<Scored>,
    /// The pairs in which it is the rarer symbol, or both symbols.
    rarer_in: Vec<Pair>,
    /// Its entry in `Ranking::offers`.
    offer: Option<Scored>,
}

struct Ranking {
    pairs: Pairs,
    symbols: Vec<Symbol>,
    /// For each owner, the full score of its best pair, which may since have fallen.
    offers: BTreeSet<(Scored, u32)>,
    /// The owners whose offers may be too low.
    touched: Vec<u32>,
}

fn partner([left, right]: Pair, symbol: u32) -> u32 {
    if left == symbol { right } else { left }
}

impl Ranking {
    fn enrol(&mut self, pair: Pair, count: u64) {
        let [left_count, right_count] = pair.map(|symbol| self.symbols[symbol as usize].count);
        let rarer = if right_count < left_count { pair[1] } else { pair[0] };
        self.symbols[rarer as usize].rarer_in.push(pair);
        self.queue(pair, count, rarer);
    }

    fn queue(&mut self, pair: Pair, count: u64, rarer: u32) {
        let owner = partner(pair, rarer);
        let divisor = self.symbols[rarer as usize].count.into();
        self.symbols[owner as usize].owned.push(Scored { count, divisor, pair });
        self.touched.push(owner);
    }

    fn requeue_around(&mut self, symbol: u32) {
        let mut rarer_in = std::mem::take(&mut self.symbols[symbol as usize].rarer_in);
        rarer_in.retain(|&pair| {
            let Some(count) = self.pairs.count(pair) else {
                return false;
            };
            self.queue(pair, count, symbol);
            true
        });
        self.symbols[symbol as usize].rarer_in = rarer_in;
        self.touched.push(symbol);
    }

    /// Brings an owner's offer up to date, and gives it.
    fn renew(&mut self, owner: u32) -> Option<Scored> {
        let mut offer = None;
        while offer.is_none()
            && let Some(top) = self.symbols[owner as usize].owned.pop()
        {
            let is_latest = top.divisor == self.symbols[partner(top.pair, owner) as usize].count.into();
            let Some(count) = self.pairs.count(top.pair).filter(|_| is_latest) else {
                continue;
            };
            let symbol = &mut self.symbols[owner as usize];
            symbol.owned.push(Scored { count, ..top });
            if count == top.count {
                let divisor = top.divisor * u128::from(symbol.count);
                offer = Some(Scored { divisor, ..top });
            }
        }
        let symbol = &mut self.symbols[owner as usize];
        if let Some(earlier) = symbol.offer {
            self.offers.remove(&(earlier, owner));
        }
        symbol.offer = offer;
        if let Some(offer) = offer {
            self.offers.insert((offer, owner));
        }
        offer
    }

    fn best(&mut self) -> Option<Pair> {
        let mut touched = std::mem::take(&mut self.touched);
        touched.sort_unstable();
        touched.dedup();
        for owner in touched {
            self.renew(owner);
        }
        loop {
            let &(offer, owner) = self.offers.last()?;
            if self.renew(owner) == Some(offer) {
                return Some(offer.pair);
            }
        }
    }

    fn merge(&mut self, pair: Pair) {
        let mut appeared = Vec::new();
        let count = self.pairs.merge(pair, |pair, count| appeared.push((pair, count)));
        self.symbols.push(Symbol {
            count,
            ..Symbol::default()
        });
        for part in pair {
            self.symbols[part as usize].count -= count;
        }
        self.requeue_around(pair[0]);
        if pair[1] != pair[0] {
            self.requeue_around(pair[1]);
        }
        for (pair, count) in appeared {
            self.enrol(pair, count);
        }
    }
}

/// Adds up to `wanted` tokens to `lexicon`.
pub fn learn(
    slots: Vec<Slot>,
    lexicon: &mut Lexicon,
    wanted: usize,
    min_frequency: u64,
    progress: Progress,
) -> Result<()> {
    let mut symbols: Vec<Symbol> = lexicon.tokens.iter().map(|_| Symbol::default()).collect();
    for slot in slots.iter().filter(|slot| slot.symbol != SEPARATOR) {
        symbols[slot.symbol as usize].count += u64::from(slot.weight);
    }
    let mut pairs = Pairs::new(slots, symbols.len());
    pairs.index(min_frequency)?;
    let first = Vec::from_iter(pairs.iter());
    let mut ranking = Ranking {
        pairs,
        symbols,
        offers: BTreeSet::new(),
        touched: Vec::new(),
    };
    for (pair, count) in paced(first) {
        ranking.enrol(pair, count);
    }
    let mut made = 0;
    while made < wanted
        && let Some(pair) = ranking.best()
    {
        if lexicon.join(pair) {
            ranking.merge(pair);
            made += 1;
        } else {
            ranking.pairs.forget(pair);
        }
        interrupt::check()?;
        progress(made as f64 / wanted as f64)?;
    }
    Ok(())
}
