//! Bytes that arrive a few at a time, as text.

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

/// Moves `bytes` to `text`, but for an unfinished character at their end, unless that is the end of all.
pub fn release(bytes: &mut Vec<u8>, invalid: Invalid, is_end: bool, text: &mut String) {
    let mut done = 0;
    for chunk in bytes.utf8_chunks() {
        *text += chunk.valid();
        done += chunk.valid().len();
        let bad = chunk.invalid();
        if !is_end && done + bad.len() == bytes.len() && is_unfinished(bad) {
            break;
        }
        let marks = if matches!(invalid, Invalid::EachByte) {
            bad.len()
        } else {
            bad.len().min(1)
        };
        text.extend(std::iter::repeat_n(char::REPLACEMENT_CHARACTER, marks));
        done += bad.len();
    }
    bytes.drain(..done);
}
