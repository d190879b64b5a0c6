//! Stages that are put off until the cache has missed.
//!
//! Where a table of cuts divides text just as some stages would, the cache can be keyed on the text that they have not
//! yet seen, a *raw* piece. They then run only on the few pieces that are new.

use crate::normalize::BertWords;
use crate::spec::{Metaspace, Model, Normalizer, PreTokenizer, PrependScheme, SPACE_MARK, Spec};
use crate::split::CutTable;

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
        let marked = |drops_blanks| Some(Self::Marked(MarkedWords { drops_blanks }));
        match (&spec.model, &spec.normalizers[..], &spec.pre_tokenizers[..]) {
            (Model::WordPiece(_), [Normalizer::BertNormalizer(rules)], [PreTokenizer::BertPreTokenizer]) => {
                Some(Self::Bert(BertWords::new(*rules)))
            }
            (Model::Unigram(_), _, [PreTokenizer::WhitespaceSplit, METASPACE]) => marked(true),
            (Model::Unigram(_), _, [METASPACE]) => marked(false),
            _ => None,
        }
    }

    pub fn cuts(&self) -> CutTable {
        match self {
            Self::Bert(words) => words.cuts(),
            Self::Marked(words) => CutTable::new(|_, after| words.starts_word(after)),
        }
    }
}

/// `Metaspace`, which starts each word with a space mark. Text is cut before each blank, so a piece has at most one, at
/// its start. A piece with none starts a text, and `Metaspace` gives it a mark all the same.
#[derive(Clone, Copy)]
pub(crate) struct MarkedWords {
    /// `WhitespaceSplit` comes first.
    drops_blanks: bool,
}

impl MarkedWords {
    #[inline]
    fn starts_word(self, byte: u8) -> bool {
        byte == b' ' || self.drops_blanks && (b'\t'..=b'\r').contains(&byte)
    }

    /// The words of a raw piece, each with its mark. `marked` is working memory.
    pub fn split<'a>(self, raw: &str, marked: &'a mut String) -> impl Iterator<Item = &'a str> {
        marked.clear();
        let mut put = |text: &str| {
            if !text.starts_with(SPACE_MARK) {
                marked.push(SPACE_MARK);
            }
            *marked += text;
        };
        if self.drops_blanks {
            for part in raw.split_whitespace() {
                put(part);
            }
        } else if let Some(rest) = raw.strip_prefix(' ') {
            marked.push(SPACE_MARK);
            *marked += rest;
        } else {
            put(raw);
        }
        let mut rest = marked.as_str();
        std::iter::from_fn(move || {
            let mark_len = SPACE_MARK.len_utf8();
            let next_mark = rest.get(mark_len..)?.find(SPACE_MARK);
            let word;
            (word, rest) = rest.split_at(next_mark.map_or(rest.len(), |at| mark_len + at));
            Some(word)
        })
    }

    /// For a piece that is at most one word: where that starts in the piece, and how many bytes its mark adds. The mark
    /// stands for the character at that start.
    #[inline]
    pub fn plain_word(self, raw: &[u8]) -> Option<(usize, usize)> {
        let blanks = usize::from(self.starts_word(raw[0]));
        let is_plain = |word: &str| !word.contains(|c: char| c == SPACE_MARK || c.is_whitespace());
        if !raw.is_ascii() && !str::from_utf8(&raw[blanks..]).is_ok_and(is_plain) {
            return None;
        }
        let mark_len = SPACE_MARK.len_utf8();
        Some(if self.drops_blanks {
            (blanks, mark_len)
        } else {
            (0, mark_len - blanks)
        })
    }
}
