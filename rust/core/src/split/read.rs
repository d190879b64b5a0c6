//! Reads a pattern into a splitter's parameters. Each branch of its outline must be one that the splitter runs, in the
//! splitter's order. A pattern with anything more or less is left to the regex engine.

use super::gpt2::Digits;
use super::rules::{Contractions, Lines, Rules, Tail};
use super::{AsciiCased, Cl100k, DeepSeek, Gpt2, O200k, Splitter, known};
use crate::pattern::Set;
use crate::pattern::outline::Term::{self, End, MaybeOneOf, NotBefore, OneOf, Run};
use crate::pattern::outline::{ANY, Branch, outline, repeated_class};
use crate::spec::Syntax;

/// What becomes of text that a pattern does not match.
#[derive(Clone, Copy, PartialEq)]
pub enum Gaps {
    Dropped,
    /// Each stretch of it is a piece.
    Kept,
}

/// The pieces of a splitter make up all of any text.
pub fn splitter(source: &str, syntax: Syntax, gaps: Gaps) -> Option<Splitter> {
    let mut branches = Branches(outline(source, syntax)?);
    let lines = branches.blanks(gaps)?;
    if branches.take(&[some(property("Han"))]) {
        return Some(Splitter::Kimi(O200k(
            branches.cased_words(cases(property("Han")), lines)?,
        )));
    }
    let gpt2 = || branches.clone().gpt2(lines).map(Splitter::Gpt2);
    let cl100k = || branches.clone().cl100k(lines).map(Splitter::Cl100k);
    let o200k = || {
        branches
            .clone()
            .cased_words(cases(Set::default()), lines)
            .map(O200k)
            .map(Splitter::O200k)
    };
    let ascii_cased = || {
        let cases = [u8::is_ascii_lowercase, u8::is_ascii_uppercase].map(|other| property("L") - Set::of_ascii(other));
        let rules = branches.clone().cased_words(cases, lines)?;
        Some(Splitter::AsciiCased(AsciiCased(rules)))
    };
    o200k().or_else(cl100k).or_else(gpt2).or_else(ascii_cased)
}

/// The most digits in a match of a pattern that matches nothing else.
pub fn digit_group((source, syntax): (&str, Syntax)) -> Option<usize> {
    let mut branches = Branches(outline(source, syntax)?);
    branches.digits(&[]).filter(|_| branches.0.is_empty())
}

/// One splitter for a split at groups of digits, and then `next`.
pub fn after_digit_split(digit_group: usize, next: Splitter) -> Option<Splitter> {
    with_digits_apart(next, digit_group, Digits::Apart)
}

/// One splitter for the `Digits` stage, one digit at a time, and then `next`.
pub fn after_digits_stage(next: Splitter) -> Option<Splitter> {
    with_digits_apart(next, 1, Digits::ApartWithNewer)
}

fn with_digits_apart(next: Splitter, digit_group: usize, digits: Digits) -> Option<Splitter> {
    match next {
        Splitter::Gpt2(next) if next.digit_group >= digit_group => Some(Splitter::Gpt2(Gpt2 {
            digit_group,
            digits,
            ..next
        })),
        _ => None,
    }
}

/// One splitter for a split at groups of digits, and then these two, which keep their gaps.
pub fn deepseek(digit_group: usize, eastern: (&str, Syntax), words: (&str, Syntax)) -> Option<Splitter> {
    let letter = property("L");
    let symbol = property("P") | property("S");
    let mut branches = Branches(outline(words.0, words.1)?);
    // Its gaps may be longer than one blank, so the last branch is needed.
    let is_deepseek = branches.blanks(Gaps::Dropped)? == Lines::Ended
        && branches.take(&[
            one(Set::of_ascii(u8::is_ascii_punctuation)),
            some(Set::of_ascii(u8::is_ascii_alphabetic)),
        ])
        && branches.take(&[maybe(!(newline() | letter | symbol)), some(letter | property("M"))])
        && branches.punctuation(symbol)? == Tail::Newlines
        && repeated_class(eastern.0, eastern.1) == repeated_class(known::DEEPSEEK[1], Syntax::FancyRegex);
    is_deepseek.then_some(Splitter::DeepSeek(DeepSeek { digit_group }))
}

/// The branches that are not read yet.
#[derive(Clone)]
struct Branches(Vec<Branch>);

impl Branches {
    fn gpt2(mut self, lines: Lines) -> Option<Gpt2> {
        let contractions = self.leading_contractions()?;
        let spaced = self.digits(&[maybe(space())]).map(|group| (group, Digits::Spaced));
        let (digit_group, digits) = spaced.or_else(|| Some((self.digits(&[])?, Digits::Bare)))?;
        let is_gpt2 = lines == Lines::Ignored
            && self.take(&[maybe(space()), some(property("L"))])
            && self.punctuation(other_than(property("L")))? == Tail::None;
        is_gpt2.then_some(Gpt2 {
            contractions,
            digit_group,
            digits,
        })
    }

