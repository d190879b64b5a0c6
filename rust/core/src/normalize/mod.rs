//! The normalizers.

mod bert;
mod charsmap;
mod form;
mod llama_cpp;
mod printable;
mod sentencepiece;
mod settled;

use base64::Engine;
pub(crate) use bert::{BertWords, is_punctuation};
use charsmap::Charsmap;
use form::Form;
pub(crate) use sentencepiece::{Dummy, SentencePieceRules};
use unicode_normalization_alignments::char::is_combining_mark;

use crate::byte_alphabet;
use crate::error::{Error, Result, invalid};
use crate::interrupt::paced;
use crate::pattern::Matcher;
use crate::spec::{BertRules, Normalizer, Pattern};
use crate::view::{Buffer, View};

/// Normalized text may be this many times as long as its source, plus `SPARE_GROWTH` bytes. NFKC reaches 11.
const MAX_GROWTH: usize = 100;
const SPARE_GROWTH: usize = 4096;

/// Which code runs a stage. All give the same text, and the tests hold the fast path to the plain one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Path {
    Fast,
    /// `Fast`, but spans say where text really came from, even where tokenizers shifts them.
    Unshifted,
    Plain,
}

pub(crate) enum Normalize {
    Bert(BertRules),
    Form(Form),
    Nmt,
    Lowercase,
    StripAccents,
    ByteLevel,
    Strip {
        left: bool,
        right: bool,
    },
    Prepend(String),
    Replace(Matcher, String),
    /// A `Replace` of each space by one character.
    MarkSpaces(char),
    Precompiled(Box<Charsmap>),
    SentencePiece(Box<SentencePieceRules>),
}

/// Refuses a chain that multiplies its own output, as far as its own strings show that.
pub(crate) fn compile(specs: &[Normalizer]) -> Result<Vec<Normalize>> {
    let chain = specs.iter().map(Normalize::new).collect::<Result<Vec<_>>>()?;
    let mut sample = String::new();
    for spec in specs {
        match spec {
            Normalizer::Replace { content, .. } | Normalizer::Prepend { prepend: content } => sample += content,
            Normalizer::ByteLevel => sample.push('é'),
            _ => {}
        }
    }
    match normalize(&chain, View::new(&sample), Path::Plain, &mut Default::default()) {
        Err(Error::Unencodable(message)) => Err(Error::Invalid(message)),
        result => result.map(|_| chain),
    }
}

impl Normalize {
    fn new(spec: &Normalizer) -> Result<Self> {
        Ok(match spec {
            Normalizer::BertNormalizer(rules) => Self::Bert(*rules),
            Normalizer::NFC => Self::Form(Form::C),
            Normalizer::NFD => Self::Form(Form::D),
            Normalizer::NFKC => Self::Form(Form::Kc),
            Normalizer::NFKD => Self::Form(Form::Kd),
            Normalizer::Nmt => Self::Nmt,
            Normalizer::Lowercase => Self::Lowercase,
            Normalizer::StripAccents => Self::StripAccents,
            Normalizer::ByteLevel => Self::ByteLevel,
            Normalizer::Strip {
                strip_left,
                strip_right,
            } => Self::Strip {
                left: *strip_left,
                right: *strip_right,
            },
            Normalizer::Prepend { prepend } => Self::Prepend(prepend.clone()),
            Normalizer::Replace { pattern, content } => match (pattern, content.parse()) {
                (Pattern::String(old), Ok(mark)) if old == " " => Self::MarkSpaces(mark),
                _ => Self::Replace(Matcher::new(pattern)?, content.clone()),
            },
            Normalizer::Precompiled { precompiled_charsmap } => {
                let blob = base64::prelude::BASE64_STANDARD
                    .decode(precompiled_charsmap.as_deref().unwrap_or_default())
                    .map_err(|error| invalid!("precompiled_charsmap: {error}"))?;
                Self::Precompiled(Charsmap::new(&blob)?.into())
            }
        })
    }

    /// `source` is not empty. A stage that could write far more than `limit` bytes stops early.
    fn apply(&self, source: View, path: Path, limit: usize, out: &mut Buffer) -> Result<()> {
        let text = source.text;
        match self {
            Self::Bert(rules) => rules.apply(source, out),
            Self::Form(form) => form.apply(source, path, out),
            Self::Nmt => map_chars(source, nmt, out),
            Self::Lowercase => map_chars(source, char::to_lowercase, out),
            Self::StripAccents => map_chars(source, |c| Some(c).filter(|&c| !is_combining_mark(c)), out),
            Self::ByteLevel => spell_bytes(source, out),
            &Self::Strip { left, right } => {
                let end = if right { text.trim_end().len() } else { text.len() };
                let kept = if left { text[..end].trim_start().len() } else { end };
                out.copy(source.slice(end - kept..end));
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
                    check_growth(out, limit)
                })?;
                out.copy(source.after(copied));
            }
            &Self::MarkSpaces(mark) => out.copy_marking_spaces(source, mark),
            Self::Precompiled(charsmap) => charsmap.apply(source, path, out),
            Self::SentencePiece(rules) => rules.apply(source, path, out),
        }
        check_growth(out, limit)
    }
}

/// Runs each normalizer in turn. None of them does anything to empty text.
#[inline]
pub(crate) fn normalize<'a>(
    chain: &[Normalize],
    source: View<'a>,
    path: Path,
    buffers: &'a mut [Buffer; 2],
) -> Result<View<'a>> {
    let changes_nothing = match chain {
        [] => true,
        [Normalize::Form(form)] => path != Path::Plain && form.first_doubtful(source.text).is_none(),
        _ => false,
    };
    if changes_nothing {
        return Ok(source);
    }
    let limit = source.text.len().saturating_mul(MAX_GROWTH) + SPARE_GROWTH;
    let [done, next] = buffers;
    for (nth, stage) in chain.iter().enumerate() {
        let source = if nth == 0 { source } else { done.view() };
        next.clear();
        if !source.text.is_empty() {
            stage.apply(source, path, limit, next)?;
        }
        std::mem::swap(done, next);
    }
    Ok(done.view())
}

fn check_growth(out: &Buffer, limit: usize) -> Result<()> {
    if out.text.len() <= limit {
        return Ok(());
    }
    Err(Error::Unencodable(format!(
        "the normalizers (such as a chain of Replace) make text over {MAX_GROWTH} times as long, which is the limit"
    )))
}

/// Writes each byte as its letter of GPT-2's alphabet.
pub(crate) fn spell_bytes(source: View, out: &mut Buffer) {
    for (at, byte) in source.text.bytes().enumerate() {
        out.put_char(byte_alphabet::letter(byte), source, at);
    }
}

fn map_chars<I: IntoIterator<Item = char>>(source: View, map: impl Fn(char) -> I, out: &mut Buffer) {
    for (at, c) in paced(source.text.char_indices()) {
        for mapped in map(c) {
            out.put_char(mapped, source, at);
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
