//! Merges one window of symbols by scanning for the least rank, which at this size is quicker than a heap.

use super::rules::{Lookup, NO_RANK};
use crate::simd::dispatch;

pub const WINDOW: usize = 256;
/// Keys that are scanned at a time.
const BLOCK: usize = 32;
const NO_MERGE: u32 = NO_RANK * WINDOW as u32;

/// Equals `HeapMerger::merge`, for one to `WINDOW` symbols.
pub fn merge(rules: Lookup, symbols: &[u32], parts: &mut Vec<(u32, usize)>) {
    dispatch!(|_simd| merge_inline(rules, symbols, parts));
}

#[inline(always)]
fn merge_inline(rules: Lookup, start: &[u32], parts: &mut Vec<(u32, usize)>) {
    let len = start.len();
    // The rank of merging with the next symbol, then the place: the least key is the next merge.
    let mut keys = [NO_MERGE; WINDOW];
    let mut products = [0; WINDOW];
    let mut symbols = [0; WINDOW];
    let mut next: [u16; WINDOW] = std::array::from_fn(|at| at as u16 + 1);
    let mut previous: [u8; WINDOW] = std::array::from_fn(|at| (at as u8).wrapping_sub(1));
    symbols[..len].copy_from_slice(start);
    let look_up = |at: usize, left, right| {
        let [rank, product] = rules.outcome_of(left, right);
        (rank * WINDOW as u32 + at as u32, product)
    };
    for (at, &[left, right]) in start.array_windows().enumerate() {
        (keys[at], products[at]) = look_up(at, left, right);
    }
    loop {
        let blocks = &keys.as_chunks::<BLOCK>().0[..len.div_ceil(BLOCK)];
        let least = blocks
            .as_flattened()
            .iter()
            .fold(NO_MERGE, |least, &key| least.min(key));
        if least == NO_MERGE {
            break;
        }
        let at = least as usize % WINDOW;
        let absorbed = usize::from(next[at]) % WINDOW;
        let left = usize::from(previous[at]);
        let right = usize::from(next[absorbed]);
        symbols[at] = products[at];
        next[at] = next[absorbed];
        keys[at] = NO_MERGE;
        keys[absorbed] = NO_MERGE;
        if right < len {
            previous[right] = at as u8;
            (keys[at], products[at]) = look_up(at, symbols[at], symbols[right]);
        }
        if at > 0 {
            (keys[left], products[left]) = look_up(left, symbols[left], symbols[at]);
        }
    }
    let starts = std::iter::successors(Some(0), |&at| Some(usize::from(next[at])).filter(|&next| next < len));
    parts.extend(starts.map(|at| (symbols[at], usize::from(next[at]))));
}
