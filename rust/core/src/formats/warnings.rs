//! Doubts about a file that loads all the same, as its reference would load it.

use crate::byte_alphabet::{in_utf8, spell};
use crate::vocab::Vocab;

pub type Warnings = Vec<String>;

const BYTES_SHOWN: usize = 8;

/// For a vocabulary of raw bytes.
pub(super) fn warn_of_missing_bytes(ranks: &Vocab, warnings: &mut Warnings) {
    warn_of_missing(|byte| ranks.find([byte]).is_some(), "cannot be encoded", warnings);
}

/// For a vocabulary that spells bytes in GPT-2's alphabet.
pub(super) fn warn_of_missing_letters(vocab: &Vocab, warnings: &mut Warnings) {
    let has_token = |byte| vocab.find(spell(&[byte])).is_some();
    warn_of_missing(has_token, "is dropped from the text", warnings);
}

fn warn_of_missing(has_token: impl Fn(u8) -> bool, outcome: &str, warnings: &mut Warnings) {
    let missing = in_utf8().filter(|&byte| !has_token(byte));
    let mut listed: Vec<String> = missing.map(|byte| format!("{byte:#04x}")).collect();
    if listed.len() > BYTES_SHOWN {
        listed.truncate(BYTES_SHOWN);
        listed.push("...".into());
    }
    if !listed.is_empty() {
        let listed = listed.join(", ");
        warnings.push(format!("a byte with no token {outcome}, and these have none: {listed}"));
    }
}
