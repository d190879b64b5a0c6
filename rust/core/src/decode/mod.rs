//! From IDs back to text.
//!
//! A byte-level vocabulary's text is its tokens' bytes, end to end. Every other decoder is a `Flow`, which takes one
//! token at a time, and `mid_text` remembers what it made of each. Whole and streamed decoding share both.

mod block;
mod byte_run;
mod chain;
mod flow;
mod handover;
mod limits;
mod mid_text;
mod rewrite;
mod sentencepiece;
mod skip;
mod stage;
mod stream;
mod utf8;

use std::sync::Arc;

use block::Block;
use flow::Flow;
use handover::End;
use mid_text::MidText;
pub use skip::Skip;
pub use stream::StreamDecoder;

use crate::error::{Error, Result, unsupported};
use crate::interrupt;
use crate::spec::Spec;
use crate::tokens::Tokens;
use crate::vocab::SLACK;

/// IDs that are decoded between two looks at whether to stop.
const STRIDE: usize = 1 << 12;

/// A tokenizer's decoder. A clone shares every table.
#[derive(Clone)]
pub struct Decoding {
    tokens: Tokens,
    /// `None` if the text is the tokens' bytes.
    text: Option<Arc<TextDecoder>>,
}

struct TextDecoder {
    /// As it is before the first token.
    flow: Flow,
    mid_text: MidText,
}

impl Decoding {
    pub(crate) fn new(spec: &Spec, tokens: Tokens) -> Result<Self> {
        if tokens.decodes_to_bytes() {
            return Ok(Self { tokens, text: None });
        }
        let decoder = TextDecoder {
            flow: Flow::new(spec)?,
            mid_text: MidText::new(&spec.vocab),
        };
        Ok(Self {
            tokens,
            text: Some(Arc::new(decoder)),
        })
    }

    /// The same decoder and its tables, for `tokens` that `Tokens::with_added` made from this one's.
    pub fn with_tokens(&self, tokens: Tokens) -> Self {
        Self {
            tokens,
            text: self.text.clone(),
        }
    }

    /// The text of `ids`, if the vocabulary holds it as it is. Many programs decode a token at a time.
    #[inline]
    pub fn find(&self, ids: &[u32], skip: Skip) -> Option<&[u8]> {
        match (ids, &self.text) {
            (&[id], None) if !skip.skips(&self.tokens, id) => self.tokens.bytes(id),
            _ => None,
        }
    }

    /// Appends the text of `ids`. It is UTF-8, unless `Tokens::decodes_to_bytes`.
    pub fn decode_into(&self, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        out.reserve(5 * ids.len());
        let Some(decoder) = &self.text else {
            return by_strides(ids, |ids| self.copy_bytes(ids, skip, out));
        };
        let mut flow = decoder.flow.clone();
        by_strides(ids, |ids| {
            decoder.mid_text.extend(&mut flow, &self.tokens, ids, skip, out)
        })?;
        flow.end(End::Text, out)
    }

    pub fn decode(&self, ids: &[u32], skip: Skip) -> Result<String> {
        let mut bytes = Vec::new();
        self.decode_into(ids, skip, &mut bytes)?;
        Ok(utf8::into_text(bytes))
    }

    /// For each token, the index in the decoded text of the first character that it has a byte of.
    pub fn token_starts(&self, ids: &[u32]) -> Result<Vec<usize>> {
        if !self.tokens.decodes_to_bytes() {
            return Err(unsupported!(
                "decode_with_offsets needs a byte-level vocabulary: use encode_with_offsets"
            ));
        }
        let starts_char = |byte: &u8| byte & 0xC0 != 0x80;
        let mut starts = Vec::with_capacity(ids.len());
        let mut chars = 0usize;
        for &id in ids {
            let bytes = match self.tokens.bytes(id) {
                Some(bytes) => bytes,
                None if self.tokens.is_bare_framing(id) => &[],
                None => return Err(Error::UnknownId(id)),
            };
            let continues_char = !bytes.first().is_none_or(starts_char);
            starts.push(chars.saturating_sub(continues_char.into()));
            chars += bytes.iter().filter(|byte| starts_char(byte)).count();
        }
        Ok(starts)
    }

    /// Appends each token's bytes.
    fn copy_bytes(&self, mut ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        let surfaces = self.tokens.surfaces();
        let arena = &surfaces.arena[..];
        let spans = match surfaces.sparse_ids() {
            None => &surfaces.spans[..],
            Some(_) => &[],
        };
        let short_surface = |id: u32| {
            let &[start, len] = spans.get(id as usize).filter(|span| span[1] as usize <= SLACK)?;
            Some((*arena[start as usize..].first_chunk::<SLACK>()?, len as usize))
        };
        let overridden = self.tokens.overridden(skip.special);
        let mut block = Block::new();
        loop {
            ids = block.copy(ids, overridden, short_surface, out);
            let Some(&id) = ids.split_off_first() else {
                return Ok(());
            };
            if !skip.skips(&self.tokens, id) {
                out.extend_from_slice(self.tokens.bytes(id).ok_or(Error::UnknownId(id))?);
            }
        }
    }
}

#[inline]
fn by_strides(ids: &[u32], mut decode: impl FnMut(&[u32]) -> Result<()>) -> Result<()> {
    for stride in ids.chunks(STRIDE) {
        decode(stride)?;
        if stride.len() == STRIDE {
            interrupt::check()?;
        }
    }
    Ok(())
}
