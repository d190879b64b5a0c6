//! Finds the strings and comments that go on over several lines, without knowing the language.
//!
//! A mark that opens a string in one language is an operator or an apostrophe in another. So a string goes past the end
//! of its line only if both its marks stand where such marks do. A wrong guess costs little, since the lines inside a
//! string are still outlined by their indentation.

use std::ops::Range;

use memchr::{memchr, memchr2, memmem};

use crate::interrupt::Pace;

/// Searches that may read to the end of the text and find nothing. After that many there are none, so time is linear.
const MISSES: usize = 64;
/// Bytes of a regular expression, and of the name in a raw string's or a here-document's marks.
const LONGEST_REGEX: usize = 256;
const LONGEST_NAME: usize = 32;

struct Scanner<'t> {
    text: &'t [u8],
    misses: usize,
}

/// In order. A backslash at the end of a line is one too, and ends where the next line starts.
pub fn spanning_lines(text: &str) -> Vec<Range<usize>> {
    let text = text.as_bytes();
    let is_mark = |byte: &u8| matches!(byte, b'"' | b'\'' | b'`' | b'/' | b'#' | b'<' | b'\\');
    let mut scanner = Scanner { text, misses: 0 };
    let mut found = Vec::new();
    let mut pace = Pace::default();
    let mut at = 0;
    while let Some(start) = text[at..].iter().position(is_mark).map(|skipped| at + skipped) {
        pace.step();
        at = scanner.end_of(start).unwrap_or(start + 1);
        if scanner.spans_lines(start..at) {
            found.push(start..at);
        }
    }
    found
}

/// The bytes at the start of `text` that are `in_name`, if they are few.
fn name(text: &[u8], in_name: impl Fn(&u8) -> bool) -> Option<&[u8]> {
    let size = text.iter().take(LONGEST_NAME).position(|byte| !in_name(byte))?;
    Some(&text[..size])
}

fn is_in_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

