//! BERT's normalizer, and the same fused with BERT's split for the fast path.

use std::sync::atomic::{AtomicU32, Ordering};

use unicode_categories::UnicodeCategories;
use unicode_normalization_alignments::UnicodeNormalization;
use unicode_normalization_alignments::char::{canonical_combining_class, decompose_canonical};

use super::llama_cpp;
use super::printable::{is_printable, printable_len};
use crate::interrupt::paced;
use crate::spec::BertRules;
use crate::split::WordEnds;
use crate::view::{Buffer, View};

pub(crate) fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || !c.is_ascii() && c.is_punctuation()
}

pub(super) fn is_ideograph(c: char) -> bool {
    matches!(
        c as u32,
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x2_0000..=0x2_A6DF | 0x2_A700..=0x2_B81F
            | 0x2_B920..=0x2_CEAF | 0x2_F800..=0x2_FA1F
    )
}

impl BertRules {
    pub(super) fn strips_accents(self) -> bool {
        self.strip_accents.unwrap_or(self.lowercase)
    }

    /// The steps before the accents are stripped.
    fn clean(self, c: char, mut put: impl FnMut(char)) {
        match c {
            '\t' | '\n' | '\r' if self.clean_text => put(' '),
            _ if self.clean_text && (c == '\u{FFFD}' || c.is_other()) => {}
            _ if self.clean_text && c.is_whitespace() => put(' '),
            _ if self.handle_chinese_chars && is_ideograph(c) => {
                put(' ');
                put(c);
                put(' ');
            }
            _ => put(c),
        }
    }

    /// The steps after the text is decomposed.
    fn finish(self, c: char, mut put: impl FnMut(char)) {
        match c {
            _ if self.strips_accents() && !c.is_ascii() && c.is_mark_nonspacing() => {}
            _ if self.lowercase => {
                for lower in c.to_lowercase() {
                    put(lower);
                }
            }
            _ => put(c),
        }
    }

    /// All the steps, for a character alone.
    fn expand(self, c: char, mut put: impl FnMut(char)) {
        if let Some(marks) = self.llama_cpp {
            return llama_cpp::expand(self, marks, c, put);
        }
        self.clean(c, |c| {
            if self.strips_accents() {
                decompose_canonical(c, |part| self.finish(part, &mut put));
            } else {
                self.finish(c, &mut put);
            }
        });
    }

    fn expanded(self, c: char) -> Vec<char> {
        let mut result = Vec::new();
        self.expand(c, |part| result.push(part));
        result
    }

    pub(super) fn apply(self, source: View, out: &mut Buffer) {
        if self.llama_cpp.is_some() {
            for (at, c) in paced(source.text.char_indices()) {
                self.expand(c, |c| out.put_char(c, source, at));
            }
            return;
        }
        let mut cleaned = Buffer::default();
        for (at, c) in paced(source.text.char_indices()) {
            self.clean(c, |c| cleaned.put_char(c, source, at));
        }
        let mut source = cleaned.view();
        let mut decomposed = Buffer::default();
        if self.strips_accents() {
            decomposed.put_changes(source, paced(source.text.chars()).nfd());
            source = decomposed.view();
        }
        for (at, c) in paced(source.text.char_indices()) {
            self.finish(c, |c| out.put_char(c, source, at));
        }
    }
}

/// Normalizes and splits short stretches of raw text, so that the cache can be keyed on text as it comes.
///
/// The normalizer works on each character alone, except that decomposition sorts marks. Nearly all of those are then
/// stripped. The others are `IRREGULAR`, and text with one goes the plain way.
pub struct BertWords {
    rules: BertRules,
    /// For each character seen so far: its action in the high 8 bits, and the character that it becomes in the low 24.
    actions: Box<[AtomicU32; 1 << 16]>,
}

/// It becomes one character, which is part of a word.
const JOIN: u32 = 1;
/// It becomes one character, which is a word.
const PUNCTUATION: u32 = 2;
/// The same, with a space on each side.
const IDEOGRAPH: u32 = 3;
/// It becomes white space.
const BREAK: u32 = 4;
const DROP: u32 = 5;
/// It becomes several characters.
const EXPAND: u32 = 6;
/// What it becomes may be sorted among its neighbours, or would change if it were normalized again.
const IRREGULAR: u32 = 7;

impl BertWords {
    pub fn new(rules: BertRules) -> Self {
        let actions: Box<[AtomicU32]> = (0..1 << 16).map(|_| AtomicU32::new(0)).collect();
        Self {
            rules,
            actions: actions.try_into().expect("collected at this length"),
        }
    }

    pub(crate) fn word_ends(&self) -> WordEnds {
        WordEnds {
            at_ideographs: self.rules.handle_chinese_chars,
        }
    }

    #[inline]
    fn action(&self, c: char) -> (u32, char) {
        let slot = self.actions.get(c as usize);
        let mut packed = slot.map_or(0, |slot| slot.load(Ordering::Relaxed));
        if packed == 0 {
            packed = self.find_action(c);
            if let Some(slot) = slot {
                slot.store(packed, Ordering::Relaxed);
            }
        }
        (packed >> 24, char::from_u32(packed & 0xFF_FFFF).unwrap_or(c))
    }

    #[cold]
    fn find_action(&self, c: char) -> u32 {
        let rules = self.rules;
        let result = rules.expanded(c);
        let sorts_marks = rules.strips_accents() && rules.llama_cpp.is_none();
        let may_move = |&part: &char| sorts_marks && canonical_combining_class(part) != 0;
        let is_final = |&part: &char| rules.expanded(part) == [part];
        let (action, c) = match result[..] {
            [] => (DROP, c),
            [' ', inner, ' '] if rules.expanded(inner) == result => (IDEOGRAPH, inner),
            _ if result.iter().any(may_move) || !result.iter().all(is_final) => (IRREGULAR, c),
            [only] => (action_of_normalized(only), only),
            _ => (EXPAND, c),
        };
        action << 24 | c as u32
    }

