//! SentencePiece's table of replacements: a double-array trie, then the replacement strings, each ending in NUL.

use unicode_segmentation::UnicodeSegmentation;

use super::Path;
use crate::error::{Result, invalid};
use crate::interrupt::{Pace, paced};
use crate::view::{Buffer, View};

pub(crate) struct Charsmap {
    units: Vec<u32>,
    replacements: String,
    /// The ASCII bytes that start no rule when ASCII follows them.
    is_inert: [bool; 256],
}

/// A place in the trie: the index that a node's children are relative to.
#[derive(Clone, Copy)]
struct State(usize);

#[inline(always)]
fn offset(unit: u32) -> usize {
    ((unit >> 10) << ((unit & 1 << 9) >> 6)) as usize
}

impl Charsmap {
    /// An empty blob maps nothing.
    pub fn new(blob: &[u8]) -> Result<Self> {
        let parse = || {
            let (size, rest) = blob.split_first_chunk()?;
            let (trie, replacements) = rest.split_at_checked(u32::from_le_bytes(*size) as usize)?;
            let (units, []) = trie.as_chunks() else { return None };
            let replacements = str::from_utf8(replacements).ok().filter(|text| text.ends_with('\0'))?;
            Some((units, replacements))
        };
        let parsed = if blob.is_empty() { Some((&[][..], "")) } else { parse() };
        let (units, replacements) = parsed.ok_or_else(|| invalid!("the normalizer's character map is damaged"))?;
        let mut this = Self {
            units: units.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
            replacements: replacements.into(),
            is_inert: [false; 256],
        };
        for byte in 0..0x80 {
            this.is_inert[usize::from(byte)] = !this.has_rule(&[byte]) && !this.goes_on(byte, 0x7F);
        }
        Ok(this)
    }

    /// Whether some rule starts with `first`, and then a byte up to `highest`.
    pub(super) fn goes_on(&self, first: u8, highest: u8) -> bool {
        let step = self.step(self.root(), first);
        step.is_some_and(|(state, _)| (0..=highest).any(|next| self.step(state, next).is_some()))
    }

    #[inline(always)]
    fn root(&self) -> State {
        State(self.units.first().map_or(0, |&unit| offset(unit)))
    }

    /// The next state, and whether a rule ends there.
    #[inline(always)]
    fn step(&self, State(base): State, byte: u8) -> Option<(State, bool)> {
        let at = base ^ usize::from(byte);
        let unit = *self
            .units
            .get(at)
            .filter(|&&unit| byte != 0 && unit & (1 << 31 | 0xFF) == u32::from(byte))?;
        Some((State(at ^ offset(unit)), unit & 1 << 8 != 0))
    }

    #[inline]
    fn replacement(&self, State(at): State) -> Option<&str> {
        let rest = self.replacements.get((self.units.get(at)? & !(1 << 31)) as usize..)?;
        rest.get(..rest.bytes().position(|byte| byte == 0)?)
    }

    /// The length and end state of each rule that `text` starts with, shortest first.
    #[inline(always)]
    fn rules(&self, text: &str) -> impl Iterator<Item = (usize, State)> {
        let steps = text.bytes().scan(self.root(), |state, byte| {
            self.step(*state, byte).inspect(|next| *state = next.0)
        });
        steps
            .zip(1..)
            .filter_map(|((state, ends), len)| (ends && text.is_char_boundary(len)).then_some((len, state)))
    }

    #[inline(always)]
    pub(super) fn has_rule(&self, text: &[u8]) -> bool {
        let mut state = self.root();
        for &byte in text {
            match self.step(state, byte) {
                Some((next, false)) => state = next,
                end => return end.is_some(),
            }
        }
        false
    }

    /// sentencepiece's reading: the longest rule, with its length.
    #[inline]
    pub(super) fn longest(&self, text: &str) -> Option<(&str, usize)> {
        let (len, state) = self.rules(text).last()?;
        Some((self.replacement(state)?, len))
    }

