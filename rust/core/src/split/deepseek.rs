//! DeepSeek's three splits in one pass: groups of digits, runs of kana and ideographs, then words inside what is left.

use super::classes::{BLANK, EASTERN, LETTER, MARK, NUMBER, SYMBOL, class_of};
use super::window::{Window, before_first, fill, run_starts};
use super::{Grammar, scan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DeepSeek {
    pub digit_group: usize,
}

impl DeepSeek {
    pub const PUBLISHED: Self = Self { digit_group: 3 };
}

/// The third pattern's match at the start of `text`. It cannot see past the stretch that the first two splits made:
/// the characters that are not digits and whose `EASTERN` bit equals `kind`.
fn third_pattern(text: &str, kind: u8) -> Option<usize> {
    let inside = |class: u8| class & (NUMBER | EASTERN) == kind;
    let first = text.chars().next()?;
    if first.is_ascii_punctuation() {
        let letters = text.bytes().skip(1).take_while(u8::is_ascii_alphabetic).count();
        if letters > 0 {
            return Some(1 + letters);
        }
    }
    let is_prefix = !scan::is_newline(first) && class_of(first) & (LETTER | MARK | SYMBOL) == 0;
    let start = if is_prefix { first.len_utf8() } else { 0 };
    let letters = scan::run(&text[start..], |class| inside(class) && class & (LETTER | MARK) != 0);
    if letters > 0 {
        return Some(start + letters);
    }
    let tail: &[u8] = if kind == EASTERN { b"" } else { b"\r\n" };
    scan::spaced_run(text, |class| inside(class) && class & SYMBOL != 0, tail).or_else(|| {
        let blanks = Some(scan::blanks(text)).filter(|blanks| !blanks.is_empty())?;
        let followed = text[blanks.len()..].starts_with(|c| inside(class_of(c)));
        scan::through_last_newline(blanks).or_else(|| Some(scan::all_but_last_blank(blanks, followed)))
    })
}

impl Grammar for DeepSeek {
    fn first_piece(self, text: &str) -> usize {
        let kind = text.chars().next().map_or(0, class_of) & (NUMBER | EASTERN);
        if kind == NUMBER {
            return scan::digits(text, self.digit_group);
        }
        // What no pattern matches, such as control characters, is a piece too.
        third_pattern(text, kind).unwrap_or_else(|| {
            let ends_unmatched = |&(at, c): &(usize, char)| {
                class_of(c) & (NUMBER | EASTERN) != kind
                    || class_of(c) & (LETTER | MARK | SYMBOL | BLANK) != 0
                    || third_pattern(&text[at..], kind).is_some()
            };
            text.char_indices()
                .find(ends_unmatched)
                .map_or(text.len(), |(at, _)| at)
        })
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, _text: &[u8]) -> u64 {
        let letter = (w.letter() | w.mark) & !w.eastern;
        let symbol = w.symbol & !w.eastern;
        let solid = w.valid & !(w.blank | w.number | w.eastern);
        let tail = fill(symbol << 1, w.newline);
        let symbols = run_starts(symbol) & !(w.space << 1);
        let after_symbol = fill((symbols & !w.non_ascii) << 1, letter & !w.non_ascii);
        let words = run_starts(letter & !after_symbol) & !((w.blank & !w.newline) << 1);
        let blanks = w.blank_starts(w.blank & !tail, w.newline, solid, false);
        let starts = symbols | words | run_starts(w.eastern) | w.digit_starts(self.digit_group) | blanks | w.end;
        // Rare characters are left to `first_piece`.
        starts & before_first(solid & !letter & !symbol | w.eastern & !(w.letter() | w.mark))
    }
}
