//! From IDs back to text, and single tokens in each of their spellings.

mod chain;
mod flow;
mod sentencepiece;
mod stream;
mod utf8;

use std::borrow::Cow;

use chain::{Step, unspell_or_copy};
use foldhash::HashMap;
use sentencepiece::PieceDecoder;
pub use stream::StreamDecoder;

use crate::byte_alphabet::{self, fallback_byte};
use crate::error::{Error, Result, unsupported};
use crate::interrupt::paced;
use crate::lazy::Lazy;
use crate::spec::{AddedToken, Decoder, Dialect, Model, PieceKind, SPACE_MARK, SentencePiece, Spec};
use crate::tokenizer::Tokenizer;
use crate::vocab::{SLACK, Vocab};

#[derive(Clone, Copy, Debug, Default)]
pub struct Skip {
    pub special: bool,
    /// IDs that no token has, which are otherwise an error.
    pub unknown: bool,
}

pub(crate) struct Decoding {
    method: Method,
    added: HashMap<u32, Added>,
    /// The bytes of each token, unless the vocabulary holds them already.
    surfaces: Lazy<Vocab>,
    /// Some added token's ID is also in the vocabulary, and decodes to something else there.
    shadows: bool,
    sorted: Lazy<Vec<u32>>,
    lengths: Lazy<Vec<u8>>,
}

struct Added {
    spelled: String,
    bytes: Vec<u8>,
    special: bool,
}

enum Method {
    /// The text is the tokens' bytes, end to end.
    Bytes,
    Chain(Vec<Step>),
    JoinWithSpaces,
    SentencePiece(Box<PieceDecoder>),
}

/// A vocabulary that spells bytes, as bytes.
pub(crate) fn raw_bytes(vocab: &Vocab) -> Vocab {
    vocab.respell(|_, token, out| unspell_or_copy(&String::from_utf8_lossy(token), out))
}

impl Decoding {
    /// `raw` is `raw_bytes`, if it has been made. tokenizers decodes a `normalized` token to its normalized content.
    pub fn new<'a>(
        spec: &'a Spec,
        raw: Option<Vocab>,
        normalized: impl Iterator<Item = &'a AddedToken>,
    ) -> Result<Self> {
        let method = match (&spec.model, spec.decoders.as_deref()) {
            (Model::Ranks, _) | (_, Some([Decoder::ByteLevel(_)])) => Method::Bytes,
            (Model::SentencePiece(model), _) => Method::SentencePiece(PieceDecoder::new(model)?.into()),
            (_, Some(decoders)) => Method::Chain(decoders.iter().map(Step::new).collect::<Result<_>>()?),
            (_, None) => Method::JoinWithSpaces,
        };
        let is_ranks = spec.dialect() == Dialect::Tiktoken;
        let (mut added, mut shadows) = (HashMap::default(), false);
        for token in spec.added.iter().chain(normalized) {
            let in_vocab = spec.vocab.index_of(token.id).and_then(|index| spec.vocab.get(index));
            shadows |= !is_ranks && in_vocab.is_some_and(|other| other != token.content.as_bytes());
            let mut bytes = Vec::new();
            match method {
                Method::Bytes if !is_ranks => unspell_or_copy(&token.content, &mut bytes),
                _ => bytes.extend(token.content.bytes()),
            }
            // Of two names for one ID, tiktoken's o200k_harmony decodes to the first.
            if !(is_ranks && added.contains_key(&token.id)) {
                added.insert(
                    token.id,
                    Added {
                        spelled: token.content.clone(),
                        bytes,
                        special: token.special,
                    },
                );
            }
        }
        let surfaces = Lazy::new();
        raw.into_iter().for_each(|raw| _ = surfaces.get(|| raw));
        Ok(Self {
            method,
            added,
            surfaces,
            shadows,
            sorted: Lazy::new(),
            lengths: Lazy::new(),
        })
    }
}

