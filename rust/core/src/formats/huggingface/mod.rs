//! Hugging Face's `tokenizer.json`, in versions 1.0 and 2.0.

mod framing;
mod model;
mod stages;
mod write;

use foldhash::HashMap;
pub(super) use model::read_vocab;
use serde::Deserialize;
use serde_json::Value;
pub use write::{VocabMap, write};

use super::{Warnings, conventional_roles, warn_of_missing_letters};
use crate::error::{Error, Result, invalid, quote, unsupported};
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

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(bad_json)
}

fn bad_json(error: serde_json::Error) -> Error {
    if error.is_eof() {
        invalid!("the file is cut short: {error}")
    } else {
        invalid!("{error}")
    }
}

pub(super) fn read(json: &str, warnings: &mut Warnings) -> Result<Spec> {
    let file: File = parse(json)?;
    let mut pre_tokenizers =
        stages::read(file.pre_tokenizer, "pretokenizers").map_err(|error| error.within("pre_tokenizer"))?;
    match file.version.as_deref() {
        None | Some("1.0") => {}
        Some("2.0") => {
            let translate = || {
                stages::from_version_2(
                    stages::read(file.piece_normalizer, "")?.pop(),
                    pre_tokenizers,
                    file.model.byte_level == Some(true),
                )
            };
            pre_tokenizers = translate().map_err(|error| error.within("piece_normalizer"))?;
        }
        Some(other) => {
            return Err(unsupported!(
                "we read versions 1.0 and 2.0 of tokenizer.json, and this is {}",
                quote(other)
            ));
        }
    }
    let (vocab, model) = file.model.read(warnings).map_err(|error| error.within("model"))?;
    let decoders = (!file.decoder.is_null()).then(|| stages::read(file.decoder, "decoders"));
    let mut spec = Spec {
        added: number_added(file.added_tokens.unwrap_or_default(), &vocab, warnings),
        normalizers: stages::read(file.normalizer, "normalizers").map_err(|error| error.within("normalizer"))?,
        pre_tokenizers,
        framing: framing::read(file.post_processor).map_err(|error| error.within("post_processor"))?,
        decoders: decoders.transpose().map_err(|error| error.within("decoder"))?,
        ..Spec::new(vocab, model)
    };
    if spec.spells_bytes() && matches!(&spec.model, Model::Bpe(model) if model.unk.is_none()) {
        warn_of_missing_letters(&spec.vocab, warnings);
    }
    spec.roles = conventional_roles(&spec);
    spec.roles.pad = file.padding["pad_token"]
        .as_str()
        .and_then(|token| spec.id_of(token))
        .or(spec.roles.pad);
    Ok(spec)
}

/// tokenizers does not trust an added token's ID: it takes the model's, or else the next after the model's size.
fn number_added(listed: Vec<AddedToken>, vocab: &Vocab, warnings: &mut Warnings) -> Vec<AddedToken> {
    let (mut added, mut places) = (Vec::<AddedToken>::new(), HashMap::default());
    let (mut next, mut moved) = (vocab.count() as u32, None);
    for token in listed.into_iter().filter(|token| !token.content.is_empty()) {
        let place = *places.entry(token.content.clone()).or_insert(added.len());
        let known = added
            .get(place)
            .map(|earlier| earlier.id)
            .or_else(|| vocab.find(&token.content).map(|index| vocab.id_of(index)));
        let id = known.unwrap_or(next);
        next += u32::from(known.is_none());
        if id != token.id {
            moved.get_or_insert_with(|| {
                format!(
                    "the added token {} claims the ID {}, but tokenizers gives it {id}, and so do we",
                    quote(&token.content),
                    token.id
                )
            });
        }
        match added.get_mut(place) {
            Some(earlier) => *earlier = AddedToken { id, ..token },
            None => added.push(AddedToken { id, ..token }),
        }
    }
    warnings.extend(moved);
    added
}
