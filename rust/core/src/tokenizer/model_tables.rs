//! The costly half of compiling, which an image keeps.

use crate::error::Result;
use crate::model::Model;
use crate::model::bpe::Bpe;
use crate::model::unigram::Unigram;
use crate::model::wordpiece::WordPiece;
use crate::shortcut;
use crate::spec::{self, Algorithm, Dialect, Spec};
use crate::split::CutTable;
use crate::stored::stored;
use crate::tokens::raw_bytes;
use crate::vocab::Vocab;

/// They depend only on a spec's vocabulary and model, on whether it spells bytes, and on `gguf_model`.
pub struct ModelTables {
    pub(super) model: Model,
    /// `raw_bytes` of the vocabulary, if that spells bytes.
    pub(super) raw: Option<Vocab>,
    pub(super) cuts: Option<CutTable>,
}
stored!(ModelTables { model, raw, cuts });

impl ModelTables {
    pub(crate) fn new(spec: &Spec) -> Result<Self> {
        let raw = spec.spells_bytes().then(|| raw_bytes(&spec.vocab));
        Ok(Self {
            model: compile_model(spec, raw.as_ref())?,
            cuts: shortcut::cuts_within_words(spec),
            raw,
        })
    }

    /// Builds what a first call would, so that an image has it too.
    pub(crate) fn build_lazy_parts(&self, spec: &Spec) {
        if let Model::Bpe(model) = &self.model
            && tokens_are_pieces(spec, self.cuts.is_some())
        {
            model.common_tokens(&spec.vocab, self.raw.as_ref().unwrap_or(&spec.vocab));
        }
    }

    /// Whether every number that is used as an index has a place to point to.
    pub(crate) fn is_in_range(&self, vocab: &Vocab) -> bool {
        let end = vocab.end();
        let model_is_in_range = match &self.model {
            Model::Bpe(model) => model.is_in_range(end),
            Model::WordPiece(model) => model.is_in_range(end),
            Model::Unigram(model) => model.is_in_range(end),
        };
        model_is_in_range && self.raw.iter().all(|raw| raw.is_in_range() && raw.end() == end)
    }
}

/// Whether a BPE model's tokens are likely to be whole pieces, and so are worth starting a cache with.
pub(super) fn tokens_are_pieces(spec: &Spec, cuts_within_words: bool) -> bool {
    spec.dialect() == Dialect::Tiktoken || spec.spells_bytes() || cuts_within_words
}

fn compile_model(spec: &Spec, raw: Option<&Vocab>) -> Result<Model> {
    let vocab = &spec.vocab;
    let is_gguf = spec.departures.gguf_model;
    Ok(match &spec.model {
        spec::Model::Bpe(model) => Model::Bpe(Bpe::from_merges(model, vocab, raw, is_gguf)?.into()),
        spec::Model::Ranks => Model::Bpe(Bpe::from_ranks(vocab)?.into()),
        spec::Model::WordPiece(model) => Model::WordPiece(WordPiece::new(model, vocab, if is_gguf { "▁" } else { "" })),
        spec::Model::Unigram(model) => Model::Unigram(Unigram::from_json(model, vocab).into()),
        spec::Model::SentencePiece(model) => match model.algorithm {
            Algorithm::Bpe => Model::Bpe(Bpe::from_scores(model, vocab, model.unknown_piece())?.into()),
            Algorithm::Unigram if is_gguf => Model::Unigram(Unigram::from_gguf(model, vocab).into()),
            Algorithm::Unigram => Model::Unigram(Unigram::from_proto(model, vocab, model.unknown_piece()).into()),
        },
    })
}
