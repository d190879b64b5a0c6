//! The pattern of o200k, Llama 4, Tekken and Kimi: like cl100k's, but a word is capitals and then small letters.
//!
//! Caseless letters and marks count as both. Marks count as punctuation too, once a run of that has begun.

use super::classes::{
    CASELESS, CLASSES, CLASSES_WITH_HAN, EASTERN, LETTER, LOWER, MARK, Table, UPPER, class_of, is_han,
};
use super::rules::{Contractions, Rules};
use super::window::{Window, before_first, below, bit, bits, fill, only_if, run_starts};
use super::{Grammar, scan};

/// With `HAN_APART`, a run of the Han script is a piece, and no word holds any of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct O200k<const HAN_APART: bool>(pub Rules);

impl<const HAN_APART: bool> O200k<HAN_APART> {
    /// The longest run of characters that have one of `classes`, and may be in a word.
    #[inline]
    fn letters(text: &str, classes: u8) -> usize {
        let is_letter = |class: u8| class & classes != 0 && !(HAN_APART && class & EASTERN != 0);
        text.find(|c| !is_letter(Self::table()[c as usize]))
            .unwrap_or(text.len())
    }

    fn word(self, text: &str, start: usize) -> Option<usize> {
        const EITHER: u8 = CASELESS | MARK;
        let capitals = start + Self::letters(&text[start..], UPPER | EITHER);
        let mut end = capitals + Self::letters(&text[capitals..], LOWER | EITHER);
        if end == capitals {
            // With no small letter, the word ends at its last caseless one, and the capitals after that are left.
            let kept = text[..end].trim_end_matches(|c| class_of(c) & UPPER != 0).len();
            if text[..kept].ends_with(|c| class_of(c) & EITHER != 0) {
                end = kept;
            }
        }
        let suffix = self.0.contractions.find(&text.as_bytes()[end..]);
        (end > start).then(|| end + suffix.unwrap_or(0))
    }
}

impl<const HAN_APART: bool> Grammar for O200k<HAN_APART> {
    #[inline(always)]
    fn table() -> &'static Table {
        if HAN_APART { CLASSES_WITH_HAN } else { CLASSES }
    }

    fn first_piece(self, text: &str) -> usize {
        let Self(rules) = self;
        if HAN_APART && text.starts_with(is_han) {
            return text.find(|c| !is_han(c)).unwrap_or(text.len());
        }
        let starts_word = text.starts_with(|c| class_of(c) & (LETTER | MARK) != 0);
        self.word(text, if starts_word { 0 } else { scan::word_prefix(text) })
            .or_else(|| Some(scan::digits(text, rules.digit_group)).filter(|&len| len > 0))
            .or_else(|| scan::spaced_run(text, scan::is_other, rules.tail.bytes()))
            .unwrap_or_else(|| rules.lines.first_piece(text))
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, text: &[u8]) -> u64 {
        let Self(rules) = self;
        let han = only_if(HAN_APART, w.eastern);
        let either = (w.caseless | w.mark) & !han;
        let letter = w.upper | w.lower | either;
        let other = w.valid & !w.blank & !letter & !w.number & !han;
        let tail = rules.tail.after(other, w);
        let other = other & !tail;
        let others = run_starts(other) & !(w.space << 1);
        let prefixed = w.next_char(others) | (w.blank & !w.newline) << 1;
        let small = w.lower | fill(w.lower << 1, either);
        let words = run_starts(letter) & !prefixed | w.upper & small << 1;
        let blanks = rules.lines.starts(w.blank & !tail, w);
        let mut starts = others | words | run_starts(han) | w.digit_starts(rules.digit_group) | blanks | w.end;

        for at in bits(w.upper & (either & !small) << 1) {
            let after_capitals = bit(at + (w.upper >> at).trailing_ones() as usize);
            if after_capitals & !letter != 0 {
                starts |= bit(at);
            }
        }
        // A mark inside punctuation changes the class of what follows: that piece is left to `first_piece`.
        let mut settled = before_first(w.mark & other << 1 & !prefixed);
        // So is a number, symbol or mark of Han, which belongs to whichever run reaches it.
        settled &= before_first(han & !w.caseless);
        let after_words = only_if(rules.contractions != Contractions::None, letter << 1);
        for at in bits(w.apostrophe & after_words) {
            let Some(len) = rules.contractions.find(&text[at..]) else {
                continue;
            };
            starts = starts & (below(at) | !below(at + len)) | bit(at + len);
            if bit(at + len) & (letter | w.apostrophe) != 0 {
                // The masks took the contraction for the start of the next word.
                settled &= below(at + len + 1);
                break;
            }
        }
        starts & settled
    }
}
