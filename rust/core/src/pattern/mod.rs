//! Reads patterns, and finds the matches of those that no splitter runs.

mod oniguruma;
pub(crate) mod outline;
pub(crate) mod run;
mod set;

use std::fmt::Display;
use std::ops::Range;

use fancy_regex::Expr;
use regex_automata::{Anchored, Input, meta};
use regex_syntax::ast::{self, Ast};
use run::Run;
pub(crate) use set::Set;

use crate::error::{Error, Result, invalid, quote};
use crate::interrupt;
use crate::spec::{Pattern, Syntax};

/// Steps that the backtracking engine may take for one match. It counts only those that go back.
const MAX_STEPS: usize = 1_000_000;

pub(crate) enum Matcher {
    Literal(String),
    /// Each character that passes is a match.
    Class(fn(char) -> bool),
    Run(Box<Run>),
    /// Each search takes linear time. A second pattern, if there is one, stands for `\s+(?!\S)|\s+`.
    Linear(meta::Regex),
    Backtracking(Box<fancy_regex::Regex>),
}

/// Whether the `regex` crate reads a pattern as `fancy-regex` does, also with more alternatives put after it.
fn is_plain(pattern: &str) -> bool {
    struct Check;
    impl ast::Visitor for Check {
        type Output = ();
        type Err = ();

        fn finish(self) -> Result<(), ()> {
            Ok(())
        }

        fn visit_pre(&mut self, node: &Ast) -> Result<(), ()> {
            match node {
                // `a++` would be taken for a repeat of a repeat.
                Ast::Repetition(outer) if matches!(*outer.ast, Ast::Repetition(_)) => Err(()),
                Ast::Flags(_) => Err(()),
                _ => Ok(()),
            }
        }
    }
    ast::parse::Parser::new()
        .parse(pattern)
        .is_ok_and(|tree| ast::visit(&tree, Check).is_ok())
}

/// How often the counted repeats make their innermost part run, even where it matches nothing and never backtracks.
fn forced_steps(expr: &Expr) -> usize {
    let inner = expr.children_iter().map(forced_steps).max().unwrap_or(1);
    if let &Expr::Repeat { lo, .. } = expr {
        inner.saturating_mul(lo.max(1))
    } else {
        inner
    }
}

/// Whether a pattern is one space or `\s`: alone, or as a whole run of at least a few.
pub(crate) fn matches_only_blanks(source: &str) -> bool {
    let repeat = source.strip_prefix(' ').or_else(|| source.strip_prefix(r"\s"));
    repeat.is_some_and(|repeat| matches!(repeat.as_bytes(), b"" | b"+" | [b'{', b'1'..=b'4', b',', b'}']))
}

/// The pattern in tiktoken's syntax.
pub(crate) fn in_our_syntax(pattern: &str, syntax: Syntax) -> Result<String> {
    match syntax {
        Syntax::FancyRegex => Ok(pattern.into()),
        Syntax::Oniguruma => oniguruma::translate(pattern),
    }
}

/// No match has fewer bytes than this.
pub(crate) fn shortest_match(pattern: &Pattern) -> usize {
    fn of(expr: &Expr) -> usize {
        let parts = || expr.children_iter().map(of);
        match expr {
            Expr::Literal { val, casei: false } => val.len(),
            Expr::Literal { .. } | Expr::Any { .. } | Expr::Delegate { .. } => 1,
            Expr::Concat(_) | Expr::Group(_) | Expr::AtomicGroup(_) => parts().fold(0, usize::saturating_add),
            Expr::Alt(_) => parts().min().unwrap_or(0),
            Expr::Repeat { child, lo, .. } => of(child).saturating_mul(*lo),
            _ => 0,
        }
    }
    let (source, syntax) = match pattern {
        Pattern::String(literal) => return literal.len(),
        // `\K` leaves what came before it out of the match.
        Pattern::Regex(source, _) if source.contains(r"\K") => return 0,
        Pattern::Regex(source, syntax) => (source, *syntax),
    };
    let Ok(source) = in_our_syntax(source, syntax) else {
        return 0;
    };
    Expr::parse_tree(&source).map_or(0, |tree| of(&tree.expr))
}

impl Matcher {
    pub fn new(pattern: &Pattern) -> Result<Self> {
        match pattern {
            Pattern::String(literal) => Ok(Self::Literal(literal.clone())),
            Pattern::Regex(source, syntax) => Self::regex(&in_our_syntax(source, *syntax)?),
        }
    }