    fn cl100k(mut self, lines: Lines) -> Option<Cl100k> {
        let contractions = self.leading_contractions()?;
        let digit_group = self.digits(&[])?;
        let mark = property("M");
        let with_marks = property("L") | mark;
        // A mark that starts a word is in the word, whether or not it may be the prefix.
        let marks_are_letters =
            self.take(&[maybe(prefix()), some(with_marks)]) || self.take(&[maybe(prefix() - mark), some(with_marks)]);
        if !marks_are_letters && !self.take(&[maybe(prefix()), some(property("L"))]) {
            return None;
        }
        let letter = if marks_are_letters { with_marks } else { property("L") };
        let rules = Rules {
            contractions,
            digit_group,
            tail: self.punctuation(other_than(letter))?,
            lines,
        };
        Some(Cl100k {
            rules,
            marks_are_letters,
        })
    }

    /// The family of o200k.
    fn cased_words(mut self, [capital, small]: [Set; 2], lines: Lines) -> Option<Rules> {
        let digit_group = self.digits(&[])?;
        let suffix = self.0.first()?.get(3..)?.to_vec();
        let contractions = match &suffix[..] {
            [] => Contractions::None,
            [MaybeOneOf(strings)] => contractions(strings)?,
            _ => return None,
        };
        for letters in [[any(capital), some(small)], [some(capital), any(small)]] {
            if !self.take(&[&[maybe(prefix())], &letters[..], &suffix].concat()) {
                return None;
            }
        }
        Some(Rules {
            contractions,
            digit_group,
            tail: self.punctuation(other_than(property("L")))?,
            lines,
        })
    }

    fn leading_contractions(&mut self) -> Option<Contractions> {
        let [OneOf(strings)] = &self.0.first()?[..] else {
            return Some(Contractions::None);
        };
        let found = contractions(strings);
        self.0.remove(0);
        found
    }

    /// The most digits in a piece. This branch may be anywhere: no other matches at a digit, or at a space before one.
    fn digits(&mut self, before: &[Term]) -> Option<usize> {
        let group = |branch: &Branch| match *branch.strip_prefix(before)? {
            [Run(set, 1, most @ (1..=64 | ANY))] if set == property("N") => Some(most),
            _ => None,
        };
        let at = self.0.iter().position(|branch| group(branch).is_some())?;
        group(&self.0.remove(at))
    }

    /// The one branch that is left.
    fn punctuation(&self, set: Set) -> Option<Tail> {
        let [branch] = &self.0[..] else { return None };
        let rest = branch.strip_prefix(&[maybe(space()), some(set)])?;
        if rest.is_empty() {
            return Some(Tail::None);
        }
        let is_rest = |tail: &Tail| rest == [any(Set::of_bytes(tail.bytes().iter().copied()))];
        [Tail::Newlines, Tail::NewlinesAndSlashes].into_iter().find(is_rest)
    }

    /// The last branches, from the last to the first.
    fn blanks(&mut self, gaps: Gaps) -> Option<Lines> {
        let blank = property("White_Space");
        // Only one blank before a solid character is left for the last branch. Without it, that is a gap.
        let has_last = self.take_last(&[some(blank)]) || self.take_last(&[one(blank)]);
        if !(has_last || gaps == Gaps::Kept) || !self.take_last(&[some(blank), NotBefore(!blank)]) {
            return None;
        }
        // Both go back to the last newline of the run.
        let ends_lines =
            self.take_last(&[any(blank), some(newline())]) || self.take_last(&[any(blank), one(newline())]);
        Some(match (self.take_last(&[some(blank), End]), ends_lines) {
            (_, false) => Lines::Ignored,
            (false, true) => Lines::Ended,
            (true, true) => Lines::EndedBeforeText,
        })
    }

    fn take(&mut self, terms: &[Term]) -> bool {
        let is_first = self.0.first().is_some_and(|first| first == terms);
        if is_first {
            self.0.remove(0);
        }
        is_first
    }

    fn take_last(&mut self, terms: &[Term]) -> bool {
        self.0.pop_if(|last| last == terms).is_some()
    }
}

/// `strings` are all different. They are all of a rule's spellings if it finds each, and they are as many.
fn contractions(strings: &[String]) -> Option<Contractions> {
    let rule = match strings.len() {
        7 => Contractions::Lower,
        20 => Contractions::EitherCase,
        21 => Contractions::Folded,
        _ => return None,
    };
    let is_found = |string: &String| rule.find(string.as_bytes()) == Some(string.len());
    strings.iter().all(is_found).then_some(rule)
}

fn property(name: &str) -> Set {
    Set::of_property(name).expect("build.rs lists it")
}

/// o200k's capitals and small letters, less `apart`.
fn cases(apart: Set) -> [Set; 2] {
    let either = property("Lm") | property("Lo") | property("M");
    [property("Lu") | property("Lt"), property("Ll")].map(|cased| (cased | either) - apart)
}

fn space() -> Set {
    Set::of_bytes(*b" ")
}

fn newline() -> Set {
    Set::of_bytes(*b"\r\n")
}

/// What a word may take before it.
fn prefix() -> Set {
    !(newline() | property("L") | property("N"))
}

fn other_than(letter: Set) -> Set {
    !(property("White_Space") | letter | property("N"))
}

fn one(set: Set) -> Term {
    Run(set, 1, 1)
}

fn maybe(set: Set) -> Term {
    Run(set, 0, 1)
}

fn any(set: Set) -> Term {
    Run(set, 0, ANY)
}

fn some(set: Set) -> Term {
    Run(set, 1, ANY)
}
