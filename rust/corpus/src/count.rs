//! Counts the tokens of a source on all cores.

use tokmill_core::parallel::in_order;
use tokmill_core::{Options, Session, Tokenizer, interrupt};

use crate::error::Result;
use crate::json::FieldReader;
use crate::sections::Uncut;
use crate::source::{Chunk, Chunks, Content, Source};

/// One reader cannot feed many more, and each takes memory.
const MOST_THREADS: usize = 16;

/// All but `tokens` are counted only on request.
#[derive(Default)]
pub struct Tally {
    pub tokens: usize,
    pub unknown: usize,
    /// Tokens that stand for part of a character, or for a fallback byte.
    pub raw_bytes: usize,
    /// Of UTF-8.
    pub bytes: usize,
    /// Between white space.
    pub words: usize,
}

impl Tally {
    fn absorb(&mut self, other: &Self) {
        self.tokens += other.tokens;
        self.unknown += other.unknown;
        self.raw_bytes += other.raw_bytes;
        self.bytes += other.bytes;
        self.words += other.words;
    }
}

/// The tally of one chunk.
struct Part<'t> {
    tokenizer: &'t Tokenizer,
    in_detail: bool,
    tally: Tally,
}

impl Part<'_> {
    fn add_ids(&mut self, ids: &[u32]) -> tokmill_core::Result<()> {
        self.tally.tokens += ids.len();
        if self.in_detail {
            let unknown = self.tokenizer.spec().roles.unk;
            for &id in ids {
                self.tally.unknown += usize::from(Some(id) == unknown);
                self.tally.raw_bytes += usize::from(self.tokenizer.is_raw_bytes(id));
            }
        }
        interrupt::check()
    }

    /// `previous` is the character before `text`, in the same document.
    fn add_text(&mut self, text: &str, previous: Option<char>) {
        if !self.in_detail {
            return;
        }
        self.tally.bytes += text.len();
        let mut was_in_word = previous.is_some_and(|c| !c.is_whitespace());
        for c in text.chars() {
            let is_in_word = !c.is_whitespace();
            self.tally.words += usize::from(is_in_word & !was_in_word);
            was_in_word = is_in_word;
        }
    }
}

/// `field` is the key of the text in a row of JSONL. Each document is framed, if `options` say so.
pub fn count(tokenizer: &Tokenizer, source: Source, field: &str, options: &Options, in_detail: bool) -> Result<Tally> {
    let is_in_turn = matches!(source, Source::Text(_)) && !tokenizer.sections_are_independent();
    let threads = if is_in_turn { 1 } else { MOST_THREADS };
    let framing = tokenizer.template().around(options.add_special_tokens).concat();
    let memory = || (tokenizer.session(), FieldReader::new(field));
    let work = |(session, json): &mut (Session, FieldReader), chunk: Result<Chunk>| {
        let mut part = Part {
            tokenizer,
            in_detail,
            tally: Tally::default(),
        };
        match chunk?.content {
            Content::Rows(rows) => rows.visit_texts(json, |text| {
                part.add_text(text, None);
                tokenizer.encode_into(session, text.into(), options, &mut |ids: &[u32]| part.add_ids(ids))
            })?,
            Content::Section(section) => {
                if section.is_first {
                    part.add_ids(&framing)?;
                }
                part.tally.bytes += section.left_out;
                part.add_text(&section.text, section.previous);
                let text = section.text.as_str().into();
                section.with_carry(|carry| {
                    tokenizer.encode_section(session, text, options, carry, &mut |ids: &[u32]| part.add_ids(ids))
                })?;
            }
            Content::BadText(_, error) => return Err(error),
        }
        Ok(part.tally)
    };
    let mut total = Tally::default();
    let commit = |part: Tally| {
        total.absorb(&part);
        Ok(())
    };
    let chunks = Chunks::new(std::iter::once(Ok((0, source))), tokenizer, Uncut::Hold);
    in_order(chunks, threads, memory, work, commit)?;
    Ok(total)
}
