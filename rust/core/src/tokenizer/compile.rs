//! From a `Spec` to a `Tokenizer`: refuse what cannot run exactly, and choose the fast paths.

use std::io::Read;

use super::pool::Pool;
use super::{Shortcut, Tokenizer};
use crate::added::Finder;
use crate::aligned::View;
use crate::byte_alphabet::fallback_byte;
use crate::decode::Decoding;
use crate::error::{Result, invalid, unsupported};
use crate::model::bpe::{self, Bpe};
use crate::model::unigram::Unigram;
use crate::model::wordpiece::WordPiece;
use crate::model::{FallbackBytes, Model};
use crate::normalize::{BertWords, Normalize, SentencePieceRules, normalize};
use crate::pretokenize::{self, Stage};
use crate::spec::{self, AddedToken, Algorithm, Dialect, Normalizer, PieceKind, PreTokenizer, Spec};
use crate::split::Seams;
use crate::tokens::{Tokens, raw_bytes};
use crate::vocab::Vocab;

/// Each pre-tokenizer calls the next, so a long chain would overflow the stack.
const MAX_PRE_TOKENIZERS: usize = 100;

impl Tokenizer {
    pub fn new(spec: Spec) -> Result<Self> {
        let raw = spec.spells_bytes().then(|| raw_bytes(&spec.vocab));
        let model = match &spec.model {
            spec::Model::Bpe(model) => Model::Bpe(Bpe::from_merges(model, &spec.vocab, raw.as_ref())?.into()),
            _ if raw.is_some() => return Err(unsupported!("we run the ByteLevel pre-tokenizer only with a BPE model")),
            spec::Model::Ranks => Model::Bpe(Bpe::from_ranks(&spec.vocab)?.into()),
            spec::Model::WordPiece(model) => Model::WordPiece(WordPiece::new(model, &spec.vocab), bert_words(&spec)),
            spec::Model::Unigram(model) => Model::Unigram(Unigram::from_json(model, &spec.vocab).into()),
            spec::Model::SentencePiece(model) => match model.algorithm {
                Algorithm::Bpe => Model::Bpe(Bpe::from_scores(model, &spec.vocab, unknown_piece(model))?.into()),
                Algorithm::Unigram => {
                    Model::Unigram(Unigram::from_proto(model, &spec.vocab, unknown_piece(model)).into())
                }
            },
        };
        Self::around(model, spec, raw)
    }

    /// A BPE model's merges in order of priority, whatever its dialect. A part past the vocabulary's end is a byte or
    /// a character that has no token.
    pub fn merges(&self) -> Option<Vec<spec::Merge>> {
        if let Model::Bpe(model) = &self.model {
            Some(model.merges())
        } else {
            None
        }
    }

    /// The compiled tables of a rank table, for `from_image`. `source` identifies the ranks.
    pub fn image(&self, source: &str) -> Option<Vec<u8>> {
        let Model::Bpe(model) = &self.model else { return None };
        bpe::image::write(model, &self.spec.vocab, source)
    }

    /// `None` if the image is damaged, stale or of other ranks. `describe` builds the rest around the ranks.
    pub fn from_image(image: impl Read, size: u64, source: &str, describe: impl FnOnce(Vocab) -> Spec) -> Option<Self> {
        let (model, ranks) = bpe::image::read(image, size, source)?;
        Self::around(Model::Bpe(model.into()), describe(ranks), None).ok()
    }

