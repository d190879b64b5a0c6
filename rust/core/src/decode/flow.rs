//! The decoders of `chain`, for tokens that come one at a time.
//!
//! Each stage passes on what no later token can change. After a decoder that fuses the tokens, what passes is a
//! fragment of the one token that is left.

use std::borrow::Cow;
use std::mem::take;

use super::chain::Step;
use super::utf8::{Invalid, is_unfinished, release};
use crate::byte_alphabet::{fallback_byte, unspell_or_copy};
use crate::error::Result;
use crate::spec::{Decoder, Pattern};

type Tokens<'a> = Vec<Cow<'a, str>>;

/// What has ended, after the tokens given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Nothing,
    Prompt,
    Text,
}

enum Stage {
    Pass,
    /// Works on each token alone.
    Tokens {
        is_first: bool,
    },
    /// Works on each character of the fused token alone.
    Fragments,
    /// The start of a character.
    ByteLevel(Vec<u8>),
    Fallback(ByteRun),
    /// `Strip` of the fused token: how many it may still strip from the start, and how many wait at the end.
    Strip {
        content: char,
        leading: usize,
        stop: usize,
        waiting: usize,
    },
    /// `BPEDecoder`: how the last token ends if another follows, and if none does.
    Suffix([String; 2]),
}

/// Byte tokens wait until their run ends, because one bad byte turns all of it into U+FFFD.
#[derive(Default)]
struct ByteRun {
    text: String,
    unfinished: Vec<u8>,
    is_spoilt: bool,
}

impl ByteRun {
    fn push(&mut self, byte: u8, out: &mut Tokens) {
        self.unfinished.push(byte);
        match str::from_utf8(&self.unfinished) {
            Ok(c) if !self.is_spoilt => {
                self.text += c;
                self.unfinished.clear();
            }
            Err(_) if !self.is_spoilt && is_unfinished(&self.unfinished) => {}
            _ => self.spoil(out),
        }
    }

    fn spoil(&mut self, out: &mut Tokens) {
        let count = take(&mut self.text).len() + take(&mut self.unfinished).len();
        out.extend(std::iter::repeat_n(Cow::from("\u{FFFD}"), count));
        self.is_spoilt = true;
    }

    fn release_text(&mut self, out: &mut Tokens) {
        out.extend((!self.text.is_empty()).then(|| take(&mut self.text).into()));
    }

    fn end(&mut self, out: &mut Tokens) {
        if self.unfinished.is_empty() {
            self.release_text(out)
        } else {
            self.spoil(out)
        }
        self.is_spoilt = false;
    }
}

pub struct Flow(Vec<Stage>);

impl Flow {
    /// `None` if some step needs the whole text.
    pub fn new(steps: &[Step]) -> Option<Self> {
        let mut fused = false;
        let stage = |(nth, step): (usize, &Step)| {
            let stage = match (&step.decoder, fused) {
                (Decoder::Fuse, _) => Stage::Pass,
                (Decoder::ByteLevel(_), false) => Stage::ByteLevel(Vec::new()),
                (Decoder::ByteFallback, false) => Stage::Fallback(ByteRun::default()),
                (Decoder::BPEDecoder { .. }, false) => {
                    (nth + 1 == steps.len()).then(|| Stage::Suffix(Default::default()))?
                }
                (_, false) => Stage::Tokens { is_first: true },
                (&Decoder::Strip { content, start, stop }, true) => Stage::Strip {
                    content,
                    leading: start,
                    stop,
                    waiting: 0,
                },
                (Decoder::Metaspace(_), true) => Stage::Fragments,
                (
                    Decoder::Replace {
                        pattern: Pattern::String(old),
                        ..
                    },
                    true,
                ) if old.chars().count() == 1 => Stage::Fragments,
                (_, true) => return None,
            };
            fused |= matches!(stage, Stage::Pass | Stage::ByteLevel(_));
            Some(stage)
        };
        steps.iter().enumerate().map(stage).collect::<Option<_>>().map(Self)
    }

    pub fn push(&mut self, steps: &[Step], token: Option<Cow<str>>, end: End, text: &mut String) -> Result<()> {
        let mut stages = self.0.iter_mut().zip(steps);
        text.extend(stages.try_fold(Vec::from_iter(token), |tokens, (stage, step)| {
            stage.apply(step, tokens, end)
        })?);
        Ok(())
    }
}

impl Stage {
    fn apply<'a>(&mut self, step: &Step, mut tokens: Tokens<'a>, end: End) -> Result<Tokens<'a>> {
        let mut text = String::new();
        match self {
            Self::Pass => return Ok(tokens),
            Self::Tokens { is_first } => {
                tokens
                    .iter_mut()
                    .try_for_each(|token| step.rewrite(token, take(is_first), false))?;
                return Ok(tokens);
            }
            Self::Fragments => {
                tokens
                    .iter_mut()
                    .try_for_each(|token| step.rewrite(token, true, true))?;
                return Ok(tokens);
            }
            Self::Fallback(run) => {
                let mut out = Vec::new();
                for token in tokens {
                    if let Some(byte) = fallback_byte(token.as_bytes()) {
                        run.push(byte, &mut out);
                    } else {
                        run.end(&mut out);
                        out.push(token);
                    }
                }
                match end {
                    End::Nothing => {}
                    End::Prompt => run.release_text(&mut out),
                    End::Text => run.end(&mut out),
                }
                return Ok(out);
            }
            Self::ByteLevel(bytes) => {
                tokens.iter().for_each(|token| unspell_or_copy(token, bytes));
                release(bytes, Invalid::EachSequence, end == End::Text, &mut text);
            }
            Self::Strip {
                content,
                leading,
                stop,
                waiting,
            } => {
                for c in tokens.iter().flat_map(|token| token.chars()) {
                    if c != *content {
                        text.extend(std::iter::repeat_n(*content, take(waiting)).chain([c]));
                        *leading = 0;
                    } else if *leading > 0 {
                        *leading -= 1;
                    } else if waiting < stop {
                        *waiting += 1;
                    } else {
                        text.push(c);
                    }
                }
            }
            Self::Suffix(endings) => {
                for token in tokens {
                    let [mut inner, mut last] = [token.clone(), token];
                    step.rewrite(&mut inner, false, false)?;
                    step.rewrite(&mut last, false, true)?;
                    let alike = shared_len(&inner, &last);
                    text.extend([&endings[0], &inner[..alike]]);
                    *endings = [inner, last].map(|token| token[alike..].into());
                }
                if end == End::Text {
                    text += &take(endings)[1];
                }
            }
        }
        Ok(vec![text.into()])
    }
}

/// The bytes of the characters that two strings start with alike.
pub fn shared_len(a: &str, b: &str) -> usize {
    a.chars()
        .zip(b.chars())
        .take_while(|(a, b)| a == b)
        .map(|(c, _)| c.len_utf8())
        .sum()
}
