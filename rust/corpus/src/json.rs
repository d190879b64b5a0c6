//! Takes one string out of a row of JSONL.
//!
//! Copying eight bytes at a time makes this over twice as fast as `serde_json`, which would add a tenth to a run.
//! It also reads what Python's `json` writes and JSON forbids: `NaN`, `Infinity`, and a lone surrogate, which becomes
//! U+FFFD as it does in tiktoken. The tests hold it to `serde_json` on everything else.

use crate::open::BOM;

const MAX_DEPTH: usize = 200;
/// Keys named in a message.
const SHOWN: usize = 12;

pub struct FieldReader<'f> {
    field: &'f str,
    text: Vec<u8>,
    other: Vec<u8>,
}

impl<'f> FieldReader<'f> {
    pub fn new(field: &'f str) -> Self {
        Self {
            field,
            text: Vec::new(),
            other: Vec::new(),
        }
    }

    /// The field's text, `None` for a blank line, or what is wrong with the row.
    pub fn read(&mut self, line: &[u8]) -> Result<Option<&str>, String> {
        // Files that were joined with `cat` keep their marks.
        let (field, line) = (self.field, line.strip_prefix(BOM).unwrap_or(line).trim_ascii_end());
        let mut parser = Parser {
            line,
            at: 0,
            scratch: &mut self.other,
        };
        match parser.peek() {
            None => return Ok(None),
            Some(b'{') => {}
            Some(b'[') => return Err("found a JSON array, where JSONL has one object on each line".into()),
            Some(_) => return Err(format!("expected a JSON object, and found {}", parser.upcoming())),
        }
        let mut found = None;
        let parsed = parser.object(|parser, key| {
            match (&parser.scratch[..key] == field.as_bytes(), parser.peek()) {
                (true, Some(b'"')) => found = Some(Ok(unescape(line, &mut parser.at, &mut self.text)?)),
                (true, first) => found = Some(parser.skip_value(0).map(|()| Err(first))?),
                (false, _) => parser.skip_value(0)?,
            }
            Ok(())
        });
        match (parsed, parser.peek(), found) {
            (Err(_), None, _) => {
                Err("the line ends inside its JSON object: it is cut short, or the object has line breaks".into())
            }
            (Err(expected), ..) => Err(format!(
                "invalid JSON: expected {expected}, and found {}",
                parser.upcoming()
            )),
            (_, Some(_), _) if line[parser.at - 1] == b'\r' => Err("lines end with CR alone: use LF or CRLF".into()),
            (_, Some(_), _) => Err(format!("the JSON object is followed by {}", parser.upcoming())),
            (.., None) => Err(format!("no field {field:?} among [{}]", parser.keys().join(", "))),
            (.., Some(Err(Some(b'n')))) => Err(format!("{field:?} is null")),
            (.., Some(Err(_))) => Err(format!("{field:?} is not a string")),
            (.., Some(Ok(len))) => simdutf8::basic::from_utf8(&self.text[..len])
                .map(Some)
                .map_err(|_| "the text is not UTF-8".into()),
        }
    }
}

/// The error is what was expected.
type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    line: &'a [u8],
    at: usize,
    scratch: &'a mut Vec<u8>,
}

impl Parser<'_> {
    /// Passes any blanks.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.line.len() - self.line[self.at..].trim_ascii_start().len();
        self.line.get(self.at).copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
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
                return self.eat(close).then_some(()).ok_or("a comma or a closing bracket");
            }
        }
    }

    /// `value` is given the length of its key, which is in `scratch`.
    fn object(&mut self, mut value: impl FnMut(&mut Self, usize) -> Parsed<()>) -> Parsed<()> {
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

    fn skip_value(&mut self, depth: usize) -> Parsed<()> {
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
                is_value.then(|| self.at += len).ok_or("a value")
            }
        }
    }

    fn keys(&mut self) -> Vec<String> {
        let mut keys = Vec::new();
        self.at = 0;
        self.peek();
        // The row has been parsed once, without error.
        let _ = self.object(|parser, key| {
            keys.extend((keys.len() < SHOWN).then(|| quote(&parser.scratch[..key])));
            parser.skip_value(0)
        });
        keys
    }

    fn upcoming(&self) -> String {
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
    let (out, mut rest, mut len) = (&mut out[..], &line[*at + 1..], 0);
    let result = loop {
        while let Some(word) = rest.first_chunk::<8>() {
            out[len..len + 8].copy_from_slice(word);
            let stops = quotes_and_backslashes(u64::from_le_bytes(*word));
            if stops != 0 {
                let plain = stops.trailing_zeros() as usize / 8;
                (rest, len) = (&rest[plain..], len + plain);
                break;
            }
            (rest, len) = (&rest[8..], len + 8);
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
                (rest, len) = (after, len + character.encode_utf8(&mut out[len..]).len());
                continue;
            }
            [b'\\', letter, ref after @ ..] => match ESCAPES[usize::from(letter)] {
                0 => break Err("one of JSON's escapes"),
                byte => (byte, after),
            },
            [byte, ref after @ ..] => (byte, after),
        };
        out[len] = byte;
        (rest, len) = (after, len + 1);
    };
    *at = line.len() - rest.len();
    result
}

