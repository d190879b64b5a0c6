//! sentencepiece's normalizer: map characters, then trim, collapse and mark the spaces.

use super::charsmap::Charsmap;
use crate::aligned::{Buffer, View};
use crate::error::Result;
use crate::interrupt::{Pace, checkpoint};
use crate::model::trie::Trie;
use crate::spec::TextRules;

pub(crate) struct SentencePieceRules {
    charsmap: Charsmap,
    /// User-defined pieces, which are never mapped.
    shielded: Option<Trie>,
    space: &'static str,
    dummy_before: bool,
    dummy_after: bool,
    trims: bool,
    /// What each ASCII byte becomes when another follows it.
    ascii: [Ascii; 256],
}

#[derive(Clone, Copy, Default)]
struct Ascii {
    /// The bytes to write, then how many they are; none, if the byte needs the general way.
    written: [u8; 4],
    /// It is dropped after a space, and so is the next such byte.
    collapses: bool,
    /// No longer rule starts with it, so it does not matter what follows.
    stands_alone: bool,
}

impl SentencePieceRules {
    pub fn new(rules: &TextRules, space_as_suffix: bool, shielded: &[&[u8]]) -> Result<Self> {
        let mut this = Self {
            charsmap: Charsmap::new(&rules.charsmap)?,
            shielded: (!shielded.is_empty()).then(|| Trie::new(shielded.iter().map(|&piece| (0, piece)))),
            space: if rules.escape_whitespaces { "▁" } else { " " },
            dummy_before: rules.add_dummy_prefix && !space_as_suffix,
            dummy_after: rules.add_dummy_prefix && space_as_suffix,
            trims: rules.remove_extra_whitespaces,
            ascii: [Ascii::default(); 256],
        };
        for byte in (0..0x80).filter(|byte| shielded.iter().all(|piece| piece.first() != Some(byte))) {
            let state = this.charsmap.step(this.charsmap.root(), byte);
            let goes_on = |last: u8| {
                state.is_some_and(|(state, _)| (0..=last).any(|next| this.charsmap.step(state, next).is_some()))
            };
            let text = char::from(byte).to_string();
            let (mapped, _) = this.map_first(&text);
            if !goes_on(0x7F) && mapped.len() == 1 {
                let (bytes, mut written) = (if mapped == " " { this.space } else { mapped }.as_bytes(), [0; 4]);
                written[..bytes.len()].copy_from_slice(bytes);
                written[3] = bytes.len() as u8;
                let entry = Ascii {
                    written,
                    collapses: mapped == " " && this.trims,
                    stands_alone: !goes_on(0xFF),
                };
                this.ascii[usize::from(byte)] = entry;
            }
        }
        Ok(this)
    }

    /// What the start of `text` becomes, and how many bytes that uses up.
    #[inline(always)]
    fn map_first<'a>(&'a self, text: &'a str) -> (&'a str, usize) {
        let itself = |len: usize| (&text[..len], len);
        let shielded = self
            .shielded
            .as_ref()
            .and_then(|trie| trie.longest(trie.root(), text.as_bytes()));
        let mapped = shielded
            .map(|(len, _)| itself(len))
            .or_else(|| self.charsmap.longest(text));
        mapped.unwrap_or_else(|| itself(text.ceil_char_boundary(1)))
    }

    pub fn apply(&self, source: View, out: &mut Buffer) {
        let (text, mut at, mut pace) = (source.text, 0, Pace::default());
        while self.trims
            && let (" ", len) = self.map_first(&text[at..])
        {
            pace.step();
            at += len;
        }
        if at == text.len() {
            return;
        }
        if self.dummy_before {
            out.put(self.space, source, at);
        }
        if source.is_tracked() {
            self.map_plainly(source, at, out);
        } else {
            self.map_quickly(&text[at..], &mut out.text);
        }
        if self.trims {
            out.truncate(out.text.trim_end_matches(self.space).len());
        }
        if self.dummy_after {
            out.put(self.space, source, text.len() - 1);
        }
    }

    /// One step of the general way: calls `put` with what the start of `text` becomes, and gives the bytes used up.
    #[inline(always)]
    fn step(&self, text: &str, after_space: &mut bool, mut put: impl FnMut(&str)) -> usize {
        let (mapped, len) = self.map_first(text);
        let mapped = if *after_space {
            mapped.trim_start_matches(' ')
        } else {
            mapped
        };
        for part in mapped.split_inclusive(|_| true) {
            put(if part == " " { self.space } else { part });
            *after_space = self.trims && part == " ";
        }
        len
    }

    fn map_plainly(&self, source: View, mut at: usize, out: &mut Buffer) {
        let mut after_space = self.trims;
        while at < source.text.len() {
            let start = out.text.len();
            let len = self.step(&source.text[at..], &mut after_space, |part| out.put(part, source, at));
            at += len;
            out.extend_spans(start, source.span(at - 1..at).1);
        }
    }

    /// Equals `map_plainly`, but has no branch on ASCII text.
    fn map_quickly(&self, text: &str, out: &mut String) {
        const CHUNK: usize = 1024;
        let (bytes, mut at, mut after_space) = (text.as_bytes(), 0, self.trims);
        let (mut chunk, mut checked) = ([0; 4 * CHUNK + 4], 0);
        while at < text.len() {
            if at - checked > 256 * CHUNK {
                checkpoint();
                checked = at;
            }
            let (end, mut used) = ((at + CHUNK).min(text.len() - 1), 0);
            while at < end {
                let entry = self.ascii[usize::from(bytes[at])];
                if (entry.written[3] != 0) & (entry.stands_alone | bytes[at + 1].is_ascii()) {
                    chunk[used % (4 * CHUNK)..][..4].copy_from_slice(&entry.written);
                    used += if entry.collapses & after_space {
                        0
                    } else {
                        usize::from(entry.written[3])
                    };
                    (at, after_space) = (at + 1, entry.collapses);
                    continue;
                }
                let len = (bytes[at].leading_ones() as usize).max(1);
                let Some(four) = bytes[at..].first_chunk::<4>() else {
                    break;
                };
                if self.may_change(&bytes[at..]) {
                    break;
                }
                chunk[used % (4 * CHUNK)..][..4].copy_from_slice(four);
                (at, used, after_space) = (at + len, used + len, false);
            }
            *out += simdutf8::basic::from_utf8(&chunk[..used]).expect("whole characters");
            if at < text.len() {
                at += self.step(&text[at..], &mut after_space, |part| *out += part);
            }
        }
    }

    #[inline(always)]
    fn may_change(&self, text: &[u8]) -> bool {
        let is_shielded = |trie: &Trie| trie.longest(trie.root(), text).is_some();
        text[0] == b' ' || self.charsmap.has_rule(text) || self.shielded.as_ref().is_some_and(is_shielded)
    }
}
