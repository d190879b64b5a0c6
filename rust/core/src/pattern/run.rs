//! Patterns that are one run of a class, such as `\s?\p{L}+` or `[0-9]{3}`.
//!
//! Falcon's and DeepSeek's older tokenizers run a chain of these, each on the few bytes that the last one left. There a
//! regex engine spends most of its time starting. `tests/test_patterns.py` holds this to Oniguruma.

use std::ops::Range;

use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use crate::error::Result;
use crate::interrupt::Pace;

const UNBOUNDED: usize = usize::MAX;

#[derive(PartialEq)]
struct Class {
    ascii: [bool; 128],
    all: ClassUnicode,
}

impl Class {
    fn of(part: &Hir) -> Option<Self> {
        let all = match part.kind() {
            HirKind::Class(hir::Class::Unicode(class)) => class.clone(),
            HirKind::Literal(literal) => {
                let c = str::from_utf8(&literal.0).ok()?.parse().ok()?;
                ClassUnicode::new([ClassUnicodeRange::new(c, c)])
            }
            _ => return None,
        };
        let ascii = std::array::from_fn(|byte| contains(&all, char::from(byte as u8)));
        Some(Self { ascii, all })
    }

    #[inline]
    fn has(&self, c: char) -> bool {
        self.ascii
            .get(c as usize)
            .map_or_else(|| contains(&self.all, c), |&has| has)
    }
}

pub(crate) fn contains(class: &ClassUnicode, c: char) -> bool {
    let at = class.ranges().partition_point(|range| range.end() < c);
    class.ranges().get(at).is_some_and(|range| range.start() <= c)
}

/// A class, and the least and the most characters of it.
fn repeat(part: &Hir) -> Option<(Class, usize, usize)> {
    let HirKind::Repetition(repetition) = part.kind() else {
        return Some((Class::of(part)?, 1, 1));
    };
    let class = Class::of(&repetition.sub).filter(|_| repetition.greedy)?;
    let most = repetition.max.map_or(UNBOUNDED, |most| most as usize);
    Some((class, repetition.min as usize, most))
}

pub(crate) struct Run {
    /// One character of this may come first.
    before: Option<Class>,
    class: Class,
    least: usize,
    most: usize,
    ends_text: bool,
}

impl Run {
    /// `source` is a pattern that the `regex` crate reads as our engine does.
    pub fn new(source: &str) -> Option<Self> {
        let tree = regex_syntax::parse(source).ok()?;
        let mut parts = match tree.kind() {
            HirKind::Concat(parts) => parts.iter().collect(),
            _ => vec![&tree],
        };
        let ends_text = parts.pop_if(|last| *last.kind() == HirKind::Look(Look::End)).is_some();
        let mut repeats: Vec<_> = parts.into_iter().map(repeat).collect::<Option<_>>()?;
        let (class, mut least, mut most) = repeats.pop()?;
        // `[0-9][0-9]` is `[0-9]{2}`.
        while repeats
            .pop_if(|(other, low, high)| *other == class && (*low, *high) == (1, 1))
            .is_some()
        {
            least += 1;
            most = most.saturating_add(1);
        }
        let before = repeats
            .pop_if(|(_, low, high)| (*low, *high) == (0, 1))
            .map(|(before, ..)| before);
        // With a bound, these two could move a match's start into a run.
        let is_simple = before.is_none() && !ends_text || (least, most) == (1, UNBOUNDED);
        (repeats.is_empty() && least > 0 && is_simple).then_some(Self {
            before,
            class,
            least,
            most,
            ends_text,
        })
    }

    #[inline]
    pub fn for_each(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let mut pace = Pace::default();
        // The end of the last match, and the run that may still grow.
        let mut done = 0;
        let mut start = 0;
        let mut count = 0;
        let mut report = |start: usize, end: usize| {
            let before = self.before.as_ref().and_then(|before| {
                let last = text[done..start].chars().next_back()?;
                before.has(last).then(|| last.len_utf8())
            });
            done = end;
            found(start - before.unwrap_or(0)..end)
        };
        for (at, c) in text.char_indices() {
            pace.step();
            let is_member = self.class.has(c);
            if count > 0 && (!is_member || count == self.most) {
                if count >= self.least && !self.ends_text {
                    report(start, at)?;
                }
                count = 0;
            }
            if is_member {
                if count == 0 {
                    start = at;
                }
                count += 1;
            }
        }
        if count >= self.least {
            report(start, text.len())?;
        }
        Ok(())
    }
}
