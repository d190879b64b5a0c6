//! Writes a `tokenizer.json` of version 1.0.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::{framing, stages};
use crate::error::{Result, unsupported};
use crate::formats::json::bad_json;
use crate::formats::vocab_json::VocabMap;
use crate::spec::{AddedToken, Model, Spec};

#[derive(Serialize)]
struct File<'a> {
    version: &'a str,
    truncation: (),
    padding: (),
    added_tokens: &'a [AddedToken],
    normalizer: Value,
    pre_tokenizer: Value,
    post_processor: Value,
    decoder: Value,
    model: ModelJson<'a>,
}

#[derive(Serialize)]
struct ModelJson<'a> {
    #[serde(flatten)]
    settings: Value,
    vocab: Box<RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merges: Option<Vec<[&'a str; 2]>>,
}

/// Spellings of numbers within a few rounding steps of `score`, with `decimals + 1` digits.
fn spellings_near(score: f64, decimals: usize) -> Option<impl Iterator<Item = String>> {
    let scientific = format!("{:.decimals$e}", score.abs());
    let (mantissa, exponent) = scientific.split_once('e')?;
    let digits = mantissa.replace('.', "").parse::<u64>().ok()?;
    let exponent = exponent.parse::<i32>().ok()? - decimals as i32;
    // The parser first rounds the digits to 53 bits, so a smaller step would change nothing.
    let step = (digits >> 54).max(1) as i64;
    let sign = if score < 0.0 { "-" } else { "" };
    Some((-4..=4).map(move |steps| format!("{sign}{}e{exponent}", digits.saturating_add_signed(steps * step))))
}

/// Digits that tokenizers reads back as exactly `score`. Its parser divides by a power of ten, and so rounds twice.
fn score_digits(score: f64) -> Result<Box<RawValue>> {
    let shortest = format!("{score:?}");
    let others = (14..=18)
        .filter_map(|decimals| spellings_near(score, decimals))
        .flatten();
    for digits in std::iter::once(shortest).chain(others) {
        if serde_json::from_str::<f64>(&digits).is_ok_and(|read| read == score) {
            return RawValue::from_string(digits).map_err(bad_json);
        }
    }
    Err(unsupported!("tokenizers cannot read the score {score} exactly"))
}

fn model_json(spec: &Spec) -> Result<ModelJson<'_>> {
    let token = |index: u32| spec.vocab.get_str(index).unwrap_or_default();
    let unless_empty = |affix: &str| Some(affix.to_owned()).filter(|affix| !affix.is_empty());
    let vocab_map = || to_raw_value(&VocabMap(&spec.vocab)).map_err(bad_json);
    match &spec.model {
        Model::Bpe(model) => {
            let merges = model.merges.iter().map(|merge| [token(merge.left), token(merge.right)]);
            Ok(ModelJson {
                settings: json!({
                    "type": "BPE",
                    "dropout": null,
                    "unk_token": model.unk.map(token),
                    "continuing_subword_prefix": unless_empty(&model.prefix),
                    "end_of_word_suffix": unless_empty(&model.suffix),
                    "fuse_unk": model.fuse_unk,
                    "byte_fallback": model.byte_fallback,
                    "ignore_merges": model.ignore_merges,
                }),
                vocab: vocab_map()?,
                merges: Some(merges.collect()),
            })
        }
        Model::WordPiece(model) if model.whole_words => Ok(ModelJson {
            settings: json!({"type": "WordLevel", "unk_token": token(model.unk)}),
            vocab: vocab_map()?,
            merges: None,
        }),
        Model::WordPiece(model) => Ok(ModelJson {
            settings: json!({
                "type": "WordPiece",
                "unk_token": token(model.unk),
                "continuing_subword_prefix": model.prefix,
                "max_input_chars_per_word": model.max_word_chars,
            }),
            vocab: vocab_map()?,
            merges: None,
        }),
        Model::Unigram(model) => {
            let mut scored = Vec::with_capacity(model.scores.len());
            for (index, &score) in (0..).zip(&model.scores) {
                scored.push((token(index), score_digits(score)?));
            }
            Ok(ModelJson {
                settings: json!({"type": "Unigram", "unk_id": model.unk, "byte_fallback": model.byte_fallback}),
                vocab: to_raw_value(&scored).map_err(bad_json)?,
                merges: None,
            })
        }
        Model::Ranks | Model::SentencePiece(_) => Err(unsupported!("it is not in the dialect of tokenizer.json")),
    }
}

/// What a template calls the token with this ID.
fn name_of(spec: &Spec, id: u32) -> String {
    if let Some(added) = spec.added.iter().find(|added| added.id == id) {
        return added.content.clone();
    }
    match spec.vocab.index_of(id) {
        Some(index) => spec.vocab.get_str(index).unwrap_or_default().into(),
        None => format!("<{id}>"),
    }
}

/// `spec` is in the Hugging Face dialect.
pub fn write(spec: &Spec) -> Result<Vec<u8>> {
    let file = File {
        version: "1.0",
        truncation: (),
        padding: (),
        added_tokens: &spec.added,
        normalizer: stages::write(&spec.normalizers, "normalizers"),
        pre_tokenizer: stages::write(&spec.pre_tokenizers, "pretokenizers"),
        post_processor: framing::write(&spec.framing, |id| name_of(spec, id)),
        decoder: match spec.decoders.as_deref() {
            Some([]) => json!({"type": "Sequence", "decoders": []}),
            decoders => stages::write(decoders.unwrap_or_default(), "decoders"),
        },
        model: model_json(spec)?,
    };
    serde_json::to_vec(&file).map_err(bad_json)
}
