//! Tells JSONL from other JSON by the first lines of a file.

use super::parser::{Parser, without_boms};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// An array, or the start of one.
    Array,
    /// One whole object, or several with commas between.
    Object,
    /// The start of that.
    StartOfObject,
    /// Not JSON, or JSON with more after it.
    Other,
}

pub fn shape_of(lines: &[u8]) -> Shape {
    let mut scratch = Vec::new();
    for line in lines.split(|&byte| byte == b'\n') {
        // That is a row with a raw line break in its text, and the rows after it may be sound.
        if Parser::new(line, &mut scratch).ends_inside_a_string() {
            return Shape::Other;
        }
    }
    let mut parser = Parser::new(without_boms(lines), &mut scratch);
    let first = parser.peek();
    let mut parsed = parser.skip_value(0);
    while parsed.is_ok() && parser.eat(b',') {
        parsed = parser.skip_value(0);
    }
    match first {
        _ if parser.peek().is_some() => Shape::Other,
        Some(b'[') => Shape::Array,
        Some(b'{') if parsed.is_ok() => Shape::Object,
        Some(b'{') => Shape::StartOfObject,
        _ => Shape::Other,
    }
}
