//! From a `Spec` to a `Tokenizer`: refuse what cannot run exactly, and choose the fast paths.

use std::sync::Arc;

use super::{Core, ModelTables, Template, Tokenizer, cuts};
use crate::added::{Finder, Openings};
use crate::decode::Decoding;
use crate::engine::Shapes;
use crate::error::Result;
use crate::lazy::Lazy;
use crate::model::Model;
use crate::normalize::{self, Dummy, Normalize, Path, SentencePieceRules};
use crate::pretokenize::{self, Stage};
use crate::raw_words::RawWords;
use crate::shortcut::Shortcut;
use crate::spec::{self, AddedToken, Algorithm, Dialect, PieceKind, Spec};
use crate::split::CutTable;
use crate::tokens::Tokens;
use crate::view::View;
use crate::vocab::Vocab;

/// The parts of a tokenizer that do not depend on `Spec::added`.
struct Shared {
    normalizers: Arc<[Normalize]>,
    pre_tokenizers: Arc<[Stage]>,
    shortcut: Arc<Shortcut>,
    model: Arc<Model>,
    core: Arc<Core>,
    shapes: Arc<Lazy<Shapes>>,
}

/// Where a tokenizer's tables of single tokens come from.
enum Lookups<'a> {
    /// They are new. `raw_bytes` of the vocabulary is here if it has been made.
    New(Option<Vocab>),
    Parent(&'a Tokenizer),
}

impl Tokenizer {
    pub fn new(spec: Spec) -> Result<Self> {
        let tables = ModelTables::new(&spec)?;
        Self::from_tables(spec, tables)
    }

    /// `tables` were compiled from this spec, or from one with the same vocabulary and model.
    pub fn from_tables(spec: Spec, ModelTables { model, raw, cuts }: ModelTables) -> Result<Self> {
        let model = Arc::new(model);
        let core = Core {
            model: model.clone(),
            vocab_end: spec.vocab.end(),
            pool: Default::default(),
        };
        let shared = Shared::new(&spec, model, core.into(), cuts)?;
        Self::assemble(spec, shared, Lookups::New(raw))
    }

    /// Compiles a spec that differs from this tokenizer's in its added tokens or its framing. It shares the tables and
    /// the caches, unless the new tokens change what the model makes of other text.
    pub fn derive(&self, spec: Spec) -> Result<Self> {
        if let spec::Model::SentencePiece(pieces) = &spec.model {
            let Some(model) = self.derive_model(pieces, &spec.vocab) else {
                return Self::new(spec);
            };
            let Shortcut::WithinWords(cuts) = &*self.shortcut else {
                return Self::new(spec);
            };
            let cuts = cuts
                .clone()
                .keeping_whole(user_defined(pieces, &spec.vocab).map(|(_, spelling)| spelling));
            let shared = Shared::new(&spec, model, self.core.clone(), Some(cuts))?;
            return Self::assemble(spec, shared, Lookups::New(None));
        }
        if spec.vocab.count() != self.spec.vocab.count() {
            return Self::new(spec);
        }
        let trims_alike = spec.framing.trims.is_empty() == self.spec.framing.trims.is_empty();
        let shared = Shared {
            normalizers: self.normalizers.clone(),
            pre_tokenizers: self.pre_tokenizers.clone(),
            shortcut: self.shortcut.clone(),
            model: self.model.clone(),
            core: self.core.clone(),
            shapes: if trims_alike {
                self.shapes.clone()
            } else {
                Arc::default()
            },
        };
        Self::assemble(spec, shared, Lookups::Parent(self))
    }

    /// SentencePiece keeps added tokens in its vocabulary. BPE never sees them, and Unigram gets an overlay.
    fn derive_model(&self, pieces: &spec::SentencePiece, vocab: &Vocab) -> Option<Arc<Model>> {
        match (&*self.core.model, &self.spec.model) {
            (Model::Unigram(model), _) => {
                let model = model.with_user_defined(pieces, vocab)?;
                Some(Model::Unigram(model.into()).into())
            }
            // An unused token is taken apart again, which it must not be once it has another kind.
            (_, spec::Model::SentencePiece(old)) if old.kinds.contains(&PieceKind::Unused) => None,
            _ => Some(self.core.model.clone()),
        }
    }

    /// A BPE model's merges in order of priority, whatever its dialect. A part past the vocabulary's end is a byte or
    /// a character that has no token.
    pub fn merges(&self) -> Option<Vec<spec::Merge>> {
        if self.core.vocab_end != self.spec.vocab.end() {
            return Self::new(self.spec.clone()).ok()?.merges();
        }
        let Model::Bpe(model) = &*self.model else { return None };
        Some(model.merges())
    }

