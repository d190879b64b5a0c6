//! One decoder of a chain, and what it holds back between two tokens.

use std::mem::take;
use std::sync::Arc;

use super::byte_run::ByteRun;
use super::handover::{End, Next};
use super::rewrite::Rewrite;
use super::utf8::{Invalid, release, shared_len};
use crate::byte_alphabet::{fallback_byte, unspell_or_copy};
use crate::error::Result;
use crate::pattern::Matcher;
use crate::spec::{Decoder, Pattern, PrependScheme};

#[derive(Clone)]
pub enum Stage {
    EachToken {
        rewrite: Arc<Rewrite>,
        is_first: bool,
        scratch: String,
    },
    /// A rewrite of each character alone, in the fused token.
    EachFragment {
        rewrite: Arc<Rewrite>,
        scratch: String,
    },
    ByteLevel {
        unfinished: Vec<u8>,
    },
    ByteFallback(ByteRun),
    StripFused(Strip),
    /// `BPEDecoder`, which treats the last token differently. A token waits until it is known whether it is the last.
    Suffix {
        suffix: Arc<str>,
        waiting: Option<String>,
    },
    /// `BPEDecoder` with no stage after it. Only a token's ending waits: as it is if another follows, and if none does.
    FinalSuffix {
        suffix: Arc<str>,
        inner_ending: String,
        last_ending: String,
    },
    /// Collects the fragments, for stages that need the fused token whole.
    Gather(String),
}

impl Stage {
    /// `Fuse` needs no stage, since the result is written end to end anyway.
    pub fn new(decoder: &Decoder, is_fused: bool, is_final: bool) -> Result<Option<Self>> {
        let rewriting = |rewrite| Self::rewriting(rewrite, is_fused);
        Ok(Some(match decoder.clone() {
            Decoder::Fuse => return Ok(None),
            Decoder::ByteLevel(_) => Self::ByteLevel { unfinished: Vec::new() },
            Decoder::ByteFallback => Self::ByteFallback(ByteRun::default()),
            Decoder::BPEDecoder { suffix } if is_final => Self::FinalSuffix {
                suffix: suffix.into(),
                inner_ending: String::new(),
                last_ending: String::new(),
            },
            Decoder::BPEDecoder { suffix } => Self::Suffix {
                suffix: suffix.into(),
                waiting: None,
            },
            Decoder::Strip { content, start, stop } if is_fused => Self::StripFused(Strip {
                content,
                leading: start,
                trailing: stop,
                waiting: 0,
            }),
            Decoder::Strip { content, start, stop } => rewriting(Rewrite::Strip { content, start, stop }),
            Decoder::WordPiece { prefix, cleanup } => rewriting(Rewrite::WordPiece { prefix, cleanup }),
            Decoder::Metaspace(options) => rewriting(Rewrite::ReplaceChar {
                old: options.replacement,
                new: " ".into(),
                drops_from_first: options.prepend_scheme != PrependScheme::Never,
            }),
            Decoder::Replace {
                pattern: Pattern::String(literal),
                content,
            } if let Ok(old) = literal.parse() => rewriting(Rewrite::ReplaceChar {
                old,
                new: content,
                drops_from_first: false,
            }),
            Decoder::Replace { pattern, content } => rewriting(Rewrite::Replace {
                matcher: Matcher::new(&pattern)?,
                content,
            }),
        }))
    }

    pub fn rewriting(rewrite: Rewrite, is_fused: bool) -> Self {
        let rewrite = Arc::new(rewrite);
        let scratch = String::new();
        if is_fused {
            return Self::EachFragment { rewrite, scratch };
        }
        Self::EachToken {
            rewrite,
            is_first: true,
            scratch,
        }
    }

    #[inline]
    pub fn push(&mut self, token: &str, next: &mut Next) -> Result<()> {
        match self {
            Self::EachToken {
                rewrite,
                is_first,
                scratch,
            } => {
                let rewritten = rewrite.apply(token, *is_first, scratch)?;
                *is_first = false;
                next(rewritten)
            }
            Self::EachFragment { rewrite, scratch } => next(rewrite.apply(token, true, scratch)?),
            Self::ByteLevel { unfinished } => {
                unspell_or_copy(token, unfinished);
                release_to(unfinished, false, next)
            }
            Self::ByteFallback(run) => match fallback_byte(token.as_bytes()) {
                Some(byte) => run.push(byte, next),
                None => {
                    run.end(next)?;
                    next(token)
                }
            },
            Self::StripFused(strip) => strip.push(token, next),
            Self::Suffix { suffix, waiting } => {
                let before = waiting.replace(token.into());
                match before {
                    Some(before) => next(&before.replace(&**suffix, " ")),
                    None => Ok(()),
                }
            }
            Self::FinalSuffix {
                suffix,
                inner_ending,
                last_ending,
            } => {
                next(inner_ending)?;
                let inner = token.replace(&**suffix, " ");
                let last = token.replace(&**suffix, "");
                let alike = shared_len(&inner, &last);
                inner[alike..].clone_into(inner_ending);
                last[alike..].clone_into(last_ending);
                next(&inner[..alike])
            }
            Self::Gather(text) => {
                text.push_str(token);
                Ok(())
            }
        }
    }

