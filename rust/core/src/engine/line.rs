//! A short text that is encoded alone. It is one batch, and goes from text to IDs in one call.

use std::ops::RangeInclusive;

use super::emit::put_few;
use super::probe::Probe;
use super::repeats::Recall;
use super::{Engine, Sink, Tables};
use crate::error::Result;
use crate::simd::dispatch;

/// In bytes. Such a text pays more for the call than for its pieces.
const LINE_LENGTHS: RangeInclusive<usize> = 1..=128;

impl Tables<'_> {
    #[inline(always)]
    pub fn takes_as_line(&self, text: &str) -> bool {
        LINE_LENGTHS.contains(&text.len()) && self.is_plain && self.shortcut.cutter().is_some()
    }
}

impl Engine {
    /// For a text that `takes_as_line`. Nothing may be waiting in the batch, and nothing is left there.
    #[inline(always)]
    pub(crate) fn encode_line(&mut self, text: &str, tables: &Tables, sink: Sink) -> Result<()> {
        if let Some(ids) = sink.as_vec() {
            return self.append_line(text, tables, ids);
        }
        let mut ids = std::mem::take(&mut self.indexes);
        ids.clear();
        self.append_line(text, tables, &mut ids)?;
        self.indexes = ids;
        sink.take(&self.indexes)
    }

    #[inline(always)]
    fn append_line(&mut self, text: &str, tables: &Tables, out: &mut Vec<u32>) -> Result<()> {
        let recall = self.texts.recall_line(text);
        if let Recall::Kept(ids) = recall {
            out.extend_from_slice(self.texts.ids(ids));
            return Ok(());
        }
        let start = out.len();
        // A run that failed has left its pieces.
        self.batch.clear();
        let cutter = tables.shortcut.cutter().expect("a line has one");
        // A batch has room for all of it.
        cutter.cut(text, &mut self.batch);
        dispatch!(|simd| self.append_batch(simd, tables, out))?;
        self.batch.clear();
        if let Recall::Again(entry) = recall {
            self.texts.keep(entry, text, &out[start..]);
        }
        Ok(())
    }

    #[inline(always)]
    fn append_batch(&mut self, simd: impl Probe, tables: &Tables, out: &mut Vec<u32>) -> Result<()> {
        let mut cache = self.cache.open();
        self.resolver.resolve(simd, &self.batch, &mut cache, tables)?;
        let spilled = &cache.spilled(&self.resolver.fresh.ids);
        put_few(&mut self.resolver.values[..], self.batch.count, spilled, out);
        Ok(())
    }
}
