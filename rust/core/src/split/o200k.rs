//! The pattern of o200k, Llama 4 and Tekken: like cl100k's, but a word is capitals and then small letters.
//!
//! Caseless letters and marks count as both. Marks count as punctuation too, once a run of that has begun.

use super::classes::{CASELESS, LETTER, LOWER, MARK, UPPER, class_of};
use super::window::{Window, before_first, below, bit, bits, fill, run_starts};
use super::{Grammar, scan};

#[derive(Clone, Copy, Debug)]
pub struct O200k {
    /// 1 or 3.
    pub digit_group: u8,
    /// A word keeps an `'s` or the like that follows it.
    pub contractions: bool,
}

impl O200k {
    fn word(self, text: &str, start: usize) -> Option<usize> {
        const EITHER: u8 = CASELESS | MARK;
        let capitals = start + scan::run(&text[start..], |class| class & (UPPER | EITHER) != 0);
        let mut end = capitals + scan::run(&text[capitals..], |class| class & (LOWER | EITHER) != 0);
        if end == capitals {
            // With no small letter, the word ends at its last caseless one, and the capitals after that are left.
            let kept = text[..end].trim_end_matches(|c| class_of(c) & UPPER != 0).len();
            if text[..kept].ends_with(|c| class_of(c) & EITHER != 0) {
                end = kept;
            }
        }
        let suffix = scan::contraction(&text.as_bytes()[end..], true).filter(|_| self.contractions);
        (end > start).then(|| end + suffix.unwrap_or(0))
    }
}

impl Grammar for O200k {
    fn first_piece(self, text: &str) -> usize {
        let starts_word = text.starts_with(|c| class_of(c) & (LETTER | MARK) != 0);
        self.word(text, if starts_word { 0 } else { scan::word_prefix(text) })
            .or_else(|| Some(scan::digits(text, self.digit_group)).filter(|&len| len > 0))
            .or_else(|| scan::spaced_run(text, scan::is_other, b"\r\n/"))
            .unwrap_or_else(|| {
                let blanks = scan::blanks(text);
                scan::through_last_newline(blanks)
                    .unwrap_or_else(|| scan::all_but_last_blank(blanks, blanks.len() < text.len()))
            })
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, text: &[u8]) -> u64 {
        let either = w.caseless | w.mark;
        let letter = w.upper | w.lower | either;
        let solid = w.valid & !w.blank;
        let other = solid & !letter & !w.number;
        let tail = fill(other << 1 & w.newline, w.newline | w.slash);
        let other = other & !tail;
        let others = run_starts(other) & !(w.space << 1);
        let prefixed = w.next_char(others) | (w.blank & !w.newline) << 1;
        let small = w.lower | fill(w.lower << 1, either);
        let words = run_starts(letter) & !prefixed | w.upper & small << 1;
        let blanks = w.blank_starts(w.blank & !tail, w.newline, solid, false);
        let mut starts = others | words | w.digit_starts(self.digit_group) | blanks | w.end;

        for at in bits(w.upper & (either & !small) << 1) {
            let after_capitals = bit(at + (w.upper >> at).trailing_ones() as usize);
            if after_capitals & !letter != 0 {
                starts |= bit(at);
            }
        }
        // A mark inside punctuation changes the class of what follows: that piece is left to `first_piece`.
        let mut settled = before_first(w.mark & other << 1 & !prefixed);
        let after_words = if self.contractions { letter << 1 } else { 0 };
        for at in bits(w.apostrophe & after_words) {
            let Some(len) = scan::contraction(&text[at..], true) else {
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