impl Tokenizer {
    /// Whether decoding is nothing but putting each token's bytes end to end.
    pub fn decodes_to_bytes(&self) -> bool {
        matches!(self.decoding.method, Method::Bytes)
    }

    /// The bytes that each token of the model stands for, as far as it can say alone.
    pub fn surfaces(&self) -> &Vocab {
        let spec = &self.spec;
        let falls_back = match &spec.model {
            Model::Ranks => return &spec.vocab,
            Model::Bpe(model) => model.byte_fallback,
            Model::Unigram(model) => model.byte_fallback,
            Model::SentencePiece(model) => model.byte_fallback,
            Model::WordPiece(_) => false,
        };
        self.decoding.surfaces.get(|| match self.decodes_to_bytes() {
            true => raw_bytes(&spec.vocab),
            false => spec
                .vocab
                .respell(|_, token, out| match fallback_byte(token).filter(|_| falls_back) {
                    Some(byte) => out.push(byte),
                    None => out.extend(String::from_utf8_lossy(token).replace(SPACE_MARK, " ").bytes()),
                }),
        })
    }

    /// The model's indexes, in order of their surfaces.
    pub fn sorted_tokens(&self) -> &[u32] {
        self.decoding.sorted.get(|| {
            let mut tokens: Vec<(u32, &[u8])> = self.surfaces().iter().collect();
            tokens.sort_by_key(|&(_, bytes)| bytes);
            tokens.into_iter().map(|(index, _)| index).collect()
        })
    }

    /// Gives the length of the surface of a model's token, by ID. Most come from a table that is small enough to stay in
    /// the processor's cache.
    pub(crate) fn surface_lengths(&self) -> impl Fn(u32) -> usize {
        let surfaces = self.surfaces();
        let length = |id| {
            surfaces
                .index_of(id)
                .and_then(|index| surfaces.get(index))
                .map_or(0, <[u8]>::len)
        };
        let short = self.decoding.lengths.get(|| {
            (0..surfaces.end())
                .map(|id| length(id).try_into().unwrap_or(0))
                .collect()
        });
        move |id| match short.get(id as usize) {
            None | Some(0) => length(id),
            Some(&len) => len.into(),
        }
    }

    pub fn is_special(&self, id: u32) -> bool {
        self.decoding.added.get(&id).is_some_and(|token| token.special)
    }

    pub fn max_id(&self) -> u32 {
        self.decoding
            .added
            .keys()
            .copied()
            .chain(self.spec.vocab.max_id())
            .max()
            .unwrap_or(0)
    }

    pub fn token_bytes(&self, id: u32) -> Option<&[u8]> {
        let surfaces = self.surfaces();
        let in_model = || surfaces.get(surfaces.index_of(id)?);
        let added = || self.decoding.added.get(&id).map(|token| &token.bytes[..]);
        if self.decoding.shadows {
            added().or_else(in_model)
        } else {
            in_model().or_else(added)
        }
    }

