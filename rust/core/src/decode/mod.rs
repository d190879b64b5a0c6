//! From IDs back to text.

mod chain;
mod flow;
mod sentencepiece;
mod stream;
mod utf8;

use std::sync::Arc;

use chain::Step;
use sentencepiece::PieceDecoder;
pub use stream::StreamDecoder;

use crate::error::{Error, Result, unsupported};
use crate::interrupt::paced;
use crate::spec::{Model, PieceKind, SentencePiece, Spec};
use crate::tokens::Tokens;
use crate::vocab::{SLACK, Vocab};

#[derive(Clone, Copy, Debug, Default)]
pub struct Skip {
    pub special: bool,
    /// IDs that no token has, which are otherwise an error.
    pub unknown: bool,
}

/// A tokenizer's decoder. A clone shares every table.
#[derive(Clone)]
pub struct Decoding {
    tokens: Tokens,
    method: Arc<Method>,
}

enum Method {
    /// The text is the tokens' bytes, end to end.
    Bytes,
    Chain(Vec<Step>),
    JoinWithSpaces,
    SentencePiece(Box<PieceDecoder>, Box<SentencePiece>),
}

impl Decoding {
    pub(crate) fn new(spec: &Spec, tokens: Tokens) -> Result<Self> {
        let method = match (&spec.model, spec.decoders.as_deref()) {
            _ if tokens.decodes_to_bytes() => Method::Bytes,
            (Model::SentencePiece(model), _) => {
                Method::SentencePiece(PieceDecoder::new(model)?.into(), model.clone().into())
            }
            (_, Some(decoders)) => Method::Chain(decoders.iter().map(Step::new).collect::<Result<_>>()?),
            (_, None) => Method::JoinWithSpaces,
        };
        Ok(Self {
            tokens,
            method: Arc::new(method),
        })
    }

    /// The same decoder and its tables, for `tokens` that `Tokens::with_added` made from this one's.
    pub fn with_tokens(&self, tokens: Tokens) -> Self {
        Self {
            tokens,
            method: self.method.clone(),
        }
    }

    /// Appends the text of `ids`. It is UTF-8, unless `decodes_to_bytes`.
    pub fn decode_into(&self, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        if self.tokens.decodes_to_bytes()
            && !skip.special
            && !self.tokens.shadows()
            && self.tokens.vocab().sparse_ids().is_none()
        {
            return self.copy_bytes(ids, skip, out);
        }
        let mut kept = Vec::with_capacity(ids.len());
        for &id in paced(ids) {
            kept.extend(self.is_decoded(id, skip)?.then_some(id));
        }
        let tokens = || {
            paced(&kept)
                .filter_map(|&id| self.tokens.spelling(id))
                .collect::<Vec<_>>()
        };
        match &*self.method {
            Method::Chain(steps) => {
                let parts = steps.iter().try_fold(tokens(), |tokens, step| step.apply(tokens))?;
                parts.iter().for_each(|part| out.extend(part.bytes()));
            }
            Method::JoinWithSpaces => out.extend(tokens().join(" ").bytes()),
            Method::SentencePiece(decoder, model) => {
                out.extend(
                    decoder
                        .decode(model, paced(&kept).map(|&id| self.piece(model, id)))
                        .bytes(),
                );
            }
            _ => paced(&kept)
                .filter_map(|&id| self.tokens.bytes(id))
                .for_each(|bytes| out.extend(bytes)),
        }
        Ok(())
    }

    /// Whether an ID has a part in the text, and is not skipped.
    #[inline]
    fn is_decoded(&self, id: u32, skip: Skip) -> Result<bool> {
        match self.tokens.contains(id) {
            true => Ok(!(skip.special && self.tokens.is_special(id))),
            false if skip.unknown => Ok(false),
            false => Err(Error::UnknownId(id)),
        }
    }

    /// `id` is a known one.
    #[inline]
    fn piece<'a>(&'a self, model: &SentencePiece, id: u32) -> (PieceKind, &'a str) {
        match self.tokens.vocab().get_str(id) {
            Some(piece) => (model.kinds[id as usize], piece),
            None => (
                PieceKind::UserDefined,
                str::from_utf8(self.tokens.bytes(id).unwrap_or_default()).unwrap_or_default(),
            ),
        }
    }

    pub fn decode(&self, ids: &[u32], skip: Skip) -> Result<String> {
        let mut bytes = Vec::new();
        self.decode_into(ids, skip, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// For each token, the index in the decoded text of the first character that it has a byte of.
    pub fn token_starts(&self, ids: &[u32]) -> Result<Vec<usize>> {
        if !self.tokens.decodes_to_bytes() {
            return Err(unsupported!(
                "decode_with_offsets needs a byte-level vocabulary: use encode_with_offsets"
            ));
        }
        let (mut chars, starts_char) = (0usize, |byte: &u8| byte & 0xC0 != 0x80);
        let start = |&id: &u32| {
            let bytes = self.tokens.bytes(id).ok_or(Error::UnknownId(id))?;
            let start = chars.saturating_sub(usize::from(!bytes.first().is_none_or(starts_char)));
            chars += bytes.iter().filter(|byte| starts_char(byte)).count();
            Ok(start)
        };
        ids.iter().map(start).collect()
    }

    /// A short token is copied at a fixed width, and the next one overwrites the excess.
    fn copy_bytes(&self, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        const GROUP: usize = 256;
        let (Vocab { arena, spans, .. }, mut block) = (self.tokens.surfaces(), [0; GROUP * SLACK + SLACK]);
        out.reserve(4 * ids.len());
        for group in paced(ids.chunks(GROUP)) {
            let mut used = 0;
            for &id in group {
                if let Some(&[start, len]) = spans.get(id as usize).filter(|span| span[1] as usize <= SLACK) {
                    block[used % (GROUP * SLACK)..][..SLACK].copy_from_slice(&arena[start as usize..][..SLACK]);
                    used += len as usize;
                } else {
                    out.extend_from_slice(&block[..std::mem::take(&mut used)]);
                    out.extend_from_slice(
                        self.tokens
                            .bytes(id)
                            .or(skip.unknown.then_some(&[]))
                            .ok_or(Error::UnknownId(id))?,
                    );
                }
            }
            out.extend_from_slice(&block[..used]);
        }
        Ok(())
    }
}
