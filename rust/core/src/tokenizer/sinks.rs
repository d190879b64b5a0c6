//! `encode`, with the IDs put elsewhere than in a new vector.

use super::{Options, Tokenizer, Worker};
use crate::engine::Sink;
use crate::error::{Error, Result};
use crate::text::Text;

impl Tokenizer {
    /// `encode`, into the worker's own memory, which spares a short text an allocation.
    #[inline(always)]
    pub fn encode_with<'w>(&self, worker: &'w mut Worker, text: Text, options: &Options) -> Result<&'w [u32]> {
        let mut ids = std::mem::take(&mut worker.ids);
        ids.clear();
        let result = self.encode_into(worker, text, options, &mut ids);
        worker.ids = ids;
        result.map(|()| &worker.ids[..])
    }

    /// The number of tokens, or `limit + 1` if that is less. Little more of the text is read than that takes.
    #[inline]
    pub fn count(&self, worker: &mut Worker, text: Text, options: &Options, limit: usize) -> Result<usize> {
        let section_size = limit.saturating_mul(4).clamp(4096, Self::SECTION);
        let mut count = 0;
        let result = self.encode_by_sections(worker, text, section_size, options, &mut |ids: &[u32]| {
            count += ids.len();
            if count > limit { Err(Error::Stopped) } else { Ok(()) }
        });
        if count > limit {
            Ok(limit + 1)
        } else {
            result.map(|()| count)
        }
    }

    /// Gives `sink` the IDs of a text, a few at a time.
    #[inline(always)]
    pub fn encode_into(&self, worker: &mut Worker, text: Text, options: &Options, sink: Sink) -> Result<()> {
        self.encode_by_sections(worker, text, Self::SECTION, options, sink)
    }
}
