//! Reads JSONL in chunks of whole lines.

use std::ops::Range;

use memchr::{memchr, memrchr};

use crate::error::{Result, invalid};
use crate::input::{Bom, CHUNK, Input, MAX_ROW, Stream};
use crate::json::{Shape, shape_of, without_boms};

/// JSON that is sound through this many lines is no damaged row: the file is not JSONL.
const TELLING_LINES: usize = 3;

pub struct Lines {
    pub stream: Stream,
    /// Read, and not yet given out. It begins at `range.start`.
    buffer: Vec<u8>,
    range: Range<u64>,
    /// A CR with no LF after it ends a line. The rows of a shard job are numbered by LF alone, in its journal too.
    ends_lines_at_cr: bool,
}

impl Lines {
    /// Reads the lines that begin within `range`, so that adjoining ranges share out a file with no line cut.
    pub fn open(input: Input, range: Range<u64>) -> Result<Self> {
        let ends_lines_at_cr = matches!(input, Input::Reader { .. });
        let before = range.start.saturating_sub(1);
        let mut stream = Stream::open(input, Bom::KeepInUtf8)?;
        stream.skip_to(before)?;
        let mut lines = Self {
            stream,
            buffer: Vec::new(),
            range: before..range.end,
            ends_lines_at_cr,
        };
        if range.start > 0 {
            let len = lines.line_end(0)?;
            lines.take(len);
        } else if lines.starts_as_other_json()? {
            let name = lines.stream.name.display();
            return Err(invalid(format!(
                "{name} is a JSON array or has objects with line breaks, where JSONL has one object on each line: \
                 convert it, as with jq -c"
            )));
        }
        Ok(lines)
    }

    /// Some lines, and the offset of the first.
    pub fn next(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        if self.range.is_empty() {
            return Ok(None);
        }
        let offset = self.range.start;
        let wanted = (self.range.end - offset).min(CHUNK as u64) as usize;
        let has_more = self.fill(wanted)?;
        let seen = wanted.min(self.buffer.len());
        let len = match memrchr(b'\n', &self.buffer[..seen]) {
            Some(at) => at + 1,
            None => self.line_end(seen)?,
        };
        let lines = self.take(len);
        if !has_more && self.buffer.is_empty() {
            self.range.end = self.range.start;
        }
        Ok((len > 0).then_some((offset, lines)))
    }

    pub fn has_ended(&self) -> bool {
        self.range.is_empty()
    }

    /// Whether the file is JSON but not JSONL. Read as rows, all of it would be bad but for a last element, or a
    /// nested one, that happens to fill a line.
    fn starts_as_other_json(&mut self) -> Result<bool> {
        let mut end = 0;
        let mut lines = 0;
        let mut shape = Shape::Other;
        while lines < TELLING_LINES {
            let start = end;
            end = self.line_end(start)?;
            if end == start {
                return Ok(shape == Shape::Array || shape == Shape::Object);
            }
            if without_boms(&self.buffer[start..end]).trim_ascii().is_empty() {
                continue;
            }
            lines += 1;
            shape = shape_of(&self.buffer[..end]);
            let is_row = lines == 1 && shape == Shape::Object;
            if is_row || shape == Shape::Other {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads on to the first line end from `start`, or to the end of the file.
    fn line_end(&mut self, start: usize) -> Result<usize> {
        let mut from = start;
        let mut has_more = true;
        loop {
            if let Some(at) = memchr(b'\n', &self.buffer[from..]) {
                return Ok(from + at + 1);
            }
            if !has_more {
                return Ok(self.buffer.len());
            }
            if self.buffer.len() > MAX_ROW {
                let name = self.stream.name.display();
                return Err(invalid(format!(
                    "{name} has a line of over 1 GiB, where JSONL has a line for each row"
                )));
            }
            // The last byte may be a CR that is about to become a line end.
            from = self.buffer.len().saturating_sub(1).max(start);
            has_more = self.fill(self.buffer.len() + CHUNK / 4)?;
        }
    }

    fn fill(&mut self, len: usize) -> Result<bool> {
        let mut from = self.buffer.len().saturating_sub(1);
        let has_more = self.stream.fill(&mut self.buffer, len)?;
        while self.ends_lines_at_cr
            && let Some(at) = memchr(b'\r', &self.buffer[from..])
        {
            from += at + 1;
            if self.buffer.get(from).is_some_and(|&next| next != b'\n') {
                self.buffer[from - 1] = b'\n';
            }
        }
        Ok(has_more)
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        let mut rest = Vec::with_capacity(CHUNK);
        rest.extend_from_slice(&self.buffer[len..]);
        self.buffer.truncate(len);
        self.range.start += len as u64;
        std::mem::replace(&mut self.buffer, rest)
    }
}