    /// The inverse of `token_bytes`.
    pub fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        let added = || {
            self.spec
                .added
                .iter()
                .find(|token| token.content.as_bytes() == bytes)
                .map(|token| token.id)
        };
        self.surfaces()
            .find(bytes)
            .map(|index| self.spec.vocab.id_of(index))
            .or_else(added)
    }

    /// A token as the vocabulary spells it. Ranks, which are bytes, are spelled in GPT-2's alphabet.
    pub fn id_to_token(&self, id: u32) -> Option<Cow<'_, str>> {
        let vocab = &self.spec.vocab;
        match (self.decoding.added.get(&id), vocab.index_of(id)) {
            (_, Some(index)) if self.spec.dialect() == Dialect::Tiktoken => {
                Some(byte_alphabet::spell(vocab.get(index)?).into())
            }
            (Some(added), _) => Some(added.spelled.as_str().into()),
            (None, index) => vocab.get_str(index?).map(Cow::from),
        }
    }

    pub fn token_to_id(&self, token: &str) -> Option<u32> {
        let mut bytes = Vec::new();
        if self.spec.dialect() != Dialect::Tiktoken {
            return self.spec.id_of(token);
        }
        let added = self
            .spec
            .added
            .iter()
            .find(|added| added.content == token)
            .map(|added| added.id);
        added.or_else(|| byte_alphabet::unspell(token, &mut bytes).then(|| self.id_of_bytes(&bytes))?)
    }

    /// Appends the text of `ids`. It is UTF-8, unless `decodes_to_bytes`.
    pub fn decode_into(&self, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        if self.decodes_to_bytes() && !skip.special && !self.decoding.shadows && self.spec.vocab.sparse_ids().is_none()
        {
            return self.copy_bytes(ids, skip, out);
        }
        let mut kept = Vec::with_capacity(ids.len());
        for &id in paced(ids) {
            kept.extend(self.is_decoded(id, skip)?.then_some(id));
        }
        let tokens = || paced(&kept).filter_map(|&id| self.id_to_token(id)).collect::<Vec<_>>();
        match (&self.decoding.method, &self.spec.model) {
            (Method::Chain(steps), _) => {
                let parts = steps.iter().try_fold(tokens(), |tokens, step| step.apply(tokens))?;
                parts.iter().for_each(|part| out.extend(part.bytes()));
            }
            (Method::JoinWithSpaces, _) => out.extend(tokens().join(" ").bytes()),
            (Method::SentencePiece(decoder), Model::SentencePiece(model)) => {
                out.extend(
                    decoder
                        .decode(model, paced(&kept).map(|&id| self.piece(model, id)))
                        .bytes(),
                );
            }
            _ => paced(&kept)
                .filter_map(|&id| self.token_bytes(id))
                .for_each(|bytes| out.extend(bytes)),
        }
        Ok(())
    }

    /// Whether an ID has a part in the text, and is not skipped.
    #[inline]
    fn is_decoded(&self, id: u32, skip: Skip) -> Result<bool> {
        match self.spec.vocab.index_of(id).is_some() || self.decoding.added.contains_key(&id) {
            true => Ok(!(skip.special && self.is_special(id))),
            false if skip.unknown => Ok(false),
            false => Err(Error::UnknownId(id)),
        }
    }

    /// `id` is a known one.
    #[inline]
    fn piece<'a>(&'a self, model: &SentencePiece, id: u32) -> (PieceKind, &'a str) {
        match self.spec.vocab.get_str(id) {
            Some(piece) => (model.kinds[id as usize], piece),
            None => (PieceKind::UserDefined, &self.decoding.added[&id].spelled),
        }
    }

    pub fn decode(&self, ids: &[u32], skip: Skip) -> Result<String> {
        let mut bytes = Vec::new();
        self.decode_into(ids, skip, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    }

    /// For each token, the index in the decoded text of the first character that it has a byte of.
    pub fn token_starts(&self, ids: &[u32]) -> Result<Vec<usize>> {
        if !self.decodes_to_bytes() {
            return Err(unsupported!(
                "decode_with_offsets needs a byte-level vocabulary: use encode_with_offsets"
            ));
        }
        let (mut chars, starts_char) = (0usize, |byte: &u8| byte & 0xC0 != 0x80);
        let start = |&id: &u32| {
            let bytes = self.token_bytes(id).ok_or(Error::UnknownId(id))?;
            let start = chars.saturating_sub(usize::from(!bytes.first().is_none_or(starts_char)));
            chars += bytes.iter().filter(|byte| starts_char(byte)).count();
            Ok(start)
        };
        ids.iter().map(start).collect()
    }

    /// A short token is copied at a fixed width, and the next one overwrites the excess.
    fn copy_bytes(&self, ids: &[u32], skip: Skip, out: &mut Vec<u8>) -> Result<()> {
        const GROUP: usize = 256;
        let (Vocab { arena, spans, .. }, mut block) = (self.surfaces(), [0; GROUP * SLACK + SLACK]);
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
                        self.token_bytes(id)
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
