//! Merges a long piece one window at a time, in linear time and a fixed amount of working memory.
//!
//! A row of tokens is the result of BPE exactly when each two neighbours, merged alone, come out as those two. (The
//! first merge to cross a joint of the row would cross it there too.) That holds inside any window, so only the joints
//! between windows need checking. A window's last eighth is thrown away, which makes a bad joint very rare; if one
//! turns up, the windows grow.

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

fn by_windows(size: usize, rules: Lookup, symbols: &[u32], merger: &mut HeapMerger, out: &mut Vec<u32>) -> Option<()> {
    let rule = |left, right| rules.get(left, right);
    // A run of one character repeats both the window and the joint, and each is worked out once.
    let (mut window, mut parts): (&[u32], Vec<(u32, usize)>) = (&[], Vec::new());
    let mut good_joint: (&[u32], usize) = (&[], 0);
    let mut last: Range<usize> = 0..0;
    while last.end < symbols.len() {
        let at = last.end;
        // Only past the length of a batch, whose pieces share the engine's working memory.
        if at > crate::split::SPAN {
            checkpoint();
        }
        let next_window = &symbols[at..symbols.len().min(at + size)];
        if next_window != window {
            window = next_window;
            merge_whole(rules, window, merger, &mut parts);
        }
        let joint = (&symbols[last.start..at + parts[0].1], last.len());
        if at > 0 && joint != good_joint {
            merger
                .merge(joint.0, rule)
                .map(|part| part.1)
                .eq([joint.1, joint.0.len()])
                .then_some(())?;
            good_joint = joint;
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
