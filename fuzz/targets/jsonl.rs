//! The reader of a JSONL field, against `serde_json`. An input is some rows.

#![no_main]

use serde_json::Value;
use tokmill_corpus::FieldReader;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut reader = FieldReader::new("text");
    for row in input.split(|&byte| byte == b'\n') {
        let ours = reader.read(row).ok().flatten();
        match serde_json::from_slice::<Value>(row) {
            Ok(parsed) => assert_eq!(ours, parsed["text"].as_str()),
            // We read more than JSON allows, but never a row that is cut short or has no whole structure.
            Err(error) => assert!(ours.is_none() || is_let_in(row, &error), "read a row with {error}"),
        }
    }
});

/// Whether the row's fault is inside a string or a number, or is a byte order mark or a form feed.
fn is_let_in(row: &[u8], error: &serde_json::Error) -> bool {
    let message = error.to_string();
    let upcoming = &row[error.column().saturating_sub(1).min(row.len())..];
    let starts_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.\x0C\xEF".contains(byte);
    let faults = [
        "control character",
        "unicode code point",
        "surrogate",
        "end of hex escape",
        "number",
        "recursion",
    ];
    faults.iter().any(|fault| message.contains(fault)) || !error.is_eof() && upcoming.first().is_some_and(starts_word)
}
