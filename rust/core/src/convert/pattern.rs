//! Rewrites a pattern in tiktoken's syntax to mean the same in Oniguruma's, which `tokenizer.json` has; or refuses it.

use fancy_regex::Expr;

use crate::error::{Result, invalid, quote, unsupported};
use crate::pattern::in_our_syntax;
use crate::spec::Syntax;

/// Our engine's `\w`.
const WORD: &str = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}";

pub fn in_oniguruma(pattern: &str) -> Result<String> {
    let rewritten = without_differences(pattern);
    let tree = |source: &str| {
        Expr::parse_tree(source)
            .map(|tree| tree.expr)
            .map_err(|error| invalid!("{error}"))
    };
    if tree(&rewritten)? != tree(&in_our_syntax(&rewritten, Syntax::Oniguruma)?)? {
        return Err(unsupported!(
            "the pattern {} would mean something else to tokenizers",
            quote(pattern)
        ));
    }
    Ok(rewritten)
}

/// The same pattern to our engine, with other words for what the two engines are known to read differently.
fn without_differences(pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    // Where in `out` the last thing that could be repeated starts.
    let mut atom = 0;
    // Where each open group starts.
    let mut groups = Vec::new();
    let mut class_depth = 0;
    while let Some(c) = rest.chars().next() {
        let token = match rest.as_bytes() {
            [b'\\', b'p' | b'P' | b'x', b'{', ..] => rest.split_inclusive('}').next().unwrap_or(rest),
            [b'{', b'0'..=b'9' | b',', ..] if class_depth == 0 => rest.split_inclusive('}').next().unwrap_or(rest),
            [b'\\', b'p' | b'P', ..] => &rest[..rest.ceil_char_boundary(3)],
            [b'\\', b'x', ..] => &rest[..rest.ceil_char_boundary(4)],
            [b'\\', b'u', ..] => &rest[..rest.ceil_char_boundary(6)],
            [b'\\', ..] => &rest[..rest.ceil_char_boundary(2)],
            _ => &rest[..c.len_utf8()],
        };
        rest = &rest[token.len()..];
        if class_depth == 0 && !matches!(c, '{' | ')') {
            atom = out.len();
        }
        match (token, class_depth) {
            (r"\w", _) => out += &format!("[{WORD}]"),
            (r"\W", _) => out += &format!("[^{WORD}]"),
            (r"\b", 0) => out += &format!("(?:(?<=[{WORD}])(?![{WORD}])|(?<![{WORD}])(?=[{WORD}]))"),
            ("^", 0) => out += r"\A",
            ("$", 0) => out += r"\z",
            _ if token.len() == 3 && token.to_lowercase().starts_with(r"\p") => {
                out += &format!("{}{{{}}}", &token[..2], &token[2..]);
            }
            _ if token.len() == 4 && token.starts_with(r"\x") => out += &format!(r"\x{{{}}}", &token[2..]),
            // To Oniguruma, `{1,3}+` repeats the repeat.
            (_, 0) if c == '{' && token.len() > 1 && rest.starts_with('+') && is_repeat(&out[atom..], token) => {
                out.insert_str(atom, "(?>");
                out += token;
                out += ")";
                rest = &rest[1..];
            }
            _ => out += token,
        }
        match (token, class_depth) {
            ("[", _) => class_depth += 1,
            ("]", 1..) => class_depth -= 1,
            ("(", 0) => groups.push(atom),
            (")", 0) => atom = groups.pop().unwrap_or_default(),
            _ => {}
        }
    }
    out
}

/// Whether braces repeat what is before them. If not, they are text.
fn is_repeat(atom: &str, braces: &str) -> bool {
    Expr::parse_tree(&format!("{atom}{braces}")).is_ok_and(|tree| matches!(tree.expr, Expr::Repeat { .. }))
}
