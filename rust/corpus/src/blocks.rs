//! An input as text that is known to be UTF-8, a block at a time.

use memchr::memchr_iter;

use crate::charset::Misfit;
use crate::error::Result;
use crate::input::{Bom, CHUNK, Input, Stream, not_text};

pub struct Blocks {
    pub(crate) stream: Stream,
    /// Between calls, the start of a character that the next block completes.
    buffer: Vec<u8>,
    /// The bytes and the line ends before the buffer.
    offset: u64,
    lines: u64,
    is_at_bad_bytes: bool,
    has_ended: bool,
}

impl Blocks {
    pub fn open(input: Input, keeps_bom: bool) -> Result<Self> {
        let stream = Stream::open(input, if keeps_bom { Bom::Keep } else { Bom::Drop })?;
        Ok(Self {
            offset: stream.dropped,
            stream,
            buffer: Vec::new(),
            lines: 0,
            is_at_bad_bytes: false,
            has_ended: false,
        })
    }

    /// Appends a block to `text`, and says whether more may follow.
    pub fn read_into(&mut self, text: &mut String) -> Result<bool> {
        if self.has_ended {
            return Ok(false);
        }
        self.has_ended = !self.stream.fill(&mut self.buffer, CHUNK)?;
        let block = match simdutf8::compat::from_utf8(&self.buffer) {
            Ok(block) => block,
            Err(error) => {
                let is_unfinished = error.error_len().is_none() && !self.has_ended;
                self.is_at_bad_bytes = !is_unfinished;
                simdutf8::basic::from_utf8(&self.buffer[..error.valid_up_to()]).expect("it is valid up to here")
            }
        };
        self.offset += block.len() as u64;
        self.lines += count_lines(block.as_bytes());
        if self.is_at_bad_bytes {
            let misfit = Misfit {
                offset: self.offset,
                charset: "UTF-8",
            };
            return Err(not_text(&self.stream.name, &misfit));
        }
        text.push_str(block);
        self.buffer.drain(..block.len());
        Ok(!self.has_ended)
    }

    /// If reading has failed at bytes that are not UTF-8: their line, from 0.
    pub(crate) fn bad_line(&self) -> Option<u64> {
        self.is_at_bad_bytes.then_some(self.lines)
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
