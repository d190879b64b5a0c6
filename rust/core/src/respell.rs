//! Added tokens that the `ByteLevel` decoder would misread.
//!
//! It takes a token's letters for bytes, so it gives the `đ` of an added word `đem` as 0x11. A `Replace` decoder before it
//! puts the word's own bytes in their place. tokenizers then decodes the word rightly too, once the file is saved.

use std::cmp::Reverse;

use crate::byte_alphabet::{spell, unspell};
use crate::spec::{Decoder, Pattern, Spec, Syntax};

pub(crate) fn is_misread(token: &str) -> bool {
    let mut bytes = Vec::new();
    unspell(token, &mut bytes) && bytes != token.as_bytes()
}

/// Decoders to put before `ByteLevel`, so that it gives each of these added tokens back as it is written.
pub(crate) fn decoders<'a>(tokens: impl Iterator<Item = &'a str>) -> Vec<Decoder> {
    let mut misread: Vec<&str> = tokens.filter(|token| is_misread(token)).collect();
    // A token's new spelling is longer than it, and may be another of the tokens, which must have had its turn.
    misread.sort_by_key(|&token| (Reverse(token.len()), token));
    misread.dedup();
    let respell = |token: &str| {
        let escaped: String = token.chars().map(|c| format!(r"\x{{{:X}}}", u32::from(c))).collect();
        Decoder::Replace {
            pattern: Pattern::Regex(format!(r"\A{escaped}\z"), Syntax::Oniguruma),
            content: spell(token.as_bytes()),
        }
    };
    misread.into_iter().map(respell).collect()
}

/// The tokens that are respelled, if the decoder is `ByteLevel` with only such `decoders` before it.
pub(crate) fn tokens(spec: &Spec) -> Option<Vec<String>> {
    let [before @ .., Decoder::ByteLevel(_)] = spec.decoders.as_deref()? else {
        return None;
    };
    let mut tokens = Vec::new();
    for decoder in before {
        let mut bytes = Vec::new();
        if !matches!(decoder, Decoder::Replace { content, .. } if unspell(content, &mut bytes)) {
            return None;
        }
        tokens.push(String::from_utf8(bytes).ok()?);
    }
    let is_model_token = |token: &String| {
        let id = spec.vocab.find(token).map(|index| spec.vocab.id_of(index));
        id.is_some_and(|id| spec.added.iter().all(|added| added.id != id))
    };
    let are_ours = decoders(tokens.iter().map(String::as_str)) == before;
    (are_ours && !tokens.iter().any(is_model_token)).then_some(tokens)
}
