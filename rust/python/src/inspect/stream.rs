//! Encodes a text of any length in bounded memory, by cutting it only where that changes no token.

use pyo3::prelude::*;
use tokmill_core::parallel::in_order;
use tokmill_core::{Carry, Options, Session, Tokenizer, interrupt};

use super::options;
use super::reader::TextReader;
use crate::encoding::Encoding;
use crate::errors::{OrRaise, detached};
use crate::ints::to_list;
use crate::threads::read_setting;

/// Bytes at the end of what has been read, in which a cut is looked for first.
const TAIL: usize = 16 << 10;
/// Bytes that a thread reads in one turn when counting. Shorter turns were measurably slower.
const TURN: usize = 1 << 20;
/// One reader cannot feed many more, and each takes memory.
const MOST_THREADS: usize = 16;

struct Sections<'a> {
    tokenizer: &'a Tokenizer,
    reader: &'a mut TextReader,
    /// The text after the last cut; `None` at the end.
    rest: Option<String>,
    failure: Option<PyErr>,
    /// Measured only on request.
    size: Option<Size>,
}

#[derive(Clone, Copy, Default)]
struct Size {
    bytes: usize,
    words: usize,
    in_word: bool,
}

impl Size {
    fn add(&mut self, text: &str) {
        self.bytes += text.len();
        for in_word in text.chars().map(|c| !c.is_whitespace()) {
            self.words += usize::from(in_word & !std::mem::replace(&mut self.in_word, in_word));
        }
    }
}

impl<'a> Sections<'a> {
    fn new(tokenizer: &'a Tokenizer, reader: &'a mut TextReader, size: Option<Size>) -> Self {
        Self {
            tokenizer,
            reader,
            rest: Some(String::new()),
            failure: None,
            size,
        }
    }

    /// Puts the next section, of about `bytes`, in `text`. False at the end, and after a `failure`.
    fn next_into(&mut self, text: &mut String, bytes: usize) -> bool {
        let Some(mut rest) = self.rest.take() else { return false };
        text.clear();
        text.push_str(&rest);
        loop {
            let searched = text.len();
            let result = self.reader.read_into(text, bytes);
            self.size.iter_mut().for_each(|size| size.add(&text[searched..]));
            if !matches!(result, Ok(true)) {
                self.failure = result.err();
                return self.failure.is_none();
            }
            let cut_near = |end: usize| self.tokenizer.next_cut(text.as_str().into(), end.saturating_sub(TAIL));
            if let Some(gap) = cut_near(text.len()).or_else(|| cut_near(searched)) {
                text[gap.end..].clone_into(&mut rest);
                text.truncate(gap.start);
                self.rest = Some(rest);
                return true;
            }
        }
    }
}

#[derive(Default)]
struct Tally {
    tokens: usize,
    unknown: usize,
    raw_bytes: usize,
}

/// Threads take turns to read, so that one reads while the others encode.
fn tally(py: Python, mut sections: Sections, options: &Options) -> PyResult<(Tally, Size)> {
    let (tokenizer, in_detail, mut total) = (sections.tokenizer, sections.size.is_some(), Tally::default());
    // Most files end within their first section, and need no thread.
    let mut first = String::new();
    let has_first = sections.next_into(&mut first, Tokenizer::SECTION);
    let is_shared = sections.rest.is_some() && tokenizer.sections_are_independent();
    let threads = if is_shared {
        read_setting(py)?;
        MOST_THREADS
    } else {
        1
    };
    let later = std::iter::from_fn(|| {
        let mut text = String::new();
        sections.next_into(&mut text, TURN).then_some(text)
    });
    let texts = has_first.then_some(first).into_iter().chain(later);
    let work = |(session, carry): &mut (Session, Carry), text: String| {
        let mut part = Tally::default();
        if is_shared {
            *carry = Carry::default();
        }
        tokenizer.encode_section(session, text.as_str().into(), options, carry, &mut |ids| {
            part.tokens += ids.len();
            if in_detail {
                part.unknown += ids.iter().filter(|&&id| Some(id) == tokenizer.spec().roles.unk).count();
                part.raw_bytes += ids.iter().filter(|&&id| tokenizer.is_raw_bytes(id)).count();
            }
            interrupt::check()
        })?;
        Ok(part)
    };
    let commit = |part: Tally| {
        total.tokens += part.tokens;
        total.unknown += part.unknown;
        total.raw_bytes += part.raw_bytes;
        Ok(())
    };
    detached(py, || {
        in_order(texts, threads, || (tokenizer.session(), Carry::default()), work, commit)
    })?;
    sections
        .failure
        .map_or(Ok((total, sections.size.unwrap_or_default())), Err)
}

#[pymethods]
impl Encoding {
    /// The number of tokens in all that is left of a text.
    fn _count_stream(
        &self,
        py: Python,
        mut reader: PyRefMut<TextReader>,
        allow_special: bool,
        add_special_tokens: bool,
    ) -> PyResult<usize> {
        let tokenizer = self.tokenizer()?;
        let (tally, _) = tally(
            py,
            Sections::new(tokenizer, &mut reader, None),
            &options(allow_special, false),
        )?;
        Ok(tally.tokens
            + if add_special_tokens {
                tokenizer.framing().concat().len()
            } else {
                0
            })
    }

    /// Tokens, unknown tokens, tokens of raw bytes, bytes of UTF-8, and words between white space.
    fn _measure_stream(&self, py: Python, mut reader: PyRefMut<TextReader>) -> PyResult<[usize; 5]> {
        let sections = Sections::new(self.tokenizer()?, &mut reader, Some(Size::default()));
        let (tally, size) = tally(py, sections, &Options::default())?;
        Ok([tally.tokens, tally.unknown, tally.raw_bytes, size.bytes, size.words])
    }

    /// Calls `emit` with the IDs, in order, a list at a time. No list is empty.
    fn _encode_stream(
        &self,
        mut reader: PyRefMut<TextReader>,
        emit: &Bound<PyAny>,
        allow_special: bool,
        add_special_tokens: bool,
    ) -> PyResult<()> {
        let (tokenizer, options) = (self.tokenizer()?, options(allow_special, false));
        let [before, after] = if add_special_tokens {
            tokenizer.framing()
        } else {
            [&[][..]; 2]
        };
        let emit = |ids: &[u32]| {
            ids.chunks(Tokenizer::SECTION)
                .try_for_each(|ids| emit.call1((to_list(emit.py(), ids)?,)).map(drop))
        };
        let (mut sections, mut session) = (Sections::new(tokenizer, &mut reader, None), tokenizer.session());
        let (mut text, mut ids, mut carry) = (String::new(), before.to_vec(), Carry::default());
        while sections.next_into(&mut text, Tokenizer::SECTION) {
            let mut keep = |more: &[u32]| {
                ids.extend_from_slice(more);
                Ok(())
            };
            tokenizer
                .encode_section(&mut session, text.as_str().into(), &options, &mut carry, &mut keep)
                .or_raise()?;
            emit(&ids)?;
            ids.clear();
        }
        sections.failure.map_or_else(|| emit(after), Err)
    }
}
