//! Merges a long piece by overlapping windows, in linear time and a fixed amount of working memory.
//!
//! A row of tokens is the result of BPE exactly when each two neighbours, merged alone, come out as those two. (The
//! first merge to cross the border between two of them would cross it there too.) That holds inside any window. So if
//! two windows have a token in common, the first up to that token and the second from it on are again such a row.
//!
//! Short windows at fixed places merge in lockstep, and nearly always have a token in common. A long window bridges
//! those that have none. If that fails too, which is very rare, the work starts again with longer bridges.

use super::heap::HeapMerger;
use super::lockstep::{Lockstep, MAX_SYMBOLS};
use super::rules::Lookup;
use super::scan::{self, WINDOW};
use crate::interrupt::checkpoint;

/// A symbol, and where it ends among the symbols that it was merged from.
type Part = (u32, usize);

/// The sizes of the windows, in symbols.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub short: usize,
    /// From the start of one short window to the start of the next.
    pub stride: usize,
    pub bridge: usize,
}

#[derive(Default)]
pub struct LongMerger {
    lockstep: Option<Box<Lockstep>>,
    heap: HeapMerger,
    short: Vec<Part>,
    bridge: Vec<Part>,
    tail: Vec<Part>,
}

/// The result for the first symbols of a piece. Only its last tokens, the `tail`, can still change.
struct Row<'a> {
    out: &'a mut Vec<u32>,
    tail: &'a mut Vec<Part>,
    tail_start: usize,
}

/// Merges long windows, one at a time.
struct Bridges<'a> {
    rules: Lookup<'a>,
    symbols: &'a [u32],
    size: usize,
    heap: &'a mut HeapMerger,
    /// The latest window and its result. A run of one character repeats it, and it is worked out once.
    window: &'a [u32],
    parts: &'a mut Vec<Part>,
}

impl LongMerger {
    pub fn merge(&mut self, rules: Lookup, symbols: &[u32], out: &mut Vec<u32>) {
        let sizes = Sizes {
            short: MAX_SYMBOLS,
            stride: 52,
            bridge: WINDOW,
        };
        self.merge_with(sizes, rules, symbols, out);
    }

    pub(super) fn merge_with(&mut self, mut sizes: Sizes, rules: Lookup, symbols: &[u32], out: &mut Vec<u32>) {
        let start = out.len();
        // Room that is never written takes no memory, and growing would leave each smaller copy behind.
        out.reserve(symbols.len());
        // This ends, since a bridge that holds all of the piece cannot fail.
        while self.by_windows(sizes, rules, symbols, out).is_none() {
            out.truncate(start);
            sizes.bridge *= 8;
        }
    }

    /// `None` if a bridge fails.
    fn by_windows(&mut self, sizes: Sizes, rules: Lookup, symbols: &[u32], out: &mut Vec<u32>) -> Option<()> {
        self.tail.clear();
        let mut row = Row {
            out,
            tail: &mut self.tail,
            tail_start: 0,
        };
        let mut bridges = Bridges {
            rules,
            symbols,
            size: sizes.bridge,
            heap: &mut self.heap,
            window: &[],
            parts: &mut self.bridge,
        };
        let window_at = |start: usize| &symbols[start..symbols.len().min(start + sizes.short)];
        let last_start = symbols.len().saturating_sub(sizes.short).next_multiple_of(sizes.stride);
        // Where the text repeats, bridges are quicker.
        let is_new = |&start: &usize| start == 0 || window_at(start) != window_at(start - sizes.stride);
        // So is one bridge for all of a piece that is little longer than a window.
        let windows_end = if symbols.len() > 2 * sizes.short {
            last_start + 1
        } else {
            0
        };
        let mut starts = (0..windows_end).step_by(sizes.stride).filter(is_new).peekable();
        let lockstep = self.lockstep.get_or_insert_with(Lockstep::new);
        while let Some(&first) = starts.peek() {
            row.checkpoint();
            while !lockstep.is_full()
                && let Some(start) = starts.next_if(|start| start - first <= u32::MAX as usize)
            {
                lockstep.add(window_at(start), start - first);
            }
            lockstep.merge(&rules);
            for (offset, parts) in lockstep.drain() {
                let start = first + offset;
                self.short.clear();
                self.short.extend(parts);
                while row.end() < start + window_at(start).len() && !row.join(start, &self.short) {
                    bridges.extend(&mut row)?;
                }
                row.settle(sizes.bridge);
            }
        }
        while row.end() < symbols.len() {
            bridges.extend(&mut row)?;
        }
        row.out.extend(row.tail.iter().map(|part| part.0));
        Some(())
    }
}

