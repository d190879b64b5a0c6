//! What the scalar splitters share. Each function measures a match at the start of `text`, in bytes.

use super::classes::{BLANK, LETTER, NUMBER, class_of};

/// The longest run of characters whose class passes `test`.
#[inline]
pub fn run(text: &str, test: impl Fn(u8) -> bool) -> usize {
    text.find(|c| !test(class_of(c))).unwrap_or(text.len())
}

/// `[^\s\p{L}\p{N}]`
pub fn is_other(class: u8) -> bool {
    class & (BLANK | LETTER | NUMBER) == 0
}

pub fn is_newline(c: char) -> bool {
    matches!(c, '\r' | '\n')
}

/// `[^\r\n\p{L}\p{N}]?`
pub fn word_prefix(text: &str) -> usize {
    text.chars()
        .next()
        .filter(|&c| !is_newline(c) && class_of(c) & (LETTER | NUMBER) == 0)
        .map_or(0, char::len_utf8)
}

/// `\p{N}{0,most}`
pub fn digits(text: &str, most: usize) -> usize {
    text.chars()
        .take(most)
        .take_while(|&c| class_of(c) & NUMBER != 0)
        .map(char::len_utf8)
        .sum()
}

/// ` ?`, a run that passes `test`, then any bytes from `tail`.
#[inline]
pub fn spaced_run(text: &str, test: impl Fn(u8) -> bool, tail: &[u8]) -> Option<usize> {
    let start = usize::from(text.starts_with(' '));
    let end = start + run(&text[start..], test);
    (end > start).then(|| end + text[end..].bytes().take_while(|byte| tail.contains(byte)).count())
}

/// `\s*[\r\n]`, within a run of blanks.
pub fn through_last_newline(blanks: &str) -> Option<usize> {
    memchr::memrchr2(b'\r', b'\n', blanks.as_bytes()).map(|at| at + 1)
}

/// `\s+(?!\S)|\s+` on a run of blanks: the last one is left for whatever follows.
pub fn all_but_last_blank(blanks: &str, followed: bool) -> usize {
    let last = blanks.floor_char_boundary(blanks.len() - 1);
    if followed && last > 0 { last } else { blanks.len() }
}

pub fn blanks(text: &str) -> &str {
    &text[..run(text, |class| class & BLANK != 0)]
}