    /// Whether it hands on all further text as it is.
    #[inline]
    pub fn is_spent(&self) -> bool {
        matches!(self, Self::StripFused(strip) if strip.leading == 0 && strip.trailing == 0)
    }

    pub fn end(&mut self, end: End, next: &mut Next) -> Result<()> {
        match (self, end) {
            (Self::ByteLevel { unfinished }, End::Text) => release_to(unfinished, true, next),
            (Self::ByteFallback(run), End::Prompt) => run.release_text(next),
            (Self::ByteFallback(run), End::Text) => run.end(next),
            (Self::Suffix { suffix, waiting }, End::Token | End::Text) => {
                let space = if end == End::Token { " " } else { "" };
                match waiting.take() {
                    Some(token) => next(&token.replace(&**suffix, space)),
                    None => Ok(()),
                }
            }
            (
                Self::FinalSuffix {
                    inner_ending,
                    last_ending,
                    ..
                },
                End::Token | End::Text,
            ) => {
                next(if end == End::Token { inner_ending } else { last_ending })?;
                inner_ending.clear();
                last_ending.clear();
                Ok(())
            }
            // Every decoder leaves a lone empty token empty.
            (Self::Gather(text), End::Text) if !text.is_empty() => {
                let whole = take(text);
                next(&whole)
            }
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn is_at_rest(&self) -> bool {
        match self {
            Self::EachToken { is_first, .. } => !is_first,
            Self::EachFragment { .. } => true,
            Self::ByteLevel { unfinished } => unfinished.is_empty(),
            Self::ByteFallback(run) => run.is_over(),
            Self::StripFused(strip) => strip.leading == 0 && strip.waiting == 0,
            Self::Suffix { waiting, .. } => waiting.is_none(),
            Self::FinalSuffix {
                inner_ending,
                last_ending,
                ..
            } => inner_ending.is_empty() && last_ending.is_empty(),
            Self::Gather(_) => false,
        }
    }

    pub fn put_at_rest(&mut self) {
        match self {
            Self::EachToken { .. } | Self::EachFragment { .. } | Self::Gather(_) => {}
            Self::ByteLevel { unfinished } => unfinished.clear(),
            Self::ByteFallback(run) => *run = ByteRun::default(),
            Self::StripFused(strip) => strip.waiting = 0,
            Self::Suffix { waiting, .. } => *waiting = None,
            Self::FinalSuffix {
                inner_ending,
                last_ending,
                ..
            } => {
                inner_ending.clear();
                last_ending.clear();
            }
        }
    }
}

fn release_to(bytes: &mut Vec<u8>, is_end: bool, next: &mut Next) -> Result<()> {
    let mut text = String::new();
    release(bytes, Invalid::EachSequence, is_end, |part| text.push_str(part));
    next(&text)
}

/// `Strip` of the fused token.
#[derive(Clone)]
pub struct Strip {
    content: char,
    /// How many it may still strip from the start.
    leading: usize,
    /// How many it may strip from the end, and how many wait to see whether they are the end.
    trailing: usize,
    waiting: usize,
}

impl Strip {
    fn push(&mut self, mut fragment: &str, next: &mut Next) -> Result<()> {
        while self.leading > 0 && !fragment.is_empty() {
            match fragment.strip_prefix(self.content) {
                Some(rest) => {
                    fragment = rest;
                    self.leading -= 1;
                }
                None => self.leading = 0,
            }
        }
        if self.trailing == 0 {
            return next(fragment);
        }
        let body = fragment.trim_end_matches(self.content);
        if !body.is_empty() {
            self.release(self.waiting, next)?;
            next(body)?;
        }
        self.waiting += (fragment.len() - body.len()) / self.content.len_utf8();
        self.release(self.waiting.saturating_sub(self.trailing), next)
    }

    fn release(&mut self, count: usize, next: &mut Next) -> Result<()> {
        self.waiting -= count;
        next(&self.content.to_string().repeat(count))
    }
}
