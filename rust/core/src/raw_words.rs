//! Stages that are put off until the cache has missed.
//!
//! Where text can be cut just as some stages would cut it, the cache can be keyed on the text that they have not
//! yet seen, a *raw* piece. They then run only on the few pieces that are new.

use crate::error::Result;
use crate::interrupt::paced;
use crate::normalize::BertWords;
use crate::spec::{Metaspace, Model, Normalizer, PreTokenizer, PrependScheme, SPACE_MARK, Spec};
use crate::split::{Batch, Blanks, Cutter, Taken};

pub(crate) enum RawWords {
    /// BERT's normalizer and pre-tokenizer.
    Bert(BertWords),
    /// The pre-tokenizers of a Unigram model that came from SentencePiece.
    Marked(MarkedWords),
}

impl RawWords {
    pub fn new(spec: &Spec) -> Option<Self> {
        const METASPACE: PreTokenizer = PreTokenizer::Metaspace(Metaspace {
            replacement: SPACE_MARK,
            prepend_scheme: PrependScheme::Always,
            split: true,
        });
        let marked = |blanks| Some(Self::Marked(MarkedWords(blanks)));
        match (&spec.model, &spec.normalizers[..], &spec.pre_tokenizers[..]) {
            (Model::WordPiece(_), [Normalizer::BertNormalizer(rules)], [PreTokenizer::BertPreTokenizer]) => {
                Some(Self::Bert(BertWords::new(*rules)))
            }
            (Model::Unigram(_), _, [PreTokenizer::WhitespaceSplit, METASPACE]) => marked(Blanks::Runs),
            (Model::Unigram(_), _, [METASPACE]) => marked(Blanks::Spaces),
            _ => None,
        }
    }
}

impl Cutter for RawWords {
    #[inline]
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken {
        match self {
            Self::Bert(words) => words.word_ends().cut(text, batch),
            Self::Marked(MarkedWords(blanks)) => blanks.cut(text, batch),
        }
    }
}

/// `Metaspace`, which starts each word with a space mark. With `Blanks::Runs`, `WhitespaceSplit` comes first.
///
/// A piece with a word has at most one ASCII blank, at its start. One with none starts a text, and `Metaspace` gives it a
/// mark all the same.
#[derive(Clone, Copy)]
pub(crate) struct MarkedWords(Blanks);

impl MarkedWords {
    /// Calls `found` with each word of a raw piece, mark and all. `marked` is working memory.
    #[inline]
    pub fn split(self, raw: &[u8], marked: &mut Vec<u8>, mut found: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut with_mark = |word: &[u8]| {
            marked.clear();
            marked.extend_from_slice(SPACE_MARK.encode_utf8(&mut [0; 4]).as_bytes());
            marked.extend_from_slice(word);
            found(marked)
        };
        let has_blank = self.0.has(raw[0]);
        let rest = &raw[usize::from(has_blank)..];
        if is_plain(rest) && rest.first().is_some_and(|&byte| !self.0.has(byte)) {
            return with_mark(rest);
        }
        let rest = simdutf8::basic::from_utf8(rest).expect("a piece is UTF-8");
        // A mark in the text starts a word too, and `Metaspace` puts no second one before it.
        let mut split_at_marks = |text: &str| {
            for word in paced(text.split(SPACE_MARK)) {
                with_mark(word.as_bytes())?;
            }
            Ok(())
        };
        match self.0 {
            Blanks::Spaces if has_blank => split_at_marks(rest),
            Blanks::Spaces => split_at_marks(rest.strip_prefix(SPACE_MARK).unwrap_or(rest)),
            Blanks::Runs => {
                for part in paced(rest.split_whitespace()) {
                    split_at_marks(part.strip_prefix(SPACE_MARK).unwrap_or(part))?;
                }
                Ok(())
            }
        }
    }

    /// For a piece that is one word: where that starts in the piece, and how many bytes its mark adds. The mark stands
    /// for the character at that start.
    #[inline(always)]
    pub fn layout(self, first_byte: u8) -> (usize, usize) {
        let blanks = usize::from(self.0.has(first_byte));
        match self.0 {
            Blanks::Runs => (blanks, SPACE_MARK.len_utf8()),
            Blanks::Spaces => (0, SPACE_MARK.len_utf8() - blanks),
        }
    }
}

/// Whether some UTF-8 has no space mark, and no white space beyond ASCII.
#[inline]
pub(crate) fn is_plain(text: &[u8]) -> bool {
    let starts_blank_or_mark = |at: usize| match text[at..] {
        [..0xC2, ..] => false,
        [0xC2, second, ..] => second == 0x85 || second == 0xA0,
        [0xE1, 0x9A, 0x80, ..] | [0xE3, 0x80, 0x80, ..] => true,
        [0xE2, 0x80, ..=0x8A | 0xA8 | 0xA9 | 0xAF, ..] | [0xE2, 0x81, 0x9F, ..] | [0xE2, 0x96, 0x81, ..] => true,
        _ => false,
    };
    // A first test with no branch, which vectorizes. Kana and ideographs pass it.
    let is_suspect = |&[first, second]: &[u8; 2]| {
        (first == 0xC2) | (first == 0xE1) | (first == 0xE2) | (first == 0xE3) & (second == 0x80)
    };
    text.is_ascii()
        || !text.array_windows().fold(false, |any, pair| any | is_suspect(pair))
        || !(0..text.len()).any(starts_blank_or_mark)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn just_the_blanks_and_the_mark_are_not_plain() {
        for c in '\u{80}'..=char::MAX {
            let is_blank_or_mark = c.is_whitespace() || c == SPACE_MARK;
            assert_ne!(
                is_plain(c.encode_utf8(&mut [0; 4]).as_bytes()),
                is_blank_or_mark,
                "{c:?}"
            );
        }
    }
}
