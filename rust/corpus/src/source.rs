//! Turns a sequence of sources into one of chunks.

use std::ops::Range;
use std::path::PathBuf;

use tokmill_core::Tokenizer;

use crate::arrow::Column;
use crate::error::Result;
use crate::lines::Lines;
use crate::sections::{Section, Sections};

/// An input, or a part of one.
pub enum Source {
    /// One document.
    Text(PathBuf),
    /// A document for each line that begins within a range of the decompressed bytes.
    Jsonl(PathBuf, Range<u64>),
    /// A document for each row: about a task's worth. `offset` and `progress` are passed on to its batch.
    Column { column: Column, offset: u64, progress: u64 },
}

pub struct Chunk {
    pub offset: Option<u64>,
    pub progress: u64,
    pub content: Content,
}

pub enum Content {
    Lines(Vec<u8>),
    Section(Section),
    Column(Column),
    /// A row, and why it cannot be read.
    Bad(u64, &'static str),
}

pub struct Chunks<'t, I> {
    sources: I,
    tokenizer: &'t Tokenizer,
    skip_bad: bool,
    input: usize,
    reader: Reader<'t>,
    has_failed: bool,
}

enum Reader<'t> {
    Ready(Option<Chunk>),
    Lines(Lines),
    Sections(Sections<'t>),
}

impl<'t, I: Iterator<Item = Result<(usize, Source)>>> Chunks<'t, I> {
    pub fn new(sources: I, tokenizer: &'t Tokenizer, skip_bad: bool) -> Self {
        Self {
            sources,
            tokenizer,
            skip_bad,
            input: 0,
            reader: Reader::Ready(None),
            has_failed: false,
        }
    }

    /// The next chunk, and the number of its input.
    fn read(&mut self) -> Result<Option<(usize, Chunk)>> {
        loop {
            let chunk = match &mut self.reader {
                Reader::Ready(chunk) => chunk.take(),
                Reader::Lines(lines) => lines.next()?,
                Reader::Sections(sections) => sections.next()?,
            };
            if let Some(chunk) = chunk {
                return Ok(Some((self.input, chunk)));
            }
            let Some((input, source)) = self.sources.next().transpose()? else {
                return Ok(None);
            };
            self.input = input;
            self.reader = match source {
                Source::Text(path) => Reader::Sections(Sections::open(&path, self.tokenizer, self.skip_bad)?),
                Source::Jsonl(path, range) => Reader::Lines(Lines::open(&path, range)?),
                Source::Column {
                    column,
                    offset,
                    progress,
                } => Reader::Ready(Some(Chunk {
                    offset: Some(offset),
                    progress,
                    content: Content::Column(column),
                })),
            };
        }
    }
}

impl<I: Iterator<Item = Result<(usize, Source)>>> Iterator for Chunks<'_, I> {
    type Item = Result<(usize, Chunk)>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let chunk = self.read();
        self.has_failed = chunk.is_err();
        chunk.transpose()
    }
}
