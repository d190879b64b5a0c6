//! The normalizers.

mod bert;
mod charsmap;
mod sentencepiece;

use base64::Engine;
pub(crate) use bert::{BertWords, is_punctuation};
use charsmap::Charsmap;
pub(crate) use sentencepiece::SentencePieceRules;
use unicode_normalization_alignments::char::is_combining_mark;
use unicode_normalization_alignments::{IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick};

use crate::aligned::{Buffer, View};
use crate::byte_alphabet;
use crate::error::{Result, invalid};
use crate::interrupt::paced;
use crate::pattern::Matcher;
use crate::spec::{BertRules, Normalizer};

pub(crate) enum Normalize {
    Bert(BertRules),
    Form { compatible: bool, composed: bool },
    Nmt,
    Lowercase,
    StripAccents,
    ByteLevel,
    Strip { left: bool, right: bool },
    Prepend(String),
    Replace(Matcher, String),
    Precompiled(Charsmap),
    SentencePiece(Box<SentencePieceRules>),
}

impl Normalize {
    pub fn new(spec: &Normalizer) -> Result<Self> {
        Ok(match spec {
            Normalizer::BertNormalizer(rules) => Self::Bert(*rules),
            Normalizer::NFC => Self::Form {
                compatible: false,
                composed: true,
            },
            Normalizer::NFD => Self::Form {
                compatible: false,
                composed: false,
            },
            Normalizer::NFKC => Self::Form {
                compatible: true,
                composed: true,
            },
            Normalizer::NFKD => Self::Form {
                compatible: true,
                composed: false,
            },
            Normalizer::Nmt => Self::Nmt,
            Normalizer::Lowercase => Self::Lowercase,
            Normalizer::StripAccents => Self::StripAccents,
            Normalizer::ByteLevel => Self::ByteLevel,
            &Normalizer::Strip {
                strip_left,
                strip_right,
            } => Self::Strip {
                left: strip_left,
                right: strip_right,
            },
            Normalizer::Prepend { prepend } => Self::Prepend(prepend.clone()),
            Normalizer::Replace { pattern, content } => Self::Replace(Matcher::new(pattern)?, content.clone()),
            Normalizer::Precompiled { precompiled_charsmap } => {
                let blob = base64::prelude::BASE64_STANDARD.decode(precompiled_charsmap.as_deref().unwrap_or_default());
                Self::Precompiled(Charsmap::new(
                    &blob.map_err(|error| invalid!("precompiled_charsmap: {error}"))?,
                )?)
            }
        })
    }

    fn apply(&self, source: View, out: &mut Buffer) -> Result<()> {
        let text = source.text;
        match self {
            Self::Bert(rules) => rules.apply(source, out),
            &Self::Form { compatible, composed } => normal_form(source, compatible, composed, out),
            Self::Nmt => text
                .char_indices()
                .for_each(|(at, c)| nmt(c).into_iter().for_each(|c| out.put_char(c, source, at))),
            Self::Lowercase => {
                text.char_indices()
                    .for_each(|(at, c)| c.to_lowercase().for_each(|c| out.put_char(c, source, at)));
            }
            Self::StripAccents => {
                paced(text.char_indices())
                    .filter(|&(_, c)| !is_combining_mark(c))
                    .for_each(|(at, c)| out.put_char(c, source, at));
            }
            Self::ByteLevel => text
                .bytes()
                .zip(0..)
                .for_each(|(byte, at)| out.put_char(byte_alphabet::letter(byte), source, at)),
            &Self::Strip { left, right } => {
                let end = if right { text.trim_end().len() } else { text.len() };
                out.copy(source.slice(if left { end - text[..end].trim_start().len() } else { 0 }..end));
            }
            Self::Prepend(prefix) => {
                out.put(prefix, source, 0);
                out.copy(source);
            }
            Self::Replace(matcher, content) => {
                let mut copied = 0;
                matcher.for_each(text, |found| {
                    out.copy(source.slice(copied..found.start));
                    out.put_after(content, source, found.end);
                    copied = found.end;
                    Ok(())
                })?;
                out.copy(source.slice(copied..text.len()));
            }
            Self::Precompiled(charsmap) => charsmap.apply_by_grapheme(source, out),
            Self::SentencePiece(rules) => rules.apply(source, out),
        }
        Ok(())
    }
}

/// Runs each normalizer in turn. None of them does anything to empty text.
#[inline]
pub(crate) fn normalize<'a>(chain: &[Normalize], source: View<'a>, buffers: &'a mut [Buffer; 2]) -> Result<View<'a>> {
    if chain.is_empty() {
        return Ok(source);
    }
    let [done, next] = buffers;
    for (nth, stage) in chain.iter().enumerate() {
        let source = if nth == 0 { source } else { done.view() };
        next.clear();
        if !source.text.is_empty() {
            stage.apply(source, next)?;
        }
        std::mem::swap(done, next);
    }
    Ok(done.view())
}

/// No ASCII character joins or moves past what is before it, so each stretch of other text is normalized alone,
/// together with the one ASCII character before it.
fn normal_form(source: View, compatible: bool, composed: bool, out: &mut Buffer) {
    let (bytes, mut copied, mut end) = (source.text.as_bytes(), 0, 0);
    loop {
        let first = end + encoding_rs::Encoding::ascii_valid_up_to(&bytes[end..]);
        if first == bytes.len() {
            return out.copy(source.slice(copied..first));
        }
        end = first + bytes[first..].iter().take_while(|byte| !byte.is_ascii()).count();
        let start = first.saturating_sub(1);
        let stretch = source.slice(start..end);
        let quick_check = if compatible { is_nfkc_quick } else { is_nfc_quick };
        if composed && quick_check(paced(stretch.text.chars())) == IsNormalized::Yes {
            continue;
        }
        out.copy(source.slice(copied..start));
        copied = end;
        let chars = paced(stretch.text.chars());
        match (compatible, composed) {
            (false, true) => out.put_changes(stretch, chars.nfc()),
            (false, false) => out.put_changes(stretch, chars.nfd()),
            (true, true) => out.put_changes(stretch, chars.nfkc()),
            (true, false) => out.put_changes(stretch, chars.nfkd()),
        }
    }
}

fn nmt(c: char) -> Option<char> {
    match c as u32 {
        0x01..=0x08 | 0x0B | 0x0E..=0x1F | 0x7F | 0x8F | 0x9F => None,
        0x09..=0x0D | 0x1680 | 0x200B..=0x200F | 0x2028 | 0x2029 | 0x2581 | 0xFEFF | 0xFFFD => Some(' '),
        _ => Some(c),
    }
}
