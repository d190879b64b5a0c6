//! GPT-2's pattern: runs of letters, digits or anything else, each with one space before it.

use super::classes::{LETTER, NUMBER, class_of};
use super::rules::Contractions;
use super::window::{Window, below, bit, bits, only_if, run_starts};
use super::{Grammar, scan};
use crate::pattern::outline::ANY;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpt2 {
    pub contractions: Contractions,
    pub digit_group: usize,
    pub digits: Digits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Digits {
    /// ` ?\p{N}`
    Spaced,
    /// `\p{N}`
    Bare,
    /// A split at `\p{N}` comes first, so to the pattern the text ends at a digit.
    Apart,
    /// The same by the `Digits` stage, one at a time. It has a newer Unicode than patterns do, and so more digits.
    ApartWithNewer,
}

impl Gpt2 {
    pub const PUBLISHED: Self = Self {
        contractions: Contractions::Lower,
        digit_group: ANY,
        digits: Digits::Spaced,
    };

    fn is_digit(self, c: char) -> bool {
        class_of(c) & NUMBER != 0 || self.digits == Digits::ApartWithNewer && c.is_numeric()
    }

    #[inline(always)]
    fn digits_are_apart(self) -> bool {
        matches!(self.digits, Digits::Apart | Digits::ApartWithNewer)
    }

    /// ` ?`, and then up to `most` characters that pass `test`.
    fn run(text: &str, is_spaced: bool, most: usize, test: impl Fn(char) -> bool) -> Option<usize> {
        let start = usize::from(is_spaced && text.starts_with(' '));
        let run = text[start..].chars().take(most).take_while(|&c| test(c));
        let len: usize = run.map(char::len_utf8).sum();
        (len > 0).then_some(start + len)
    }
}

/// The bytes of the digits that are too new to have a class.
#[inline(always)]
fn newer_digits(w: &Window, text: &[u8]) -> u64 {
    let classified = w.letter() | w.mark | w.number | w.blank | w.symbol;
    let mut digits = 0;
    for at in bits(w.non_ascii & !w.inner & !classified) {
        let end = at + text[at].leading_ones() as usize;
        if str::from_utf8(&text[at..end]).is_ok_and(|one| one.starts_with(char::is_numeric)) {
            digits |= below(end) & !below(at);
        }
    }
    digits
}

impl Grammar for Gpt2 {
    fn first_piece(self, text: &str) -> usize {
        let is_other = |c| scan::is_other(class_of(c)) && !self.is_digit(c);
        let contraction = self.contractions.find(text.as_bytes());
        contraction
            .or_else(|| scan::spaced_run(text, |class| class & LETTER != 0, b""))
            .or_else(|| {
                Self::run(text, self.digits == Digits::Spaced, self.digit_group, |c| {
                    self.is_digit(c)
                })
            })
            .or_else(|| Self::run(text, true, ANY, is_other))
            .unwrap_or_else(|| {
                let blanks = scan::blanks(text);
                let followed = text[blanks.len()..].starts_with(|c| !(self.digits_are_apart() && self.is_digit(c)));
                scan::all_but_last_blank(blanks, followed)
            })
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, text: &[u8]) -> u64 {
        let mut w = *w;
        if self.digits == Digits::ApartWithNewer {
            w.number |= newer_digits(&w, text);
        }
        let solid = w.valid & !w.blank & !only_if(self.digits_are_apart(), w.number);
        let other = solid & !w.letter() & !w.number;
        let digits = w.digit_starts(self.digit_group);
        let spaced = run_starts(w.letter()) | run_starts(other) | digits;
        let runs = spaced & !(w.space << 1) | only_if(self.digits != Digits::Spaced, digits);
        let mut starts = runs | w.blank_starts(w.blank, 0, solid, false) | w.end;
        let suffix_start = w.lower | only_if(self.contractions > Contractions::Lower, w.upper);
        for at in bits(runs & w.apostrophe & suffix_start >> 1) {
            if let Some(len) = self.contractions.find(&text[at..]) {
                starts = starts & !bit(at + 1) | bit(at + len);
            }
        }
        starts
    }
}
