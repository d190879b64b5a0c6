//! What a pickle keeps beside a tokenizer's file, because that format has no place for it.
//!
//! Stored pickles hold this JSON, so a field may be added and none may change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::huggingface::framing;
use super::json::{bad_json, parse};
use crate::error::Result;
use crate::spec::{AddedToken, Departures, Dialect, Roles, Spec};

#[derive(Serialize, Deserialize)]
struct Remainder {
    added_tokens: Vec<AddedToken>,
    post_processor: Value,
    departures: Departures,
}

/// `None` if the file of the spec's dialect holds all of it.
pub fn write(spec: &Spec) -> Result<Option<String>> {
    if spec.dialect() != Dialect::SentencePiece && spec.departures == Departures::default() {
        return Ok(None);
    }
    let remainder = Remainder {
        added_tokens: spec.added.clone(),
        post_processor: framing::write(&spec.framing, |id| id.to_string()),
        departures: spec.departures,
    };
    serde_json::to_string(&remainder).map(Some).map_err(bad_json)
}

/// The roles are left for the caller to set, since the file's own may be others.
pub fn restore(spec: &mut Spec, json: &str) -> Result<()> {
    let remainder: Remainder = parse(json)?;
    spec.added = remainder.added_tokens;
    spec.framing = framing::read(remainder.post_processor)?;
    spec.departures = remainder.departures;
    spec.roles = Roles::default();
    Ok(())
}