    fn around(model: Model, spec: Spec, raw: Option<Vocab>) -> Result<Self> {
        let mut normalizers = spec
            .normalizers
            .iter()
            .map(Normalize::new)
            .collect::<Result<Vec<_>>>()?;
        let added = || spec.added.iter().cloned().enumerate();
        let mut normalized: Vec<(usize, AddedToken)> = added().filter(|(_, token)| token.normalized).collect();
        for (_, token) in &mut normalized {
            token.content = normalize(&normalizers, View::new(&token.content), &mut Default::default())?
                .text
                .into();
        }
        let tokens = Tokens::new(&spec, raw, normalized.iter().map(|(_, token)| token));
        let decoding = Decoding::new(&spec, tokens.clone())?;

        let mut fused = None;
        if let spec::Model::SentencePiece(model) = &spec.model {
            let user_defined = || {
                spec.vocab
                    .iter()
                    .filter(|&(index, _)| model.kinds[index as usize] == PieceKind::UserDefined)
            };
            let shielded: Vec<&[u8]> = user_defined().map(|(_, piece)| piece).collect();
            let rules = SentencePieceRules::new(&model.normalizer, model.space_as_suffix, &shielded)?;
            normalizers.push(Normalize::SentencePiece(rules.into()));
            fused = unknown_piece(model).filter(|_| !model.byte_fallback);
            // In BPE a user-defined piece never merges, which makes it an added token in all but name.
            for (id, piece) in user_defined().filter(|_| model.algorithm == Algorithm::Bpe) {
                let token = AddedToken::special(String::from_utf8_lossy(piece).into(), id);
                normalized.push((
                    usize::MAX,
                    AddedToken {
                        special: false,
                        ..token
                    },
                ));
            }
        }

        if spec.pre_tokenizers.len() > MAX_PRE_TOKENIZERS {
            return Err(invalid!(
                "{} pre-tokenizers are over the limit of {MAX_PRE_TOKENIZERS}",
                spec.pre_tokenizers.len()
            ));
        }
        let stages = pretokenize::compile(&spec.pre_tokenizers)?;
        let overlaps = spec.dialect() == Dialect::Tiktoken;
        Ok(Self {
            raw_tokens: Finder::new(added().filter(|(_, token)| !token.normalized), overlaps),
            normalized_tokens: Finder::new(normalized.into_iter(), overlaps),
            special_tokens: Finder::new(added().filter(|(_, token)| token.special), true),
            shortcut: shortcut(&spec, &model, &stages),
            framing: spec.framing.around(),
            pool: Pool::default(),
            normalizers,
            stages,
            fused,
            tokens,
            decoding,
            model,
            spec,
        })
    }
}

fn unknown_piece(model: &spec::SentencePiece) -> Option<u32> {
    model
        .kinds
        .iter()
        .position(|&kind| kind == PieceKind::Unknown)
        .map(|index| index as u32)
}

fn bert_words(spec: &Spec) -> Option<BertWords> {
    let needs_normalized_text = spec.added.iter().any(|token| token.normalized);
    match (&spec.normalizers[..], &spec.pre_tokenizers[..]) {
        ([Normalizer::BertNormalizer(rules)], [PreTokenizer::BertPreTokenizer]) if !needs_normalized_text => {
            Some(BertWords::new(*rules))
        }
        _ => None,
    }
}

fn shortcut(spec: &Spec, model: &Model, stages: &[Stage]) -> Shortcut {
    let tokens = |keep: &dyn Fn(u32, &[u8]) -> bool| {
        Shortcut::Seams(Seams::between_tokens(
            spec.vocab
                .iter()
                .filter(|&(index, token)| keep(index, token))
                .map(|(_, token)| token),
        ))
    };
    match (&spec.model, model, stages.last()) {
        (_, Model::WordPiece(_, Some(words)), _) => Shortcut::RawSeams(words.seams()),
        (.., Some(&Stage::Known(splitter))) => Shortcut::LastStage(splitter),
        (spec::Model::SentencePiece(model), ..) => tokens(&|index, _| {
            matches!(
                model.kinds[index as usize],
                PieceKind::Normal | PieceKind::UserDefined | PieceKind::Unused
            )
        }),
        (spec::Model::Bpe(model), ..) if merges_text_alone(spec, model) => {
            tokens(&|_, token| fallback_byte(token).is_none())
        }
        _ => Shortcut::None,
    }
}

/// Whether every character has symbols of its own, wherever it stands, and each merge only joins text.
fn merges_text_alone(spec: &Spec, model: &spec::Bpe) -> bool {
    let is_byte = |index: u32| spec.vocab.get(index).and_then(fallback_byte).is_some();
    model.byte_fallback
        && !(model.ignore_merges || spec.spells_bytes())
        && model.prefix.is_empty()
        && model.suffix.is_empty()
        && FallbackBytes::new(&spec.vocab).is_complete()
        && !model
            .merges
            .iter()
            .any(|merge| [merge.left, merge.right, merge.product].into_iter().any(is_byte))
}
