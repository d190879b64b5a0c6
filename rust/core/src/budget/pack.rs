//! Fills a prompt with passages, counting the joined text after each without encoding all of it again.

use super::Budget;
use crate::engine::Carry;
use crate::error::{Result, invalid};
use crate::interrupt;
use crate::text::Text;
use crate::tokenizer::{Options, Session, Tokenizer};

/// When the open text is over twice this many units, about this many stay open.
const OPEN: usize = 1024;
/// Units of a passage that are taken at a time, so that one far over the budget is not read to its end.
const STRIDE: usize = 64 << 10;

/// A prompt is `before`, the passages with `separator` between them, and `after`.
#[derive(Clone, Copy)]
pub struct Template<'a> {
    pub before: Text<'a>,
    pub separator: Text<'a>,
    pub after: Text<'a>,
}

pub struct Packed {
    /// How many passages, from the first, are in the prompt.
    pub kept: usize,
    pub n_tokens: usize,
}

/// The count of a text that grows at its end. What lies before a cut is settled, since nothing after can change it.
struct Tally<'a> {
    tokenizer: &'a Tokenizer,
    worker: Session<'a>,
    settled: usize,
    carry: Carry,
    /// Code points, so that surrogates pair up across parts as they will in the joined text.
    open: Vec<u32>,
    /// The length of `open` from which it is worth looking for a cut.
    settle_from: usize,
}

impl Tally<'_> {
    fn push(&mut self, text: Text) {
        match text {
            Text::Utf8(text) => self.open.extend(text.chars().map(u32::from)),
            Text::Latin1(units) => self.open.extend(units.iter().map(|&unit| u32::from(unit))),
            Text::Ucs2(units) => self.open.extend(units.iter().map(|&unit| u32::from(unit))),
            Text::Ucs4(units) => self.open.extend(units),
        }
    }

    /// The count up to `end` in the open text, and the carry there.
    fn count_to(&mut self, end: usize) -> Result<(usize, Carry)> {
        let mut count = self.settled;
        let mut carry = self.carry;
        let text = Text::Ucs4(&self.open[..end]);
        self.tokenizer.encode_section(
            &mut self.worker,
            text,
            &Options::default(),
            &mut carry,
            &mut |ids: &[u32]| {
                count += ids.len();
                interrupt::check()
            },
        )?;
        Ok((count, carry))
    }

    /// `push`, which gives up and says so once the settled count alone is over `limit`.
    fn push_within(&mut self, mut text: Text, limit: usize) -> Result<bool> {
        while !text.is_empty() && self.settled <= limit {
            let end = text.floor_boundary(STRIDE);
            self.push(text.slice(0..end));
            self.settle()?;
            text = text.slice(end..text.len());
        }
        Ok(self.settled <= limit)
    }

    fn settle(&mut self) -> Result<()> {
        let len = self.open.len();
        if len > self.settle_from {
            if let Some(cut) = self.tokenizer.next_cut(Text::Ucs4(&self.open), len - OPEN) {
                (self.settled, self.carry) = self.count_to(cut.start)?;
                self.open.drain(..cut.end);
            }
            self.settle_from = self.open.len() + OPEN;
        }
        Ok(())
    }

    /// The count that the text would have if it ended with `ending`.
    fn count_with(&mut self, ending: Text) -> Result<usize> {
        self.settle()?;
        let len = self.open.len();
        self.push(ending);
        let (count, _) = self.count_to(self.open.len())?;
        self.open.truncate(len);
        Ok(count)
    }
}

impl Tokenizer {
    /// Takes passages in order, and stops at the first with which the whole prompt is over the budget.
    pub fn pack(&self, passages: &[Text], template: Template, budget: Budget) -> Result<Packed> {
        let Template {
            before,
            separator,
            mut after,
        } = template;
        let mut fixed = budget.max_tokens - budget.room(self)?;
        let mut worker = self.session();
        // The part of a long ending that is past a cut counts the same in every prompt.
        if after.len() > 2 * OPEN
            && self.sections_are_independent()
            && let Some(cut) = self.next_cut(after, 0)
        {
            let rest = after.slice(cut.end..after.len());
            fixed += self.count(&mut worker, rest, &Options::default(), usize::MAX)?;
            after = after.slice(0..cut.start);
        }
        let mut tally = Tally {
            tokenizer: self,
            worker,
            settled: fixed,
            carry: Carry::default(),
            open: Vec::new(),
            settle_from: 2 * OPEN,
        };
        tally.push(before);
        let mut packed = Packed {
            kept: 0,
            n_tokens: tally.count_with(after)?,
        };
        if packed.n_tokens > budget.max_tokens {
            let needed = packed.n_tokens;
            let max_tokens = budget.max_tokens;
            return Err(invalid!(
                "the prompt takes {needed} tokens with no chunk in it: max_tokens is {max_tokens}"
            ));
        }
        for &passage in passages {
            if packed.kept > 0 {
                tally.push(separator);
            }
            if !tally.push_within(passage, budget.max_tokens)? {
                break;
            }
            let n_tokens = tally.count_with(after)?;
            if n_tokens > budget.max_tokens {
                break;
            }
            packed.kept += 1;
            packed.n_tokens = n_tokens;
        }
        Ok(packed)
    }
}
