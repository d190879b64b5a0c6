//! From a text to its IDs, in the order in which it happens.
//!
//! ```text
//! encode_into      framing, and the text a section at a time
//! encode_section   to UTF-8, and a check for disallowed special tokens
//! feed             gives each step of the walk to the engine, which turns it into IDs
//! walk             added tokens -> normalizers -> added tokens again -> pre-tokenizers
//! ```
//!
//! Every call that reads text uses this one `walk`, with a `Policy` of its own.

use super::{Options, Tokenizer, Worker};
use crate::added::{Finder, Specials};
use crate::engine::{Carry, Run, Sink};
use crate::error::{Error, Result};
use crate::normalize::{Path, normalize};
use crate::pretokenize::pretokenize;
use crate::raw_words::RawWords;
use crate::text::Text;
use crate::view::{Buffer, View};

impl Tokenizer {
    /// The IDs of a text.
    pub fn encode<'a>(&self, text: impl Into<Text<'a>>, options: &Options) -> Result<Vec<u32>> {
        let text = text.into();
        let mut ids = Vec::with_capacity(text.len() / 2);
        self.encode_into(&mut self.session(), text, options, &mut append_to(&mut ids))?;
        Ok(ids)
    }

    /// `encode`, into the worker's own memory, which spares a short text an allocation.
    #[inline]
    pub fn encode_with<'w>(&self, worker: &'w mut Worker, text: Text, options: &Options) -> Result<&'w [u32]> {
        let mut ids = std::mem::take(&mut worker.ids);
        ids.clear();
        let result = self.encode_into(worker, text, options, &mut append_to(&mut ids));
        worker.ids = ids;
        result.map(|()| &worker.ids[..])
    }

    /// The number of tokens, or `limit + 1` if that is less. Little more of the text is read than that takes.
    #[inline]
    pub fn count(&self, worker: &mut Worker, text: Text, options: &Options, limit: usize) -> Result<usize> {
        let section_size = limit.saturating_mul(4).clamp(4096, Self::SECTION);
        let mut count = 0;
        let result = self.encode_by_sections(worker, text, section_size, options, &mut |ids| {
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
    #[inline]
    pub fn encode_into(&self, worker: &mut Worker, text: Text, options: &Options, sink: Sink) -> Result<()> {
        self.encode_by_sections(worker, text, Self::SECTION, options, sink)
    }

    /// Sections bound the working memory. They are cut where that changes no ID.
    #[inline]
    fn encode_by_sections(
        &self,
        worker: &mut Worker,
        text: Text,
        size: usize,
        options: &Options,
        sink: Sink,
    ) -> Result<()> {
        let [before, after] = self.template.around(options.add_special_tokens);
        if !before.is_empty() {
            sink(before)?;
        }
        let mut carry = Carry::default();
        for section in self.sections(text, size) {
            self.encode_section(worker, text.slice(section), options, &mut carry, sink)?;
        }
        if !after.is_empty() {
            sink(after)?;
        }
        Ok(())
    }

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
        worker.note_text(text);
        let text = text.to_str(&mut worker.utf8);
        self.special_tokens.forbid(text, &options.disallowed)?;
        let mut run = Run::new(&mut worker.engine, self.tables(), *carry, sink);
        self.feed(View::new(text), &options.allowed, &mut worker.buffers, &mut run)?;
        *carry = run.finish()?;
        Ok(())
    }

    /// The run cuts text into pieces, gathers a batch of them, looks each up in the cache, asks the model about those
    /// that are new, and passes on all the IDs in order.
    #[inline(always)]
    pub(super) fn feed(&self, source: View, allowed: &Specials, buffers: &mut Buffers, run: &mut Run) -> Result<()> {
        // The walk would do nothing, at a cost that shows on short lines.
        if self.takes_raw_text && !self.raw_tokens.is_active(allowed) && !self.normalized_tokens.is_active(allowed) {
            return run.text(source);
        }
        self.walk(source, &Fast(allowed), buffers, |step| match step {
            Step::Token(id, view) => run.token(id, view),
            Step::Text(view) => run.text(view),
            Step::Word(view) => run.word(view),
        })
    }

    /// Runs the stages on a text, and calls `visit` with each thing that comes out.
    #[inline]
    pub(crate) fn walk<P: Policy>(
        &self,
        mut source: View,
        policy: &P,
        buffers: &mut Buffers,
        mut visit: impl FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        if self.needs_origin {
            source = source.with_origin();
        }
        let normalized_tokens = policy.normalized_tokens().unwrap_or(&self.normalized_tokens);
        let sought = Some(normalized_tokens).filter(|finder| finder.is_active(policy.allowed()));
        let earlier_stages = self.shortcut.earlier(&self.stages);

        split_at_tokens(&self.raw_tokens, source, policy, |id, view| {
            if let Some(id) = id {
                return visit(Step::Token(id, view));
            }
            let Some((normalized, path)) = self.normalize(view, P::PATH, sought, &mut buffers.normalized)? else {
                return visit(Step::Text(view));
            };

            split_at_tokens(normalized_tokens, normalized, policy, |id, view| {
                let staged = &mut buffers.staged;
                if let Some(id) = id {
                    visit(Step::Token(id, view))
                } else if path == Path::Plain || policy.needs_words(view.text) {
                    pretokenize(&self.stages, view, staged, &mut |word| visit(Step::Word(word)))
                } else if earlier_stages.is_empty() {
                    visit(Step::Text(view))
                } else {
                    pretokenize(earlier_stages, view, staged, &mut |text| visit(Step::Text(text)))
                }
            })
        })
    }

    /// Gives the normalized text and the path that it must take from there, or `None` if the shortcut takes it raw.
    #[inline]
    fn normalize<'a>(
        &self,
        source: View<'a>,
        path: Path,
        sought: Option<&Finder>,
        buffers: &'a mut [Buffer; 2],
    ) -> Result<Option<(View<'a>, Path)>> {
        let (Path::Fast, Some(RawWords::Bert(words, _))) = (path, self.shortcut.raw_words()) else {
            return Ok(Some((normalize(&self.normalizers, source, path, buffers)?, path)));
        };
        // BERT's text is normalized here only if an added token may be in the result.
        let Some(finder) = sought else { return Ok(None) };
        if !words.normalize(source, &mut buffers[0]) {
            let normalized = normalize(&self.normalizers, source, Path::Plain, buffers)?;
            return Ok(Some((normalized, Path::Plain)));
        }
        let normalized = buffers[0].view();
        let has_token = finder.find(normalized.text, 0)?.is_some();
        Ok(has_token.then_some((normalized, Path::Fast)))
    }
}

