//! The formats that are only lists of tokens. Their readers supply the rest: a pattern, special tokens, letter case.

use foldhash::HashSet;

use super::merges::{first_unreachable, last_steps};
use super::to_json::from_ranks;
use super::tokens::enlist_added;
use crate::byte_alphabet::unspell;
use crate::error::{Result, invalid, quote, unsupported};
use crate::formats::vocab_json::VocabMap;
use crate::formats::wordpiece::SPECIAL_TOKENS;
use crate::formats::{Warnings, ranks};
use crate::respell;
use crate::spec::{Behavior, Bpe, ByteLevel, Decoder, Merge, Model, Normalizer, Pattern, PreTokenizer, Spec};
use crate::split::known;
use crate::tokenizer::Tokenizer;
use crate::vocab::{Vocab, VocabBuilder};

const WAY_OUT: &str = "save it as a tokenizer.json";

fn refuse_ordinary_added(spec: &Spec) -> Result<()> {
    match spec.added.iter().find(|token| !token.special) {
        Some(token) => Err(unsupported!(
            "it has added tokens that are not special, such as {}: {WAY_OUT}",
            quote(&token.content)
        )),
        None => Ok(()),
    }
}

/// The model, if it is byte-level BPE on text as it comes.
fn byte_level_model(spec: &Spec) -> Result<&Bpe> {
    let model = match &spec.model {
        Model::Bpe(model) if spec.spells_bytes() && model.prefix.is_empty() && model.suffix.is_empty() => model,
        _ => return Err(unsupported!("it is not plain byte-level BPE")),
    };
    let keeps_text = |stage: &PreTokenizer| {
        !matches!(
            stage,
            PreTokenizer::Metaspace(_)
                | PreTokenizer::ByteLevel(ByteLevel {
                    add_prefix_space: true,
                    ..
                })
        )
    };
    if !spec.normalizers.is_empty() || !spec.pre_tokenizers.iter().all(keeps_text) {
        return Err(unsupported!("it normalizes text or adds a space before it: {WAY_OUT}"));
    }
    refuse_ordinary_added(spec)?;
    Ok(model)
}

fn added_ids(spec: &Spec) -> HashSet<u32> {
    spec.added.iter().map(|token| token.id).collect()
}

fn first_unreachable_token<'a>(spec: &'a Spec, steps: &[Merge]) -> Option<&'a str> {
    let added = added_ids(spec);
    first_unreachable(steps, &spec.vocab, |index| added.contains(&spec.vocab.id_of(index)))
}

pub fn rank_file(tokenizer: &Tokenizer) -> Result<Vec<u8>> {
    let spec = tokenizer.spec();
    if matches!(spec.model, Model::Ranks) {
        refuse_ordinary_added(spec)?;
        return Ok(ranks::write(&spec.vocab).into());
    }
    let model = byte_level_model(spec)?;
    let has_one_pattern = match &spec.pre_tokenizers[..] {
        [PreTokenizer::ByteLevel(_)] => true,
        [
            PreTokenizer::Split {
                pattern: Pattern::Regex(..),
                behavior,
                invert,
            },
            PreTokenizer::ByteLevel(last),
        ] => !last.use_regex && matches!((behavior, invert), (Behavior::Isolated, _) | (Behavior::Removed, true)),
        _ => false,
    };
    if !has_one_pattern {
        return Err(unsupported!(
            "it does not split text by a single pattern, as tiktoken does: {WAY_OUT}"
        ));
    }
    let steps = last_steps(&model.merges, &spec.vocab, |nth| nth as u32);
    if let Some(token) = first_unreachable_token(spec, &steps).filter(|_| !model.ignore_merges) {
        return Err(unsupported!(
            "no merge makes the token {}, but tiktoken would use it: {WAY_OUT}",
            quote(token)
        ));
    }
    let mut builder = VocabBuilder::default();
    let mut bytes = Vec::new();
    let added = added_ids(spec);
    let made: HashSet<u32> = steps.iter().map(|merge| merge.product).collect();
    for (index, _) in spec.vocab.iter() {
        let id = spec.vocab.id_of(index);
        bytes.clear();
        let is_bytes = unspell(spec.vocab.get_str(index).unwrap_or_default(), &mut bytes);
        if is_bytes && (!added.contains(&id) || bytes.len() == 1 || made.contains(&index)) {
            builder.push(&bytes, id)?;
        }
    }
    let as_ranks = Tokenizer::new(Spec::from_ranks(builder.finish()?, known::GPT2, []))?;
    let by_id = |merges: &[Merge], vocab: &Vocab| {
        Vec::from_iter(
            merges
                .iter()
                .map(|merge| [merge.left, merge.right].map(|index| vocab.id_of(index))),
        )
    };
    let ranks = &as_ranks.spec().vocab;
    let converted = from_ranks(&as_ranks)?;
    match &converted.model {
        Model::Bpe(ranked) if by_id(&ranked.merges, ranks) == by_id(&steps, &spec.vocab) => {
            Ok(ranks::write(ranks).into())
        }
        _ => Err(unsupported!(
            "its merges do not follow its IDs, which are all that a rank file has: {WAY_OUT}"
        )),
    }
}

