//! The parts of a pattern that vary within a family, each with its scalar form and its mask.

use super::scan;
use super::window::{Window, fill, only_if};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rules {
    pub contractions: Contractions,
    /// The most digits in a piece.
    pub digit_group: usize,
    pub tail: Tail,
    pub lines: Lines,
}

impl Rules {
    pub const CL100K: Self = Self {
        lines: Lines::EndedBeforeText,
        ..Self::LLAMA3
    };
    pub const LLAMA3: Self = Self {
        contractions: Contractions::Folded,
        digit_group: 3,
        tail: Tail::Newlines,
        lines: Lines::Ended,
    };
    pub const QWEN: Self = Self {
        digit_group: 1,
        ..Self::LLAMA3
    };
    pub const O200K: Self = Self {
        tail: Tail::NewlinesAndSlashes,
        ..Self::LLAMA3
    };
}

/// The spellings of `'s|'t|'re|'ve|'m|'ll|'d` that match. Each has those of the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Contractions {
    None,
    Lower,
    /// `'[sS]`
    EitherCase,
    /// `(?i:'s)`, which matches U+017F too, the long s.
    Folded,
}

impl Contractions {
    /// The length of the contraction that starts `text`.
    #[inline]
    pub fn find(self, text: &[u8]) -> Option<usize> {
        let rest = text.strip_prefix(b"'").filter(|_| self != Self::None)?;
        let any_case = self >= Self::EitherCase;
        let letter = |at: usize| {
            rest.get(at)
                .map(|byte| if any_case { byte.to_ascii_lowercase() } else { *byte })
        };
        match (letter(0)?, letter(1)) {
            (b's' | b't' | b'm' | b'd', _) => Some(2),
            (b'r' | b'v', Some(b'e')) | (b'l', Some(b'l')) => Some(3),
            (0xC5, Some(0xBF)) if self == Self::Folded => Some(3),
            _ => None,
        }
    }
}

/// What a run of punctuation takes after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tail {
    None,
    /// `[\r\n]*`
    Newlines,
    /// `[\r\n/]*`
    NewlinesAndSlashes,
}

impl Tail {
    pub fn bytes(self) -> &'static [u8] {
        match self {
            Self::None => b"",
            Self::Newlines => b"\r\n",
            Self::NewlinesAndSlashes => b"\r\n/",
        }
    }

    /// The tails of the runs of `punctuation`.
    #[inline(always)]
    pub fn after(self, punctuation: u64, w: &Window) -> u64 {
        let firsts = punctuation << 1 & only_if(self != Self::None, w.newline);
        fill(firsts, w.newline | only_if(self == Self::NewlinesAndSlashes, w.slash))
    }
}

/// What comes before `\s+(?!\S)|\s+`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lines {
    /// Nothing: a newline is a blank like any other.
    Ignored,
    /// `\s*[\r\n]`: the last newline in a run of blanks ends a piece.
    Ended,
    /// `\s+$|\s*[\r\n]`: the same, but blanks that end the text are one piece.
    EndedBeforeText,
}

impl Lines {
    /// `text` starts with a blank.
    pub fn first_piece(self, text: &str) -> usize {
        let blanks = scan::blanks(text);
        let followed = blanks.len() < text.len();
        scan::through_last_newline(blanks)
            .filter(|_| self == Self::Ended || self == Self::EndedBeforeText && followed)
            .unwrap_or_else(|| scan::all_but_last_blank(blanks, followed))
    }

    /// Where pieces start in the runs of `blank`.
    #[inline(always)]
    pub fn starts(self, blank: u64, w: &Window) -> u64 {
        let newline = only_if(self != Self::Ignored, w.newline);
        w.blank_starts(blank, newline, w.valid & !w.blank, self == Self::EndedBeforeText)
    }
}
