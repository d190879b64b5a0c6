//! Finds added and special tokens in text.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Anchored, Input, MatchKind, StartKind, packed};
use memchr::memmem;

use crate::error::{Error, Result};
use crate::interrupt::Pace;
use crate::lazy::Lazy;
use crate::spec::AddedToken;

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
    Several(packed::Searcher),
    FirstBytes(Box<[bool; 256]>),
}

impl Opening {
    /// `contents` is sorted.
    fn new(contents: &[&[u8]]) -> Self {
        let (first, last) = (
            contents.first().copied().unwrap_or_default(),
            contents.last().copied().unwrap_or_default(),
        );
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        if shared > 0 {
            return Self::Shared(memmem::Finder::new(&first[..shared]).into_owned().into());
        }
        let mut starts: Vec<&[u8]> = contents
            .iter()
            .map(|content| &content[..content.len().min(3)])
            .collect();
        starts.dedup();
        let by_first_byte = || {
            Self::FirstBytes(
                std::array::from_fn(|byte| starts.iter().any(|start| usize::from(start[0]) == byte)).into(),
            )
        };
        packed::Searcher::new(&starts).map_or_else(by_first_byte, Self::Several)
    }

    #[inline]
    fn find(&self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Shared(finder) => finder.find(text),
            Self::Several(searcher) => searcher.find(text).map(|found| found.start()),
            Self::FirstBytes(is_first) => text.iter().position(|&byte| is_first[usize::from(byte)]),
        }
    }
}

pub(crate) struct Finder {
    entries: Vec<Entry>,
    opening: Opening,
    automaton: Lazy<Option<AhoCorasick>>,
    has_ordinary: bool,
    /// tiktoken looks again one byte into a token that is not allowed; tokenizers, after it.
    overlaps: bool,
}

impl Finder {
    pub fn new(tokens: impl Iterator<Item = (usize, AddedToken)>, overlaps: bool) -> Self {
        let tokens = tokens.filter(|(_, token)| !token.content.is_empty());
        let mut entries: Vec<Entry> = tokens
            .map(|(place, token)| Entry {
                place,
                token,
                prefix: None,
            })
            .collect();
        entries.sort_by(|a, b| a.token.content.cmp(&b.token.content));
        for nth in 1..entries.len() {
            let is_prefix = |&other: &usize| entries[nth].token.content.starts_with(&entries[other].token.content);
            entries[nth].prefix = std::iter::successors(Some(nth - 1), |&other| entries[other].prefix).find(is_prefix);
        }
        let opening = Opening::new(&Vec::from_iter(
            entries.iter().map(|entry| entry.token.content.as_bytes()),
        ));
        let has_ordinary = entries.iter().any(|entry| !entry.token.special);
        Self {
            entries,
            opening,
            automaton: Lazy::new(),
            has_ordinary,
            overlaps,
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
    pub fn find(&self, text: &str, mut from: usize) -> Result<Option<(usize, &Entry)>> {
        let mut pace = Pace::default();
        while !self.entries.is_empty()
            && let Some(skipped) = self.opening.find(&text.as_bytes()[from..])
        {
            pace.step();
            from += skipped;
            if let Some(found) = self
                .automaton()?
                .find(Input::new(text).range(from..).anchored(Anchored::Yes))
            {
                return Ok(Some((from, &self.entries[found.pattern()])));
            }
            from += 1;
        }
        Ok(None)
    }

    fn automaton(&self) -> Result<&AhoCorasick> {
        let build = || {
            let contents = self.tokens().map(|token| &token.content);
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .start_kind(StartKind::Anchored)
                .prefilter(false)
                .build(contents)
                .ok()
        };
        self.automaton
            .get(build)
            .as_ref()
            .ok_or_else(|| Error::Invalid("the added tokens are too many to search for".into()))
    }

    fn with_prefixes<'a>(&'a self, entry: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        std::iter::successors(Some(entry), |entry| entry.prefix.map(|nth| &self.entries[nth]))
    }

    /// Fails on the first of `disallowed` that the text spells, even inside another token.
    #[inline]
    pub fn forbid(&self, text: &str, disallowed: &Specials) -> Result<()> {
        let (mut from, mut pace) = (0, Pace::default());
        while let Some((start, longest)) = self.find(text, from)? {
            pace.step();
            if let Some(entry) = self.with_prefixes(longest).find(|entry| disallowed.has(entry.place)) {
                return Err(Error::DisallowedSpecial(entry.token.content.clone()));
            }
            from = start + 1;
        }
        Ok(())
    }

    /// Calls `visit` with each token's ID and range, and with the text between them, in order.
    pub fn split(
        &self,
        text: &str,
        allowed: &Specials,
        mut visit: impl FnMut(Option<u32>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let is_word = |c: char| regex_syntax::is_word_character(c);
        let (mut from, mut done, mut pace) = (0, 0, Pace::default());
        // Where the last run of blanks to be stripped ended, so that a token inside it does not scan it again.
        let mut blanks_end = 0;
        while let Some((mut start, longest)) = self.find(text, from)? {
            pace.step();
            let mut candidates = self
                .with_prefixes(longest)
                .take(if self.overlaps { usize::MAX } else { 1 });
            let Some(Entry { token, .. }) = candidates.find(|entry| !entry.token.special || allowed.has(entry.place))
            else {
                from = start + if self.overlaps { 1 } else { longest.token.content.len() };
                continue;
            };
            from = start + token.content.len();
            if token.single_word && (text[..start].ends_with(is_word) || text[from..].starts_with(is_word)) {
                continue;
            }
            if token.lstrip {
                start = done + text.get(done..start).map_or(0, |before| before.trim_end().len());
            }
            if done < start {
                visit(None, done..start)?;
            }
            if token.rstrip {
                blanks_end = text.len() - text[from.max(blanks_end)..].trim_start().len();
            }
            done = if token.rstrip { blanks_end } else { from };
            if start < done {
                visit(Some(token.id), start..done)?;
            }
        }
        if done < text.len() {
            visit(None, done..text.len())
        } else {
            Ok(())
        }
    }
}
