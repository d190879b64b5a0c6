//! Merges a long piece one window at a time, in linear time and a fixed amount of working memory.
//!
//! A row of tokens is the result of BPE exactly when each two neighbours, merged alone, come out as those two. (The
//! first merge to cross the border between two of them would cross it there too.) That holds inside any window, so only
//! the borders between windows need checking. A window's last eighth is thrown away, which makes a bad border very
//! rare; if one turns up, the windows grow.

use std::ops::Range;

use super::heap::HeapMerger;
use super::rules::Lookup;
use super::scan::{self, WINDOW};
use crate::interrupt::checkpoint;

pub fn merge(rules: Lookup, symbols: &[u32], merger: &mut HeapMerger, out: &mut Vec<u32>) {
    merge_from(WINDOW, rules, symbols, merger, out);
}

pub(super) fn merge_from(
    mut window: usize,
    rules: Lookup,
    symbols: &[u32],
    merger: &mut HeapMerger,
    out: &mut Vec<u32>,
) {
    let start = out.len();
    while window < symbols.len() {
        if by_windows(window, rules, symbols, merger, out).is_some() {
            return;
        }
        out.truncate(start);
        window *= 8;
    }
    let mut parts = Vec::new();
    merge_whole(rules, symbols, merger, &mut parts);
    out.extend(parts.iter().map(|part| part.0));
}

/// Puts in `parts` each symbol that is left, and where it ends.
fn merge_whole(rules: Lookup, symbols: &[u32], merger: &mut HeapMerger, parts: &mut Vec<(u32, usize)>) {
    parts.clear();
    match symbols.len() {
        1..=WINDOW => scan::merge(rules, symbols, parts),
        _ => parts.extend(merger.merge(symbols, |left, right| rules.get(left, right))),
    }
}

/// `None` if a border is bad, or a token fills its window.
fn by_windows(size: usize, rules: Lookup, symbols: &[u32], merger: &mut HeapMerger, out: &mut Vec<u32>) -> Option<()> {
    let rule = |left, right| rules.get(left, right);
    // A run of one character repeats both the window and the border, and each is worked out once.
    let mut window: &[u32] = &[];
    let mut parts: Vec<(u32, usize)> = Vec::new();
    let mut good_border: (&[u32], usize) = (&[], 0);
    let mut last: Range<usize> = 0..0;
    while last.end < symbols.len() {
        let at = last.end;
        // The pieces of a batch share the engine's working memory, so only a piece longer than a batch may be stopped.
        if at > crate::split::SPAN {
            checkpoint();
        }
        let next_window = &symbols[at..symbols.len().min(at + size)];
        if next_window != window {
            window = next_window;
            merge_whole(rules, window, merger, &mut parts);
        }
        // The symbols of the tokens on both sides, and how many are on the left.
        let border = (&symbols[last.start..at + parts[0].1], last.len());
        if at > 0 && border != good_border {
            let (neighbours, left_len) = border;
            let ends = merger.merge(neighbours, rule).map(|part| part.1);
            if !ends.eq([left_len, neighbours.len()]) {
                return None;
            }
            good_border = border;
        }
        let trusted = if at + window.len() == symbols.len() {
            size
        } else {
            size - size / 8
        };
        let kept = &parts[..parts.partition_point(|part| part.1 <= trusted)];
        let (&(_, end), before) = kept.split_last()?;
        out.extend(kept.iter().map(|part| part.0));
        last = at + before.last().map_or(0, |part| part.1)..at + end;
    }
    Some(())
}
