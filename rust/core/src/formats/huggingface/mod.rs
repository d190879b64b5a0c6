//! Hugging Face's `tokenizer.json`, in versions 1.0 and 2.0.

pub(super) mod framing;
pub mod live;
mod model;
mod stages;
mod write;

use foldhash::HashMap;
use serde::Deserialize;
use serde_json::Value;
pub use write::write;

use super::json::parse;
use super::roles::conventional_roles;
use super::warnings::{Warnings, warn_of_missing_letters};
use crate::error::{Result, quote, unsupported};
use crate::spec::{AddedToken, Model, Spec};
use crate::vocab::Vocab;

#[derive(Deserialize)]
struct File<'a> {
    version: Option<String>,
    #[serde(borrow)]
    model: model::Fields<'a>,
    added_tokens: Option<Vec<AddedToken>>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    piece_normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
    #[serde(default)]
    decoder: Value,
    /// Never applied; it only names the padding token.
    #[serde(default)]
    padding: Value,
}

pub(super) fn read(json: &str, warnings: &mut Warnings) -> Result<Spec> {
    let file: File = parse(json)?;
    let mut pre_tokenizers =
        stages::read(file.pre_tokenizer, "pretokenizers").map_err(|error| error.within("pre_tokenizer"))?;
    match file.version.as_deref() {
        None | Some("1.0") => {}
        Some("2.0") => {
            let byte_level = file.model.byte_level == Some(true);
            pre_tokenizers = stages::from_version_2(file.piece_normalizer, pre_tokenizers, byte_level)
                .map_err(|error| error.within("piece_normalizer"))?;
        }
        Some(other) => {
            return Err(unsupported!(
                "we read versions 1.0 and 2.0 of tokenizer.json, and this is {}",
                quote(other)
            ));
        }
    }
    let (vocab, model) = file.model.read(warnings).map_err(|error| error.within("model"))?;
    let decoders = match file.decoder {
        Value::Null => None,
        decoder => Some(stages::read(decoder, "decoders").map_err(|error| error.within("decoder"))?),
    };
    let mut spec = Spec {
        added: number_added(file.added_tokens.unwrap_or_default(), &vocab, warnings),
        normalizers: stages::read(file.normalizer, "normalizers").map_err(|error| error.within("normalizer"))?,
        pre_tokenizers,
        framing: framing::read(file.post_processor).map_err(|error| error.within("post_processor"))?,
        decoders,
        ..Spec::new(vocab, model)
    };
    if spec.spells_bytes() && matches!(&spec.model, Model::Bpe(model) if model.unk.is_none()) {
        warn_of_missing_letters(&spec.vocab, warnings);
    }
    spec.roles = conventional_roles(&spec);
    if let Some(pad) = file.padding["pad_token"].as_str().and_then(|token| spec.id_of(token)) {
        spec.roles.pad = Some(pad);
    }
    Ok(spec)
}

/// tokenizers does not trust an added token's ID: it takes the model's, or else the next after the model's size.
fn number_added(listed: Vec<AddedToken>, vocab: &Vocab, warnings: &mut Warnings) -> Vec<AddedToken> {
    let mut added = Vec::<AddedToken>::new();
    let mut places = HashMap::<String, usize>::default();
    let mut next_id = vocab.count() as u32;
    let mut has_warned = false;
    for token in listed.into_iter().filter(|token| !token.content.is_empty()) {
        let earlier = places.get(&token.content).copied();
        let id = if let Some(place) = earlier {
            added[place].id
        } else if let Some(index) = vocab.find(&token.content) {
            vocab.id_of(index)
        } else {
            let id = next_id;
            next_id += 1;
            id
        };
        if id != token.id && !has_warned {
            warnings.push(format!(
                "the added token {} claims the ID {}, but tokenizers gives it {id}, and so do we",
                quote(&token.content),
                token.id
            ));
            has_warned = true;
        }
        if let Some(place) = earlier {
            added[place] = AddedToken { id, ..token };
        } else {
            places.insert(token.content.clone(), added.len());
            added.push(AddedToken { id, ..token });
        }
    }
    added
}
