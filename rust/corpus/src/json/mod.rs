//! Takes one string out of a row of JSONL.
//!
//! Copying eight bytes at a time makes this over twice as fast as `serde_json`, which would add a tenth to a run.
//! It also reads what Python's `json` writes and JSON forbids: `NaN`, `Infinity`, and a lone surrogate, which becomes
//! U+FFFD as it does in tiktoken. The tests hold it to `serde_json` on everything else.

mod parser;
mod shape;

pub(crate) use parser::without_boms;
use parser::{Parsed, Parser};
pub(crate) use shape::{Shape, shape_of};

use crate::error::NOT_UTF8;

/// What the field holds.
enum Found {
    Nothing,
    Null,
    NoString,
    /// A string, of this many bytes.
    Text(usize),
}

pub struct FieldReader<'f> {
    pub(crate) field: &'f str,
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
        let field = self.field;
        let line = without_boms(line).trim_ascii_end();
        let mut parser = Parser::new(line, &mut self.other);
        match parser.peek() {
            None => return Ok(None),
            Some(b'{') => {}
            Some(b'[') => return Err("found a JSON array, where JSONL has one object on each line".into()),
            Some(_) => return Err(format!("expected a JSON object, and found {}", parser.upcoming())),
        }
        let mut found = Found::Nothing;
        let parsed = parser.object(|parser, key_len| {
            if parser.key(key_len) != field.as_bytes() {
                return parser.skip_value(0);
            }
            found = match parser.peek() {
                Some(b'"') => Found::Text(parser.string_into(&mut self.text)?),
                first => {
                    parser.skip_value(0)?;
                    if first == Some(b'n') {
                        Found::Null
                    } else {
                        Found::NoString
                    }
                }
            };
            Ok(())
        });
        check_end(&mut parser, parsed)?;
        match found {
            Found::Nothing => Err(format!("no field {field:?} among [{}]", parser.keys().join(", "))),
            Found::Null => Err(format!("{field:?} is null")),
            Found::NoString => Err(format!("{field:?} is not a string")),
            Found::Text(len) => match simdutf8::basic::from_utf8(&self.text[..len]) {
                Ok(text) => Ok(Some(text)),
                Err(_) => Err(NOT_UTF8.into()),
            },
        }
    }
}

/// Checks that the object was sound, and that the line ends with it.
fn check_end(parser: &mut Parser, parsed: Parsed<()>) -> Result<(), String> {
    let is_at_end = parser.peek().is_none();
    match parsed {
        Ok(()) if is_at_end => Ok(()),
        Ok(()) if parser.previous() == b'\r' => Err("lines end with CR alone: use LF or CRLF".into()),
        Ok(()) => Err(format!("the JSON object is followed by {}", parser.upcoming())),
        Err(_) if is_at_end => {
            Err("the line ends inside its JSON object: it is cut short, or the object has line breaks".into())
        }
        Err(expected) => Err(format!(
            "invalid JSON: expected {expected}, and found {}",
            parser.upcoming()
        )),
    }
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
        let kind = match depth {
            0 => 0,
            1 | 2 => rng.usize(0..8),
            _ => rng.usize(2..8),
        };
        match kind {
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
        let mut rng = fastrand::Rng::with_seed(1);
        let mut reader = FieldReader::new("text");
        let mut found = 0;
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
