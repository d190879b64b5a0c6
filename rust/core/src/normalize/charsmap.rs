//! SentencePiece's table of replacements: a double-array trie, then the replacement strings, each ending in NUL.

use unicode_segmentation::UnicodeSegmentation;

use super::Path;
use super::printable::printable_len;
use crate::error::{Result, invalid};
use crate::interrupt::{Pace, paced};
use crate::view::{Buffer, View};

pub(crate) struct Charsmap {
    units: Vec<u32>,
    replacements: String,
    /// The ASCII bytes that start no rule when ASCII follows them.
    is_inert: [bool; 256],
    /// What each ASCII byte becomes alone, if a rule makes it one character.
    ascii_rules: [Option<char>; 128],
    /// All of printable ASCII is inert.
    keeps_printable: bool,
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
            ascii_rules: [None; 128],
            keeps_printable: false,
        };
        for byte in 0..0x80 {
            this.is_inert[usize::from(byte)] = !this.has_rule(&[byte]) && !this.goes_on(byte, 0x7F);
            let alone = char::from(byte).to_string();
            this.ascii_rules[usize::from(byte)] = this.longest(&alone).and_then(|(new, _)| new.parse().ok());
        }
        this.keeps_printable = !this.is_inert[0x20..0x7F].contains(&false);
        Ok(this)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.units.is_empty()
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
        if path != Path::Plain {
            let is_shifted = self.apply_quickly(source, out);
            let shift_matters = if source.is_tracked() {
                path == Path::Fast
            } else {
                source.starts_at_origin()
            };
            if !(is_shifted && shift_matters) {
                return;
            }
            out.clear();
        }
        self.apply_plainly(source, out);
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

    /// Copies the text between the graphemes in which a rule starts. Says whether tokenizers would shift the spans, as it
    /// does when a removal comes first or follows an insertion.
    fn apply_quickly(&self, source: View, out: &mut Buffer) -> bool {
        let mut copied = 0;
        let mut can_remove = false;
        let mut is_shifted = false;
        while let Some(found) = self.find_rule(source.text, copied) {
            // Most finds are line ends, each of which becomes one character.
            if let [_, ..0x80, ..] = source.text.as_bytes()[found..]
                && let Some(new) = self.ascii_rule(&source.text.as_bytes()[copied..=found])
            {
                out.copy(source.slice(copied..found));
                out.put_char(new, source, found);
                can_remove = true;
                copied = found + 1;
                continue;
            }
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
        is_shifted
    }

    /// What the last byte becomes, if that is one character and the byte starts a grapheme.
    #[inline]
    fn ascii_rule(&self, bytes: &[u8]) -> Option<char> {
        match *bytes {
            [.., b'\r'] | [.., b'\r' | 0x80.., _] => None,
            [.., last] => *self.ascii_rules.get(usize::from(last))?,
            [] => None,
        }
    }

    /// The first character, from `at` on, with which a rule starts.
    #[inline]
    fn find_rule(&self, text: &str, mut at: usize) -> Option<usize> {
        let bytes = text.as_bytes();
        let mut pace = Pace::default();
        loop {
            pace.step();
            let start = at;
            if self.keeps_printable && bytes.get(at)?.is_ascii() {
                at += printable_len(&bytes[at..]);
            }
            at += bytes[at..].iter().position(|&byte| !self.is_inert[usize::from(byte)])?;
            // A letter may start a rule together with the mark after it.
            if at > start && !bytes[at].is_ascii() && self.has_rule(&bytes[at - 1..]) {
                return Some(at - 1);
            }
            loop {
                if self.has_rule(&bytes[at..]) {
                    return Some(at);
                }
                at += (bytes[at].leading_ones() as usize).max(1);
                if bytes.get(at)?.is_ascii() {
                    break;
                }
                pace.step();
            }
        }
    }
}

/// Two of these side by side are in two graphemes. They are what most characters that have a rule stand between.
#[inline]
fn is_unjoined(c: char) -> bool {
    c != '\r'
        && matches!(
            c as u32,
            ..0x300 | 0x2010..=0x2027 | 0x3000..=0x3029 | 0x3041..=0x3096 | 0x30A1..=0x30FF | 0x4E00..=0x9FFF | 0xFF01..=0xFF5E
        )
}

/// The start of the grapheme that has the character at `at`. The text starts with a grapheme.
#[inline]
fn grapheme_start(text: &str, at: usize) -> usize {
    if at == 0 || text[..at].ends_with(is_unjoined) && text[at..].starts_with(is_unjoined) {
        return at;
    }
    let mut graphemes = text[..text.ceil_char_boundary(at + 1)].grapheme_indices(true);
    graphemes.next_back().map_or(0, |(start, _)| start)
}

#[inline]
fn first_grapheme(text: &str) -> &str {
    let mut chars = text.chars();
    match (chars.next(), chars.next()) {
        (Some(first), Some(second)) if is_unjoined(first) && is_unjoined(second) => &text[..first.len_utf8()],
        _ => text.graphemes(true).next().unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unjoined_characters_are_graphemes_beside_each_other() {
        for c in ('\0'..='\u{FFFF}').filter(|&c| is_unjoined(c)) {
            assert_eq!(format!("a{c}{c}a").graphemes(true).count(), 4, "{c:?}");
        }
    }
}
