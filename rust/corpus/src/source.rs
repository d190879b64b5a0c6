//! Turns a sequence of sources into one of chunks, each about a task's worth.

use std::ops::Range;
use std::path::{Path, PathBuf};

use tokmill_core::Tokenizer;

use crate::arrow::Column;
use crate::blocks::{Blocks, count_lines};
use crate::error::{Error, Result};
use crate::input::Input;
use crate::lines::Lines;
use crate::rows::{Cells, Rows};
use crate::sections::{Section, Sections, Uncut};

type Columns = Box<dyn Iterator<Item = Result<Column>> + Send>;

/// An input, or a part of one.
pub enum Source {
    /// One document.
    Text(Input),
    /// A document for each line that begins within a range of the input's UTF-8.
    Jsonl(Input, Range<u64>),
    /// A document for each row of each column. The path only names them.
    Columns(PathBuf, Columns),
    /// One column of a shard job. `offset` and `progress` are passed on to its batch.
    Column { column: Column, offset: u64, progress: u64 },
}

pub struct Chunk {
    /// The number that came with the source.
    pub input: usize,
    /// Where to read the input from, to get this chunk and those after it. `None` inside a document.
    pub offset: Option<u64>,
    /// About how many of the file's bytes have been read.
    pub progress: u64,
    pub content: Content,
}

pub enum Content {
    Rows(Rows),
    Section(Section),
    /// A text that is not UTF-8: the line, from 0, and the error for a job that cannot go on without it.
    BadText(u64, Error),
}

/// An error is the last item.
pub struct Chunks<'t, I> {
    sources: I,
    tokenizer: &'t Tokenizer,
    uncut: Uncut,
    /// A bad text file will be left out, so it must be found bad before any of it is given out.
    checks_ahead: bool,
    input: usize,
    /// Rows of this source that have been begun. A text is one.
    rows: u64,
    reader: Reader<'t>,
}

enum Reader<'t> {
    Ready(Option<Chunk>),
    Lines(Lines),
    Sections(Sections<'t>),
    Columns(PathBuf, Columns),
    Failed,
}

impl<'t, I: Iterator<Item = Result<(usize, Source)>>> Chunks<'t, I> {
    pub fn new(sources: I, tokenizer: &'t Tokenizer, uncut: Uncut) -> Self {
        Self {
            sources,
            tokenizer,
            uncut,
            checks_ahead: false,
            input: 0,
            rows: 0,
            reader: Reader::Ready(None),
        }
    }

    /// For sources whose texts are `Input::File`s, since they are read twice.
    pub fn checking_ahead(self, checks_ahead: bool) -> Self {
        Self { checks_ahead, ..self }
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        loop {
            if let Some(chunk) = self.read_current()? {
                return Ok(Some(chunk));
            }
            let Some((input, source)) = self.sources.next().transpose()? else {
                return Ok(None);
            };
            self.input = input;
            self.rows = 0;
            self.reader = self.open(source)?;
        }
    }

    fn open(&self, source: Source) -> Result<Reader<'t>> {
        Ok(match source {
            Source::Text(input) => {
                Reader::Sections(Sections::new(Blocks::open(input, false)?, self.tokenizer, self.uncut))
            }
            Source::Jsonl(input, range) => Reader::Lines(Lines::open(input, range)?),
            Source::Columns(name, columns) => Reader::Columns(name, columns),
            Source::Column {
                column,
                offset,
                progress,
            } => {
                let rows = Rows {
                    name: PathBuf::new(),
                    before: 0,
                    cells: Cells::Column(column),
                };
                Reader::Ready(Some(Chunk {
                    input: self.input,
                    offset: Some(offset),
                    progress,
                    content: Content::Rows(rows),
                }))
            }
        })
    }

    fn read_current(&mut self) -> Result<Option<Chunk>> {
        let input = self.input;
        let before = self.rows;
        match &mut self.reader {
            Reader::Failed => Ok(None),
            Reader::Ready(chunk) => Ok(chunk.take()),
            Reader::Lines(lines) => {
                let Some((offset, bytes)) = lines.next()? else {
                    return Ok(None);
                };
                self.rows += count_lines(&bytes);
                let name = lines.stream.name.clone();
                let cells = Cells::Lines(bytes);
                Ok(Some(Chunk {
                    input,
                    offset: Some(offset),
                    progress: lines.stream.progress(),
                    content: Content::Rows(Rows { name, before, cells }),
                }))
            }
            Reader::Columns(name, columns) => {
                let Some(column) = columns.next().transpose()? else {
                    return Ok(None);
                };
                self.rows += column.rows() as u64;
                let name = name.clone();
                let cells = Cells::Column(column);
                Ok(Some(Chunk {
                    input,
                    offset: Some(before),
                    progress: 0,
                    content: Content::Rows(Rows { name, before, cells }),
                }))
            }
            Reader::Sections(sections) => {
                let is_first = before == 0;
                let Some(mut content) = next_of_text(sections)? else {
                    return Ok(None);
                };
                self.rows = 1;
                let progress = sections.blocks.stream.progress();
                if self.checks_ahead
                    && is_first
                    && !sections.has_ended()
                    && let Some(bad) = find_bad_text(&sections.blocks.stream.name)?
                {
                    content = bad;
                    self.reader = Reader::Ready(None);
                }
                Ok(Some(Chunk {
                    input,
                    offset: is_first.then_some(0),
                    progress,
                    content,
                }))
            }
        }
    }
}

impl<I: Iterator<Item = Result<(usize, Source)>>> Iterator for Chunks<'_, I> {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Self::Item> {
        if matches!(self.reader, Reader::Failed) {
            return None;
        }
        let chunk = self.read();
        if chunk.is_err() {
            self.reader = Reader::Failed;
        }
        chunk.transpose()
    }

    /// Most files end within their first chunk, and then need no thread.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let source_has_ended = match &self.reader {
            Reader::Lines(lines) => lines.has_ended(),
            Reader::Sections(sections) => sections.has_ended(),
            _ => false,
        };
        let is_last_source = self.sources.size_hint().1 == Some(0);
        (0, (source_has_ended && is_last_source).then_some(0))
    }
}

fn next_of_text(sections: &mut Sections) -> Result<Option<Content>> {
    match sections.next() {
        Ok(section) => Ok(section.map(Content::Section)),
        Err(error) => bad_text(&sections.blocks, error).map(Some),
    }
}

fn find_bad_text(path: &Path) -> Result<Option<Content>> {
    let mut blocks = Blocks::open(Input::File(path.into()), false)?;
    let mut text = String::new();
    loop {
        text.clear();
        match blocks.read_into(&mut text) {
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(error) => return bad_text(&blocks, error).map(Some),
        }
    }
}

/// The same error, unless it is about bytes that are not UTF-8.
fn bad_text(blocks: &Blocks, error: Error) -> Result<Content> {
    match blocks.bad_line() {
        Some(line) => Ok(Content::BadText(line, error)),
        None => Err(error),
    }
}
