//! Finds added and special tokens in text.

mod longest_first;

use std::ops::Range;

use aho_corasick::packed;
use memchr::memmem;

use crate::error::{Error, Result};
use crate::interrupt::Pace;
use crate::lazy::Lazy;
use crate::spec::AddedToken;
use crate::trie::Trie;

/// A choice among a tokenizer's special tokens.
#[derive(Clone, Debug, Default)]
pub enum Specials {
    #[default]
    None,
    All,
    /// By place in `Spec::added`.
    Some(Vec<bool>),
}

impl Specials {
    #[inline]
    pub(crate) fn has(&self, place: usize) -> bool {
        match self {
            Self::None => false,
            Self::All => true,
            Self::Some(chosen) => chosen.get(place) == Some(&true),
        }
    }
}

pub(crate) struct Entry {
    /// In `Spec::added`.
    pub place: usize,
    /// Its content is what to look for, which may have been normalized.
    pub token: AddedToken,
    /// The longest other entry that this one starts with.
    prefix: Option<usize>,
}

/// A quick search for the places where an entry could start. Most text has none.
enum Opening {
    /// What all entries start with, such as `<|`.
    Shared(Box<memmem::Finder<'static>>),
    /// With the one sign that all start with, if there is one. The search for that is quicker, so it comes first.
    Several(packed::Searcher, Option<u8>),
    Many(Hashes),
}

impl Opening {
    /// `contents` is sorted.
    fn new(contents: &[&[u8]]) -> Self {
        let first = contents.first().copied().unwrap_or_default();
        let last = contents.last().copied().unwrap_or_default();
        let shared = &first[..first.iter().zip(last).take_while(|(a, b)| a == b).count()];
        let by_shared = || Self::Shared(memmem::Finder::new(shared).into_owned().into());
        // A letter or two that some words start with would be found too often. So may one sign, such as `<` in HTML.
        let has_sign = !shared.iter().all(u8::is_ascii_alphanumeric);
        if first == shared || has_sign && shared.len() > 1 {
            return by_shared();
        }
        for len in [16, 4, 3] {
            let mut starts: Vec<&[u8]> = contents
                .iter()
                .map(|content| &content[..content.len().min(len)])
                .collect();
            starts.dedup();
            if starts.len() <= 32
                && let Some(searcher) = packed::Searcher::new(&starts)
            {
                return Self::Several(searcher, has_sign.then(|| shared[0]));
            }
        }
        if has_sign {
            by_shared()
        } else {
            Self::Many(Hashes::new(contents))
        }
    }

    #[inline]
    fn find(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Shared(finder) => finder.find(text),
            Self::Several(searcher, sign) => {
                let skipped = sign.map_or(Some(0), |sign| memchr::memchr(sign, text))?;
                Some(skipped + searcher.find(&text[skipped..])?.start())
            }
            Self::Many(hashes) => hashes.find(text),
        }
    }
}

/// The hashes of the entries' first bytes: as many as the shortest has, and for the long entries eight.
struct Hashes {
    /// For each hash of the shorter start, the flags of the entries that have it. `LONG_START` is set by the longer hash.
    flags: Box<[u8; 1 << 16]>,
    short_mask: u64,
}

const SHORT_ENTRY: u8 = 1;
const LONG_ENTRY: u8 = 2;
const LONG_START: u8 = 4;

impl Hashes {
    fn new(contents: &[&[u8]]) -> Self {
        let shortest = contents.iter().map(|content| content.len()).fold(8, usize::min);
        let short_mask = u64::MAX >> (64 - 8 * shortest);
        let mut flags: Box<[u8; 1 << 16]> = bytemuck::zeroed_box();
        for content in contents {
            let eight = first_eight(content);
            if content.len() < 8 {
                flags[hash(eight & short_mask)] |= SHORT_ENTRY;
            } else {
                flags[hash(eight & short_mask)] |= LONG_ENTRY;
                flags[hash(eight)] |= LONG_START;
            }
        }
        Self { flags, short_mask }
    }

    fn find(&self, text: &[u8]) -> Option<usize> {
        let may_start = |eight: u64| {
            let flags = self.flags[hash(eight & self.short_mask)] & (SHORT_ENTRY | LONG_ENTRY);
            flags != 0 && (flags != LONG_ENTRY || self.flags[hash(eight)] & LONG_START != 0)
        };
        let found = text
            .array_windows()
            .position(|&eight| may_start(u64::from_le_bytes(eight)));
        found.or_else(|| (text.len().saturating_sub(7)..text.len()).find(|&at| may_start(first_eight(&text[at..]))))
    }
}