/// `merges.txt` and `vocab.json`.
pub fn merges_and_vocab(tokenizer: &Tokenizer, warnings: &mut Warnings) -> Result<[Vec<u8>; 2]> {
    let own = tokenizer.spec();
    let mut spec = if matches!(own.model, Model::Ranks) {
        from_ranks(tokenizer)?
    } else {
        own.clone()
    };
    enlist_added(&mut spec)?;
    let model = byte_level_model(&spec)?;
    if model.ignore_merges
        && let Some(token) = first_unreachable_token(&spec, &last_steps(&model.merges, &spec.vocab, |nth| nth as u32))
    {
        return Err(unsupported!(
            "it uses the token {}, which no merge makes: {WAY_OUT}",
            quote(token)
        ));
    }
    // With no other decoder than the readers' own, the tokenizer already decodes as they will.
    if !matches!(spec.decoders.as_deref(), Some([Decoder::ByteLevel(_)]))
        && let Some(token) = spec.added.iter().find(|token| respell::is_misread(&token.content))
    {
        return Err(unsupported!(
            "its readers would decode the token {} as other text: {WAY_OUT}",
            quote(&token.content)
        ));
    }
    let mut merges = String::from("#version: 0.2\n");
    for merge in &model.merges {
        let [left, right] = [merge.left, merge.right].map(|index| spec.vocab.get_str(index).unwrap_or_default());
        if left.starts_with("#version") || [left, right].iter().any(|part| part.contains(char::is_whitespace)) {
            return Err(unsupported!(
                "a reader would misread the merge of {} and {}: {WAY_OUT}",
                quote(left),
                quote(right)
            ));
        }
        merges.extend([left, " ", right, "\n"]);
    }
    if !matches!(
        spec.pre_tokenizers[..],
        [PreTokenizer::ByteLevel(ByteLevel { use_regex: true, .. })]
    ) {
        warnings.push(
            "the format holds no split pattern, and its readers assume GPT-2's, which this encoding does not \
             use: give them its own, or save a tokenizer.json"
                .into(),
        );
    }
    Ok([
        merges.into(),
        serde_json::to_vec(&VocabMap(&spec.vocab)).map_err(|error| invalid!("{error}"))?,
    ])
}

/// BERT's `vocab.txt`.
pub fn wordpiece_vocab(tokenizer: &Tokenizer, warnings: &mut Warnings) -> Result<Vec<u8>> {
    let spec = tokenizer.spec();
    let Model::WordPiece(model) = &spec.model else {
        return Err(unsupported!("it is not WordPiece"));
    };
    let has_berts_stages = matches!(spec.normalizers[..], [Normalizer::BertNormalizer(rules)] if rules.clean_text)
        && spec.pre_tokenizers == [PreTokenizer::BertPreTokenizer];
    if !has_berts_stages || model.prefix != "##" || model.max_word_chars != 100 {
        return Err(unsupported!(
            "it does not normalize and split text as BERT does: {WAY_OUT}"
        ));
    }
    refuse_ordinary_added(spec)?;
    if let Some(token) = spec.added.iter().find(|token| spec.vocab.index_of(token.id).is_none()) {
        return Err(unsupported!(
            "the added token {} is not part of its WordPiece model: {WAY_OUT}",
            quote(&token.content)
        ));
    }
    let mut file = String::new();
    for id in 0..=spec.vocab.max_id().unwrap_or(0) {
        let token = spec.vocab.index_of(id).and_then(|index| spec.vocab.get_str(index));
        let token =
            token.ok_or_else(|| unsupported!("no token has the ID {id}, and the lines are the IDs: {WAY_OUT}"))?;
        if token.contains('\n') || token.ends_with(char::is_whitespace) {
            return Err(unsupported!(
                "the token {} cannot stand on a line: {WAY_OUT}",
                quote(token)
            ));
        }
        file.extend([token, "\n"]);
    }
    let usual_names = SPECIAL_TOKENS.map(|(_, name)| name);
    if let Some(token) = spec.added.iter().find(|token| !usual_names.contains(&&*token.content)) {
        warnings.push(format!(
            "the format does not mark {} as special: tell its readers, or save a tokenizer.json",
            quote(&token.content)
        ));
    }
    Ok(file.into())
}
