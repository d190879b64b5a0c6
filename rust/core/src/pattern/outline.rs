//! A pattern as a list of branches, each a row of simple terms. Spellings that match alike give the same outline.

use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::hir::Hir;

use super::{Set, in_our_syntax};
use crate::spec::Syntax;

/// The upper bound of `*` and `+`.
pub(crate) const ANY: usize = usize::MAX;
/// A choice among more strings than this is not read, nor is a string of more parts.
const MOST_STRINGS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Term {
    /// From the first number of characters to the second, as many as the terms after it allow.
    Run(Set, usize, usize),
    /// One of these strings. They are sorted, and none starts another, so their order in the pattern has no effect.
    OneOf(Vec<String>),
    /// The same, or else nothing.
    MaybeOneOf(Vec<String>),
    NotBefore(Set),
    End,
}

pub(crate) type Branch = Vec<Term>;

/// Leading branches that match only a few strings become one. `None` if there is a part that no term stands for.
pub(crate) fn outline(source: &str, syntax: Syntax) -> Option<Vec<Branch>> {
    let tree = parse(source, syntax)?;
    let choices = flattened(&tree, |expr| matches!(expr, Expr::Alt(_)));
    let is_short = |choice: &Expr| strings(choice).is_some();
    let (short, rest) = choices.split_at(choices.iter().take_while(|choice| is_short(choice)).count());
    let mut branches = Vec::new();
    if !short.is_empty() {
        branches.push(vec![Term::OneOf(unordered(strings_of_any(short.iter().copied())?)?)]);
    }
    for choice in rest {
        branches.push(branch(choice)?);
    }
    Some(branches)
}

/// The class of a pattern that is `[...]+`. It may have any characters, and is slow to read if it has a property.
pub(crate) fn repeated_class(source: &str, syntax: Syntax) -> Option<Hir> {
    match parse(source, syntax)? {
        Expr::Repeat {
            child,
            lo: 1,
            hi: ANY,
            greedy: true,
        } => match &*child {
            Expr::Delegate { inner, casei: false } => regex_syntax::parse(inner).ok(),
            _ => None,
        },
        _ => None,
    }
}

fn parse(source: &str, syntax: Syntax) -> Option<Expr> {
    let source = in_our_syntax(source, syntax).ok()?;
    Some(Expr::parse_tree(&source).ok()?.expr)
}

/// The parts of nested choices or of nested sequences, without their groups.
fn flattened(expr: &Expr, is_nest: fn(&Expr) -> bool) -> Vec<&Expr> {
    if is_nest(expr) || matches!(expr, Expr::Group(_)) {
        expr.children_iter().flat_map(|part| flattened(part, is_nest)).collect()
    } else {
        vec![expr]
    }
}

fn branch(expr: &Expr) -> Option<Branch> {
    let mut parts = flattened(expr, |expr| matches!(expr, Expr::Concat(_)));
    let ends_line = parts.pop_if(|last| matches!(last, Expr::Assertion(Assertion::EndLine { crlf: false })));
    // From the last term to the first, since what follows a possessive term decides whether that matters.
    let mut terms = Vec::new();
    if ends_line.is_some() {
        // Oniguruma's `$`. No newline is left after a run that takes them all and gives none back.
        let Expr::AtomicGroup(run) = parts.last()? else {
            return None;
        };
        let takes_newlines = |set: Set| (Set::of_bytes([b'\n']) - set).is_empty();
        if !matches!(term(run)?, Term::Run(set, _, ANY) if takes_newlines(set)) {
            return None;
        }
        terms.push(Term::End);
    }
    for part in parts.into_iter().rev() {
        terms.push(match part {
            Expr::AtomicGroup(inner) => term(inner).filter(|term| never_gives_back(term, &terms))?,
            _ => term(part)?,
        });
    }
    terms.reverse();
    Some(terms)
}

/// Whether a term matches the same when it is possessive. `later` has the terms after it, last first.
fn never_gives_back(term: &Term, later: &[Term]) -> bool {
    let cannot_fail = |term: &Term| matches!(term, Term::Run(_, 0, _) | Term::MaybeOneOf(_));
    match (term, later.last()) {
        (Term::Run(..), Some(Term::End)) => true,
        (&Term::Run(own, ..), Some(&Term::Run(next, 1.., _))) => (own & next).is_empty(),
        _ => later.iter().all(cannot_fail),
    }
}

fn term(expr: &Expr) -> Option<Term> {
    match expr {
        Expr::Assertion(Assertion::EndText) => Some(Term::End),
        Expr::LookAround(next, LookAround::LookAheadNeg) => class(next).map(Term::NotBefore),
        Expr::Repeat { greedy: false, .. } => None,
        Expr::Repeat { child, lo, hi, .. } => match (term(child), *lo, *hi) {
            (Some(Term::Run(set, 1, 1)), least, most) => Some(Term::Run(set, least, most)),
            // Oniguruma's `{1,3}+`.
            (Some(Term::Run(set, 1, 1..)), 1, ANY) => Some(Term::Run(set, 1, ANY)),
            (_, 0, 1) => Some(Term::MaybeOneOf(unordered(strings(child)?)?)),
            _ => None,
        },
        _ => Some(Term::Run(class(expr)?, 1, 1)),
    }
}

/// What a part matches, if that is always one character.
fn class(expr: &Expr) -> Option<Set> {
    match expr {
        Expr::Literal { val, casei } => Set::of_char(val.parse().ok()?, *casei),
        Expr::Delegate { inner, casei } => Set::of_class(inner, *casei),
        Expr::Alt(_) | Expr::Group(_) => Set::union(expr.children_iter().map(class)),
        _ => None,
    }
}

/// All that a part matches, if that is a few strings.
fn strings(expr: &Expr) -> Option<Vec<String>> {
    match expr {
        Expr::Alt(_) | Expr::Group(_) => strings_of_any(expr.children_iter()),
        Expr::Concat(parts) => parts.iter().try_fold(vec![String::new()], |heads, part| {
            let tails = strings(part).filter(|_| parts.len() <= MOST_STRINGS)?;
            let joined = heads
                .iter()
                .flat_map(|head| tails.iter().map(move |tail| [head.as_str(), tail].concat()));
            (heads.len() * tails.len() <= MOST_STRINGS).then(|| joined.collect())
        }),
        _ => Some(class(expr)?.chars()?.into_iter().map(String::from).collect()),
    }
}

fn strings_of_any<'a>(choices: impl Iterator<Item = &'a Expr>) -> Option<Vec<String>> {
    let mut all = Vec::new();
    for choice in choices {
        all.extend(strings(choice)?);
        if all.len() > MOST_STRINGS {
            return None;
        }
    }
    Some(all)
}

/// The strings, sorted, unless one starts another.
fn unordered(mut strings: Vec<String>) -> Option<Vec<String>> {
    strings.sort();
    strings.dedup();
    let has_prefix = strings.array_windows().any(|[first, next]| next.starts_with(first));
    (!has_prefix).then_some(strings)
}
