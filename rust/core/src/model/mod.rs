//! Turns pieces into tokens. Nothing here knows about the cache.

pub(crate) mod bpe;
pub(crate) mod trie;
pub(crate) mod unigram;
pub(crate) mod wordpiece;

use std::ops::Range;

use bpe::Bpe;
use unigram::Unigram;
use wordpiece::WordPiece;

use crate::byte_alphabet::fallback_piece;
use crate::error::Result;
use crate::normalize::BertWords;
use crate::vocab::Vocab;

/// A token's index in the vocabulary, and the bytes of the piece that it stands for.
#[derive(Clone, Debug)]
pub struct Token {
    pub index: u32,
    pub range: Range<usize>,
}

pub enum Model {
    Bpe(Box<Bpe>),
    /// With `BertWords`, the pieces given to `encode_pieces` are raw text, to be normalized and split first.
    WordPiece(WordPiece, Option<BertWords>),
    Unigram(Box<Unigram>),
}

#[derive(Default)]
pub struct Scratch {
    bpe: bpe::Scratch,
    lattice: Vec<unigram::Best>,
    word: String,
}

/// The tokens of several pieces.
#[derive(Default)]
pub struct Resolved {
    pub ids: Vec<u32>,
    /// Where each piece's tokens are in `ids`.
    pub places: Vec<Range<usize>>,
    /// See `Unigram::tolerance`; zero for the other models.
    pub tolerances: Vec<u8>,
}

impl Resolved {
    pub fn reset(&mut self, pieces: usize) {
        self.ids.clear();
        self.places.resize(pieces, 0..0);
        self.tolerances.clear();
        self.tolerances.resize(pieces, 0);
    }

    #[inline]
    pub fn ids_of(&self, piece: usize) -> &[u32] {
        &self.ids[self.places[piece].clone()]
    }
}

/// Pieces are cut from a `str`, between characters.
#[inline]
fn as_text(piece: &[u8]) -> &str {
    simdutf8::basic::from_utf8(piece).expect("a piece is UTF-8")
}

impl Model {
    /// Encodes each piece alone. No piece is empty.
    pub fn encode_pieces<'a>(
        &self,
        pieces: impl ExactSizeIterator<Item = &'a [u8]>,
        vocab: &Vocab,
        scratch: &mut Scratch,
        out: &mut Resolved,
    ) -> Result<()> {
        out.reset(pieces.len());
        if let Self::Bpe(bpe) = self {
            return bpe.encode_pieces(pieces, vocab, &mut scratch.bpe, out);
        }
        let index = |token: Token| token.index;
        for (nth, piece) in pieces.enumerate() {
            let (start, ids) = (out.ids.len(), &mut out.ids);
            match self {
                Self::WordPiece(model, None) => model.encode(piece, ids, index),
                Self::WordPiece(model, Some(words)) => {
                    words.split(as_text(piece), &mut scratch.word, |word| {
                        model.encode(word.as_bytes(), ids, index)
                    });
                }
                Self::Unigram(model) if !model.is_running() => model.encode(piece, &mut scratch.lattice, ids, index)?,
                Self::Unigram(model) if piece.len() <= Unigram::LONGEST_CACHED => {
                    model.encode(piece, &mut scratch.lattice, ids, index)?;
                    out.tolerances[nth] = Unigram::tolerance(&scratch.lattice);
                }
                // A tolerance of zero leaves the piece to the running search.
                Self::Unigram(_) | Self::Bpe(_) => {}
            }
            out.places[nth] = start..out.ids.len();
        }
        Ok(())
    }

    /// The plain way: one whole word, with each token's place in it.
    pub fn tokens(&self, piece: &[u8], vocab: &Vocab, out: &mut Vec<Token>) -> Result<()> {
        match self {
            Self::Bpe(bpe) => bpe.tokens(piece, vocab, out),
            Self::WordPiece(model, _) => {
                model.encode(piece, out, |token| token);
                Ok(())
            }
            Self::Unigram(model) if model.is_running() => {
                model.encode_running(piece, &mut unigram::Running::default(), &mut Vec::new(), out, |token| {
                    token
                })
            }
            Self::Unigram(model) => model.encode(piece, &mut Vec::new(), out, |token| token),
        }
    }
}

/// The tokens `<0x00>` to `<0xFF>`, as far as the vocabulary has them.
pub struct FallbackBytes([Option<u32>; 256]);

impl FallbackBytes {
    pub fn new(vocab: &Vocab) -> Self {
        Self(std::array::from_fn(|byte| vocab.find(fallback_piece(byte as u8))))
    }

    pub fn is_complete(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    /// `None` unless every byte has a token.
    pub fn spell(&self, bytes: &[u8]) -> Option<impl DoubleEndedIterator<Item = u32>> {
        let tokens = bytes.iter().map(|&byte| self.0[usize::from(byte)]);
        tokens.clone().all(|token| token.is_some()).then(|| tokens.flatten())
    }
}
