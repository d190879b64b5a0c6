//! Encodes chunks for a shard job. Cutting the batches into shards is the caller's job.

use tokmill_core::Error::Unencodable;
use tokmill_core::guarded::Guard;
use tokmill_core::parallel::in_order;
use tokmill_core::{Session, Tokenizer, interrupt};

use crate::empty::EmptyDocuments;
use crate::error::{NOT_UTF8, Result, invalid};
use crate::input::CHUNK;
use crate::json::FieldReader;
use crate::sections::{Section, Uncut};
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
    let guard = tokenizer.guard(&settings.markers);
    let chunks = Chunks::new(sources, tokenizer, Uncut::Refuse).checking_ahead(settings.skip_bad);
    let memory = || (tokenizer.session(), FieldReader::new(&settings.field));
    let work = |(session, json): &mut (Session, FieldReader), chunk: Result<Chunk>| {
        let Chunk {
            input,
            offset,
            progress,
            content,
        } = chunk?;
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
            Content::Rows(rows) => {
                self.batch.rows = rows.visit(json, |row, text| match text {
                    Ok(text) => self.document(row, text, guard, session),
                    Err(reason) => {
                        self.batch.bad.push((row, reason));
                        Ok(())
                    }
                })?;
            }
            Content::Section(section) if section.is_first && section.is_last => {
                self.document(0, &section.text, guard, session)?
            }
            Content::Section(section) => self.section(&section, guard, session)?,
            Content::BadText(line, _) => self.batch.bad.push((line, NOT_UTF8.into())),
        }
        Ok(())
    }

    fn document(&mut self, row: u64, text: &str, guard: &Guard, session: &mut Session) -> Result<()> {
        let start = self.batch.ids.len();
        self.push(&self.settings.before)?;
        match guard.encode_document(session, text.into(), &mut |ids: &[u32]| self.push(ids)) {
            Ok(()) => self.end_document(),
            Err(Unencodable(reason)) => {
                self.batch.ids.truncate(start);
                self.batch.bad.push((row, reason));
                Ok(())
            }
            Err(error) => Err(error.into()),
        }
    }

    fn section(&mut self, section: &Section, guard: &Guard, session: &mut Session) -> Result<()> {
        if section.is_first {
            self.push(&self.settings.before)?;
        }
        let text = section.text.as_str().into();
        match section.with_carry(|carry| guard.encode_section(session, text, carry, &mut |ids: &[u32]| self.push(ids)))
        {
            // Earlier sections may have been written, so this is no row that can be left out.
            Err(Unencodable(reason)) => return Err(invalid(format!("{}: {reason}", section.name.display()))),
            other => other?,
        }
        if section.is_last { self.end_document() } else { Ok(()) }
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
}