    fn assemble(spec: Spec, shared: Shared, lookups: Lookups) -> Result<Self> {
        let added = || spec.added.iter().cloned().enumerate();
        let mut normalized = normalized_tokens(&spec, &shared.normalizers)?;
        let contents = normalized.iter().map(|(_, token)| token);
        let (tokens, decoding) = match lookups {
            Lookups::New(raw) => {
                let tokens = Tokens::new(&spec, raw, contents);
                (tokens.clone(), Decoding::new(&spec, tokens)?)
            }
            Lookups::Parent(parent) => {
                let tokens = parent.tokens.with_added(&spec, contents);
                (tokens.clone(), parent.decoding.with_tokens(tokens))
            }
        };

        let mut fused = None;
        if let spec::Model::SentencePiece(model) = &spec.model {
            fused = model.unknown_piece().filter(|_| !model.byte_fallback);
            // In BPE a user-defined token never merges, which makes it an added token in all but name.
            if model.algorithm == Algorithm::Bpe {
                for (id, spelling) in user_defined(model, &spec.vocab) {
                    let mut token = AddedToken::special(String::from_utf8_lossy(spelling).into(), id);
                    token.special = false;
                    normalized.push((usize::MAX, token));
                }
            }
        }

        let overlaps = spec.dialect() == Dialect::Tiktoken;
        let verbatim_tokens = Finder::new(added().filter(|(_, token)| !token.normalized), overlaps)
            .taking_longest_first(spec.departures.longest_first);
        let normalized_tokens = Finder::new(normalized.into_iter(), overlaps);
        let sought = || verbatim_tokens.tokens().chain(normalized_tokens.tokens());
        let skips_normalizers =
            shared.normalizers.is_empty() || matches!(shared.shortcut.raw_words(), Some(RawWords::Bert(..)));
        Ok(Self {
            skips_all_stages: skips_normalizers && shared.shortcut.earlier(&shared.pre_tokenizers).is_empty(),
            is_plain: shared.model.running().is_none() && fused.is_none() && spec.vocab.sparse_ids().is_none(),
            cut_margin: cuts::margin(&spec, &shared.pre_tokenizers, sought()),
            openings: Openings::new(sought()).filter(|_| shared.normalizers.is_empty()),
            verbatim_tokens,
            normalized_tokens,
            special_tokens: Finder::new(added().filter(|(_, token)| token.special), true),
            needs_origin: pretokenize::needs_origin(&shared.pre_tokenizers) || spec.departures.dummy_at_start_only,
            normalizers: shared.normalizers,
            pre_tokenizers: shared.pre_tokenizers,
            shortcut: shared.shortcut,
            model: shared.model,
            core: shared.core,
            shapes: shared.shapes,
            template: Template::new(&spec.framing),
            fused,
            tokens,
            decoding,
            spec,
        })
    }
}

impl Shared {
    fn new(spec: &Spec, model: Arc<Model>, core: Arc<Core>, cuts: Option<CutTable>) -> Result<Self> {
        let mut normalizers = normalize::compile(&spec.normalizers)?;
        if let spec::Model::SentencePiece(model) = &spec.model {
            let shielded: Vec<&[u8]> = user_defined(model, &spec.vocab).map(|(_, spelling)| spelling).collect();
            let rules = SentencePieceRules::new(&model.normalizer, model.space_as_suffix, &shielded)?;
            let rules = rules.with_dummy(Dummy::of(spec.departures, model.algorithm));
            normalizers.push(Normalize::SentencePiece(rules.into()));
        }
        let stages = pretokenize::compile(&spec.pre_tokenizers, spec.spells_bytes())?;
        Ok(Self {
            shortcut: Shortcut::choose(spec, &stages, cuts).into(),
            normalizers: normalizers.into(),
            pre_tokenizers: stages.into(),
            shapes: Arc::default(),
            model,
            core,
        })
    }
}

/// The added tokens that are sought in normalized text, each with its place in `Spec::added` and normalized itself.
fn normalized_tokens(spec: &Spec, normalizers: &[Normalize]) -> Result<Vec<(usize, AddedToken)>> {
    let mut buffers = Default::default();
    let mut tokens = Vec::new();
    for (place, token) in spec.added.iter().enumerate().filter(|(_, token)| token.normalized) {
        let normalized = normalize::normalize(normalizers, View::new(&token.content), Path::Plain, &mut buffers)?;
        let content = normalized.text.into();
        tokens.push((place, AddedToken { content, ..*token }));
    }
    Ok(tokens)
}

fn user_defined<'a>(model: &'a spec::SentencePiece, vocab: &'a Vocab) -> impl Iterator<Item = (u32, &'a [u8])> {
    let indexes = (0..vocab.end()).filter(|&index| model.kinds[index as usize] == PieceKind::UserDefined);
    indexes.filter_map(|index| Some((index, vocab.get(index)?)))
}
