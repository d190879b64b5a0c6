//! sentencepiece's decoder.

use std::sync::Arc;

use super::utf8::{Invalid, REPLACEMENT, into_text, release};
use crate::byte_alphabet::fallback_byte;
use crate::error::{Error, Result, invalid, quote};
use crate::normalize::{Path, SentencePieceRules};
use crate::spec::{PieceKind, SPACE_MARK, SentencePiece};
use crate::tokens::Tokens;
use crate::view::{Buffer, View};
use crate::vocab::Vocab;

/// Turns tokens into text, one at a time.
#[derive(Clone)]
pub struct PieceJoiner {
    rules: Arc<Rules>,
    /// The text is still empty, and a space here would be the dummy one.
    strips_space: bool,
    /// The start of a character.
    unfinished: Vec<u8>,
    /// All the text so far, if there is a denormalizer, which needs it whole.
    gathered: Vec<u8>,
}

struct Rules {
    kinds: Vec<PieceKind>,
    unk_surface: String,
    strips_every_space: bool,
    denormalizer: Option<SentencePieceRules>,
}

impl Rules {
    fn token<'a>(&self, tokens: &'a Tokens, id: u32) -> Option<(PieceKind, &'a str)> {
        match tokens.vocab().get_str(id) {
            Some(spelling) => Some((self.kinds[id as usize], spelling)),
            None => Some((PieceKind::UserDefined, tokens.added_spelling(id)?)),
        }
    }
}

impl PieceJoiner {
    /// With `spells_controls`, control and unknown tokens give their spellings, as in llama.cpp.
    pub fn new(model: &SentencePiece, vocab: &Vocab, spells_controls: bool) -> Result<Self> {
        for (id, spelling) in vocab.iter() {
            if model.kinds[id as usize] == PieceKind::Byte && fallback_byte(spelling).is_none() {
                return Err(invalid!(
                    "piece {id} is of the byte type, but {} names no byte",
                    quote(spelling)
                ));
            }
        }
        let denormalizer = match &model.denormalizer {
            Some(rules) if !rules.charsmap.is_empty() => Some(SentencePieceRules::new(rules, false, &[])?),
            _ => None,
        };
        let kind = |&kind: &PieceKind| match kind {
            PieceKind::Control | PieceKind::Unknown if spells_controls => PieceKind::UserDefined,
            other => other,
        };
        let rules = Rules {
            kinds: model.kinds.iter().map(kind).collect(),
            unk_surface: model.unk_surface.clone(),
            strips_every_space: model.normalizer.remove_extra_whitespaces,
            denormalizer,
        };
        Ok(Self {
            strips_space: model.normalizer.add_dummy_prefix || rules.strips_every_space,
            rules: Arc::new(rules),
            unfinished: Vec::new(),
            gathered: Vec::new(),
        })
    }

    pub fn denormalizes(&self) -> bool {
        self.rules.denormalizer.is_some()
    }

    pub fn push(&mut self, tokens: &Tokens, id: u32, out: &mut Vec<u8>) -> Result<()> {
        let (kind, mut spelling) = self.rules.token(tokens, id).ok_or(Error::UnknownId(id))?;
        let text = if self.denormalizes() { &mut self.gathered } else { out };
        if kind == PieceKind::Byte {
            self.unfinished.extend(fallback_byte(spelling.as_bytes()));
            self.strips_space = false;
            release_into(&mut self.unfinished, false, text);
            return Ok(());
        }
        release_into(&mut self.unfinished, true, text);
        if kind == PieceKind::Control {
            return Ok(());
        }
        if self.strips_space
            && let Some(rest) = spelling.strip_prefix(SPACE_MARK)
        {
            spelling = rest;
            self.strips_space = self.rules.strips_every_space;
        }
        let len = text.len();
        if kind == PieceKind::Unknown {
            text.extend_from_slice(self.rules.unk_surface.as_bytes());
        } else {
            for c in spelling.chars() {
                let c = if c == SPACE_MARK { ' ' } else { c };
                text.extend(c.encode_utf8(&mut [0; 4]).bytes());
            }
        }
        self.strips_space &= text.len() == len;
        Ok(())
    }

    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let Some(denormalizer) = &self.rules.denormalizer else {
            return release_into(&mut self.unfinished, true, out);
        };
        let mut text = std::mem::take(&mut self.gathered);
        release_into(&mut self.unfinished, true, &mut text);
        let mut denormalized = Buffer::default();
        denormalizer.apply(View::new(&into_text(text)), Path::Fast, &mut denormalized);
        out.extend_from_slice(denormalized.text.as_bytes());
    }

    #[inline]
    pub fn is_at_rest(&self) -> bool {
        !self.strips_space && self.unfinished.is_empty() && !self.denormalizes()
    }

    pub fn put_at_rest(&mut self) {
        self.unfinished.clear();
    }

    pub fn fallback_byte(&self, tokens: &Tokens, id: u32) -> Option<u8> {
        match self.rules.token(tokens, id)? {
            (PieceKind::Byte, spelling) => fallback_byte(spelling.as_bytes()),
            _ => None,
        }
    }

    /// Writes a whole run of byte tokens.
    pub fn write_bytes(run: &[u8], out: &mut Vec<u8>) {
        for chunk in run.utf8_chunks() {
            out.extend_from_slice(chunk.valid().as_bytes());
            for _ in chunk.invalid() {
                out.extend_from_slice(REPLACEMENT.as_bytes());
            }
        }
    }
}

#[inline]
fn release_into(bytes: &mut Vec<u8>, is_end: bool, text: &mut Vec<u8>) {
    if !bytes.is_empty() {
        release(bytes, Invalid::EachByte, is_end, |part| {
            text.extend_from_slice(part.as_bytes())
        });
    }
}
