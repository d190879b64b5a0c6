//! o200k's pattern as llama.cpp runs it: only ASCII letters have a case, and a mark is punctuation.

use super::classes::{LETTER, class_of};
use super::o200k::O200k;
use super::rules::Rules;
use super::window::Window;
use super::{Grammar, scan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AsciiCased(pub Rules);

impl AsciiCased {
    fn word(self, text: &str, start: usize) -> Option<usize> {
        let letters_end = |from: usize, is_excluded: fn(&char) -> bool| {
            let len = text[from..].find(|c| class_of(c) & LETTER == 0 || is_excluded(&c));
            len.map_or(text.len(), |len| from + len)
        };
        let capitals = letters_end(start, char::is_ascii_lowercase);
        let mut end = letters_end(capitals, char::is_ascii_uppercase);
        if end == capitals {
            // With no small letter, the word ends at its last caseless one, and the capitals after that are left.
            let kept = text[start..end].trim_end_matches(|c: char| c.is_ascii_uppercase());
            if !kept.is_empty() {
                end = start + kept.len();
            }
        }
        let suffix = self.0.contractions.find(&text.as_bytes()[end..]);
        (end > start).then(|| end + suffix.unwrap_or(0))
    }
}

impl Grammar for AsciiCased {
    fn first_piece(self, text: &str) -> usize {
        let Self(rules) = self;
        self.word(text, scan::word_prefix(text))
            .or_else(|| Some(scan::digits(text, rules.digit_group)).filter(|&len| len > 0))
            .or_else(|| scan::spaced_run(text, scan::is_other, rules.tail.bytes()))
            .unwrap_or_else(|| rules.lines.first_piece(text))
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, text: &[u8]) -> u64 {
        let reclassified = Window {
            upper: w.upper & !w.non_ascii,
            lower: w.lower & !w.non_ascii,
            caseless: w.letter() & w.non_ascii,
            mark: 0,
            ..*w
        };
        O200k::<false>(self.0).boundaries(&reclassified, text)
    }
}
