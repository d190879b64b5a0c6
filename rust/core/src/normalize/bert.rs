//! BERT's normalizer, and the same fused with BERT's split for the fast path.

use std::sync::atomic::{AtomicU32, Ordering};

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::{canonical_combining_class, decompose_canonical};

use crate::aligned::{Buffer, View};
use crate::interrupt::paced;
use crate::spec::BertRules;
use crate::split::Seams;

pub(crate) fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || !c.is_ascii() && c.is_punctuation()
}

fn is_ideograph(c: char) -> bool {
    matches!(
        c as u32,
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x2_0000..=0x2_A6DF | 0x2_A700..=0x2_B81F
            | 0x2_B920..=0x2_CEAF | 0x2_F800..=0x2_FA1F
    )
}

impl BertRules {
    fn strips_accents(self) -> bool {
        self.strip_accents.unwrap_or(self.lowercase)
    }

    /// The steps before the accents are stripped.
    fn clean(self, c: char, mut put: impl FnMut(char)) {
        match c {
            '\t' | '\n' | '\r' if self.clean_text => put(' '),
            _ if self.clean_text && (c == '\u{FFFD}' || c.is_other()) => {}
            _ if self.clean_text && c.is_whitespace() => put(' '),
            _ if self.handle_chinese_chars && is_ideograph(c) => [' ', c, ' '].into_iter().for_each(put),
            _ => put(c),
        }
    }

    /// The steps after the text is decomposed.
    fn finish(self, c: char, mut put: impl FnMut(char)) {
        match c {
            _ if self.strips_accents() && !c.is_ascii() && c.is_mark_nonspacing() => {}
            _ if self.lowercase => c.to_lowercase().for_each(put),
            _ => put(c),
        }
    }

    pub(super) fn apply(self, source: View, out: &mut Buffer) {
        let (mut cleaned, mut decomposed) = (Buffer::default(), Buffer::default());
        paced(source.text.char_indices()).for_each(|(at, c)| self.clean(c, |c| cleaned.put_char(c, source, at)));
        let mut source = cleaned.view();
        if self.strips_accents() {
            decomposed.put_changes(source, paced(source.text.chars()).nfd());
            source = decomposed.view();
        }
        paced(source.text.char_indices()).for_each(|(at, c)| self.finish(c, |c| out.put_char(c, source, at)));
    }
}

/// Normalizes and splits short stretches of raw text, so that the cache can be keyed on text as it comes.
///
/// The normalizer works on each character alone, except that decomposition sorts marks. Nearly all of those are then
/// stripped; text with one of the others goes the plain way.
pub struct BertWords {
    rules: BertRules,
    /// What is known of each character so far: an `Action` above the character that it becomes.
    actions: Box<[AtomicU32; 1 << 16]>,
}

const JOIN: u32 = 1;
const STAND_ALONE: u32 = 2;
const BREAK: u32 = 3;
const DROP: u32 = 4;
const EXPAND: u32 = 5;
const SORT: u32 = 6;

impl BertWords {
    pub fn new(rules: BertRules) -> Self {
        let actions: Box<[AtomicU32]> = (0..1 << 16).map(|_| AtomicU32::new(0)).collect();
        Self {
            rules,
            actions: actions.try_into().expect("collected at this length"),
        }
    }

    /// Joints of raw text where a word ends whatever the normalizer does. One blank stays with what follows it.
    pub(crate) fn seams(&self) -> Seams {
        let is_blank = |byte: u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
        // Every character with one of these first bytes is an ideograph.
        let is_ideograph = |byte: u8| self.rules.handle_chinese_chars && (0xE5..=0xE9).contains(&byte);
        Seams::new(|before, after| match before {
            b' ' => is_blank(after),
            _ => {
                is_blank(before)
                    || is_blank(after)
                    || before.is_ascii_punctuation()
                    || after.is_ascii_punctuation()
                    || is_ideograph(after)
            }
        })
    }

    fn expand(&self, c: char, mut put: impl FnMut(char)) {
        self.rules.clean(c, |c| match self.rules.strips_accents() {
            true => decompose_canonical(c, |c| self.rules.finish(c, &mut put)),
            false => self.rules.finish(c, &mut put),
        });
    }

    #[inline]
    fn action(&self, c: char) -> (u32, char) {
        let slot = self.actions.get(c as usize);
        let mut packed = slot.map_or(0, |slot| slot.load(Ordering::Relaxed));
        if packed == 0 {
            packed = self.find_action(c);
            slot.inspect(|slot| slot.store(packed, Ordering::Relaxed));
        }
        (packed >> 24, char::from_u32(packed & 0xFF_FFFF).unwrap_or(c))
    }

    #[cold]
    fn find_action(&self, c: char) -> u32 {
        let mut result = Vec::new();
        self.expand(c, |c| result.push(c));
        let (action, c) = match result[..] {
            _ if self.rules.strips_accents() && result.iter().any(|&c| canonical_combining_class(c) != 0) => (SORT, c),
            [] => (DROP, c),
            [c] => (plain_action(c), c),
            [' ', c, ' '] => (STAND_ALONE, c),
            _ => (EXPAND, c),
        };
        action << 24 | c as u32
    }

    /// Calls `found` with each normalized word of `raw`. `word` is working memory.
    pub fn split(&self, raw: &str, word: &mut String, mut found: impl FnMut(&str)) {
        word.clear();
        let mut act = |action: u32, c: char| {
            if action != JOIN && !word.is_empty() {
                found(word);
                word.clear();
            }
            match action {
                JOIN => word.push(c),
                STAND_ALONE => found(c.encode_utf8(&mut [0; 4])),
                _ => {}
            }
        };
        if !raw.is_ascii() && paced(raw.chars()).any(|c| self.action(c).0 == SORT) {
            let mut normalized = Buffer::default();
            self.rules.apply(View::new(raw), &mut normalized);
            paced(normalized.text.chars()).for_each(|c| act(plain_action(c), c));
        } else {
            for c in paced(raw.chars()) {
                match self.action(c) {
                    (DROP, _) => {}
                    (EXPAND, _) => self.expand(c, |c| act(plain_action(c), c)),
                    (action, c) => act(action, c),
                }
            }
        }
        act(BREAK, ' ');
    }
}

fn plain_action(c: char) -> u32 {
    match c {
        _ if c.is_whitespace() => BREAK,
        _ if is_punctuation(c) => STAND_ALONE,
        _ => JOIN,
    }
}
