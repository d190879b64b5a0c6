//! Reads a text file, which is one document, in sections that encode to the IDs of the whole.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};

use memchr::memchr_iter;
use tokmill_core::{Carry, Tokenizer};

use crate::error::{Result, invalid};
use crate::open::{BOM, CHUNK, MAX_ROW, Stream};
use crate::source::{Chunk, Content};

pub struct Section {
    pub path: PathBuf,
    pub text: String,
    pub is_first: bool,
    pub is_last: bool,
    /// Only for a model that carries a score from each section to the next.
    pub from_previous: Option<Receiver<Carry>>,
    pub to_next: Option<Sender<Carry>>,
}

pub struct Sections<'t> {
    tokenizer: &'t Tokenizer,
    /// `None` once the document has ended.
    stream: Option<Stream>,
    buffer: Vec<u8>,
    /// Line ends before the buffer.
    lines: u64,
    is_first: bool,
    /// A bad file will be left out, so it must be found bad before any of it is given out.
    checks_ahead: bool,
    carry: Option<Receiver<Carry>>,
}

impl<'t> Sections<'t> {
    pub fn open(path: &Path, tokenizer: &'t Tokenizer, checks_ahead: bool) -> Result<Self> {
        let (mut stream, mut buffer) = (Stream::open(path, 0)?, Vec::new());
        stream.fill(&mut buffer, BOM.len())?;
        if buffer == BOM {
            buffer.clear();
        }
        Ok(Self {
            tokenizer,
            stream: Some(stream),
            buffer,
            lines: 0,
            is_first: true,
            checks_ahead,
            carry: None,
        })
    }

    pub fn next(&mut self) -> Result<Option<Chunk>> {
        let Some(mut stream) = self.stream.take() else {
            return Ok(None);
        };
        let offset = self.is_first.then_some(0);
        let content = match self.next_section(&mut stream)? {
            Ok(section) => Content::Section(section),
            Err(row) => Content::Bad(row, "the text is not UTF-8"),
        };
        let progress = stream.progress();
        if matches!(content, Content::Section(Section { is_last: false, .. })) {
            self.stream = Some(stream);
        }
        Ok(Some(Chunk {
            offset,
            progress,
            content,
        }))
    }

    /// The next section, or the line that is not UTF-8.
    fn next_section(&mut self, stream: &mut Stream) -> Result<Result<Section, u64>> {
        let mut wanted = CHUNK;
        let (text, gap) = loop {
            let has_more = stream.fill(&mut self.buffer, wanted)?;
            let text = match whole_characters(&self.buffer, has_more) {
                Ok(text) => text,
                Err(line) => return Ok(Err(self.lines + line)),
            };
            if !has_more {
                break (text, None);
            }
            if let Some(gap) = self.tokenizer.next_cut(text.into(), text.len() - text.len() / 8) {
                break (&text[..gap.start], Some(gap));
            }
            wanted = 2 * self.buffer.len();
            if wanted > MAX_ROW {
                let path = stream.path.display();
                return Err(invalid(format!(
                    "{path} has 1 GiB of text that this tokenizer cannot cut: split the file"
                )));
            }
        };
        let (is_first, is_last) = (std::mem::take(&mut self.is_first), gap.is_none());
        if is_first
            && !is_last
            && self.checks_ahead
            && let Some(line) = first_bad_line(&stream.path)?
        {
            return Ok(Err(line));
        }
        let text = text.to_owned();
        self.lines += count_lines(text.as_bytes());
        self.buffer.drain(..gap.map_or(text.len(), |gap| gap.end));
        let (to_next, carry) = (!is_last && !self.tokenizer.sections_are_independent())
            .then(channel)
            .unzip();
        let from_previous = std::mem::replace(&mut self.carry, carry);
        Ok(Ok(Section {
            path: stream.path.clone(),
            text,
            is_first,
            is_last,
            from_previous,
            to_next,
        }))
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// The text without a last character that more bytes may complete; or the line, from 0, that is not UTF-8.
fn whole_characters(bytes: &[u8], has_more: bool) -> Result<&str, u64> {
    simdutf8::compat::from_utf8(bytes).or_else(|error| match &bytes[..error.valid_up_to()] {
        valid if has_more && error.error_len().is_none() => whole_characters(valid, false),
        valid => Err(count_lines(valid)),
    })
}

fn first_bad_line(path: &Path) -> Result<Option<u64>> {
    let (mut stream, mut buffer, mut lines, mut has_more) = (Stream::open(path, 0)?, Vec::new(), 0, true);
    while has_more {
        has_more = stream.fill(&mut buffer, CHUNK)?;
        match whole_characters(&buffer, has_more).map(str::len) {
            Ok(len) => lines += count_lines(buffer.drain(..len).as_slice()),
            Err(line) => return Ok(Some(lines + line)),
        }
    }
    Ok(None)
}
