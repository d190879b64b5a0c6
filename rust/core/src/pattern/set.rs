//! What a character class matches, however it is spelt. No Unicode table is read, which would slow every start.
//!
//! `build.rs` sorts the characters beyond ASCII into a few kinds, so that each property that we read is some whole
//! kinds. So is every class made of those properties and of ASCII characters. Any other class is not read.

use std::ops::{BitAnd, BitOr, Not, Sub};

use regex_syntax::ast::{self, Ast, ClassPerlKind, ClassSet, ClassSetBinaryOpKind, ClassSetItem, ClassUnicodeKind};

/// A bit for each ASCII character, and one for each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Set {
    ascii: u128,
    kinds: u64,
}

include!(concat!(env!("OUT_DIR"), "/properties.rs"));

impl Set {
    pub fn of_ascii(test: impl Fn(&u8) -> bool) -> Self {
        Self::of_bytes((0..128).filter(test))
    }

    /// Each is ASCII.
    pub fn of_bytes(bytes: impl IntoIterator<Item = u8>) -> Self {
        let ascii = bytes.into_iter().fold(0, |mask, byte| mask | 1 << byte);
        Self { ascii, kinds: 0 }
    }

    pub fn of_property(name: &str) -> Option<Self> {
        let (_, set) = PROPERTIES.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        Some(*set)
    }

    pub fn of_char(c: char, any_case: bool) -> Option<Self> {
        let both_cases = || Self::of_bytes([c.to_ascii_lowercase() as u8, c.to_ascii_uppercase() as u8]);
        match (c, any_case) {
            ('s' | 'S', true) => Some(both_cases() | LONG_S),
            // The Kelvin sign folds to these, and is no kind of its own.
            ('k' | 'K', true) => None,
            ('\0'..='\x7F', true) => Some(both_cases()),
            ('\0'..='\x7F', false) => Some(Self::of_bytes([c as u8])),
            ('ſ', false) => Some(LONG_S),
            _ => None,
        }
    }

    /// `source` is in the syntax of the `regex` crate.
    pub fn of_class(source: &str, any_case: bool) -> Option<Self> {
        if any_case {
            let letters = source.strip_prefix('[')?.strip_suffix(']')?.chars();
            return Self::union(letters.map(|c| Self::of_char(c, true).filter(|_| c.is_ascii_alphabetic())));
        }
        match &ast::parse::Parser::new().parse(source).ok()? {
            Ast::ClassBracketed(class) => of_brackets(class),
            Ast::ClassPerl(class) => of_escape(class),
            Ast::ClassUnicode(class) => of_unicode(class),
            _ => None,
        }
    }

    pub fn union(mut parts: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        parts.try_fold(Self::default(), |all, part| Some(all | part?))
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The members, if they are all known by name.
    pub fn chars(self) -> Option<Vec<char>> {
        let mut chars = Vec::new();
        let mut ascii = self.ascii;
        while ascii != 0 {
            chars.push(char::from(ascii.trailing_zeros() as u8));
            ascii &= ascii - 1;
        }
        if self.kinds == LONG_S.kinds {
            chars.push('ſ');
        }
        ((self - LONG_S).kinds == 0).then_some(chars)
    }

    fn negated_if(self, negated: bool) -> Self {
        if negated { !self } else { self }
    }
}

fn of_brackets(class: &ast::ClassBracketed) -> Option<Set> {
    Some(of_members(&class.kind)?.negated_if(class.negated))
}

fn of_members(members: &ClassSet) -> Option<Set> {
    let operation = match members {
        ClassSet::Item(item) => return of_item(item),
        ClassSet::BinaryOp(operation) => operation,
    };
    let left = of_members(&operation.lhs)?;
    let right = of_members(&operation.rhs)?;
    match operation.kind {
        ClassSetBinaryOpKind::Intersection => Some(left & right),
        ClassSetBinaryOpKind::Difference => Some(left - right),
        ClassSetBinaryOpKind::SymmetricDifference => None,
    }
}

fn of_item(item: &ClassSetItem) -> Option<Set> {
    match item {
        ClassSetItem::Literal(literal) => Set::of_char(literal.c, false),
        ClassSetItem::Range(range) if range.end.c.is_ascii() => {
            Some(Set::of_bytes(range.start.c as u8..=range.end.c as u8))
        }
        ClassSetItem::Unicode(class) => of_unicode(class),
        ClassSetItem::Perl(class) => of_escape(class),
        ClassSetItem::Bracketed(class) => of_brackets(class),
        ClassSetItem::Union(union) => Set::union(union.items.iter().map(of_item)),
        _ => None,
    }
}

fn of_escape(class: &ast::ClassPerl) -> Option<Set> {
    let name = match class.kind {
        ClassPerlKind::Space => "White_Space",
        ClassPerlKind::Digit => "Nd",
        ClassPerlKind::Word => return None,
    };
    Some(Set::of_property(name)?.negated_if(class.negated))
}

fn of_unicode(class: &ast::ClassUnicode) -> Option<Set> {
    let set = match &class.kind {
        ClassUnicodeKind::OneLetter(letter) => Set::of_property(&letter.to_string()),
        ClassUnicodeKind::Named(name) => Set::of_property(name),
        ClassUnicodeKind::NamedValue { op, name, value } if op.is_equal() => {
            Set::of_property(&format!("{name}={value}"))
        }
        ClassUnicodeKind::NamedValue { .. } => None,
    };
    Some(set?.negated_if(class.negated))
}

impl BitOr for Set {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            ascii: self.ascii | other.ascii,
            kinds: self.kinds | other.kinds,
        }
    }
}

/// The spare bits of `kinds` go with the kind that has no property.
impl Not for Set {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            ascii: !self.ascii,
            kinds: !self.kinds,
        }
    }
}

impl BitAnd for Set {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        !(!self | !other)
    }
}

impl Sub for Set {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self & !other
    }
}

#[cfg(test)]
mod tests {
    use regex_syntax::hir::{Class, ClassUnicode, HirKind};

    use super::*;

    fn by_engine(source: &str) -> ClassUnicode {
        match regex_syntax::parse(source).unwrap().into_kind() {
            HirKind::Class(Class::Unicode(class)) => class,
            _ => panic!("{source} is not a class"),
        }
    }

    #[test]
    fn one_class_is_within_another_just_when_the_engine_says_so() {
        let properties = PROPERTIES.iter().map(|(name, _)| format!(r"\p{{{name}}}"));
        let others = r"\s \S \d \D \pL \PL [a-z] [sSſ] [\x00-\x7F] [\t-\r\x20]".split(' ');
        let parts = Vec::from_iter(properties.chain(others.map(String::from)));
        let mut rng = fastrand::Rng::with_seed(8);
        let mut classes = Vec::new();
        for _ in 0..150 {
            let [first, second] = [(); 2].map(|()| rng.choice(&parts).unwrap());
            let sign = rng.choice(["", "^"]).unwrap();
            let operator = rng.choice(["", "&&", "--"]).unwrap();
            // With two more members, because the engine makes a literal of a class of one.
            let source = format!("[{sign}{first}{operator}{second}]");
            let source = format!(r"[{source}\x00\x01]");
            classes.push((Set::of_class(&source, false).unwrap(), by_engine(&source), source));
        }
        for (set, class, source) in &classes {
            for (other_set, other_class, other_source) in &classes {
                let mut rest = class.clone();
                rest.difference(other_class);
                assert_eq!(
                    (*set - *other_set).is_empty(),
                    rest.ranges().is_empty(),
                    "{source} {other_source}"
                );
            }
        }
    }
}
