//! The fast path for one text on one thread.

use super::{Options, Segment, Shortcut, Tokenizer, Worker};
use crate::added::Specials;
use crate::aligned::View;
use crate::engine::{Carry, Run, Sink};
use crate::error::{Error, Result};
use crate::interrupt;
use crate::normalize::Normalize;
use crate::pretokenize::{Stage, walk};
use crate::text::Text;

impl Tokenizer {
    /// Encodes a text, or one of its `sections`, with no framing. `carry` starts as the default, and links sections.
    #[inline]
    pub fn encode_section(
        &self,
        worker: &mut Worker,
        text: Text,
        options: &Options,
        carry: &mut Carry,
        sink: Sink,
    ) -> Result<()> {
        let Worker {
            engine,
            utf8,
            normalized,
            staged,
            ..
        } = worker;
        let text = text.to_str(utf8);
        if !matches!(options.disallowed, Specials::None) {
            self.special_tokens.forbid(text, &options.disallowed)?;
        }
        let mut run = Run::new(engine, &self.model, &self.spec.vocab, self.fused, sink);
        run.carry = *carry;
        let (normalizers, stages) = self.fast_stages();
        let seeks_tokens =
            self.raw_tokens.is_active(&options.allowed) || self.normalized_tokens.is_active(&options.allowed);
        if normalizers.is_empty() && stages.is_empty() && !seeks_tokens {
            // The layers below would do nothing, at a cost that shows on short lines.
            self.feed(&mut run, text)?;
        } else {
            self.segments(
                View::new(text),
                &options.allowed,
                normalizers,
                normalized,
                &mut |segment| match segment {
                    Segment::Token(id, _) => run.token(id),
                    Segment::Text(view) if stages.is_empty() => self.feed(&mut run, view.text),
                    Segment::Text(view) => walk(stages, staged, view, &mut |piece| self.feed(&mut run, piece.text)),
                },
            )?;
        }
        run.flush()?;
        *carry = run.carry;
        Ok(())
    }

    /// The stages that the fast path runs before it calls `feed`.
    #[inline]
    pub(super) fn fast_stages(&self) -> (&[Normalize], &[Stage]) {
        match self.shortcut {
            Shortcut::RawSeams(_) => (&[], &[]),
            Shortcut::LastStage(_) => (&self.normalizers, &self.stages[..self.stages.len() - 1]),
            _ => (&self.normalizers, &self.stages),
        }
    }

    #[inline]
    pub(super) fn feed(&self, run: &mut Run, text: &str) -> Result<()> {
        match &self.shortcut {
            Shortcut::None => run.piece(text),
            Shortcut::LastStage(splitter) => run.text(text, splitter),
            Shortcut::Seams(seams) | Shortcut::RawSeams(seams) => run.text(text, seams),
        }
    }

    /// Gives `sink` the IDs of a whole text, framing included.
    #[inline]
    pub fn encode_into(&self, worker: &mut Worker, text: Text, options: &Options, sink: Sink) -> Result<()> {
        self.encode_by_sections(worker, text, Self::SECTION, options, sink)
    }

    #[inline]
    fn encode_by_sections(
        &self,
        worker: &mut Worker,
        text: Text,
        size: usize,
        options: &Options,
        sink: Sink,
    ) -> Result<()> {
        if options.add_special_tokens {
            sink(&self.framing[0])?;
        }
        let mut carry = Carry::default();
        for section in self.sections(text, size) {
            self.encode_section(worker, text.slice(section), options, &mut carry, sink)?;
        }
        if options.add_special_tokens {
            sink(&self.framing[1])
        } else {
            Ok(())
        }
    }

    /// The IDs of a text, in the worker's memory.
    #[inline]
    pub fn encode_with<'w>(&self, worker: &'w mut Worker, text: Text, options: &Options) -> Result<&'w [u32]> {
        let mut ids = std::mem::take(&mut worker.ids);
        ids.clear();
        let result = self.encode_into(worker, text, options, &mut |more| {
            ids.extend_from_slice(more);
            Ok(())
        });
        worker.ids = ids;
        result.map(|()| &worker.ids[..])
    }

    pub fn encode<'a>(&self, text: impl Into<Text<'a>>, options: &Options) -> Result<Vec<u32>> {
        let text = text.into();
        let mut ids = Vec::with_capacity(text.len() / 2);
        self.encode_into(&mut self.session(), text, options, &mut |more| {
            ids.extend_from_slice(more);
            Ok(())
        })?;
        Ok(ids)
    }

    /// The number of tokens, or `limit + 1` if that is less. Little more of the text is read than that takes.
    #[inline]
    pub fn count(&self, worker: &mut Worker, text: Text, options: &Options, limit: usize) -> Result<usize> {
        let mut count = 0;
        let size = limit.saturating_mul(4).clamp(4096, Self::SECTION);
        let result = self.encode_by_sections(worker, text, size, options, &mut |ids| {
            count += ids.len();
            if count > limit {
                Err(Error::Stopped)
            } else {
                interrupt::check()
            }
        });
        if count > limit {
            Ok(limit + 1)
        } else {
            result.map(|()| count)
        }
    }
}
