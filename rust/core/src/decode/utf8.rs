//! Bytes that arrive a few at a time, as text.

pub const REPLACEMENT: &str = "\u{FFFD}";

/// What one U+FFFD stands for.
#[derive(Clone, Copy)]
pub enum Invalid {
    /// As in Python and Rust.
    EachSequence,
    /// As in sentencepiece.
    EachByte,
}

/// Whether more bytes could make a character of these.
pub fn is_unfinished(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none())
}

/// Takes the text out of `bytes`, and gives it to `write`. An unfinished character at their end stays, unless `is_end`.
pub fn release(bytes: &mut Vec<u8>, invalid: Invalid, is_end: bool, mut write: impl FnMut(&str)) {
    let mut done = 0;
    for chunk in bytes.utf8_chunks() {
        write(chunk.valid());
        done += chunk.valid().len();
        let bad = chunk.invalid();
        if !is_end && done + bad.len() == bytes.len() && is_unfinished(bad) {
            break;
        }
        let marks = match invalid {
            Invalid::EachByte => bad.len(),
            Invalid::EachSequence => bad.len().min(1),
        };
        for _ in 0..marks {
            write(REPLACEMENT);
        }
        done += bad.len();
    }
    bytes.drain(..done);
}

/// `String::from_utf8_lossy`, with no copy of bytes that are UTF-8.
pub fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// The bytes of the characters that two strings start with alike.
pub fn shared_len(a: &str, b: &str) -> usize {
    a.chars()
        .zip(b.chars())
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum()
}
