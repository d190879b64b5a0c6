//! A JSON map from tokens to IDs: `vocab.json`, and the `vocab` of most models in `tokenizer.json`.

use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Serialize, Serializer};

use super::json::{Spelling, bad_json};
use super::text::as_text;
use crate::error::{Result, invalid, quote};
use crate::vocab::{Vocab, VocabBuilder};

pub fn read(file: &[u8]) -> Result<Vocab> {
    parse(&as_text(file)?)
}

pub(super) fn parse(json: &str) -> Result<Vocab> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let builder = reader.deserialize_map(VocabVisitor).map_err(bad_json)?;
    reader.end().map_err(bad_json)?;
    let vocab = builder.finish()?;
    if let Some([first, second]) = vocab.first_repeat() {
        return Err(invalid!(
            "the token {} has two IDs, {} and {}",
            quote(vocab.get(first).unwrap_or_default()),
            vocab.id_of(first),
            vocab.id_of(second)
        ));
    }
    Ok(vocab)
}

struct VocabVisitor;

impl<'de> Visitor<'de> for VocabVisitor {
    type Value = VocabBuilder;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a map from tokens to IDs")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<VocabBuilder, A::Error> {
        let mut builder = VocabBuilder::default();
        while let Some((Spelling(token), id)) = entries.next_entry()? {
            builder.push(token.as_bytes(), id).map_err(de::Error::custom)?;
        }
        Ok(builder)
    }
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
