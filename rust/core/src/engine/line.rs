//! A short text that is encoded alone. It is one batch, and goes from text to IDs in one call.

use std::ops::RangeInclusive;

use super::emit::{Spilled, put_all};
use super::repeats::Recall;
use super::{Engine, Tables};
use crate::error::Result;
use crate::split::Cutter;

/// In bytes. Such a text pays more for the call than for its pieces.
pub const LINE_LENGTHS: RangeInclusive<usize> = 1..=128;

impl Engine {
    /// Appends the IDs of a line. The tables are plain, and the batch is empty and is left so.
    #[inline(always)]
    pub(super) fn encode_line(
        &mut self,
        text: &str,
        cutter: &dyn Cutter,
        tables: &Tables,
        out: &mut Vec<u32>,
    ) -> Result<()> {
        let recall = self.texts.recall_line(text);
        if let Recall::Kept(ids) = recall {
            out.extend_from_slice(self.texts.ids(ids));
            return Ok(());
        }
        let start = out.len();
        // A batch has room for all of it.
        cutter.cut(text, &mut self.batch);
        let mut cache = self.cache.open();
        self.resolver.resolve(&self.batch, &mut cache, tables)?;
        let spilled = Spilled {
            cache: &cache,
            fresh: &self.resolver.fresh.ids,
        };
        put_all(&self.resolver.values[..self.batch.count], spilled, out);
        self.batch.clear();
        if let Recall::Again(entry) = recall {
            self.texts.keep(entry, text, &out[start..]);
        }
        Ok(())
    }
}
