//! Single tokens: from an ID to a token's spelling or bytes, and back.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::byte_alphabet::{self, fallback_byte, unspell_or_copy};
use crate::lazy::Lazy;
use crate::respell;
use crate::spec::{AddedToken, Model, Part, SPACE_MARK, Spec};
use crate::vocab::Vocab;

/// The model's tokens and the added ones. A clone shares every table.
#[derive(Clone)]
pub struct Tokens {
    model: Arc<ModelTokens>,
    added: Arc<AddedTokens>,
}

/// What depends on the vocabulary alone.
struct ModelTokens {
    vocab: Vocab,
    surface: Surface,
    /// The IDs that the post-processor adds.
    framing: Vec<u32>,
    surfaces: Lazy<Vocab>,
    sorted: Lazy<Vec<u32>>,
    lengths: Lazy<Vec<u8>>,
    longest_surface: Lazy<usize>,
}

/// How a token's spelling gives its *surface*: the bytes that it stands for, as far as it can say alone.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Surface {
    /// A rank table holds the bytes themselves.
    Ranks,
    /// Each character is one byte, in GPT-2's alphabet.
    ByteAlphabet,
    /// The spelling is text, with `▁` for a space. With `byte_fallback`, `<0x41>` is one byte.
    Text { byte_fallback: bool },
}

#[derive(Default)]
struct AddedTokens {
    by_id: HashMap<u32, Added>,
    by_content: HashMap<Box<[u8]>, u32>,
    /// An added token *shadows* a token of the model that has the same ID and another spelling.
    has_shadowing: bool,
    shadowing: IdSet,
    shadowing_or_special: IdSet,
    longest_ordinary: usize,
    ordinary_take_spaces: bool,
}

/// Some IDs of a vocabulary whose IDs are not sparse, as bits.
#[derive(Default)]
pub(crate) struct IdSet(Vec<u64>);

impl IdSet {
    fn insert(&mut self, id: u32) {
        let word = id as usize / 64;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (id % 64);
    }

    #[inline(always)]
    pub fn contains(&self, id: u32) -> bool {
        self.0
            .get(id as usize / 64)
            .is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

struct Added {
    spelling: String,
    bytes: Vec<u8>,
    special: bool,
}

/// A vocabulary that spells bytes, as bytes.
pub(crate) fn raw_bytes(vocab: &Vocab) -> Vocab {
    vocab.respell(|_, token, out| unspell_or_copy(&String::from_utf8_lossy(token), out))
}

impl Surface {
    fn of(spec: &Spec) -> Self {
        let byte_fallback = match &spec.model {
            Model::Ranks => return Self::Ranks,
            _ if respell::tokens(spec).is_some() => return Self::ByteAlphabet,
            Model::Bpe(model) => model.byte_fallback,
            Model::Unigram(model) => model.byte_fallback,
            Model::SentencePiece(model) => model.byte_fallback,
            Model::WordPiece(_) => false,
        };
        Self::Text { byte_fallback }
    }

    fn respell(self, vocab: &Vocab) -> Vocab {
        match self {
            Self::Ranks => vocab.clone(),
            Self::ByteAlphabet => raw_bytes(vocab),
            Self::Text { byte_fallback } => vocab.respell(|_, token, out| match fallback_byte(token) {
                Some(byte) if byte_fallback => out.push(byte),
                _ => out.extend(String::from_utf8_lossy(token).replace(SPACE_MARK, " ").bytes()),
            }),
        }
    }
}

impl AddedTokens {
    fn new<'a>(model: &ModelTokens, spec: &'a Spec, normalized: impl Iterator<Item = &'a AddedToken>) -> Self {
        let added = &spec.added;
        let respelled: HashSet<String> = respell::tokens(spec).into_iter().flatten().collect();
        let mut this = Self::default();
        for token in added {
            this.by_content
                .entry(token.content.as_bytes().into())
                .or_insert(token.id);
        }
        let is_ranks = model.surface == Surface::Ranks;
        for token in added.iter().chain(normalized) {
            // Of two names for one ID, tiktoken's o200k_harmony decodes to the first.
            if is_ranks && this.by_id.contains_key(&token.id) {
                continue;
            }
            let in_vocab = model.vocab.index_of(token.id).and_then(|index| model.vocab.get(index));
            let is_respelled = respelled.contains(&token.content);
            let shadows = !is_ranks && in_vocab.is_some_and(|other| is_respelled || other != token.content.as_bytes());
            this.has_shadowing |= shadows;
            if in_vocab.is_some() && model.vocab.sparse_ids().is_none() {
                if shadows {
                    this.shadowing.insert(token.id);
                }
                if shadows || token.special {
                    this.shadowing_or_special.insert(token.id);
                }
            }
            if !token.special {
                this.longest_ordinary = this.longest_ordinary.max(token.content.len());
                this.ordinary_take_spaces |= token.lstrip || token.rstrip;
            }
            let mut bytes = Vec::new();
            match model.surface {
                Surface::ByteAlphabet if !is_respelled => unspell_or_copy(&token.content, &mut bytes),
                _ => bytes.extend(token.content.bytes()),
            }
            let entry = Added {
                spelling: token.content.clone(),
                bytes,
                special: token.special,
            };
            this.by_id.insert(token.id, entry);
        }
        this
    }
}

impl Tokens {
    /// `raw` is `raw_bytes`, if it has been made. `normalized` has the added tokens of that kind once more, with their
    /// content normalized, because that is what tokenizers decodes them to.
    pub(crate) fn new<'a>(
        spec: &'a Spec,
        raw: Option<Vocab>,
        normalized: impl Iterator<Item = &'a AddedToken>,
    ) -> Self {
        let frames = spec.framing.single.iter().chain(&spec.framing.pair);
        let framing = frames.filter_map(|frame| match frame.part {
            Part::Token(id) => Some(id),
            _ => None,
        });
        let model = ModelTokens {
            framing: framing.collect(),
            vocab: spec.vocab.clone(),
            surface: Surface::of(spec),
            surfaces: raw.map_or_else(Lazy::new, Lazy::with),
            sorted: Lazy::new(),
            lengths: Lazy::new(),
            longest_surface: Lazy::new(),
        };
        Self {
            added: Arc::new(AddedTokens::new(&model, spec, normalized)),
            model: Arc::new(model),
        }
    }

