//! The pattern of cl100k, Llama 3 and Qwen: a word takes any one character before it, and punctuation its newlines.

use super::classes::{BLANK, LETTER, MARK, NUMBER};
use super::rules::Rules;
use super::window::{Window, bit, bits, only_if, run_starts};
use super::{Grammar, scan};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cl100k {
    pub rules: Rules,
    pub marks_are_letters: bool,
}

impl Cl100k {
    pub const CL100K: Self = Self::without_marks(Rules::CL100K);
    pub const LLAMA3: Self = Self::without_marks(Rules::LLAMA3);
    pub const QWEN: Self = Self::without_marks(Rules::QWEN);

    const fn without_marks(rules: Rules) -> Self {
        Self {
            rules,
            marks_are_letters: false,
        }
    }
}

impl Grammar for Cl100k {
    fn first_piece(self, text: &str) -> usize {
        let rules = self.rules;
        let letter = if self.marks_are_letters { LETTER | MARK } else { LETTER };
        let is_other = |class: u8| class & (letter | NUMBER | BLANK) == 0;
        let word = |start: usize| {
            let len = scan::run(&text[start..], |class| class & letter != 0);
            (len > 0).then_some(start + len)
        };
        let contraction = rules.contractions.find(text.as_bytes());
        contraction
            .or_else(|| word(scan::word_prefix(text)))
            .or_else(|| word(0))
            .or_else(|| Some(scan::digits(text, rules.digit_group)).filter(|&len| len > 0))
            .or_else(|| scan::spaced_run(text, is_other, rules.tail.bytes()))
            .unwrap_or_else(|| rules.lines.first_piece(text))
    }

    #[inline(always)]
    fn boundaries(self, w: &Window, text: &[u8]) -> u64 {
        let rules = self.rules;
        let letter = w.letter() | only_if(self.marks_are_letters, w.mark);
        let other = w.valid & !w.blank & !letter & !w.number;
        let tail = rules.tail.after(other, w);
        let others = run_starts(other & !tail) & !(w.space << 1);
        let prefixed = w.next_char(others) | (w.blank & !w.newline) << 1;
        let blanks = rules.lines.starts(w.blank & !tail, w);
        let mut starts = others | run_starts(letter) & !prefixed | w.digit_starts(rules.digit_group) | blanks | w.end;
        for at in bits(others & w.apostrophe & letter >> 1) {
            starts |= rules.contractions.find(&text[at..]).map_or(0, |len| bit(at + len));
        }
        starts
    }
}
