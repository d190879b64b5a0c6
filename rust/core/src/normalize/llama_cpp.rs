//! BERT's normalizer as llama.cpp has it, which works on each character alone.

use regex_syntax::hir::{Class, ClassUnicode, HirKind};
use unicode_normalization_alignments::char::decompose_canonical;

use super::bert::{is_ideograph, is_punctuation};
use crate::lazy::Lazy;
use crate::pattern::run::contains;
use crate::spec::{BertRules, Marks};

/// llama.cpp's tables are of Unicode 15.1.
struct Classes {
    assigned: ClassUnicode,
    dropped: ClassUnicode,
    marks: ClassUnicode,
    punctuation: ClassUnicode,
}

static CLASSES: Lazy<Classes> = Lazy::new();

impl Classes {
    fn new() -> Self {
        let class = |pattern: &str| match regex_syntax::parse(pattern).expect("a valid class").into_kind() {
            HirKind::Class(Class::Unicode(class)) => class,
            _ => unreachable!("{pattern} is a class"),
        };
        Self {
            assigned: class(r"\p{Age=15.1}"),
            dropped: class(r"[\p{Cc}\p{Cf}\p{Co}\x{FFFD}]"),
            marks: class(r"\p{M}"),
            punctuation: class(r"\p{P}"),
        }
    }
}

/// What a character becomes.
pub(super) fn expand(rules: BertRules, marks: Marks, c: char, mut put: impl FnMut(char)) {
    let classes = CLASSES.get(Classes::new);
    let mut first = None;
    if rules.strips_accents() {
        // Only the first part is kept, of a Hangul syllable too.
        decompose_canonical(c, |part| first = first.or(Some(part)));
    }
    let c = first.unwrap_or(c);
    let is_assigned = contains(&classes.assigned, c);
    let is_stripped = marks == Marks::Stripped && rules.strips_accents() && is_assigned && contains(&classes.marks, c);
    // BERT's pre-tokenizer follows, and knows only the older punctuation.
    let is_newer_punctuation = is_assigned && contains(&classes.punctuation, c) && !is_punctuation(c);
    if c.is_whitespace() {
        put(' ');
    } else if is_ideograph(c) || is_newer_punctuation {
        put(' ');
        put(c);
        put(' ');
    } else if !(is_stripped || contains(&classes.dropped, c)) {
        let lower = c.to_lowercase().next();
        let is_used = |&lower: &char| rules.lowercase && is_assigned && contains(&classes.assigned, lower);
        put(lower.filter(is_used).unwrap_or(c));
    }
}
