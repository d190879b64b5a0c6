//! A tokenizer that tokenizers has in memory, read from the JSON states of its parts.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::framing;
use crate::error::{Result, invalid};
use crate::formats::json::parse;
use crate::formats::text::as_text;
use crate::spec::{Model, Spec};

#[derive(Deserialize)]
struct WithUnigram<'a> {
    #[serde(borrow)]
    model: Scored<'a>,
}

#[derive(Deserialize)]
struct Scored<'a> {
    #[serde(borrow)]
    vocab: Vec<(IgnoredAny, &'a RawValue)>,
}

/// Reads a `tokenizer.json` with the very Unigram scores that were written. A file's are read as tokenizers reads them,
/// which can move one by its last bit.
pub fn read(json: &[u8]) -> Result<Spec> {
    let json = as_text(json)?;
    let mut spec = super::read(&json, &mut Vec::new())?;
    if let Model::Unigram(model) = &mut spec.model {
        let WithUnigram { model: written } = parse(&json)?;
        let scores = written.vocab.iter().map(|(_, score)| score.get().parse::<f64>());
        model.scores = scores
            .collect::<Result<_, _>>()
            .map_err(|error| invalid!("a score: {error}"))?;
    }
    Ok(spec)
}

/// The same spec with other added tokens, which keep the IDs that they are listed with, and another post-processor.
pub fn complete(spec: &Spec, added_tokens: &str, post_processor: &str) -> Result<Spec> {
    Ok(Spec {
        added: parse(added_tokens)?,
        framing: framing::read(parse(post_processor)?).map_err(|error| error.within("post_processor"))?,
        ..spec.clone()
    })
}
