//! Keeps from pulldown-cmark what it would misread, or take too long over. No byte changes its place.

use std::borrow::Cow;

use super::builder::{Line, lines};

/// A mark that is this many bytes into its line opens no quote or list. The parser visits every open one for each line,
/// so with no limit its time would be quadratic.
const WIDEST_MARGIN: usize = 100;

pub fn prepared(text: &str) -> Cow<'_, str> {
    let mut prepared = Cow::Borrowed(text);
    for line in lines(text, 0..text.len()) {
        if let Some(at) = mark_beyond_margin(line) {
            prepared.to_mut().replace_range(at..=at, "x");
        }
        // CommonMark lets tabs follow a closing fence, and the parser does not.
        if line.content.ends_with("```") || line.content.ends_with("~~~") {
            let end = line.start + line.content.len();
            let blanks = text[end..].bytes().take_while(|byte| b" \t".contains(byte));
            for (at, _) in (end..).zip(blanks).filter(|&(_, byte)| byte == b'\t') {
                prepared.to_mut().replace_range(at..=at, " ");
            }
        }
    }
    prepared
}

/// The place of the first of the marks that start a line to be beyond the margin.
fn mark_beyond_margin(line: Line) -> Option<usize> {
    let mut rest = line.content;
    loop {
        let after = after_mark(rest)?;
        let offset = line.content.len() - rest.len();
        if line.indentation.len() + offset >= WIDEST_MARGIN {
            return Some(line.start + offset);
        }
        rest = after.trim_start();
    }
}

/// What follows the mark of a quote or an item, if the text starts with one.
fn after_mark(text: &str) -> Option<&str> {
    let rest = match text.as_bytes().first()? {
        b'>' => return Some(&text[1..]),
        b'-' | b'+' | b'*' => &text[1..],
        b'0'..=b'9' => text
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix(['.', ')'])?,
        _ => return None,
    };
    rest.chars().next().is_none_or(char::is_whitespace).then_some(rest)
}
