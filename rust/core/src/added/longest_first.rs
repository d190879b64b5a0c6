//! llama.cpp's search for added tokens. The longest token takes every place where it occurs, and each shorter one is then
//! looked for in the text that is left.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use super::{Entry, Finder, Specials};
use crate::error::Result;
use crate::interrupt::Pace;

/// C's `isspace`.
fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

impl Finder {
    /// `split`, in that order.
    pub(super) fn split_longest_first(
        &self,
        text: &str,
        allowed: &Specials,
        is_text: &dyn Fn(u32, Range<usize>) -> bool,
        visit: &mut dyn FnMut(Option<u32>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let is_word = regex_syntax::is_word_character;
        let is_sought = |entry: &&Entry| !entry.token.special || allowed.has(entry.place);
        let priority = |entry: &Entry| (entry.token.content.len(), Reverse(entry.token.id));
        // For each place where a token starts, the longest one there that has not had its turn.
        let mut candidates: Vec<(usize, &Entry)> = Vec::new();
        let mut turns = BinaryHeap::new();
        let mut pace = Pace::default();
        let mut from = 0;
        while let Some((start, longest)) = self.find(text, from) {
            pace.step();
            if let Some(entry) = self.with_prefixes(longest).find(is_sought) {
                turns.push((priority(entry), Reverse(candidates.len())));
                candidates.push((start, entry));
            }
            from = start + 1;
        }

        // By start: the end and the ID.
        let mut taken = BTreeMap::<usize, (usize, u32)>::new();
        while let Some((_, Reverse(nth))) = turns.pop() {
            pace.step();
            let (mut start, entry) = candidates[nth];
            let token = &entry.token;
            let mut end = start + token.content.len();
            let free_from = taken.range(..end).next_back().map_or(0, |(_, &(end, _))| end);
            let is_inside_word = || text[..start].ends_with(is_word) || text[end..].starts_with(is_word);
            if start < free_from || token.single_word && is_inside_word() || is_text(token.id, start..end) {
                if let Some(shorter) = self.with_prefixes(entry).skip(1).find(is_sought) {
                    candidates[nth].1 = shorter;
                    turns.push((priority(shorter), Reverse(nth)));
                }
                continue;
            }
            if token.lstrip {
                start = free_from + text[free_from..start].trim_end_matches(is_blank).len();
            }
            if token.rstrip {
                let free_to = taken.range(end..).next().map_or(text.len(), |(&start, _)| start);
                end = free_to - text[end..free_to].trim_start_matches(is_blank).len();
            }
            taken.insert(start, (end, token.id));
        }

        let mut done = 0;
        for (start, (end, id)) in taken {
            pace.step();
            if done < start {
                visit(None, done..start)?;
            }
            visit(Some(id), start..end)?;
            done = end;
        }
        if done < text.len() {
            visit(None, done..text.len())?;
        }
        Ok(())
    }
}
