//! Writes a `tokenizer.json` of version 1.0.

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{framing, stages};
use crate::error::{Result, invalid, unsupported};
use crate::spec::{AddedToken, Model, Spec};
use crate::vocab::Vocab;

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

/// A vocabulary of text as a JSON map, in order of ID.
pub struct VocabMap<'a>(pub &'a Vocab);

impl Serialize for VocabMap<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let vocab = self.0;
        // Of a token that a vocab.txt has twice, only the ID that encoding gives.
        let used = vocab.iter().filter(|&(index, token)| vocab.find(token) == Some(index));
        serializer.collect_map(used.map(|(index, token)| (String::from_utf8_lossy(token), vocab.id_of(index))))
    }
}

/// Digits that tokenizers reads back as exactly `score`. Its parser divides by a power of ten, and so rounds twice.
fn score_digits(score: f64) -> Option<Box<RawValue>> {
    let near = |decimals: usize| {
        let scientific = format!("{:.decimals$e}", score.abs());
        let (digits, exponent) = scientific.split_once('e')?;
        let (digits, exponent) = (
            digits.replace('.', "").parse::<u64>().ok()?,
            exponent.parse::<i32>().ok()? - decimals as i32,
        );
        let step = (digits >> 54).max(1) as i64;
        let sign = if score < 0.0 { "-" } else { "" };
        Some((-4..=4).map(move |steps| format!("{sign}{}e{exponent}", digits.saturating_add_signed(steps * step))))
    };
    let mut candidates = [format!("{score:?}")]
        .into_iter()
        .chain((14..=18).filter_map(near).flatten());
    RawValue::from_string(
        candidates.find(|digits| serde_json::from_str::<f64>(digits).is_ok_and(|read| read == score))?,
    )
    .ok()
}

/// `spec` is in the Hugging Face dialect.
pub fn write(spec: &Spec) -> Result<Vec<u8>> {
    let token = |index: u32| spec.vocab.get_str(index).unwrap_or_default();
    let unless_empty = |affix: &str| Some(affix.to_owned()).filter(|affix| !affix.is_empty());
    let as_map = || serde_json::value::to_raw_value(&VocabMap(&spec.vocab));
    let (settings, vocab, merges) = match &spec.model {
        Model::Bpe(model) => {
            let settings = json!({
                "type": "BPE", "dropout": null, "unk_token": model.unk.map(token),
                "continuing_subword_prefix": unless_empty(&model.prefix), "end_of_word_suffix": unless_empty(&model.suffix),
                "fuse_unk": model.fuse_unk, "byte_fallback": model.byte_fallback, "ignore_merges": model.ignore_merges,
            });
            (
                settings,
                as_map(),
                Some(
                    model
                        .merges
                        .iter()
                        .map(|merge| [merge.left, merge.right].map(token))
                        .collect(),
                ),
            )
        }
        Model::WordPiece(model) => {
            let settings = json!({
                "type": "WordPiece", "unk_token": token(model.unk),
                "continuing_subword_prefix": model.prefix, "max_input_chars_per_word": model.max_word_chars,
            });
            (settings, as_map(), None)
        }
        Model::Unigram(model) => {
            let piece = |(&score, index): (&f64, u32)| {
                Ok((
                    token(index),
                    score_digits(score)
                        .ok_or_else(|| unsupported!("tokenizers cannot read the score {score} exactly"))?,
                ))
            };
            let pieces = model.scores.iter().zip(0..).map(piece).collect::<Result<Vec<_>>>()?;
            let settings = json!({"type": "Unigram", "unk_id": model.unk, "byte_fallback": model.byte_fallback});
            (settings, serde_json::value::to_raw_value(&pieces), None)
        }
        Model::Ranks | Model::SentencePiece(_) => {
            return Err(unsupported!("it is not in the dialect of tokenizer.json"));
        }
    };
    let name = |id: u32| {
        let added = spec
            .added
            .iter()
            .find(|added| added.id == id)
            .map(|added| added.content.clone());
        added
            .or_else(|| spec.vocab.index_of(id).map(|index| token(index).into()))
            .unwrap_or_else(|| format!("<{id}>"))
    };
    let file = File {
        version: "1.0",
        truncation: (),
        padding: (),
        added_tokens: &spec.added,
        normalizer: stages::write(&spec.normalizers, "normalizers"),
        pre_tokenizer: stages::write(&spec.pre_tokenizers, "pretokenizers"),
        post_processor: framing::write(&spec.framing, name),
        decoder: match spec.decoders.as_deref() {
            Some([]) => json!({"type": "Sequence", "decoders": []}),
            decoders => stages::write(decoders.unwrap_or_default(), "decoders"),
        },
        model: ModelJson {
            settings,
            vocab: vocab.map_err(|error| invalid!("{error}"))?,
            merges,
        },
    };
    serde_json::to_vec(&file).map_err(|error| invalid!("{error}"))
}
