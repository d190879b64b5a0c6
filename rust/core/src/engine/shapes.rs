//! How many bytes of a piece each token stands for, so that where it came from follows from its ID.
//!
//! A token's *width* is never more than what it stands for in any piece, and tokens do not overlap. So if the widths of
//! a piece's tokens add up to its length, each is exact. A token for which there is no such bound has no width.

use crate::byte_alphabet::{self, fallback_byte};
use crate::spec::{Model, PieceKind, Spec};

#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    /// Zero for none.
    pub width: u8,
    /// `count_blanks` of its spelling, if it has a width and the tokenizer trims offsets.
    pub blanks: [u8; 2],
}

pub(crate) struct Shapes {
    by_index: Vec<Shape>,
    /// The tokenizer trims blanks from offsets.
    pub(super) trims: bool,
}

impl Shapes {
    pub fn new(spec: &Spec) -> Self {
        let trims = !spec.framing.trims.is_empty();
        let has_unused = matches!(&spec.model, Model::SentencePiece(model) if model.kinds.contains(&PieceKind::Unused));
        // sentencepiece takes an unused token apart again, and its parts then overlap.
        let end = if has_unused { 0 } else { spec.vocab.end() };
        let spells_bytes = spec.spells_bytes();
        let shape = |index: u32| {
            let spelling = spec.vocab.get(index)?;
            let width = width(spec, spells_bytes, index, spelling)?.try_into().ok()?;
            let mut blanks = [0; 2];
            if trims {
                let [leading, trailing] = count_blanks(str::from_utf8(spelling).ok()?);
                blanks = [leading.try_into().ok()?, trailing.try_into().ok()?];
            }
            Some(Shape { width, blanks })
        };
        let by_index = (0..end).map(|index| shape(index).unwrap_or_default()).collect();
        Self { by_index, trims }
    }

    #[inline(always)]
    pub(super) fn get(&self, index: u32) -> Shape {
        self.by_index.get(index as usize).copied().unwrap_or_default()
    }
}

fn width(spec: &Spec, spells_bytes: bool, index: u32, spelling: &[u8]) -> Option<usize> {
    let is_unknown = |unk: Option<u32>| unk == Some(index);
    match &spec.model {
        Model::Ranks => Some(spelling.len()),
        Model::Bpe(model) if is_unknown(model.unk) => None,
        Model::Bpe(model) if model.byte_fallback => {
            // tokenizers also counts the fallback bytes of an affix, or of a letter of the byte alphabet.
            let is_plain = !spells_bytes && model.prefix.is_empty() && model.suffix.is_empty();
            is_plain.then(|| fallback_byte(spelling).map_or(spelling.len(), |_| 1))
        }
        Model::Bpe(model) => {
            let bare = spelling.strip_prefix(model.prefix.as_bytes()).unwrap_or(spelling);
            let bare = bare.strip_suffix(model.suffix.as_bytes()).unwrap_or(bare);
            let letters = || bare.iter().filter(|&&byte| byte & 0xC0 != 0x80).count();
            Some(if spells_bytes { letters() } else { bare.len() })
        }
        Model::WordPiece(model) if is_unknown(Some(model.unk)) => None,
        Model::WordPiece(_) if spec.departures.gguf_model => {
            Some(spelling.strip_prefix("▁".as_bytes()).unwrap_or(spelling).len())
        }
        Model::WordPiece(model) => Some(spelling.strip_prefix(model.prefix.as_bytes()).unwrap_or(spelling).len()),
        // Each fallback byte stands for all of a run of unknown characters.
        Model::Unigram(model) if is_unknown(model.unk) || fallback_byte(spelling).is_some() => None,
        Model::Unigram(_) => Some(spelling.len()),
        Model::SentencePiece(model) => match model.kinds[index as usize] {
            PieceKind::Normal | PieceKind::UserDefined => Some(spelling.len()),
            PieceKind::Byte => Some(1),
            _ => None,
        },
    }
}

/// How many blanks a spelling starts with, and ends with.
pub(crate) fn count_blanks(spelling: &str) -> [u32; 2] {
    let is_blank = |&c: &char| c == byte_alphabet::letter(b' ') || c.is_whitespace();
    let leading = spelling.chars().take_while(is_blank).count();
    let trailing = spelling.chars().rev().take_while(is_blank).count();
    [leading as u32, trailing as u32]
}