    /// Normalizes, unless a character is irregular, and says whether it did. `split` finds in the result, and in any
    /// part of it, just the words that the pre-tokenizer would.
    pub(crate) fn normalize(&self, source: View, out: &mut Buffer) -> bool {
        out.clear();
        let mut rest = source;
        while !rest.text.is_empty() {
            let ascii_len = printable_len(rest.text.as_bytes());
            let start = out.text.len();
            out.copy(rest.slice(0..ascii_len));
            if self.rules.lowercase {
                out.text[start..].make_ascii_lowercase();
            }
            rest = rest.after(ascii_len);
            let Some(len) = self.normalize_some(rest, out) else {
                return false;
            };
            rest = rest.after(len);
        }
        true
    }

    /// Normalizes the start of a text, up to where ASCII takes over, and gives its length. `None` if it is irregular.
    #[inline]
    fn normalize_some(&self, source: View, out: &mut Buffer) -> Option<usize> {
        const CHUNK: usize = 64;
        // No character grows to over three times its length, which a Hangul syllable reaches.
        const ROOM: usize = 4 * CHUNK;
        let bytes = source.text.as_bytes();
        let mut written = [0; ROOM];
        let mut origins = [0; ROOM];
        let mut used = 0;
        let mut end = 0;
        for (at, c) in source.text.char_indices() {
            let is_ascii_run = || bytes[at..].first_chunk::<4>().is_some_and(|four| four.is_ascii());
            if at >= CHUNK || is_printable(c as u32) && is_ascii_run() {
                break;
            }
            let start = used;
            let (action, mapped) = self.action(c);
            if action <= IDEOGRAPH
                && mapped == c
                && let Some(four) = bytes[at..].first_chunk::<4>()
            {
                // Most characters stay. Spaces are written around each, and are kept only around an ideograph.
                let spaces = usize::from(action == IDEOGRAPH);
                written[used] = b' ';
                written[used + spaces..][..4].copy_from_slice(four);
                used += spaces + c.len_utf8();
                written[used] = b' ';
                used += spaces;
            } else {
                let mut put = |c: char| used += c.encode_utf8(&mut written[used..]).len();
                match action {
                    IRREGULAR => return None,
                    DROP => {}
                    EXPAND | IDEOGRAPH => self.rules.expand(c, put),
                    _ => put(mapped),
                }
            }
            if source.is_tracked() {
                origins[start..used].fill(at as u16);
            }
            end = at + c.len_utf8();
        }
        out.put_mapped(&written[..used], source, &origins);
        Some(end)
    }

    /// Whether a piece, less its leading space, is one word in which each character keeps its length in bytes.
    #[inline]
    pub(crate) fn is_plain_word(&self, raw: &[u8]) -> bool {
        str::from_utf8(raw).is_ok_and(|raw| {
            raw.chars().all(|c| {
                let (action, mapped) = self.action(c);
                let is_alone = matches!(action, PUNCTUATION | IDEOGRAPH) && c.len_utf8() == raw.len();
                (action == JOIN || is_alone) && mapped.len_utf8() == c.len_utf8()
            })
        })
    }

    /// Calls `found` with each normalized word of `raw`. `word` is working memory.
    #[inline]
    pub fn split(&self, raw: &[u8], word: &mut String, mut found: impl FnMut(&[u8])) {
        let mut lowered = [0; 32];
        match raw.strip_prefix(b" ").unwrap_or(raw) {
            [] => {}
            // Most new pieces are one short word of ASCII.
            ascii if ascii.len() <= lowered.len() && ascii.iter().all(u8::is_ascii_alphanumeric) => {
                lowered[..ascii.len()].copy_from_slice(ascii);
                if self.rules.lowercase {
                    lowered.make_ascii_lowercase();
                }
                found(&lowered[..ascii.len()]);
            }
            _ => {
                let raw = simdutf8::basic::from_utf8(raw).expect("a piece is UTF-8");
                self.split_any(raw, word, |word| found(word.as_bytes()));
            }
        }
    }

    fn split_any(&self, raw: &str, word: &mut String, mut found: impl FnMut(&str)) {
        word.clear();
        let mut act = |action: u32, c: char| {
            if action != JOIN && !word.is_empty() {
                found(word);
                word.clear();
            }
            match action {
                JOIN => word.push(c),
                PUNCTUATION | IDEOGRAPH => found(c.encode_utf8(&mut [0; 4])),
                _ => {}
            }
        };
        if !raw.is_ascii() && paced(raw.chars()).any(|c| self.action(c).0 == IRREGULAR) {
            let mut normalized = Buffer::default();
            self.rules.apply(View::new(raw), &mut normalized);
            for c in paced(normalized.text.chars()) {
                act(action_of_normalized(c), c);
            }
        } else {
            for c in paced(raw.chars()) {
                match self.action(c) {
                    (DROP, _) => {}
                    (EXPAND, _) => self.rules.expand(c, |c| act(action_of_normalized(c), c)),
                    (action, c) => act(action, c),
                }
            }
        }
        act(BREAK, ' ');
    }
}

fn action_of_normalized(c: char) -> u32 {
    match c {
        _ if c.is_whitespace() => BREAK,
        _ if is_punctuation(c) => PUNCTUATION,
        _ => JOIN,
    }
}
