//! A SentencePiece `.model`, also from a `tokenizer.json` that says the same.

use super::from_pieces::{self, NEVER_CHOSEN};
use super::merges::last_steps;
use crate::byte_alphabet::fallback_byte;
use crate::error::{Result, quote, unsupported};
use crate::formats::Warnings;
use crate::formats::sentencepiece::{assemble, write};
use crate::spec::{Algorithm, Model, Normalizer, PieceKind, SentencePiece, Spec, TextRules};
use crate::tokenizer::Tokenizer;

pub fn sentencepiece_model(tokenizer: &Tokenizer, warnings: &mut Warnings) -> Result<Vec<u8>> {
    let spec = tokenizer.spec();
    match &spec.model {
        Model::SentencePiece(model) => {
            check_added(spec, model, warnings)?;
            write(spec)
        }
        model if spec.spells_bytes() || matches!(model, Model::Ranks | Model::WordPiece(_)) => {
            Err(unsupported!("it is neither Unigram nor character-level BPE"))
        }
        _ => match guess_pieces(spec).map(Tokenizer::new) {
            Some(Ok(guess)) if converts_back(&guess, spec) => write(guess.spec()),
            _ => Err(unsupported!(
                "sentencepiece would not split text as this encoding does: save it as a tokenizer.json"
            )),
        },
    }
}

/// A model's folder may add tokens that are no pieces of their own kind.
fn check_added(spec: &Spec, model: &SentencePiece, warnings: &mut Warnings) -> Result<()> {
    if let Some(token) = spec.added.iter().find(|token| !token.special) {
        return Err(unsupported!(
            "its config adds {}, which sentencepiece would not find",
            quote(&token.content)
        ));
    }
    let kind = |id: u32| model.kinds.get(id as usize);
    let is_marked = |id: u32| matches!(kind(id), Some(PieceKind::Control | PieceKind::Unknown));
    if let Some(token) = spec.added.iter().find(|token| !is_marked(token.id)) {
        warnings.push(format!(
            "only its config makes {} a special token: keep the config files with it",
            quote(&token.content)
        ));
    }
    Ok(())
}

/// The model that `spec` would have been converted from.
fn guess_pieces(spec: &Spec) -> Option<Spec> {
    let size = spec.vocab.end() as usize;
    let (algorithm, scores, unk, byte_fallback) = match &spec.model {
        Model::Unigram(model) => {
            let scores = model
                .scores
                .iter()
                .map(|&score| if score == NEVER_CHOSEN { 0.0 } else { score as f32 });
            (Algorithm::Unigram, scores.collect(), model.unk, model.byte_fallback)
        }
        Model::Bpe(model) => {
            let mut scores = vec![-(size as f32); size];
            for (merge, rank) in last_steps(&model.merges, &spec.vocab, |nth| nth as u32).iter().zip(1..) {
                scores[merge.product as usize] = -rank as f32;
            }
            (Algorithm::Bpe, scores, model.unk, model.byte_fallback)
        }
        _ => return None,
    };
    let kind = |(index, token): (u32, &[u8])| {
        if unk == Some(index) {
            PieceKind::Unknown
        } else if byte_fallback && fallback_byte(token).is_some() {
            PieceKind::Byte
        } else {
            PieceKind::Normal
        }
    };
    let mut kinds: Vec<PieceKind> = spec.vocab.iter().map(kind).collect();
    for token in &spec.added {
        *kinds.get_mut(token.id as usize)? = PieceKind::Control;
    }
    let is_loadable = |(_, token): (u32, &[u8])| !token.is_empty() && !token.contains(&0);
    if spec.vocab.max_id()? as usize + 1 != kinds.len() || !spec.vocab.iter().all(is_loadable) {
        return None;
    }
    let add_dummy_prefix = matches!(spec.normalizers.first(), Some(Normalizer::Prepend { .. }));
    let model = SentencePiece::verbatim(algorithm, scores, kinds, byte_fallback, add_dummy_prefix);
    let name = |role: Option<u32>| role.and_then(|id| spec.vocab.get_str(id)).unwrap_or_default();
    assemble(
        spec.vocab.clone(),
        model,
        [spec.roles.bos, spec.roles.eos, spec.roles.pad].map(name),
    )
    .ok()
}

fn converts_back(pieces: &Tokenizer, spec: &Spec) -> bool {
    let Model::SentencePiece(model) = &pieces.spec().model else {
        return false;
    };
    let Ok(back) = from_pieces::convert(pieces, model) else {
        return false;
    };
    let same_model = match (&back.model, &spec.model) {
        (Model::Unigram(back), Model::Unigram(model)) => *back.scores == *model.scores,
        (Model::Bpe(back), Model::Bpe(model)) => {
            let is_plain = model.fuse_unk && !model.ignore_merges && model.prefix.is_empty() && model.suffix.is_empty();
            is_plain && *back.merges == last_steps(&model.merges, &spec.vocab, |nth| nth as u32)
        }
        _ => false,
    };
    same_model
        && back.normalizers == spec.normalizers
        && back.pre_tokenizers == spec.pre_tokenizers
        && back.added == spec.added
        && back.framing.single == spec.framing.single
}

impl SentencePiece {
    /// A model that maps no character and keeps all white space.
    pub(crate) fn verbatim(
        algorithm: Algorithm,
        scores: Vec<f32>,
        kinds: Vec<PieceKind>,
        byte_fallback: bool,
        add_dummy_prefix: bool,
    ) -> Self {
        let normalizer = TextRules {
            name: "identity".into(),
            charsmap: Vec::new(),
            add_dummy_prefix,
            remove_extra_whitespaces: false,
            escape_whitespaces: true,
        };
        let unk_surface = " \u{2047} ".into();
        Self {
            algorithm,
            scores,
            kinds,
            byte_fallback,
            unk_surface,
            space_as_suffix: false,
            normalizer,
            denormalizer: None,
            trainer_spec: Vec::new(),
        }
    }
}