    /// tokenizers' reading: the shortest rule replaces a whole grapheme of under six bytes, or else one character.
    pub(super) fn apply(&self, source: View, path: Path, out: &mut Buffer) {
        if path == Path::Plain || !self.apply_quickly(source, out) {
            out.clear();
            self.apply_plainly(source, out);
        }
    }

    /// Calls `replace` with each part of a grapheme, and what that becomes.
    #[inline]
    fn map_grapheme(&self, grapheme: &str, mut replace: impl FnMut(&str, &str)) {
        let shortest = |text: &str| self.replacement(self.rules(text).next()?.1);
        if grapheme.len() < 6
            && let Some(new) = shortest(grapheme)
        {
            return replace(grapheme, new);
        }
        for old in paced(grapheme.split_inclusive(|_| true)) {
            replace(old, shortest(old).unwrap_or(old));
        }
    }

    /// In the notation of `put_changes`. A removal is charged to the character before it, and is lost if there is none.
    fn apply_plainly(&self, source: View, out: &mut Buffer) {
        let mut changes: Vec<(char, isize)> = Vec::new();
        for grapheme in paced(source.text.graphemes(true)) {
            self.map_grapheme(grapheme, |old, new| {
                let mut old = old.chars();
                for c in new.chars() {
                    let is_inserted = old.next().is_none();
                    changes.push((c, is_inserted.into()));
                }
                if let Some((_, change)) = changes.last_mut() {
                    *change -= old.count() as isize;
                }
            });
        }
        out.put_changes(source, changes.into_iter());
    }

    /// Copies the text between the graphemes in which a rule starts, and says whether the result is right. It is not
    /// if spans matter and a removal comes first or follows an insertion, since tokenizers then shifts them.
    fn apply_quickly(&self, source: View, out: &mut Buffer) -> bool {
        let mut copied = 0;
        let mut can_remove = false;
        let mut is_shifted = false;
        while let Some(found) = self.find_rule(source.text, copied) {
            let mut at = copied + grapheme_start(&source.text[copied..], found - copied);
            out.copy(source.slice(copied..at));
            can_remove |= copied < at;
            self.map_grapheme(first_grapheme(&source.text[at..]), |old, new| {
                let mut places = old.char_indices();
                is_shifted |= new.is_empty() && !can_remove;
                for c in new.chars() {
                    let replaced = places.next();
                    can_remove = replaced.is_some();
                    out.put_char(c, source, at + replaced.map_or(old.len() - 1, |(offset, _)| offset));
                }
                at += old.len();
            });
            copied = at;
        }
        out.copy(source.after(copied));
        !(is_shifted && (source.is_tracked() || source.starts_at_origin()))
    }

    /// The first character, from `at` on, with which a rule starts.
    #[inline]
    fn find_rule(&self, text: &str, mut at: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        let mut pace = Pace::default();
        loop {
            pace.step();
            let inert = bytes[at..].iter().position(|&byte| !self.is_inert[usize::from(byte)])?;
            at += inert;
            // A letter may start a rule together with the mark after it.
            if inert > 0 && self.has_rule(&bytes[at - 1..]) {
                return Some(at - 1);
            }
            if self.has_rule(&bytes[at..]) {
                return Some(at);
            }
            at += (bytes[at].leading_ones() as usize).max(1);
        }
    }
}

/// The start of the grapheme that has the character at `at`. The text starts with a grapheme.
#[inline]
fn grapheme_start(text: &str, at: usize) -> usize {
    let bytes = text.as_bytes();
    if at == 0 || bytes[at].is_ascii() && bytes[at - 1].is_ascii() && bytes[at - 1] != b'\r' {
        return at;
    }
    let mut graphemes = text[..text.ceil_char_boundary(at + 1)].grapheme_indices(true);
    graphemes.next_back().map_or(0, |(start, _)| start)
}

#[inline]
fn first_grapheme(text: &str) -> &str {
    match text.as_bytes() {
        [first @ ..0x80, ..0x80, ..] if *first != b'\r' => &text[..1],
        _ => text.graphemes(true).next().unwrap_or_default(),
    }
}
