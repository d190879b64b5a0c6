//! Encodes the end of a text that truncation keeps, and little more.

use super::rows::Columns;
use super::window::Side;
use crate::error::Result;
use crate::normalize::Normalize;
use crate::text::Text;
use crate::tokenizer::{Aligned, Input, Options, Request, Tokenizer, Worker};

/// Finding a cut takes about as long as encoding this many units.
const WORTH_A_CUT: usize = 2048;

/// The units of text in which to look first for so many tokens.
pub fn reach(tokens: usize) -> usize {
    tokens.saturating_mul(5).saturating_add(256)
}

#[derive(Clone, Copy)]
pub struct Edge<'a> {
    pub tokenizer: &'a Tokenizer,
    pub options: &'a Options,
    pub columns: Columns,
    /// The end that is dropped.
    pub side: Side,
}

impl Edge<'_> {
    /// Appends the tokens of an input, and counts them. Of one that has more than `needed`, it appends just one more
    /// than that, from the kept end. The extra token is never used: next to a cut, its span may be wrong.
    pub fn append(self, worker: &mut Worker, input: Input, needed: usize, out: &mut Aligned) -> Result<usize> {
        let start = out.ids.len();
        let wants_places = self.columns.needs_places();
        let mut units = reach(needed);
        loop {
            let (part, first, is_whole) = self.part(input, units);
            let request = Request {
                options: self.options,
                wants_places,
                wants_spans: self.columns.offsets,
                first,
                enough: if self.side == Side::Right { needed } else { usize::MAX },
            };
            self.tokenizer.append(worker, part, request, out)?;
            if is_whole || out.ids.len() - start > needed {
                break;
            }
            out.ids.truncate(start);
            out.places.truncate(start);
            units = units.saturating_mul(4);
        }
        let end = out.ids.len();
        let count = (end - start).min(needed.saturating_add(1));
        let dropped = match self.side {
            Side::Right => start + count..end,
            Side::Left => start..end - count,
        };
        if wants_places {
            out.places.drain(dropped.clone());
        }
        out.ids.drain(dropped);
        Ok(count)
    }

    /// Whether one input has more tokens than another, when each has at least `least`. Neither is read much further
    /// than the shorter one goes.
    pub fn is_longer(self, worker: &mut Worker, one: Input, other: Input, mut least: usize) -> Result<bool> {
        let counter = Self {
            columns: Columns::default(),
            side: Side::Right,
            ..self
        };
        loop {
            least = least.saturating_mul(4);
            let one_len = counter.append(worker, one, least, &mut Aligned::default())?;
            let other_len = counter.append(worker, other, least, &mut Aligned::default())?;
            if one_len.min(other_len) <= least {
                return Ok(one_len > other_len);
            }
        }
    }

    /// About `units` of an input at its kept end, the number of their first unit or word, and whether they are all.
    fn part(self, input: Input<'_>, units: usize) -> (Input<'_>, usize, bool) {
        match input {
            Input::Text(text) => {
                let kept = self.part_of_text(text, units).unwrap_or(0..text.len());
                (
                    Input::Text(text.slice(kept.clone())),
                    kept.start,
                    kept.len() == text.len(),
                )
            }
            Input::Words(words) => {
                let count = words.len().min(units / 5);
                let first = if self.side == Side::Right {
                    0
                } else {
                    words.len() - count
                };
                (Input::Words(&words[first..first + count]), first, count == words.len())
            }
        }
    }

    fn part_of_text(self, text: Text, units: usize) -> Option<std::ops::Range<usize>> {
        let dropped = text
            .len()
            .checked_sub(units)
            .filter(|&dropped| dropped >= WORTH_A_CUT)?;
        match self.side {
            Side::Right => Some(0..self.tokenizer.next_cut(text, units)?.start),
            Side::Left if self.needs_start() => None,
            Side::Left => Some(self.tokenizer.next_cut(text, dropped)?.end..text.len()),
        }
    }

    /// Whether the last tokens depend on all before them. Words are numbered from the start, sentencepiece's scores add
    /// up from there, and a character that `Precompiled` removes there shifts every offset.
    fn needs_start(self) -> bool {
        let is_precompiled = |stage: &Normalize| matches!(stage, Normalize::Precompiled(_));
        self.columns.word_ids
            || !self.tokenizer.sections_are_independent()
            || self.columns.offsets && self.tokenizer.normalizers.iter().any(is_precompiled)
    }
}
