//! The decoders of `tokenizer.json` that work on each token alone.

use crate::error::Result;
use crate::pattern::Matcher;

pub enum Rewrite {
    /// What tokenizers does when a file has no decoder.
    JoinWithSpaces,
    /// `Metaspace`, and `Replace` of one character.
    ReplaceChar {
        old: char,
        new: String,
        drops_from_first: bool,
    },
    WordPiece {
        prefix: String,
        cleanup: bool,
    },
    Replace {
        matcher: Matcher,
        content: String,
    },
    Strip {
        content: char,
        start: usize,
        stop: usize,
    },
}

/// WordPiece's tidying of English, applied in order inside each token.
const CLEANUP: [(&str, &str); 11] = [
    (" .", "."),
    (" ?", "?"),
    (" !", "!"),
    (" ,", ","),
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
];

impl Rewrite {
    /// What `token` becomes, as a part of itself or of `scratch`.
    pub fn apply<'a>(&self, token: &'a str, is_first: bool, scratch: &'a mut String) -> Result<&'a str> {
        scratch.clear();
        match self {
            Self::JoinWithSpaces if is_first => return Ok(token),
            Self::JoinWithSpaces => scratch.extend([" ", token]),
            Self::ReplaceChar {
                old,
                new,
                drops_from_first,
            } => {
                for c in token.chars() {
                    if c != *old {
                        scratch.push(c);
                    } else if !(is_first && *drops_from_first) {
                        scratch.push_str(new);
                    }
                }
            }
            Self::WordPiece { prefix, cleanup } => {
                match token.strip_prefix(prefix) {
                    _ if is_first => scratch.push_str(token),
                    Some(rest) => scratch.push_str(rest),
                    None => scratch.extend([" ", token]),
                }
                if *cleanup {
                    clean_up(scratch);
                }
            }
            // tokenizers finds no match in an empty token, not even an empty one.
            Self::Replace { .. } if token.is_empty() => {}
            Self::Replace { matcher, content } => {
                let mut copied = 0;
                matcher.for_each(token, |found| {
                    scratch.extend([&token[copied..found.start], content]);
                    copied = found.end;
                    Ok(())
                })?;
                scratch.push_str(&token[copied..]);
            }
            &Self::Strip { content, start, stop } => {
                let leading = token.chars().take(start).take_while(|&c| c == content).count();
                let rest = &token[leading * content.len_utf8()..];
                let trailing = rest.chars().rev().take(stop).take_while(|&c| c == content).count();
                return Ok(&rest[..rest.len() - trailing * content.len_utf8()]);
            }
        }
        Ok(scratch)
    }
}

fn clean_up(token: &mut String) {
    if !token.contains(['.', '?', '!', ',', '\'']) && !token.contains(" do not") {
        return;
    }
    for (old, new) in CLEANUP {
        if token.contains(old) {
            *token = token.replace(old, new);
        }
    }
}