impl Scanner<'_> {
    /// The end of the string or comment that begins at `start`, if one does.
    fn end_of(&mut self, start: usize) -> Option<usize> {
        let (head, rest) = self.text.split_at(start);
        let before = head.last().copied().unwrap_or(b'\n');
        // The end of a byte order mark is as good as a blank.
        let follows_blank = before.is_ascii_whitespace() || !before.is_ascii();
        match rest {
            [b'\\', b'\r', b'\n', ..] => Some(start + 3),
            [b'\\', _, ..] => Some(start + 2),
            [b'#', b'#' | b'"', ..] if before == b'r' => {
                let hashes = name(rest, |&byte| byte == b'#').filter(|hashes| rest[hashes.len()] == b'"')?;
                self.after(start + hashes.len() + 1, &[b"\"", hashes].concat(), |_| true)
            }
            [b'#', b'[', ..] | [b'#', b'!', b'[', ..] => None,
            [b'#', ..] if follows_blank => Some(self.end_of_line(start)),
            [b'/', b'/', ..] if before != b':' => Some(self.end_of_line(start)),
            [b'/', b'*', ..] if follows_blank || b"(){},;=".contains(&before) => self.after(start + 2, b"*/", |_| true),
            [b'/', ..] => self.regex(start),
            [b'<', b'!', b'-', b'-', ..] => self.after(start + 4, b"-->", |_| true),
            [b'<', b'<', ..] if follows_blank || b"(=".contains(&before) => self.here_document(start),
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => self.after_unescaped(start + 3, &rest[..3]),
            [b'"', tail @ ..] if before == b'R' && !head.ends_with(b"\\R") => {
                let raw = name(tail, is_in_word).filter(|name| tail[name.len()] == b'(');
                let end = raw.and_then(|name| self.after(start, &[b")", name, b"\""].concat(), |_| true));
                end.or_else(|| self.string(start, before))
            }
            // A lifetime.
            [b'\'', b'a'..=b'z' | b'_', next, ..] if b"&<".contains(&before) && *next != b'\'' => None,
            [b'"' | b'\'' | b'`', ..] => self.string(start, before),
            _ => None,
        }
    }

    fn spans_lines(&self, range: Range<usize>) -> bool {
        memchr(b'\n', &self.text[range]).is_some()
    }

    fn end_of_line(&self, at: usize) -> usize {
        memchr(b'\n', &self.text[at..]).map_or(self.text.len(), |size| at + size)
    }

    /// The place after the first `closer` from `from` on whose own place `counts`.
    fn after(&mut self, from: usize, closer: &[u8], counts: impl Fn(usize) -> bool) -> Option<usize> {
        if self.misses == MISSES {
            return None;
        }
        let mut places = memmem::find_iter(&self.text[from..], closer).map(|at| from + at);
        let found = places.find(|&at| counts(at));
        self.misses += usize::from(found.is_none());
        Some(found? + closer.len())
    }

    /// The place after the first `quotes` from `at` on that no backslash escapes.
    fn after_unescaped(&self, mut at: usize, quotes: &[u8]) -> Option<usize> {
        loop {
            at += memchr2(quotes[0], b'\\', self.text.get(at..)?)?;
            if self.text[at..].starts_with(quotes) {
                return Some(at + quotes.len());
            }
            at += if self.text[at] == b'\\' { 2 } else { 1 };
        }
    }

    fn string(&self, start: usize, before: u8) -> Option<usize> {
        let quote = self.text[start];
        let is_end =
            |&end: &usize| !self.spans_lines(start..end) || self.may_open(start, before) && self.may_close(end);
        // Where a backslash escapes nothing: in Go's backquotes, though not in JavaScript's, and in raw strings.
        let raw = || Some(start + 2 + memchr(quote, &self.text[start + 1..])?);
        let escaped = || self.after_unescaped(start + 1, &[quote]).filter(is_end);
        match quote {
            b'`' => raw().filter(|end| self.may_close(*end) && is_end(end)).or_else(escaped),
            _ if b"r@".contains(&before) => escaped().or_else(|| raw().filter(is_end)),
            _ => escaped(),
        }
    }

    /// Whether the quote at `start` looks like the first of a string of several lines.
    fn may_open(&self, start: usize, before: u8) -> bool {
        let is_placed = before.is_ascii_whitespace() || b"([{,=:+".contains(&before);
        match self.text[start..] {
            [_, b';' | b')' | b',', ..] => false,
            [b'\'', b'\n' | b'\r' | b'\\', ..] => is_placed,
            [b'"', ..] => is_placed || b"rbf@".contains(&before),
            [b'`', ..] => is_placed || is_in_word(&before),
            _ => false,
        }
    }

    /// Whether the quote before `end` looks like the last of a string.
    fn may_close(&self, end: usize) -> bool {
        match (&self.text[..end - 1], &self.text[end..]) {
            ([.., b'=', b' '] | [.., b'('], [b'\n' | b'\r', ..]) => false,
            (_, [after, ..]) => after.is_ascii_whitespace() || b")]},;.:+".contains(after),
            (_, []) => true,
        }
    }

    /// JavaScript's, which may hold any quote.
    fn regex(&self, start: usize) -> Option<usize> {
        let head = &self.text[..start];
        let head = head.strip_suffix(b" ").unwrap_or(head);
        if !(head.ends_with(b"return") || b"(,=:[!&|?".contains(head.last()?)) {
            return None;
        }
        let mut bytes = self.text.iter().enumerate().skip(start + 1).take(LONGEST_REGEX);
        let mut is_in_class = false;
        loop {
            match bytes.next()? {
                (_, b'\n') => return None,
                (_, b'\\') => _ = bytes.next(),
                (_, b'[') => is_in_class = true,
                (_, b']') => is_in_class = false,
                (at, b'/') if !is_in_class => return Some(at + 1),
                _ => {}
            }
        }
    }

    /// `<<END`, `<<-'END'` and the like, up to a line that is that word.
    fn here_document(&mut self, start: usize) -> Option<usize> {
        let text = self.text;
        let marks = name(&text[start..], |byte| b"<-~'\" ".contains(byte))?;
        let word = name(&text[start + marks.len()..], is_in_word)?;
        // `1 << BITS` is a shift.
        let is_spaced = marks.ends_with(b" ") && !word.starts_with(b"EO") && !word.starts_with(b"END");
        if is_spaced || !word.first()?.is_ascii_uppercase() {
            return None;
        }
        let is_alone = |at: usize| {
            let before = text[..at].iter().rfind(|byte| !b" \t".contains(byte));
            before == Some(&b'\n') && text.get(at + word.len()).is_none_or(|after| b"\r\n;".contains(after))
        };
        self.after(start + marks.len() + word.len(), word, is_alone)
    }
}
