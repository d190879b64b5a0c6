//! sentencepiece's normalizer: map characters, then trim, collapse and mark the spaces.

use super::Path;
use super::charsmap::Charsmap;
use crate::error::Result;
use crate::interrupt::Pace;
use crate::spec::{Algorithm, Departures, SPACE_MARK, TextRules};
use crate::trie::Trie;
use crate::view::{Buffer, View};

/// Bytes that are mapped at a time, and room for what they become.
const CHUNK: usize = 256;
const WRITTEN: usize = 4 * CHUNK;

pub(crate) struct SentencePieceRules {
    charsmap: Charsmap,
    /// User-defined pieces, which are never mapped.
    shielded: Option<Trie>,
    space: &'static str,
    dummy_before: bool,
    dummy_after: bool,
    dummy: Dummy,
    trims: bool,
    /// What each ASCII byte becomes when another follows it.
    ascii: [Ascii; 256],
}

/// Which stretches of text between added tokens get the dummy space, in a model that has one.
#[derive(Clone, Copy)]
pub(crate) enum Dummy {
    Each,
    /// Only one that starts the caller's text.
    First,
    /// Those that become more than spaces.
    WithWords,
}

impl Dummy {
    pub fn of(departures: Departures, algorithm: Algorithm) -> Self {
        if departures.dummy_at_start_only {
            Self::First
        } else if departures.gguf_model && algorithm == Algorithm::Unigram {
            Self::WithWords
        } else {
            Self::Each
        }
    }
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
            dummy: Dummy::Each,
            trims: rules.remove_extra_whitespaces,
            ascii: [Ascii::default(); 256],
        };
        for byte in 0..0x80 {
            if shielded.iter().all(|piece| piece.first() != Some(&byte)) {
                this.ascii[usize::from(byte)] = this.describe(byte);
            }
        }
        Ok(this)
    }

    pub fn with_dummy(self, dummy: Dummy) -> Self {
        Self { dummy, ..self }
    }

    fn wants_dummy(&self, source: View) -> bool {
        match self.dummy {
            Dummy::Each => true,
            Dummy::First => source.starts_at_origin(),
            Dummy::WithWords => self.has_word(source.text),
        }
    }

    fn has_word(&self, mut text: &str) -> bool {
        let mut pace = Pace::default();
        while !text.is_empty() {
            pace.step();
            let (mapped, len) = self.map_first(text);
            if mapped.contains(|c| c != ' ') {
                return true;
            }
            text = &text[len..];
        }
        false
    }

    fn describe(&self, byte: u8) -> Ascii {
        let text = char::from(byte).to_string();
        let (mapped, _) = self.map_first(&text);
        if mapped.len() != 1 || self.charsmap.goes_on(byte, 0x7F) {
            return Ascii::default();
        }
        let bytes = if mapped == " " { self.space } else { mapped }.as_bytes();
        let mut written = [0, 0, 0, bytes.len() as u8];
        written[..bytes.len()].copy_from_slice(bytes);
        Ascii {
            written,
            collapses: mapped == " " && self.trims,
            stands_alone: !self.charsmap.goes_on(byte, 0xFF),
        }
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

    pub fn apply(&self, source: View, path: Path, out: &mut Buffer) {
        let text = source.text;
        let mut at = 0;
        let mut pace = Pace::default();
        while self.trims
            && let (" ", len) = self.map_first(&text[at..])
        {
            pace.step();
            at += len;
        }
        if at == text.len() {
            return;
        }
        if self.dummy_before && self.wants_dummy(source) {
            out.put(self.space, source, at);
        }
        match path {
            Path::Plain => self.map_plainly(source.after(at), out),
            _ if self.only_marks_spaces(source) => out.copy_marking_spaces(source, SPACE_MARK),
            _ if source.is_tracked() => self.map_quickly::<true>(source.after(at), out),
            _ => self.map_quickly::<false>(source.after(at), out),
        }
        if self.trims {
            out.truncate(out.text.trim_end_matches(self.space).len());
        }
        if self.dummy_after {
            out.put(self.space, source, text.len() - 1);
        }
    }

    /// With no rule to be shielded from, a user-defined token matters only to spans, which cover all of it.
    fn only_marks_spaces(&self, source: View) -> bool {
        let shields_spans = self.shielded.is_some() && source.is_tracked();
        self.charsmap.is_empty() && !self.trims && self.space != " " && !shields_spans
    }

    /// One step of the general way: writes what the text at `at` becomes, and gives the bytes used up.
    #[inline(always)]
    fn step(&self, source: View, at: usize, after_space: &mut bool, out: &mut Buffer) -> usize {
        let start = out.text.len();
        let (mut mapped, len) = self.map_first(&source.text[at..]);
        if *after_space {
            mapped = mapped.trim_start_matches(' ');
        }
        for part in mapped.split_inclusive(|_| true) {
            out.put(if part == " " { self.space } else { part }, source, at);
            *after_space = self.trims && part == " ";
        }
        out.extend_spans(start, source.spans.of(at..at + len).1);
        len
    }

    fn map_plainly(&self, source: View, out: &mut Buffer) {
        let mut after_space = self.trims;
        let mut at = 0;
        let mut pace = Pace::default();
        while at < source.text.len() {
            pace.step();
            at += self.step(source, at, &mut after_space, out);
        }
    }

    /// Equals `map_plainly`, but has no branch on ASCII text.
    fn map_quickly<const TRACKED: bool>(&self, source: View, out: &mut Buffer) {
        let mut written = [0; WRITTEN + 4];
        let mut origins = [0; WRITTEN + 4];
        let origins: &mut [u16] = if TRACKED { &mut origins } else { &mut [] };
        let mut after_space = self.trims;
        let mut at = 0;
        while at < source.text.len() {
            let rest = source.after(at);
            let (read, used) = self.map_chunk::<TRACKED>(rest.text.as_bytes(), &mut after_space, &mut written, origins);
            out.put_mapped(&written[..used], rest, origins);
            at += read;
            if read < CHUNK && at < source.text.len() {
                at += self.step(source, at, &mut after_space, out);
            }
        }
    }

    /// Maps about `CHUNK` bytes, or up to a character that needs the general way. Gives the bytes read and written.
    #[inline(never)]
    fn map_chunk<const TRACKED: bool>(
        &self,
        bytes: &[u8],
        after_space: &mut bool,
        written: &mut [u8; WRITTEN + 4],
        origins: &mut [u16],
    ) -> (usize, usize) {
        let mut is_after_space = *after_space;
        let mut at = 0;
        let mut used = 0;
        while at < CHUNK && at < bytes.len() {
            if TRACKED {
                origins[used % WRITTEN..][..4].fill(at as u16);
            }
            let entry = self.ascii[usize::from(bytes[at])];
            if entry.written[3] != 0 && (entry.stands_alone | bytes.get(at + 1).is_none_or(u8::is_ascii)) {
                written[used % WRITTEN..][..4].copy_from_slice(&entry.written);
                let is_dropped = entry.collapses & is_after_space;
                used += if is_dropped { 0 } else { usize::from(entry.written[3]) };
                at += 1;
                is_after_space = entry.collapses;
                continue;
            }
            let Some(four) = bytes[at..].first_chunk::<4>() else {
                break;
            };
            if self.may_change(&bytes[at..]) {
                break;
            }
            written[used % WRITTEN..][..4].copy_from_slice(four);
            let len = (four[0].leading_ones() as usize).max(1);
            used += len;
            at += len;
            is_after_space = false;
        }
        *after_space = is_after_space;
        (at, used)
    }

    #[inline(always)]
    fn may_change(&self, text: &[u8]) -> bool {
        let is_shielded = |trie: &Trie| trie.longest(trie.root(), text).is_some();
        text[0] == b' ' || self.charsmap.has_rule(text) || self.shielded.as_ref().is_some_and(is_shielded)
    }
}