impl Row<'_> {
    /// Where the `nth` token of the tail starts.
    fn start_of(&self, nth: usize) -> usize {
        nth.checked_sub(1).map_or(self.tail_start, |before| self.tail[before].1)
    }

    fn end(&self) -> usize {
        self.start_of(self.tail.len())
    }

    /// The first token of the tail that ends after `place`.
    fn token_at(&self, place: usize) -> usize {
        self.tail
            .iter()
            .rposition(|part| part.1 <= place)
            .map_or(0, |nth| nth + 1)
    }

    /// Goes on as a window does, from the first token that the two have in common. False if there is none.
    fn join(&mut self, start: usize, window: &[Part]) -> bool {
        let mut ours = self.token_at(start);
        let mut theirs = 0;
        let mut place = start;
        // A window at the start of the piece is a row by itself.
        while place > 0 {
            let (Some(&(_, our_end)), Some(&(_, end))) = (self.tail.get(ours), window.get(theirs)) else {
                return false;
            };
            let end = start + end;
            if our_end == end && self.start_of(ours) == place {
                break;
            }
            ours += usize::from(our_end <= end);
            if end <= our_end {
                theirs += 1;
                place = end;
            }
        }
        self.tail.truncate(ours);
        let rest = window[theirs..].iter().map(|&(symbol, end)| (symbol, start + end));
        self.tail.extend(rest);
        true
    }

    /// Moves the tokens that are more than `kept` symbols from the end to `out`, once there are many.
    fn settle(&mut self, kept: usize) {
        const MANY: usize = 16;
        if self.end() - self.tail_start > MANY * kept {
            let count = self.token_at(self.end() - kept);
            self.tail_start = self.start_of(count);
            self.out.extend(self.tail.drain(..count).map(|part| part.0));
        }
    }

    /// The pieces of a batch share the engine's working memory, so only a piece longer than a batch may be stopped.
    fn checkpoint(&self) {
        if self.end() > crate::split::SPAN {
            checkpoint();
        }
    }
}

impl Bridges<'_> {
    /// The last tokens of a row are the likeliest to change, so a bridge starts before them if it has the room.
    fn start_in(&self, row: &Row) -> usize {
        if self.size >= self.symbols.len() {
            return 0;
        }
        let late = row.token_at(row.end().saturating_sub(self.size / 8));
        let earlier = row.start_of(late.saturating_sub(1));
        if row.end() - earlier <= self.size / 2 {
            earlier
        } else {
            row.start_of(late)
        }
    }

    /// Makes a row longer, by a window that starts at one of its last tokens.
    fn extend(&mut self, row: &mut Row) -> Option<()> {
        row.checkpoint();
        let end = row.end();
        let start = self.start_in(row);
        let window = &self.symbols[start..self.symbols.len().min(start + self.size)];
        if window != self.window {
            self.window = window;
            self.parts.clear();
            if window.len() <= WINDOW {
                scan::merge(self.rules, window, self.parts);
            } else {
                let rule = |left, right| self.rules.get(left, right);
                self.parts.extend(self.heap.merge(window, rule));
            }
        }
        if start + window.len() <= end || !row.join(start, self.parts) {
            return None;
        }
        row.settle(self.size);
        Some(())
    }
}