/// Padded with zeros.
fn first_eight(bytes: &[u8]) -> u64 {
    let len = bytes.len().min(8);
    let mut eight = [0; 8];
    eight[..len].copy_from_slice(&bytes[..len]);
    u64::from_le_bytes(eight)
}

#[inline(always)]
fn hash(bytes: u64) -> usize {
    (bytes.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize
}

/// A first test for the tokens of several finders at once, which is all that most short texts need.
pub(crate) struct Openings {
    firsts: [u8; 3],
    /// For each byte, whether some token has it second.
    is_second: [bool; 256],
}

impl Openings {
    /// `None` unless the tokens start with a few bytes, and are longer than that.
    pub fn new<'a>(tokens: impl Iterator<Item = &'a AddedToken>) -> Option<Self> {
        let mut firsts = Vec::new();
        let mut is_second = [false; 256];
        for token in tokens {
            let &[first, second] = token.content.as_bytes().first_chunk()?;
            if !firsts.contains(&first) {
                firsts.push(first);
            }
            is_second[usize::from(second)] = true;
        }
        (1..=3).contains(&firsts.len()).then(|| Self {
            firsts: std::array::from_fn(|nth| firsts[nth % firsts.len()]),
            is_second,
        })
    }

    #[inline]
    pub fn may_be_in(&self, text: &str) -> bool {
        let bytes = text.as_bytes();
        let [a, b, c] = self.firsts;
        let goes_on = |at: usize| bytes.get(at + 1).is_some_and(|&byte| self.is_second[usize::from(byte)]);
        memchr::memchr3_iter(a, b, c, bytes).any(goes_on)
    }
}

pub(crate) struct Finder {
    entries: Vec<Entry>,
    opening: Opening,
    /// From an entry's content to its place in `entries`.
    trie: Lazy<Trie>,
    has_ordinary: bool,
    /// tiktoken looks again one byte into a token that is not allowed; tokenizers, after it.
    overlaps: bool,
    /// See `longest_first`.
    takes_longest_first: bool,
}

impl Finder {
    pub fn new(tokens: impl Iterator<Item = (usize, AddedToken)>, overlaps: bool) -> Self {
        let mut entries = Vec::new();
        for (place, token) in tokens.filter(|(_, token)| !token.content.is_empty()) {
            let prefix = None;
            entries.push(Entry { place, token, prefix });
        }
        entries.sort_by(|a, b| a.token.content.cmp(&b.token.content));
        for nth in 1..entries.len() {
            let is_prefix = |&other: &usize| entries[nth].token.content.starts_with(&entries[other].token.content);
            entries[nth].prefix = std::iter::successors(Some(nth - 1), |&other| entries[other].prefix).find(is_prefix);
        }
        let contents: Vec<&[u8]> = entries.iter().map(|entry| entry.token.content.as_bytes()).collect();
        Self {
            opening: Opening::new(&contents),
            has_ordinary: entries.iter().any(|entry| !entry.token.special),
            trie: Lazy::new(),
            entries,
            overlaps,
            takes_longest_first: false,
        }
    }

    pub fn taking_longest_first(self, takes_longest_first: bool) -> Self {
        Self {
            takes_longest_first,
            ..self
        }
    }

    pub fn tokens(&self) -> impl Iterator<Item = &AddedToken> {
        self.entries.iter().map(|entry| &entry.token)
    }

    /// Whether `split` could find anything.
    #[inline]
    pub fn is_active(&self, allowed: &Specials) -> bool {
        self.has_ordinary || !self.entries.is_empty() && !matches!(allowed, Specials::None)
    }

    /// The leftmost place from `from` on where an entry starts, and the longest that does.
    #[inline]
    pub fn find(&self, text: &str, mut from: usize) -> Option<(usize, &Entry)> {
        let mut pace = Pace::default();
        while !self.entries.is_empty()
            && let Some(skipped) = self.opening.find(&text.as_bytes()[from..])
        {
            pace.step();
            from += skipped;
            let trie = self.trie.get(|| self.build_trie());
            if let Some((_, nth)) = trie.longest(trie.root(), &text.as_bytes()[from..]) {
                return Some((from, &self.entries[nth as usize]));
            }
            from += 1;
        }
        None
    }

