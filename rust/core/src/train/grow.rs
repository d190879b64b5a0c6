//! More merges on top of a BPE model. They rank after all of its own, so they start from the tokens that it gives.

use super::families::{LONGEST_IN_BYTES, LONGEST_IN_CHARACTERS};
use super::lexicon::{Lexicon, Spelling};
use super::slots::{SEPARATOR, lay_out};
use super::words::Words;
use super::{Progress, Settings, alphabet, bpe};
use crate::byte_alphabet::fallback_byte;
use crate::convert::{enlist_added, extend_vocab, next_id};
use crate::error::{Result, unsupported};
use crate::model::{Resolved, Scratch};
use crate::spec::{Algorithm, Dialect, Merge, Model, PieceKind, Spec};
use crate::tokenizer::Tokenizer;

pub fn check_base(base: &Spec) -> Result<&Spec> {
    match &base.model {
        Model::Bpe(model) if !(model.prefix.is_empty() && model.suffix.is_empty()) => Err(unsupported!(
            "we do not grow a BPE model that marks the start or the end of its words"
        )),
        Model::Ranks | Model::Bpe(_) => Ok(base),
        Model::SentencePiece(_) if next_id(base)? > base.vocab.end() => Err(unsupported!(
            "we do not grow a SentencePiece model whose config adds tokens after its last piece: load the .model file"
        )),
        Model::SentencePiece(model)
            if model.algorithm == Algorithm::Bpe && model.normalizer.escape_whitespaces && !model.space_as_suffix =>
        {
            Ok(base)
        }
        Model::SentencePiece(model) if model.algorithm == Algorithm::Bpe => Err(unsupported!(
            "we grow a SentencePiece model only if it puts \"▁\" before its words"
        )),
        _ => Err(unsupported!(
            "base must be a BPE encoding, since the others have no merges: with_tokens adds to any"
        )),
    }
}

/// Gives tokens the next IDs, and a lower priority than any so far.
fn append(spec: &mut Spec, tokens: &[Vec<u8>]) -> Result<()> {
    let first = next_id(spec)?;
    if let Model::SentencePiece(model) = &mut spec.model {
        let mut score = model.scores.iter().copied().fold(0.0, f32::min);
        for _ in tokens {
            score = (score - 1.0).min(score.next_down());
            model.scores.push(score);
            model.kinds.push(PieceKind::Normal);
        }
    }
    extend_vocab(spec, tokens.iter().map(Vec::as_slice).zip(first..=u32::MAX))
}

/// Whether a token stands for its own text, so that it can be part of a longer one.
fn can_merge(spec: &Spec, index: u32) -> bool {
    match &spec.model {
        Model::SentencePiece(model) => model.kinds[index as usize] == PieceKind::Normal,
        Model::Bpe(model) => {
            model.unk != Some(index)
                && !(model.byte_fallback && spec.vocab.get(index).and_then(fallback_byte).is_some())
        }
        _ => true,
    }
}

pub fn learn(words: Words, base: Tokenizer, settings: &Settings, progress: Progress) -> Result<Spec> {
    let mut spec = base.spec().clone();
    let spelling = if spec.dialect() == Dialect::Tiktoken {
        Spelling::Bytes
    } else {
        Spelling::Text
    };
    let has_alphabet = spelling == Spelling::Text && !spec.spells_bytes();
    let longest = if has_alphabet {
        LONGEST_IN_CHARACTERS
    } else {
        LONGEST_IN_BYTES
    };
    if spec.dialect() == Dialect::HuggingFace {
        // tokenizers would number them after the new tokens.
        enlist_added(&mut spec)?;
    }
    let mut wanted = settings.vocab_size - next_id(&spec)? as usize;
    if has_alphabet {
        let chars = alphabet::covering(&words, settings.character_coverage)?;
        let lacking = chars
            .iter()
            .map(|c| c.to_string().into_bytes())
            .filter(|c| spec.vocab.find(c).is_none());
        let lacking: Vec<Vec<u8>> = lacking.take(wanted).collect();
        append(&mut spec, &lacking)?;
        wanted -= lacking.len();
    }
    let base = if spec.vocab.count() == base.spec().vocab.count() {
        base
    } else {
        Tokenizer::new(spec.clone())?
    };

    let mut scratch = Scratch::default();
    let mut resolved = Resolved::default();
    let slots = lay_out(words, |word, out| {
        base.model.encode_pieces(
            [word.into()].into_iter(),
            None,
            &spec.vocab,
            &mut scratch,
            &mut resolved,
        )?;
        out.extend(
            resolved
                .ids_of(0)
                .iter()
                .map(|&index| if can_merge(&spec, index) { index } else { SEPARATOR }),
        );
        Ok(())
    })?;
    let old = spec.vocab.clone();
    let tokens = (0..old.end())
        .map(|index| old.get(index).unwrap_or_default().to_vec())
        .collect();
    let reserved: Vec<String> = spec.added.iter().map(|token| token.content.clone()).collect();
    let mut lexicon = Lexicon::new(
        tokens,
        &reserved,
        spelling,
        settings.max_token_length.unwrap_or(longest),
    );
    let pairs = bpe::learn(slots, &mut lexicon, wanted, settings.min_frequency, progress)?;

    append(&mut spec, &lexicon.tokens[old.end() as usize..])?;
    if let Model::Bpe(model) = &mut spec.model {
        let index = |symbol: u32| {
            spec.vocab
                .find(&lexicon.tokens[symbol as usize])
                .expect("every symbol is a token")
        };
        let merge = |(&[left, right], product): (&[u32; 2], u32)| Merge {
            left: index(left),
            right: index(right),
            product: index(product),
        };
        let learned = pairs.iter().zip(old.end()..).map(merge);
        model.merges = model.merges.iter().copied().chain(learned).collect();
    }
    Ok(spec)
}
