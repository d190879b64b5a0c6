//! Reads JSONL in chunks of whole lines.

use std::ops::Range;
use std::path::Path;

use memchr::{memchr, memrchr};

use crate::error::{Result, invalid};
use crate::open::{CHUNK, MAX_ROW, Stream};
use crate::source::{Chunk, Content};

pub struct Lines {
    stream: Stream,
    /// Read, and not yet given out. It begins at `range.start`.
    buffer: Vec<u8>,
    range: Range<u64>,
}

impl Lines {
    /// Reads the lines that begin within `range`, so that adjoining ranges share out a file with no line cut.
    pub fn open(path: &Path, range: Range<u64>) -> Result<Self> {
        let before = range.start.saturating_sub(1);
        let stream = Stream::open(path, before)?;
        let mut lines = Self {
            stream,
            buffer: Vec::new(),
            range: before..range.end,
        };
        if range.start > 0 {
            let len = lines.line_end(0)?;
            lines.take(len);
        }
        Ok(lines)
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        if self.range.is_empty() {
            return Ok(None);
        }
        let (offset, wanted) = (
            self.range.start,
            (self.range.end - self.range.start).min(CHUNK as u64) as usize,
        );
        self.stream.fill(&mut self.buffer, wanted)?;
        let seen = wanted.min(self.buffer.len());
        let len = match memrchr(b'\n', &self.buffer[..seen]) {
            Some(at) => at + 1,
            None => self.line_end(seen)?,
        };
        let content = Content::Lines(self.take(len));
        Ok((len > 0).then(|| Chunk {
            offset: Some(offset),
            progress: self.stream.progress(),
            content,
        }))
    }

    /// Reads on to the first line end from `from`, or to the end of the file.
    fn line_end(&mut self, mut from: usize) -> Result<usize> {
        loop {
            let has_more = self.stream.fill(&mut self.buffer, from + CHUNK / 4)?;
            match memchr(b'\n', &self.buffer[from..]) {
                Some(at) => return Ok(from + at + 1),
                None if !has_more => return Ok(self.buffer.len()),
                None => from = self.buffer.len(),
            }
            if from > MAX_ROW {
                let path = self.stream.path.display();
                return Err(invalid(format!(
                    "{path} has a line of over 1 GiB, where JSONL has a line for each row"
                )));
            }
        }
    }

    fn take(&mut self, len: usize) -> Vec<u8> {
        let mut rest = Vec::with_capacity(CHUNK);
        rest.extend_from_slice(&self.buffer[len..]);
        self.buffer.truncate(len);
        self.range.start += len as u64;
        std::mem::replace(&mut self.buffer, rest)
    }
}
