//! Passes over JSON values, and unescapes strings.

use memchr::memchr;

use crate::charset::BOM;

const MAX_DEPTH: usize = 200;
/// Keys named in a message.
const SHOWN: usize = 12;

/// Files that were joined with `cat` keep their marks.
pub fn without_boms(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(BOM.as_bytes()) {
        line = rest;
    }
    line
}

/// The error is what was expected.
pub type Parsed<T> = Result<T, &'static str>;

pub struct Parser<'a> {
    line: &'a [u8],
    at: usize,
    scratch: &'a mut Vec<u8>,
}

impl<'a> Parser<'a> {
    pub fn new(line: &'a [u8], scratch: &'a mut Vec<u8>) -> Self {
        Self { line, at: 0, scratch }
    }

    /// The byte that was passed last.
    pub fn previous(&self) -> u8 {
        self.line[self.at - 1]
    }

    /// The key that `object` has just read.
    pub fn key(&self, len: usize) -> &[u8] {
        &self.scratch[..len]
    }

    /// Writes the string that opens here to the start of `out`, and gives its length.
    #[inline]
    pub fn string_into(&mut self, out: &mut Vec<u8>) -> Parsed<usize> {
        unescape(self.line, &mut self.at, out)
    }

    pub fn ends_inside_a_string(mut self) -> bool {
        while let Some(skipped) = memchr(b'"', &self.line[self.at..]) {
            self.at += skipped;
            if unescape(self.line, &mut self.at, self.scratch).is_err() {
                return true;
            }
        }
        false
    }

    /// Passes any blanks.
    pub fn peek(&mut self) -> Option<u8> {
        self.at = self.line.len() - self.line[self.at..].trim_ascii_start().len();
        self.line.get(self.at).copied()
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        let is_there = self.peek() == Some(byte);
        self.at += usize::from(is_there);
        is_there
    }

    /// From an opening bracket to `close`.
    fn items(&mut self, close: u8, mut item: impl FnMut(&mut Self) -> Parsed<()>) -> Parsed<()> {
        self.at += 1;
        if self.eat(close) {
            return Ok(());
        }
        loop {
            item(self)?;
            if !self.eat(b',') {
                break;
            }
        }
        if self.eat(close) {
            Ok(())
        } else {
            Err("a comma or a closing bracket")
        }
    }

    /// `value` is given the length of its `key`.
    pub fn object(&mut self, mut value: impl FnMut(&mut Self, usize) -> Parsed<()>) -> Parsed<()> {
        self.items(b'}', |parser| {
            if parser.peek() != Some(b'"') {
                return Err("a key in double quotes");
            }
            let key = unescape(parser.line, &mut parser.at, parser.scratch)?;
            if parser.eat(b':') {
                value(parser, key)
            } else {
                Err("a colon")
            }
        })
    }

    pub fn skip_value(&mut self, depth: usize) -> Parsed<()> {
        match self.peek() {
            Some(b'"') => unescape(self.line, &mut self.at, self.scratch).map(drop),
            Some(b'{' | b'[') if depth == MAX_DEPTH => Err("at most 200 levels of brackets"),
            Some(b'{') => self.object(|parser, _| parser.skip_value(depth + 1)),
            Some(b'[') => self.items(b']', |parser| parser.skip_value(depth + 1)),
            _ => {
                let rest = &self.line[self.at..];
                let len = rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(byte))
                    .count();
                let word = str::from_utf8(&rest[..len]).unwrap_or_default();
                let is_value = matches!(word, "true" | "false" | "null") || word.parse::<f64>().is_ok();
                if !is_value {
                    return Err("a value");
                }
                self.at += len;
                Ok(())
            }
        }
    }

    pub fn keys(&mut self) -> Vec<String> {
        let mut keys = Vec::new();
        self.at = 0;
        self.peek();
        let parsed = self.object(|parser, len| {
            if keys.len() < SHOWN {
                keys.push(quote(parser.key(len)));
            }
            parser.skip_value(0)
        });
        debug_assert!(parsed.is_ok(), "the row has been parsed before");
        keys
    }

    pub fn upcoming(&self) -> String {
        format!("{} at byte {}", quote(&self.line[self.at..]), self.at + 1)
    }
}

fn quote(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(30)]))
}

/// Writes the string that opens at `at` to the start of `out`, and gives its length. Moves `at` to its end or fault.
#[inline]
fn unescape(line: &[u8], at: &mut usize, out: &mut Vec<u8>) -> Parsed<usize> {
    // No escape is shorter than what it stands for.
    if out.len() < line.len() {
        *out = vec![0; line.len().next_power_of_two()];
    }
    let out = &mut out[..];
    let mut rest = &line[*at + 1..];
    let mut len = 0;
    let result = loop {
        while let Some(word) = rest.first_chunk::<8>() {
            out[len..len + 8].copy_from_slice(word);
            let stops = quotes_and_backslashes(u64::from_le_bytes(*word));
            if stops != 0 {
                let plain = stops.trailing_zeros() as usize / 8;
                rest = &rest[plain..];
                len += plain;
                break;
            }
            rest = &rest[8..];
            len += 8;
        }
        let (byte, after) = match *rest {
            [] => break Err("a closing quote"),
            [b'"', ref after @ ..] => {
                rest = after;
                break Ok(len);
            }
            [b'\\', b'u', ..] => {
                let Some((character, after)) = unicode_escape(rest) else {
                    break Err("four hex digits after \\u");
                };
                let written = character.encode_utf8(&mut out[len..]);
                len += written.len();
                rest = after;
                continue;
            }
            [b'\\', letter, ref after @ ..] => match ESCAPES[usize::from(letter)] {
                0 => break Err("one of JSON's escapes"),
                byte => (byte, after),
            },
            [byte, ref after @ ..] => (byte, after),
        };
        out[len] = byte;
        rest = after;
        len += 1;
    };
    *at = line.len() - rest.len();
    result
}

/// What a letter stands for after a backslash, or 0.
const ESCAPES: [u8; 256] = {
    let mut table = [0; 256];
    let mut nth = 0;
    while nth < 8 {
        table[b"\"\\/bfnrt"[nth] as usize] = b"\"\\/\x08\x0c\n\r\t"[nth];
        nth += 1;
    }
    table
};

/// Marks the quotes and backslashes among eight bytes. Only the lowest mark is sure: a borrow may set later ones.
#[inline]
fn quotes_and_backslashes(word: u64) -> u64 {
    const ONES: u64 = u64::MAX / 255;
    let zeros = |word: u64| word.wrapping_sub(ONES) & !word;
    (zeros(word ^ (ONES * u64::from(b'"'))) | zeros(word ^ (ONES * u64::from(b'\\')))) & (ONES << 7)
}

#[inline]
fn unicode_escape(text: &[u8]) -> Option<(char, &[u8])> {
    fn unit(text: &[u8]) -> Option<(u32, &[u8])> {
        let (digits, rest) = text.strip_prefix(b"\\u")?.split_first_chunk::<4>()?;
        let mut unit = 0;
        for &digit in digits {
            unit = unit << 4 | char::from(digit).to_digit(16)?;
        }
        Some((unit, rest))
    }
    let (mut code, mut rest) = unit(text)?;
    if let 0xD800..0xDC00 = code
        && let Some((low @ 0xDC00..0xE000, after)) = unit(rest)
    {
        code = 0x1_0000 + ((code & 0x3FF) << 10 | low & 0x3FF);
        rest = after;
    }
    Some((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}
