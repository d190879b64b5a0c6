//! tiktoken's rank files: on each line, a token in base64 and its rank.

use std::fmt::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::text::{as_text, filled_lines};
use super::warnings::{Warnings, warn_of_missing_bytes};
use crate::error::{Result, invalid, quote};
use crate::vocab::{Vocab, VocabBuilder};

/// Gives the rank, and leaves the token's bytes in `token`.
pub(super) fn parse_line(line: &str, token: &mut Vec<u8>) -> Option<u32> {
    let line = line.trim_ascii();
    let gap = line.bytes().rposition(|byte| byte.is_ascii_whitespace())?;
    let encoded = line[..gap].trim_ascii_end();
    let rank = &line[gap + 1..];
    token.clear();
    // Whisper's file spells its empty token so.
    if encoded != "=" {
        BASE64_STANDARD.decode_vec(encoded, token).ok()?;
    }
    rank.parse().ok()
}

pub fn read(file: &[u8], warnings: &mut Warnings) -> Result<Vocab> {
    let text = as_text(file)?;
    let mut builder = VocabBuilder::default();
    let mut token = Vec::new();
    for (number, line) in filled_lines(&text) {
        let expected = || {
            invalid!(
                "line {number}: expected a token in base64, a space and a rank under 2^32, found {}",
                quote(line)
            )
        };
        let rank = parse_line(line, &mut token).ok_or_else(expected)?;
        builder.push(&token, rank)?;
    }
    let number_of_nth = |nth| filled_lines(&text).nth(nth).map_or(0, |(number, _)| number);
    let ranks = builder.finish_located(|nth| format!("line {}: ", number_of_nth(nth)))?;
    if let Some(indexes) = ranks.first_repeat() {
        let [first, second] = indexes.map(|index| {
            let found = filled_lines(&text).find(|(_, line)| parse_line(line, &mut token) == Some(ranks.id_of(index)));
            found.map_or(0, |(number, _)| number)
        });
        let token = quote(ranks.get(indexes[0]).unwrap_or_default());
        return Err(invalid!(
            "line {}: the token {token} is already on line {}",
            first.max(second),
            first.min(second)
        ));
    }
    warn_of_missing_bytes(&ranks, warnings);
    Ok(ranks)
}

/// `ranks` holds raw bytes.
pub fn write(ranks: &Vocab) -> String {
    let mut file = String::new();
    for (index, token) in ranks.iter() {
        BASE64_STANDARD.encode_string(token, &mut file);
        if token.is_empty() {
            file.push('=');
        }
        writeln!(file, " {}", ranks.id_of(index)).expect("a String takes any write");
    }
    file
}
