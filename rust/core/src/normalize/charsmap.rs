//! SentencePiece's table of replacements: a double-array trie, then the replacement strings, each ending in NUL.

use unicode_segmentation::UnicodeSegmentation;

use crate::aligned::{Buffer, View};
use crate::error::{Result, invalid};
use crate::interrupt::Pace;

#[derive(Default)]
pub(crate) struct Charsmap {
    units: Vec<u32>,
    replacements: String,
}

/// A place in the trie: the index that a node's children are relative to.
#[derive(Clone, Copy)]
pub(super) struct State(usize);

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
            let replacements = String::from_utf8(replacements.into())
                .ok()
                .filter(|text| text.ends_with('\0'))?;
            Some(Self {
                units: units.iter().map(|unit| u32::from_le_bytes(*unit)).collect(),
                replacements,
            })
        };
        parse()
            .or(blob.is_empty().then(Self::default))
            .ok_or_else(|| invalid!("the normalizer's character map is damaged"))
    }

    #[inline(always)]
    pub(super) fn root(&self) -> State {
        State(self.units.first().map_or(0, |&unit| offset(unit)))
    }

    /// The next state, and whether a rule ends there.
    #[inline(always)]
    pub(super) fn step(&self, State(base): State, byte: u8) -> Option<(State, bool)> {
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
    pub(super) fn apply_by_grapheme(&self, source: View, out: &mut Buffer) {
        let shortest = |text: &str| self.replacement(self.rules(text).next()?.1);
        // In the notation of `put_changes`. A removal is charged to the character before it, and is lost if there is none.
        let mut changes: Vec<(char, isize)> = Vec::new();
        let mut pace = Pace::default();
        let mut replace = |old: &str, new: &str| {
            pace.step();
            let mut old = old.chars();
            changes.extend(new.chars().map(|c| (c, isize::from(old.next().is_none()))));
            changes
                .last_mut()
                .into_iter()
                .for_each(|last| last.1 -= old.clone().count() as isize);
        };
        let mut rest = source.text;
        while let Some(grapheme) = first_grapheme(rest) {
            rest = &rest[grapheme.len()..];
            match (grapheme.len() < 6).then(|| shortest(grapheme)).flatten() {
                Some(new) => replace(grapheme, new),
                None => grapheme
                    .split_inclusive(|_| true)
                    .for_each(|old| replace(old, shortest(old).unwrap_or(old))),
            }
        }
        out.put_changes(source, changes.into_iter());
    }
}

#[inline]
fn first_grapheme(text: &str) -> Option<&str> {
    match text.as_bytes() {
        [first @ ..0x80, ..0x80, ..] if *first != b'\r' => Some(&text[..1]),
        _ => text.graphemes(true).next(),
    }
}
