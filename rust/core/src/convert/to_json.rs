//! Any dialect as a `tokenizer.json` of version 1.0.

use foldhash::HashMap;

use super::from_pieces;
use super::merges::first_unreachable;
use super::pattern::in_oniguruma;
use super::tokens::pin_added;
use crate::byte_alphabet::spell;
use crate::error::{Result, quote, unsupported};
use crate::formats::huggingface;
use crate::pretokenize::pretokenize;
use crate::respell;
use crate::spec::{Behavior, Bpe, ByteLevel, Decoder, Model, Normalizer, Pattern, PreTokenizer, Spec, Syntax};
use crate::split::known;
use crate::split::read::{self, Gaps};
use crate::tokenizer::Tokenizer;
use crate::view::View;

pub fn tokenizer_json(tokenizer: &Tokenizer) -> Result<Vec<u8>> {
    let mut spec = match &tokenizer.spec().model {
        Model::Ranks => from_ranks(tokenizer)?,
        Model::SentencePiece(model) => from_pieces::convert(tokenizer, model)?,
        _ => tokenizer.spec().clone(),
    };
    for pattern in patterns(&mut spec) {
        if let Pattern::Regex(source, Syntax::FancyRegex) = pattern {
            *pattern = Pattern::Regex(in_oniguruma(source)?, Syntax::Oniguruma);
        }
    }
    huggingface::write(&spec)
}

fn patterns(spec: &mut Spec) -> impl Iterator<Item = &mut Pattern> {
    let normalizers = spec.normalizers.iter_mut().filter_map(|stage| match stage {
        Normalizer::Replace { pattern, .. } => Some(pattern),
        _ => None,
    });
    let splits = spec.pre_tokenizers.iter_mut().filter_map(|stage| match stage {
        PreTokenizer::Split { pattern, .. } => Some(pattern),
        _ => None,
    });
    let decoders = spec.decoders.iter_mut().flatten().filter_map(|stage| match stage {
        Decoder::Replace { pattern, .. } => Some(pattern),
        _ => None,
    });
    normalizers.chain(splits).chain(decoders)
}

/// A rank table in the Hugging Face dialect, with its pattern still in tiktoken's syntax.
pub fn from_ranks(tokenizer: &Tokenizer) -> Result<Spec> {
    let ranks = tokenizer.spec();
    if let Some(byte) = (0..0xC0)
        .chain(0xC2..0xF5)
        .find(|&byte| ranks.vocab.find([byte]).is_none())
    {
        return Err(unsupported!(
            "it has no token for the byte {byte:#04x}, which tokenizers would silently drop"
        ));
    }
    let vocab = ranks.vocab.respell(|_, token, out| out.extend(spell(token).bytes()));
    let mut merges = tokenizer.merges().unwrap_or_default();
    merges.retain(|merge| merge.left.max(merge.right) < vocab.end());
    let ignore_merges = first_unreachable(&merges, &vocab, |_| false).is_some();

    let mut names = HashMap::default();
    for token in &ranks.added {
        let content = quote(&token.content);
        if let Some(other) = names.insert(token.id, &token.content) {
            return Err(unsupported!(
                "{} and {content} share the ID {}, and only one can",
                quote(other),
                token.id
            ));
        }
        if vocab.find(&token.content) != vocab.index_of(token.id) {
            return Err(unsupported!(
                "the added token {content} has the spelling or the ID of another token"
            ));
        }
    }

    let pattern = ranks.rank_pattern().unwrap_or_default();
    let byte_level = ByteLevel {
        use_regex: [known::GPT2, known::R50K].contains(&pattern),
        ..ByteLevel::default()
    };
    // A pattern that has a splitter matches all of any text. Another may not, and tiktoken drops the rest.
    let invert = read::splitter(pattern, Syntax::FancyRegex, Gaps::Dropped).is_none();
    let behavior = if invert { Behavior::Removed } else { Behavior::Isolated };
    let split = PreTokenizer::Split {
        pattern: Pattern::Regex(pattern.into(), Syntax::FancyRegex),
        behavior,
        invert,
    };
    let mut pre_tokenizers = vec![PreTokenizer::ByteLevel(byte_level)];
    if !byte_level.use_regex {
        pre_tokenizers.insert(0, split);
    }
    let mut decoders = respell::decoders(ranks.added.iter().map(|token| &*token.content));
    decoders.push(Decoder::ByteLevel(byte_level));
    let mut spec = Spec {
        vocab,
        model: Model::Bpe(Bpe {
            merges: merges.into(),
            ignore_merges,
            ..Bpe::default()
        }),
        pre_tokenizers,
        decoders: Some(decoders),
        ..ranks.clone()
    };
    spec.added.sort_by_key(|token| token.id);
    pin_added(&mut spec)?;
    for token in ranks
        .added
        .iter()
        .filter(|token| ignore_merges && ranks.vocab.index_of(token.id).is_none())
    {
        if spec.vocab.index_of(token.id).is_some() && is_one_piece(tokenizer, &token.content)? {
            return Err(unsupported!(
                "tokenizers would find the added token {} in ordinary text",
                quote(&token.content)
            ));
        }
    }
    Ok(spec)
}

fn is_one_piece(tokenizer: &Tokenizer, text: &str) -> Result<bool> {
    let mut is_whole = false;
    pretokenize(
        &tokenizer.pre_tokenizers,
        View::new(text),
        &mut Vec::new(),
        &mut |piece| {
            is_whole |= piece.text == text;
            Ok(())
        },
    )?;
    Ok(is_whole)
}
