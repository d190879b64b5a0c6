//! The decoders of `tokenizer.json`: each turns a list of strings into another.

use std::borrow::Cow;

use crate::byte_alphabet::{fallback_byte, unspell_or_copy};
use crate::error::Result;
use crate::interrupt::paced;
use crate::pattern::Matcher;
use crate::spec::{Decoder, PrependScheme};

pub struct Step {
    pub decoder: Decoder,
    /// For `Replace`.
    matcher: Option<Matcher>,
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

fn replace(token: &mut Cow<str>, old: &str, new: &str) {
    if token.contains(old) {
        *token = token.replace(old, new).into();
    }
}

impl Step {
    pub fn new(decoder: &Decoder) -> Result<Self> {
        let matcher = if let Decoder::Replace { pattern, .. } = decoder {
            Some(Matcher::new(pattern)?)
        } else {
            None
        };
        Ok(Self {
            decoder: decoder.clone(),
            matcher,
        })
    }

    pub fn apply<'a>(&self, mut tokens: Vec<Cow<'a, str>>) -> Result<Vec<Cow<'a, str>>> {
        match &self.decoder {
            Decoder::Fuse => return Ok(vec![tokens.concat().into()]),
            Decoder::ByteLevel(_) => {
                let mut bytes = Vec::new();
                paced(&tokens).for_each(|token| unspell_or_copy(token, &mut bytes));
                return Ok(vec![String::from_utf8_lossy(&bytes).into_owned().into()]);
            }
            Decoder::ByteFallback => return Ok(join_bytes(tokens)),
            _ => {}
        }
        let count = tokens.len();
        for (nth, token) in paced(&mut tokens).enumerate() {
            self.rewrite(token, nth == 0, nth + 1 == count)?;
        }
        Ok(tokens)
    }

    /// The decoders that work on each token alone.
    pub fn rewrite(&self, token: &mut Cow<str>, is_first: bool, is_last: bool) -> Result<()> {
        match (&self.decoder, &self.matcher) {
            (Decoder::Metaspace(options), _) => {
                let space = if is_first && options.prepend_scheme != PrependScheme::Never {
                    ""
                } else {
                    " "
                };
                replace(token, options.replacement.encode_utf8(&mut [0; 4]), space);
            }
            (Decoder::WordPiece { prefix, cleanup }, _) => {
                if !is_first {
                    *token = token
                        .strip_prefix(prefix)
                        .map_or_else(|| [" ", token].concat(), String::from)
                        .into();
                }
                if *cleanup && token.contains(['.', '?', '!', ',', '\'', 'd']) {
                    CLEANUP.iter().for_each(|(old, new)| replace(token, old, new));
                }
            }
            (Decoder::BPEDecoder { suffix }, _) => replace(token, suffix, if is_last { "" } else { " " }),
            (&Decoder::Strip { content, start, stop }, _) => {
                let leading = token.chars().take(start).take_while(|&c| c == content).count();
                let rest = &token[leading * content.len_utf8()..];
                let trailing = rest.chars().rev().take(stop).take_while(|&c| c == content).count();
                *token = rest[..rest.len() - trailing * content.len_utf8()].to_owned().into();
            }
            (Decoder::Replace { content, .. }, Some(matcher)) if !token.is_empty() => {
                let (mut replaced, mut copied) = (String::new(), 0);
                matcher.for_each(token, |found| {
                    replaced.extend([&token[copied..found.start], content]);
                    copied = found.end;
                    Ok(())
                })?;
                *token = (replaced + &token[copied..]).into();
            }
            _ => {}
        }
        Ok(())
    }
}

/// A run of byte tokens becomes its text; or, if any of it is not UTF-8, one U+FFFD for each byte.
fn join_bytes(tokens: Vec<Cow<str>>) -> Vec<Cow<str>> {
    let (mut joined, mut run) = (Vec::with_capacity(tokens.len()), Vec::new());
    for token in tokens.into_iter().map(Some).chain([None]) {
        if let Some(byte) = token.as_ref().and_then(|token| fallback_byte(token.as_bytes())) {
            run.push(byte);
            continue;
        }
        match String::from_utf8(std::mem::take(&mut run)) {
            Ok(text) => joined.extend((!text.is_empty()).then(|| text.into())),
            Err(error) => joined.extend(error.as_bytes().iter().map(|_| Cow::from("\u{FFFD}"))),
        }
        joined.extend(token);
    }
    joined
}
