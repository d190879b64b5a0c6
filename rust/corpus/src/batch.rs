//! Encodes chunks.

use std::sync::mpsc::{Receiver, RecvTimeoutError};

use memchr::memchr_iter;
use tokmill_core::Error::{Stopped, Unencodable};
use tokmill_core::guarded::Guard;
use tokmill_core::parallel::{NAP, in_order};
use tokmill_core::{Carry, Session, Sink, Tokenizer, interrupt};

use crate::empty::EmptyDocuments;
use crate::error::{Result, invalid};
use crate::json::FieldReader;
use crate::open::CHUNK;
use crate::sections::Section;
use crate::source::{Chunk, Chunks, Content, Source};

pub struct Settings {
    /// The key of the text in a row of JSONL.
    pub field: String,
    /// IDs that, like the special ones, are never made from a document.
    pub markers: Vec<u32>,
    /// IDs put before and after each document.
    pub before: Vec<u32>,
    pub after: Vec<u32>,
    /// Bytes for each ID: 2 or 4.
    pub width: usize,
    /// The caller goes on after a bad row, so no part of one may be in any batch.
    pub skip_bad: bool,
    /// If false, a document with no IDs but those of `after` is left out. `before` must then be empty.
    pub keep_empty: bool,
    pub threads: usize,
}

/// The IDs of some rows of one input. A long text file is spread over several batches.
#[derive(Default)]
pub struct Batch {
    pub input: usize,
    /// Where to read the input from, to get this batch and those after it. `None` inside a document.
    pub offset: Option<u64>,
    /// About how many of the file's bytes have been read.
    pub progress: u64,
    /// Blank and bad ones included.
    pub rows: u64,
    /// Little-endian.
    pub ids: Vec<u8>,
    /// For each document that ends here, how many of the IDs come before its end.
    pub ends: Vec<u64>,
    /// Rows that were left out, counted from this batch's first, and why.
    pub bad: Vec<(u64, String)>,
}

/// Gives `commit` the batches of all `sources` in order. Each source comes with the number of its input.
pub fn encode(
    tokenizer: &Tokenizer,
    settings: &Settings,
    sources: impl Iterator<Item = Result<(usize, Source)>> + Send,
    mut commit: impl FnMut(Batch) -> Result<()> + Send,
) -> Result<()> {
    if settings.width != 4 && (settings.width != 2 || tokenizer.tokens().max_id() > u16::MAX.into()) {
        return Err(invalid(format!("the IDs do not fit in {} bytes", settings.width)));
    }
    let (guard, chunks) = (
        tokenizer.guard(&settings.markers),
        Chunks::new(sources, tokenizer, settings.skip_bad),
    );
    let memory = || (tokenizer.session(), FieldReader::new(&settings.field));
    let work = |(session, json): &mut (Session, FieldReader), item: Result<(usize, Chunk)>| {
        let (input, chunk) = item?;
        let Chunk {
            offset,
            progress,
            content,
        } = chunk;
        let batch = Batch {
            input,
            offset,
            progress,
            ids: Vec::with_capacity(CHUNK),
            ..Batch::default()
        };
        let mut builder = Builder { batch, settings };
        builder.content(content, &guard, session, json)?;
        Ok(builder.batch)
    };
    let mut empty_documents = EmptyDocuments::new(settings.after.len(), settings.width);
    in_order(chunks, settings.threads, memory, work, |mut batch: Batch| {
        if !settings.keep_empty {
            empty_documents.remove(&mut batch.ids, &mut batch.ends);
        }
        commit(batch)
    })
}

struct Builder<'a> {
    batch: Batch,
    settings: &'a Settings,
}

impl Builder<'_> {
    fn content(
        &mut self,
        content: Content,
        guard: &Guard,
        session: &mut Session,
        json: &mut FieldReader,
    ) -> Result<()> {
        match content {
            Content::Lines(bytes) => {
                let unended = (!bytes.ends_with(b"\n")).then_some(bytes.len());
                let mut start = 0;
                for end in memchr_iter(b'\n', &bytes).chain(unended) {
                    match json.read(&bytes[start..end]) {
                        Ok(Some(text)) => self.document(|sink| guard.encode_document(session, text.into(), sink))?,
                        Ok(None) => {}
                        Err(reason) => self.reject(reason),
                    }
                    (start, self.batch.rows) = (end + 1, self.batch.rows + 1);
                }
            }
            Content::Column(column) => {
                for row in 0..column.rows() {
                    match column.get(row) {
                        Ok(Some(text)) => self.document(|sink| guard.encode_document(session, text.into(), sink))?,
                        Ok(None) => self.reject(format!("{:?} is null", self.settings.field)),
                        Err(reason) => self.reject(reason.into()),
                    }
                    self.batch.rows += 1;
                }
            }
            Content::Section(Section {
                text,
                is_first: true,
                is_last: true,
                ..
            }) => {
                self.document(|sink| guard.encode_document(session, text.as_str().into(), sink))?;
            }
            Content::Section(section) => self.section(section, guard, session)?,
            Content::Bad(row, reason) => self.batch.bad.push((row, reason.into())),
        }
        Ok(())
    }

    fn document(&mut self, encode: impl FnOnce(Sink) -> tokmill_core::Result<()>) -> Result<()> {
        let start = self.batch.ids.len();
        self.push(&self.settings.before)?;
        match encode(&mut |ids| self.push(ids)) {
            Ok(()) => self.end_document(),
            Err(Unencodable(reason)) => {
                self.batch.ids.truncate(start);
                self.reject(reason);
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn section(&mut self, section: Section, guard: &Guard, session: &mut Session) -> Result<()> {
        let mut carry = section
            .from_previous
            .map_or(Ok(Carry::default()), |previous| self.wait_for(&previous))?;
        if section.is_first {
            self.push(&self.settings.before)?;
        }
        match guard.encode_section(session, section.text.as_str().into(), &mut carry, &mut |ids| {
            self.push(ids)
        }) {
            // Earlier sections may have been written, so this is no row that can be left out.
            Err(Unencodable(reason)) => return Err(invalid(format!("{}: {reason}", section.path.display()))),
            other => other?,
        }
        if let Some(next) = section.to_next {
            // It is gone only if the run is ending.
            let _ = next.send(carry);
        }
        if section.is_last { self.end_document() } else { Ok(()) }
    }

    fn wait_for(&mut self, previous: &Receiver<Carry>) -> tokmill_core::Result<Carry> {
        loop {
            match previous.recv_timeout(NAP) {
                Err(RecvTimeoutError::Timeout) => interrupt::check()?,
                received => return received.map_err(|_| Stopped),
            }
        }
    }

    #[inline]
    fn push(&mut self, ids: &[u32]) -> tokmill_core::Result<()> {
        match self.settings.width {
            2 => self
                .batch
                .ids
                .extend(ids.iter().flat_map(|&id| (id as u16).to_le_bytes())),
            _ => self.batch.ids.extend(ids.iter().flat_map(|id| id.to_le_bytes())),
        }
        // `in_order` checks between chunks, so only an outsize one needs more.
        if self.batch.ids.len() > 4 * CHUNK {
            interrupt::check()
        } else {
            Ok(())
        }
    }

    fn end_document(&mut self) -> Result<()> {
        self.push(&self.settings.after)?;
        self.batch
            .ends
            .push((self.batch.ids.len() / self.settings.width) as u64);
        Ok(())
    }

    fn reject(&mut self, reason: String) {
        self.batch.bad.push((self.batch.rows, reason));
    }
}