/// Calls `visit` with each added token that `finder` has, and with the text between them, which has no ID.
#[inline(always)]
fn split_at_tokens(
    finder: &Finder,
    source: View,
    policy: &impl Policy,
    mut visit: impl FnMut(Option<u32>, View) -> Result<()>,
) -> Result<()> {
    if !finder.is_active(policy.allowed()) {
        return visit(None, source);
    }
    let is_text = |id, found| policy.is_text(id, source.slice(found));
    finder.split(source.text, policy.allowed(), &is_text, &mut |id, part| {
        visit(id, source.slice(part))
    })
}

/// What comes out of a walk.
pub(crate) enum Step<'a> {
    /// An added token, and the text that it stands for.
    Token(u32, View<'a>),
    /// Text for which the tokenizer's `Shortcut` does what is left of the stages.
    Text(View<'a>),
    /// A word that every stage has seen.
    Word(View<'a>),
}

/// What differs from one walk to another.
pub(crate) trait Policy {
    /// A plain walk takes no shortcut, and so gives no `Step::Text`.
    const PATH: Path;

    /// The special tokens that are looked for. The other added tokens always are.
    fn allowed(&self) -> &Specials;

    /// Whether an added token that was found here is to stay part of the text around it.
    fn is_text(&self, _id: u32, _found: View) -> bool {
        false
    }

    /// Stands in for the tokenizer's own search of normalized text.
    fn normalized_tokens(&self) -> Option<&Finder> {
        None
    }

    /// Whether this normalized text must come as words.
    fn needs_words(&self, _text: &str) -> bool {
        false
    }
}

pub(crate) struct Fast<'a>(pub &'a Specials);

impl Policy for Fast<'_> {
    const PATH: Path = Path::Fast;

    fn allowed(&self) -> &Specials {
        self.0
    }
}

pub(crate) struct Plain<'a>(pub &'a Specials);

impl Policy for Plain<'_> {
    const PATH: Path = Path::Plain;

    fn allowed(&self) -> &Specials {
        self.0
    }
}

/// The working memory of a walk.
#[derive(Default)]
pub(crate) struct Buffers {
    pub normalized: [Buffer; 2],
    pub staged: Vec<Buffer>,
}

#[inline]
pub(super) fn append_to(ids: &mut Vec<u32>) -> impl FnMut(&[u32]) -> Result<()> {
    |more| {
        ids.extend_from_slice(more);
        Ok(())
    }
}
