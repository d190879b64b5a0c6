//! sentencepiece's decoder.

use super::utf8::{Invalid, release};
use crate::byte_alphabet::fallback_byte;
use crate::error::Result;
use crate::normalize::{Path, SentencePieceRules};
use crate::spec::{PieceKind, SPACE_MARK, SentencePiece};
use crate::view::{Buffer, View};

pub struct PieceDecoder {
    denormalizer: Option<SentencePieceRules>,
}

impl PieceDecoder {
    pub fn new(model: &SentencePiece) -> Result<Self> {
        let rules = model.denormalizer.as_ref().filter(|rules| !rules.charsmap.is_empty());
        Ok(Self {
            denormalizer: rules
                .map(|rules| SentencePieceRules::new(rules, false, &[]))
                .transpose()?,
        })
    }

    /// Whether the text is rewritten after a `PieceJoiner` has made it.
    pub fn denormalizes(&self) -> bool {
        self.denormalizer.is_some()
    }

    pub fn decode<'a>(&self, model: &SentencePiece, pieces: impl Iterator<Item = (PieceKind, &'a str)>) -> String {
        let (mut text, mut joiner) = (String::new(), PieceJoiner::new(model));
        pieces.for_each(|piece| joiner.push(model, piece, &mut text));
        joiner.end_bytes(&mut text);
        let Some(denormalizer) = &self.denormalizer else {
            return text;
        };
        let mut out = Buffer::default();
        denormalizer.apply(View::new(&text), Path::Fast, &mut out);
        out.text
    }
}

/// Turns pieces into text, one at a time.
pub struct PieceJoiner {
    /// The text is still empty, and a space here would be the dummy one.
    strips_space: bool,
    /// The start of a character.
    bytes: Vec<u8>,
}

impl PieceJoiner {
    pub fn new(model: &SentencePiece) -> Self {
        let rules = &model.normalizer;
        Self {
            strips_space: rules.add_dummy_prefix || rules.remove_extra_whitespaces,
            bytes: Vec::new(),
        }
    }

    #[inline]
    pub fn push(&mut self, model: &SentencePiece, (kind, mut piece): (PieceKind, &str), text: &mut String) {
        if kind == PieceKind::Byte {
            self.bytes.extend(fallback_byte(piece.as_bytes()));
            self.strips_space = false;
            return release(&mut self.bytes, Invalid::EachByte, false, text);
        }
        self.end_bytes(text);
        if kind == PieceKind::Control {
            return;
        }
        if let Some(rest) = piece.strip_prefix(SPACE_MARK).filter(|_| self.strips_space) {
            (piece, self.strips_space) = (rest, model.normalizer.remove_extra_whitespaces);
        }
        let len = text.len();
        match kind {
            PieceKind::Unknown => *text += &model.unk_surface,
            _ => text.extend(piece.chars().map(|c| if c == SPACE_MARK { ' ' } else { c })),
        }
        self.strips_space &= text.len() == len;
    }

    #[inline]
    pub fn end_bytes(&mut self, text: &mut String) {
        if !self.bytes.is_empty() {
            release(&mut self.bytes, Invalid::EachByte, true, text);
        }
    }
}
