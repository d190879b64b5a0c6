//! Merges the most frequent pair, again and again. A tie goes to the lowest left symbol, and then the lowest right.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Progress;
use super::lexicon::Lexicon;
use super::pairs::{Pair, Pairs};
use super::slots::Slot;
use crate::error::Result;
use crate::interrupt::{self, Pace};

/// The first floor is the corpus's symbols per merge, divided by this. In real text, all merges have a higher count.
const FLOOR_DIVISOR: u64 = 150;

/// Adds up to `wanted` tokens to `lexicon`, and gives the pair that makes each.
pub fn learn(
    slots: Vec<Slot>,
    lexicon: &mut Lexicon,
    wanted: usize,
    min_frequency: u64,
    progress: Progress,
) -> Result<Vec<Pair>> {
    // Most pairs are too rare ever to merge. The floor is a guess that saves their upkeep, and has no say in the
    // result: if the pairs above it run out, it is lowered.
    let symbols: u64 = slots.iter().map(|slot| u64::from(slot.weight)).sum();
    let mut floor = (symbols / FLOOR_DIVISOR / (wanted as u64 + 1)).max(min_frequency);
    let mut pairs = Pairs::new(slots, lexicon.tokens.len());
    let mut merges = Vec::new();
    let mut pace = Pace::default();
    while merges.len() < wanted {
        pairs.index(floor)?;
        // An entry's count may be out of date, but is never too low.
        let mut queue: BinaryHeap<_> = pairs.iter().map(|(pair, count)| (count, Reverse(pair))).collect();
        while merges.len() < wanted
            && let Some((queued, Reverse(pair))) = queue.pop()
        {
            pace.step();
            let Some(count) = pairs.count(pair) else { continue };
            if count < queued {
                queue.push((count, Reverse(pair)));
                continue;
            }
            if lexicon.join(pair) {
                pairs.merge(pair, |pair, count| queue.push((count, Reverse(pair))));
                merges.push(pair);
                interrupt::check()?;
                progress(merges.len() as f64 / wanted as f64)?;
            }
        }
        if floor == min_frequency {
            break;
        }
        floor = (floor / 8).max(min_frequency);
    }
    Ok(merges)
}