    pub fn regex(source: &str) -> Result<Self> {
        if is_plain(source)
            && let Some(run) = Run::new(source)
        {
            return Ok(Self::Run(run.into()));
        }
        // Nearly every split pattern ends so, and has no other look-ahead.
        let head = [r"|\s+(?!\S)|\s+", r"|\s+(?!\S)|\s"]
            .iter()
            .find_map(|tail| source.strip_suffix(tail));
        let patterns = head.map_or(vec![source], |head| vec![head, r"\s+"]);
        if is_plain(patterns[0])
            && let Ok(linear) = meta::Regex::new_many(&patterns)
        {
            return Ok(Self::Linear(linear));
        }
        let refuse = |error| invalid!("the pattern {}: {error}", quote(source));
        if forced_steps(&Expr::parse_tree(source).map_err(refuse)?.expr) > MAX_STEPS {
            return Err(invalid!(
                "the pattern {} repeats a part over {MAX_STEPS} times",
                quote(source)
            ));
        }
        let regex = fancy_regex::RegexBuilder::new(source)
            .backtrack_limit(MAX_STEPS)
            .build()
            .map_err(refuse)?;
        Ok(Self::Backtracking(Box::new(regex)))
    }

    pub fn for_each(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        match self {
            Self::Literal(literal) => match literal.as_bytes() {
                &[byte] => memchr::memchr_iter(byte, text.as_bytes()).try_for_each(|at| found(at..at + 1)),
                _ => text
                    .match_indices(literal)
                    .try_for_each(|(at, _)| found(at..at + literal.len())),
            },
            Self::Class(test) => text.match_indices(test).try_for_each(|(at, c)| found(at..at + c.len())),
            Self::Run(run) => run.for_each(text, found),
            Self::Backtracking(regex) => find_by_backtracking(regex, text, interruptible(found)),
            Self::Linear(regex) => find_linearly(regex, text, interruptible(found)),
        }
    }
}

/// Checks far more often than other loops do, because one match of a user's pattern may read all the text.
fn interruptible(mut found: impl FnMut(Range<usize>) -> Result<()>) -> impl FnMut(Range<usize>) -> Result<()> {
    let mut matches = 0u8;
    move |range| {
        matches = (matches + 1) % 16;
        if matches == 0 {
            interrupt::check()?;
        }
        found(range)
    }
}

fn find_by_backtracking(
    regex: &fancy_regex::Regex,
    text: &str,
    mut found: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let failed =
        |cause: &dyn Display| Error::Unencodable(format!("the pattern {} failed: {cause}", quote(regex.as_str())));
    let mut last_end = 0;
    for next in regex.find_iter(text) {
        let range = next.map_err(|error| failed(&error))?.range();
        // `\K` can move a match's start back, and then the same match may be found for ever.
        if range.start < last_end {
            return Err(failed(&"its matches overlap"));
        }
        last_end = range.end;
        found(range)?;
    }
    Ok(())
}

fn find_linearly(regex: &meta::Regex, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
    let mut at = 0;
    let mut last_end = None;
    while at <= text.len() {
        let input = Input::new(text).range(at..);
        // The match nearly always starts here, which saves the search for its start.
        let anchored = regex.search(&input.clone().anchored(Anchored::Yes));
        let Some(next) = anchored.or_else(|| regex.search(&input)) else {
            break;
        };
        let mut range = next.range();
        // `\s+(?!\S)` leaves the last blank of a run to the text that follows.
        if next.pattern().as_usize() == 1 && range.end < text.len() {
            let last_blank = text.floor_char_boundary(range.end - 1);
            if last_blank > range.start {
                range.end = last_blank;
            }
        }
        if range.is_empty() && last_end == Some(range.end) {
            at = range.end + text[range.end..].chars().next().map_or(1, char::len_utf8);
            continue;
        }
        at = range.end;
        last_end = Some(range.end);
        found(range)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::known;
    use crate::testing::tricky_text;

    #[test]
    fn the_linear_engine_finds_the_matches_of_the_backtracking_one() {
        let mut rng = fastrand::Rng::with_seed(6);
        for source in [
            known::O200K,
            known::LLAMA3,
            r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+|\s+(?!\S)|\s",
            r"\d*",
            r"\b\w|$",
        ] {
            let linear = Matcher::regex(source).unwrap();
            let backtracking = fancy_regex::Regex::new(source).unwrap();
            assert!(matches!(linear, Matcher::Linear(_)));
            for _ in 0..500 {
                let text = tricky_text(&mut rng, 20);
                let mut found = Vec::new();
                linear
                    .for_each(&text, |range| {
                        found.push(range);
                        Ok(())
                    })
                    .unwrap();
                assert_eq!(
                    found,
                    Vec::from_iter(backtracking.find_iter(&text).map(|next| next.unwrap().range()))
                );
            }
        }
    }
}