/// What a letter stands for after a backslash, or 0.
const ESCAPES: [u8; 256] = {
    let (mut table, mut nth) = ([0; 256], 0);
    while nth < 8 {
        table[b"\"\\/bfnrt"[nth] as usize] = b"\"\\/\x08\x0c\n\r\t"[nth];
        nth += 1;
    }
    table
};

/// The lowest bit that is set is in the first such byte.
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
        Some((
            digits
                .iter()
                .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))?,
            rest,
        ))
    }
    let (mut code, mut rest) = unit(text)?;
    if let 0xD800..0xDC00 = code
        && let Some((low @ 0xDC00..0xE000, after)) = unit(rest)
    {
        (code, rest) = (0x1_0000 + ((code & 0x3FF) << 10 | low & 0x3FF), after);
    }
    Some((char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::FieldReader;

    const IN_STRINGS: [&str; 16] = [
        "a",
        "text",
        "eight ch",
        " ",
        "é",
        "語",
        "😀",
        r"\n",
        r"\\",
        r#"\""#,
        r"\/\b\f\r\t",
        r"\u0000",
        r"\u8A9e",
        r"\u00e9",
        "{[",
        "]},:",
    ];

    fn value(rng: &mut fastrand::Rng, depth: usize) -> String {
        let string = |rng: &mut fastrand::Rng| {
            format!(
                "\"{}\"",
                (0..rng.usize(..12))
                    .map(|_| IN_STRINGS[rng.usize(..16)])
                    .collect::<String>()
            )
        };
        let count = rng.usize(..4);
        match if depth == 0 {
            0
        } else {
            rng.usize(if depth < 3 { 0..8 } else { 2..8 })
        } {
            0 => {
                let member = |_| {
                    let key = [r#""text""#, r#""t\u0065xt""#, &string(rng)][rng.usize(..3)].to_owned();
                    format!("{key} :{}", value(rng, depth + 1))
                };
                format!("{{{} }}", Vec::from_iter((0..count).map(member)).join(",\t"))
            }
            1 => format!(
                "[{}]",
                Vec::from_iter((0..count).map(|_| value(rng, depth + 1))).join(",")
            ),
            2 => ["null", "true", "false", "7", "-7.5e+3"][rng.usize(..5)].into(),
            _ => string(rng),
        }
    }

    #[test]
    fn agrees_with_serde_json_on_whole_and_damaged_rows() {
        let (mut rng, mut reader, mut found) = (fastrand::Rng::with_seed(1), FieldReader::new("text"), 0);
        for _ in 0..30_000 {
            let mut row = value(&mut rng, 0);
            let at = row.floor_char_boundary(rng.usize(1..row.len()));
            match rng.usize(..5) {
                0 => row.truncate(at),
                1 if row[at..].starts_with(['"', '\\', ',', ':', '{', '}', '[', ']']) => drop(row.remove(at)),
                _ => {}
            }
            let parsed = serde_json::from_str::<Value>(&row);
            // A raw tab in a string can only mean a tab, so we read it.
            let is_let_in = |error: &serde_json::Error| error.to_string().contains("control character");
            if !parsed.as_ref().is_err_and(is_let_in) {
                let expected = parsed.as_ref().ok().and_then(|row| row["text"].as_str());
                assert_eq!(reader.read(row.as_bytes()).ok().flatten(), expected, "{row}");
                found += usize::from(expected.is_some());
            }
        }
        assert!(found > 5000);
    }

    #[test]
    fn reads_what_only_python_writes() {
        let row = br#"{"a": [NaN, -Infinity], "text": "\ud83d\ude00 \ud83d \ude00\ud83d\u0041"}"#;
        assert_eq!(
            FieldReader::new("text").read(row),
            Ok(Some("😀 \u{fffd} \u{fffd}\u{fffd}A"))
        );
    }

    #[test]
    fn deep_brackets_are_refused() {
        let row = format!("{{\"a\": {}", "[".repeat(1_000_000));
        assert!(
            FieldReader::new("text")
                .read(row.as_bytes())
                .unwrap_err()
                .contains("200 levels")
        );
    }
}