    /// Of two entries with the same content, the first is found.
    #[cold]
    fn build_trie(&self) -> Trie {
        let mut contents = Vec::from_iter((0..).zip(self.tokens().map(|token| token.content.as_bytes())));
        contents.dedup_by_key(|(_, content)| *content);
        Trie::new(contents.into_iter())
    }

    fn with_prefixes<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        std::iter::successors(Some(entry), |entry| entry.prefix.map(|nth| &self.entries[nth]))
    }

    /// Fails on the first of `disallowed` that the text spells, even inside another token.
    #[inline(always)]
    pub fn forbid(&self, text: &str, disallowed: &Specials) -> Result<()> {
        match disallowed {
            Specials::None => Ok(()),
            _ => self.forbid_some(text, disallowed),
        }
    }

    fn forbid_some(&self, text: &str, disallowed: &Specials) -> Result<()> {
        let mut from = 0;
        let mut pace = Pace::default();
        while let Some((start, longest)) = self.find(text, from) {
            pace.step();
            if let Some(entry) = self.with_prefixes(longest).find(|entry| disallowed.has(entry.place)) {
                return Err(Error::DisallowedSpecial(entry.token.content.clone()));
            }
            from = start + 1;
        }
        Ok(())
    }

    /// Calls `visit` with each token's ID and range, and with the text between them, in order. A token for which
    /// `is_text` holds is passed over.
    pub fn split(
        &self,
        text: &str,
        allowed: &Specials,
        is_text: &dyn Fn(u32, Range<usize>) -> bool,
        visit: &mut dyn FnMut(Option<u32>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        if self.takes_longest_first {
            return self.split_longest_first(text, allowed, is_text, visit);
        }
        let is_word = regex_syntax::is_word_character;
        let is_sought = |entry: &&Entry| !entry.token.special || allowed.has(entry.place);
        let candidates = if self.overlaps { usize::MAX } else { 1 };
        // Where the search goes on, and where the text that has not been visited starts.
        let mut from = 0;
        let mut done = 0;
        // Where the last run of blanks to be stripped ended, so that a token inside it does not scan it again.
        let mut blanks_end = 0;
        let mut pace = Pace::default();
        while let Some((mut start, longest)) = self.find(text, from) {
            pace.step();
            let Some(Entry { token, .. }) = self.with_prefixes(longest).take(candidates).find(is_sought) else {
                from = start + if self.overlaps { 1 } else { longest.token.content.len() };
                continue;
            };
            from = start + token.content.len();
            let is_inside_word = || text[..start].ends_with(is_word) || text[from..].starts_with(is_word);
            if token.single_word && is_inside_word() || is_text(token.id, start..from) {
                continue;
            }
            if token.lstrip {
                start = done + text.get(done..start).map_or(0, |before| before.trim_end().len());
            }
            if done < start {
                visit(None, done..start)?;
            }
            done = from;
            if token.rstrip {
                blanks_end = text.len() - text[from.max(blanks_end)..].trim_start().len();
                done = blanks_end;
            }
            if start < done {
                visit(Some(token.id), start..done)?;
            }
        }
        if done < text.len() {
            visit(None, done..text.len())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;

    #[test]
    fn every_kind_of_opening_leads_to_the_leftmost_longest_token() {
        let mut rng = fastrand::Rng::with_seed(13);
        for round in 0..300 {
            let count = [1, 2, 10, 200][round % 4];
            let least = rng.usize(1..5);
            let contents: Vec<String> = (0..count).map(|nth| tricky_text(&mut rng, least + nth % 3)).collect();
            let tokens = contents.iter().map(|content| AddedToken::special(content.clone(), 0));
            let finder = Finder::new(tokens.enumerate(), false);
            let text = tricky_text(&mut rng, 9) + &contents[rng.usize(..count)] + &tricky_text(&mut rng, round % 3);
            let expected = text.char_indices().find_map(|(at, _)| {
                let starting = contents.iter().filter(|content| text[at..].starts_with(*content));
                Some((at, starting.map(String::len).max()?))
            });
            let found = finder.find(&text, 0);
            assert_eq!(found.map(|(at, entry)| (at, entry.token.content.len())), expected);
        }
    }
}
