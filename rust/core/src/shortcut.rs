//! How the fast path cuts text into pieces, in place of running its last stages one word at a time.

use crate::byte_alphabet::fallback_byte;
use crate::model::FallbackBytes;
use crate::pretokenize::Stage;
use crate::raw_words::RawWords;
use crate::spec::{self, PieceKind, Spec};
use crate::split::{CutTable, Cutter};

pub(crate) enum Shortcut {
    /// Every stage runs, and each word is a piece.
    None,
    /// The last stage is this splitter, which fills batches itself. Each word is a piece.
    LastStage(Box<dyn Cutter>),
    /// Every stage runs. The words may be long, and are cut into pieces.
    WithinWords(CutTable),
    /// No pre-tokenizer runs until the cache has missed. A piece may hold any number of words.
    Raw(RawWords),
}

impl Shortcut {
    /// `cuts` is `cuts_within_words`.
    pub fn choose(spec: &Spec, stages: &[Stage], cuts: Option<CutTable>) -> Self {
        if let Some(words) = RawWords::new(spec) {
            return Self::Raw(words);
        }
        if let Some(&Stage::Known(splitter)) = stages.last() {
            return Self::LastStage(splitter.cutter());
        }
        cuts.map_or(Self::None, Self::WithinWords)
    }

    /// The stages that still run first.
    #[inline]
    pub fn earlier<'a>(&self, stages: &'a [Stage]) -> &'a [Stage] {
        match self {
            Self::None | Self::WithinWords(_) => stages,
            Self::LastStage(_) => &stages[..stages.len() - 1],
            Self::Raw(..) => &[],
        }
    }

    #[inline(always)]
    pub fn cutter(&self) -> Option<&dyn Cutter> {
        match self {
            Self::None => None,
            Self::LastStage(splitter) => Some(&**splitter),
            Self::WithinWords(cuts) => Some(cuts),
            Self::Raw(words) => Some(words),
        }
    }

    #[inline]
    pub fn raw_words(&self) -> Option<&RawWords> {
        if let Self::Raw(words) = self { Some(words) } else { None }
    }
}

/// Where a word can be cut, for a model that allows it.
pub(crate) fn cuts_within_words(spec: &Spec) -> Option<CutTable> {
    let between = |is_text: &dyn Fn(u32, &[u8]) -> bool| {
        let tokens = spec.vocab.iter().filter(|&(index, token)| is_text(index, token));
        Some(CutTable::between_tokens(tokens.map(|(_, token)| token)))
    };
    match &spec.model {
        spec::Model::SentencePiece(model) => between(&|index, _| {
            let kind = model.kinds[index as usize];
            matches!(kind, PieceKind::Normal | PieceKind::UserDefined | PieceKind::Unused)
        }),
        spec::Model::Bpe(model) if merges_text_alone(spec, model) => {
            between(&|_, token| fallback_byte(token).is_none())
        }
        _ => None,
    }
}

/// Whether every character has symbols of its own, wherever it stands, and each merge only joins text.
fn merges_text_alone(spec: &Spec, model: &spec::Bpe) -> bool {
    let is_byte = |index: u32| spec.vocab.get(index).and_then(fallback_byte).is_some();
    let has_byte = |merge: &spec::Merge| is_byte(merge.left) || is_byte(merge.right) || is_byte(merge.product);
    model.byte_fallback
        && !(model.ignore_merges || spec.spells_bytes())
        && model.prefix.is_empty()
        && model.suffix.is_empty()
        && FallbackBytes::new(&spec.vocab).is_complete()
        && !model.merges.iter().any(has_byte)
}
