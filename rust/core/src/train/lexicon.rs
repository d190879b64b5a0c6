//! The text of each symbol, and the rules on what a merge may make.

use foldhash::HashSet;

use crate::spec::SPACE_MARK;

/// What a token's bytes are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Bytes,
    /// Text in which a run of space marks is a token of its own, as SentencePiece has it.
    Text,
    /// Text with `##` before all but the start of a word.
    WordPiece,
}

pub const CONTINUING: &str = "##";

pub struct Lexicon {
    pub tokens: Vec<Vec<u8>>,
    /// The tokens, and the other names that a new one must not have.
    taken: HashSet<Vec<u8>>,
    spelling: Spelling,
    longest: usize,
}

impl Lexicon {
    pub fn new(tokens: Vec<Vec<u8>>, reserved: &[String], spelling: Spelling, longest: usize) -> Self {
        let taken = tokens
            .iter()
            .cloned()
            .chain(reserved.iter().map(|name| name.clone().into_bytes()))
            .collect();
        Self {
            tokens,
            taken,
            spelling,
            longest,
        }
    }

    /// Makes the next symbol from two others, if the rules allow it.
    pub fn join(&mut self, [left, right]: [u32; 2]) -> bool {
        let prefix = if self.spelling == Spelling::WordPiece {
            CONTINUING.as_bytes()
        } else {
            &[]
        };
        let joined = [
            &self.tokens[left as usize],
            &self.tokens[right as usize][prefix.len()..],
        ]
        .concat();
        let fits = match self.spelling {
            Spelling::Bytes => joined.len() <= self.longest,
            _ => str::from_utf8(joined.strip_prefix(prefix).unwrap_or(&joined)).is_ok_and(|text| {
                let glues_marks = text.chars().take(2).eq([SPACE_MARK; 2]) && !text.ends_with(SPACE_MARK);
                text.chars().count() <= self.longest && !glues_marks
            }),
        };
        if !fits || self.taken.contains(&joined) {
            return false;
        }
        self.taken.insert(joined.clone());
        self.tokens.push(joined);
        true
    }
}
