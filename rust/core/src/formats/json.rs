//! What the formats that are JSON have in common.

use std::borrow::Cow;

use serde::Deserialize;

use crate::error::{Error, Result, invalid};

/// A token's spelling, borrowed from the file unless it has escapes.
#[derive(Deserialize)]
pub(super) struct Spelling<'a>(#[serde(borrow)] pub Cow<'a, str>);

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).map_err(bad_json)
}

pub(super) fn bad_json(error: serde_json::Error) -> Error {
    if error.is_eof() {
        invalid!("the file is cut short: {error}")
    } else {
        invalid!("{error}")
    }
}
