//! Turns pieces into tokens. Nothing here knows about the cache.

pub(crate) mod bpe;
pub(crate) mod unigram;
pub(crate) mod wordpiece;

use std::ops::Range;

use bpe::Bpe;
use unigram::Unigram;
use wordpiece::WordPiece;

use crate::byte_alphabet::fallback_piece;
use crate::error::Result;
use crate::raw_words::RawWords;
use crate::stored::stored;
use crate::vocab::Vocab;

/// A token's index in the vocabulary, and the bytes of the piece that it stands for.
#[derive(Clone, Debug)]
pub struct Token {
    pub index: u32,
    pub range: Range<usize>,
}

/// A piece's bytes. What follows them in memory may come along, so that a short piece can be read at a fixed width.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    and_after: &'a [u8],
    len: usize,
}

impl<'a> Piece<'a> {
    #[inline(always)]
    pub fn within(text: &'a [u8], range: Range<usize>) -> Self {
        Self {
            and_after: &text[range.start..],
            len: range.len(),
        }
    }

    #[inline(always)]
    pub fn bytes(self) -> &'a [u8] {
        &self.and_after[..self.len]
    }

    /// Sixteen bytes that start with the piece, if it is ASCII and no longer. `None` too if memory ends before that.
    #[inline(always)]
    pub fn as_short_ascii(self) -> Option<&'a [u8; 16]> {
        let bytes = self.and_after.first_chunk()?;
        let high_bits = u128::from_le_bytes(*bytes) & u128::from_le_bytes([0x80; 16]);
        (self.len <= high_bits.trailing_zeros() as usize / 8).then_some(bytes)
    }

    #[inline(always)]
    pub fn strip_prefix(self, prefix: &[u8]) -> Option<Self> {
        (self.bytes().starts_with(prefix)).then(|| Self::within(self.and_after, prefix.len()..self.len))
    }
}

impl<'a> From<&'a [u8]> for Piece<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::within(bytes, 0..bytes.len())
    }
}

pub enum Model {
    Bpe(Box<Bpe>),
    WordPiece(WordPiece),
    Unigram(Box<Unigram>),
}
stored!(
    enum Model {
        Bpe(model),
        WordPiece(model),
        Unigram(model),
    }
);

#[derive(Default)]
pub struct Scratch {
    bpe: bpe::Scratch,
    lattice: unigram::Lattice,
    word: String,
    marked: Vec<u8>,
}

/// The tokens of several pieces.
#[derive(Default)]
pub struct Resolved {
    pub ids: Vec<u32>,
    /// Where each piece's tokens are in `ids`.
    pub places: Vec<Range<usize>>,
    /// See `Unigram::encode_for_cache`; zero for the other models.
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
pub(crate) fn as_text(piece: &[u8]) -> &str {
    simdutf8::basic::from_utf8(piece).expect("a piece is UTF-8")
}

impl Model {
    /// Encodes each piece alone. No piece is empty. With `raw`, each is first made into words.
    pub(crate) fn encode_pieces<'a>(
        &self,
        pieces: impl ExactSizeIterator<Item = Piece<'a>>,
        raw: Option<&RawWords>,
        vocab: &Vocab,
        scratch: &mut Scratch,
        out: &mut Resolved,
    ) -> Result<()> {
        out.reset(pieces.len());
        if let Self::Bpe(bpe) = self {
            return bpe.encode_pieces(pieces, vocab, &mut scratch.bpe, out);
        }
        let Scratch {
            lattice, word, marked, ..
        } = scratch;
        let index = |token: Token| token.index;
        for (nth, piece) in pieces.map(Piece::bytes).enumerate() {
            let ids = &mut out.ids;
            let start = ids.len();
            match (self, raw) {
                (Self::WordPiece(model), Some(RawWords::Bert(words))) => {
                    words.split(piece, word, |word| model.encode(word, ids, index));
                }
                (Self::WordPiece(model), _) => model.encode(piece, ids, index),
                (Self::Unigram(model), Some(RawWords::Marked(words))) => {
                    words.split(piece, marked, |word| model.encode(word, lattice, ids, index))?;
                }
                (Self::Unigram(model), _) if !model.is_running() => model.encode(piece, lattice, ids, index)?,
                (Self::Unigram(model), _) if piece.len() <= Unigram::LONGEST_CACHED => {
                    out.tolerances[nth] = model.encode_for_cache(piece, lattice, ids)?;
                }
                // A tolerance of zero leaves the piece to the running search.
                (Self::Unigram(_) | Self::Bpe(_), _) => {}
            }
            out.places[nth] = start..out.ids.len();
        }
        Ok(())
    }

    /// The model, if it is one whose split of a piece depends on the text before it.
    #[inline]
    pub fn running(&self) -> Option<&Unigram> {
        match self {
            Self::Unigram(model) if model.is_running() => Some(model),
            _ => None,
        }
    }

    /// The plain way: one whole word, with each token's place in it.
    pub fn tokens(&self, piece: &[u8], vocab: &Vocab, out: &mut Vec<Token>) -> Result<()> {
        match self {
            Self::Bpe(bpe) => bpe.tokens(piece, vocab, out),
            Self::WordPiece(model) => {
                model.encode(piece, out, |token| token);
                Ok(())
            }
            Self::Unigram(model) if model.is_running() => {
                model.encode_running(piece, &mut unigram::Running::default(), &mut Vec::new(), out, |token| {
                    token
                })
            }
            Self::Unigram(model) => model.encode(piece, &mut Default::default(), out, |token| token),
        }
    }
}

/// The tokens `<0x00>` to `<0xFF>`, as far as the vocabulary has them.
pub struct FallbackBytes {
    tokens: [Option<u32>; 256],
}
stored!(FallbackBytes { tokens });

impl FallbackBytes {
    pub fn new(vocab: &Vocab) -> Self {
        Self {
            tokens: std::array::from_fn(|byte| vocab.find(fallback_piece(byte as u8))),
        }
    }

    pub fn is_in_range(&self, end: u32) -> bool {
        self.tokens.iter().flatten().all(|&index| index < end)
    }

    pub fn is_complete(&self) -> bool {
        self.tokens.iter().all(Option::is_some)
    }

    /// `None` unless every byte has a token.
    pub fn spell(&self, bytes: &[u8]) -> Option<impl DoubleEndedIterator<Item = u32>> {
        let tokens = bytes.iter().map(|&byte| self.tokens[usize::from(byte)]);
        tokens.clone().all(|token| token.is_some()).then(|| tokens.flatten())
    }
}