    /// The same vocabulary and its tables, with the added tokens of `spec`.
    pub fn with_added<'a>(&self, spec: &'a Spec, normalized: impl Iterator<Item = &'a AddedToken>) -> Self {
        Self {
            model: self.model.clone(),
            added: Arc::new(AddedTokens::new(&self.model, spec, normalized)),
        }
    }

    /// The model's tokens, as the file spells them.
    #[inline]
    pub(crate) fn vocab(&self) -> &Vocab {
        &self.model.vocab
    }

    /// Whether decoding is nothing but putting each token's bytes end to end.
    #[inline]
    pub fn decodes_to_bytes(&self) -> bool {
        matches!(self.model.surface, Surface::Ranks | Surface::ByteAlphabet)
    }

    /// The bytes that each token of the model stands for, as far as it can say alone.
    #[inline]
    pub fn surfaces(&self) -> &Vocab {
        let model = &*self.model;
        model.surfaces.get(|| model.surface.respell(&model.vocab))
    }

    /// The model's indexes, in order of their surfaces.
    pub fn sorted(&self) -> &[u32] {
        self.model.sorted.get(|| {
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
        let short = self.model.lengths.get(|| {
            (0..surfaces.end())
                .map(|id| length(id).try_into().unwrap_or(0))
                .collect()
        });
        move |id| match short.get(id as usize) {
            None | Some(0) => length(id),
            Some(&len) => len.into(),
        }
    }

    /// In bytes.
    pub(crate) fn longest_surface(&self) -> usize {
        let lengths = || self.surfaces().iter().map(|(_, surface)| surface.len());
        *self.model.longest_surface.get(|| lengths().max().unwrap_or(0))
    }

    /// The bytes of the longest added token that is not special.
    pub(crate) fn longest_ordinary_added(&self) -> usize {
        self.added.longest_ordinary
    }

    /// Whether an added token that is not special takes in the white space beside it.
    pub(crate) fn ordinary_added_take_spaces(&self) -> bool {
        self.added.ordinary_take_spaces
    }

    pub fn contains(&self, id: u32) -> bool {
        self.vocab().index_of(id).is_some() || self.added.by_id.contains_key(&id)
    }

    /// Whether the post-processor adds this ID though no token has it. It decodes to nothing, as in tokenizers.
    pub(crate) fn is_bare_framing(&self, id: u32) -> bool {
        self.model.framing.contains(&id) && !self.contains(id)
    }

    pub fn is_special(&self, id: u32) -> bool {
        self.added.by_id.get(&id).is_some_and(|token| token.special)
    }

    /// The IDs that a table made from the vocabulary would decode wrongly, because of the added tokens.
    #[inline]
    pub(crate) fn overridden(&self, skips_special: bool) -> &IdSet {
        if skips_special {
            &self.added.shadowing_or_special
        } else {
            &self.added.shadowing
        }
    }

    pub(crate) fn added_spelling(&self, id: u32) -> Option<&str> {
        self.added.by_id.get(&id).map(|token| token.spelling.as_str())
    }

    pub fn max_id(&self) -> u32 {
        self.added
            .by_id
            .keys()
            .copied()
            .chain(self.vocab().max_id())
            .max()
            .unwrap_or(0)
    }

    /// The surface of a model's token, or the bytes of an added one.
    pub fn bytes(&self, id: u32) -> Option<&[u8]> {
        let surfaces = self.surfaces();
        let in_model = || surfaces.get(surfaces.index_of(id)?);
        let added = || self.added.by_id.get(&id).map(|token| &token.bytes[..]);
        if self.added.has_shadowing {
            added().or_else(in_model)
        } else {
            in_model().or_else(added)
        }
    }

    /// The inverse of `bytes`.
    pub fn id_of_bytes(&self, bytes: &[u8]) -> Option<u32> {
        match self.surfaces().find(bytes) {
            Some(index) => Some(self.vocab().id_of(index)),
            None => self.added.by_content.get(bytes).copied(),
        }
    }

    /// A token as the vocabulary spells it. Ranks, which are bytes, are spelled in GPT-2's alphabet.
    pub fn spelling(&self, id: u32) -> Option<Cow<'_, str>> {
        let vocab = self.vocab();
        match (self.added.by_id.get(&id), vocab.index_of(id)) {
            (_, Some(index)) if self.model.surface == Surface::Ranks => {
                Some(byte_alphabet::spell(vocab.get(index)?).into())
            }
            (Some(added), _) => Some(added.spelling.as_str().into()),
            (None, index) => vocab.get_str(index?).map(Cow::from),
        }
    }

    /// The inverse of `spelling`.
    pub fn id_of_spelling(&self, spelling: &str) -> Option<u32> {
        if let Some(&id) = self.added.by_content.get(spelling.as_bytes()) {
            return Some(id);
        }
        if self.model.surface != Surface::Ranks {
            return self.vocab().find(spelling).map(|index| self.vocab().id_of(index));
        }
        let mut bytes = Vec::new();
        if !byte_alphabet::unspell(spelling, &mut bytes) {
            return None;
        }
        self.id_of_bytes(&bytes)
    }
}
