//! From a text to its IDs. Each function calls the one below it:
//!
//! ```text
//! encode               borrows a worker
//! encode_by_sections   framing, and the text a section at a time
//! encode_section       to UTF-8, and a check for disallowed special tokens. A short line may go straight to the engine
//! encode_by_run        starts and finishes a run of the engine
//! feed                 gives each step of the walk to the engine, which turns it into IDs
//! walk                 added tokens -> normalizers -> added tokens again -> pre-tokenizers
//! ```
//!
//! Every call that reads text uses this one `walk`.

use super::policy::{Fast, Policy};
use super::{Options, Tokenizer, Worker};
use crate::added::{Finder, Specials};
use crate::engine::{Carry, Engine, Run, Sink};
use crate::error::Result;
use crate::normalize::{Path, normalize};
use crate::pretokenize::pretokenize;
use crate::raw_words::RawWords;
use crate::text::Text;
use crate::view::{Buffer, View};

/// What comes out of a walk. A `View` is some UTF-8, with where each byte came from if offsets are wanted.
pub(crate) enum Step<'a> {
    /// An added token, and the text that it stands for.
    Token(u32, View<'a>),
    /// Text for the engine to cut into pieces, by the tokenizer's shortcut.
    Text(View<'a>),
    /// A word that every stage has seen.
    Word(View<'a>),
}

/// Where the stages of a walk write.
#[derive(Default)]
pub(crate) struct Buffers {
    pub normalized: [Buffer; 2],
    pub staged: Vec<Buffer>,
}

impl Tokenizer {
    /// The IDs of a text.
    pub fn encode<'a>(&self, text: impl Into<Text<'a>>, options: &Options) -> Result<Vec<u32>> {
        let text = text.into();
        // A session is a worker, on loan until it is dropped.
        let mut worker = self.session();
        let mut ids = Vec::with_capacity(text.len() / 2);
        self.encode_by_sections(&mut worker, text, Self::SECTION, options, &mut ids)?;
        Ok(ids)
    }

    /// Gives `sink` the IDs of a text, a few at a time. Sections of about `size` units bound the working memory.
    #[inline(always)]
    pub(super) fn encode_by_sections(
        &self,
        worker: &mut Worker,
        text: Text,
        size: usize,
        options: &Options,
        sink: Sink,
    ) -> Result<()> {
        let [before, after] = self.template.around(options.add_special_tokens);
        if !before.is_empty() {
            sink.take(before)?;
        }
        if text.len() <= size {
            self.encode_section(worker, text, options, &mut Carry::default(), sink)?;
        } else {
            self.encode_each_section(worker, text, size, options, sink)?;
        }
        if !after.is_empty() {
            sink.take(after)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn encode_each_section(
        &self,
        worker: &mut Worker,
        text: Text,
        size: usize,
        options: &Options,
        sink: Sink,
    ) -> Result<()> {
        // What a SentencePiece model remembers of the text so far. The other models leave it as it is.
        let mut carry = Carry::default();
        for section in self.sections(text, size) {
            self.encode_section(worker, text.slice(section), options, &mut carry, sink)?;
        }
        Ok(())
    }

    /// Encodes a text, or one of its `sections`, with no framing.
    #[inline(always)]
    pub fn encode_section(
        &self,
        worker: &mut Worker,
        text: Text,
        options: &Options,
        carry: &mut Carry,
        sink: Sink,
    ) -> Result<()> {
        // So that the worker gives back the memory that a long text takes.
        worker.note_text(text);
        let text = text.to_str(&mut worker.utf8);
        self.special_tokens.forbid(text, &options.disallowed)?;
        let tables = self.tables();
        if tables.takes_as_line(text) && self.needs_no_walk(text, &options.allowed) {
            return worker.engine.encode_line(text, &tables, sink);
        }
        self.encode_by_run(&mut worker.engine, &mut worker.buffers, text, options, carry, sink)
    }

    /// A run is one use of the engine, with this tokenizer's model and shortcut. It gathers a batch of pieces, looks each up in
    /// the cache, asks the model about those that are new, and gives `sink` all the IDs in order.
    #[inline(never)]
    fn encode_by_run(
        &self,
        engine: &mut Engine,
        buffers: &mut Buffers,
        text: &str,
        options: &Options,
        carry: &mut Carry,
        sink: Sink,
    ) -> Result<()> {
        let mut run = Run::new(engine, self.tables(), *carry, sink);
        self.feed(View::new(text), &options.allowed, buffers, &mut run)?;
        *carry = run.finish()?;
        Ok(())
    }

    /// There is no added token to find, and the shortcut stands in for every stage.
    #[inline(always)]
    fn needs_no_walk(&self, text: &str, allowed: &Specials) -> bool {
        let seeks_tokens = || self.verbatim_tokens.is_active(allowed) || self.normalized_tokens.is_active(allowed);
        let may_have_some = || (self.openings.as_ref()).is_none_or(|openings| openings.may_be_in(text));
        self.skips_all_stages && !(seeks_tokens() && may_have_some())
    }

    #[inline(always)]
    pub(super) fn feed(&self, source: View, allowed: &Specials, buffers: &mut Buffers, run: &mut Run) -> Result<()> {
        if self.needs_no_walk(source.text, allowed) {
            return run.text(source);
        }
        self.feed_steps(source, allowed, buffers, run)
    }

    #[inline(never)]
    fn feed_steps(&self, source: View, allowed: &Specials, buffers: &mut Buffers, run: &mut Run) -> Result<()> {
        // `Fast` is the usual policy: find the allowed tokens, and take the shortcut.
        self.walk(source, &Fast(allowed), buffers, |step| match step {
            Step::Token(id, view) => run.token(id, view),
            Step::Text(view) => run.whole_text(view),
            Step::Word(view) => run.word(view),
        })
    }

    /// Runs the stages on a text, and calls `visit` with each step. On `Path::Plain` no shortcut is taken.
    #[inline]
    pub(crate) fn walk<P: Policy>(
        &self,
        mut source: View,
        policy: &P,
        buffers: &mut Buffers,
        mut visit: impl FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        // One kind of `Metaspace` puts a mark only before the text's first word, and must know which that is.
        if self.needs_origin {
            source = source.with_origin();
        }
        let normalized_tokens = policy.normalized_tokens().unwrap_or(&self.normalized_tokens);
        let sought = Some(normalized_tokens).filter(|finder| finder.is_active(policy.allowed()));
        // The pre-tokenizers that the shortcut does not stand in for. GPT-2 and BERT have none.
        let before_shortcut = self.shortcut.earlier(&self.pre_tokenizers);

        // 1. The added tokens that are matched as they are written. Text between them has no ID.
        split_at_tokens(&self.verbatim_tokens, source, policy, |id, view| {
            if let Some(id) = id {
                return visit(Step::Token(id, view));
            }
            // 2. The normalizers, unless the shortcut stands in for them too.
            let Some((normalized, path)) = self.normalize(view, P::PATH, sought, &mut buffers.normalized)? else {
                return visit(Step::Text(view));
            };
            // 3. The added tokens that are matched in normalized text.
            split_at_tokens(normalized_tokens, normalized, policy, |id, view| {
                if let Some(id) = id {
                    return visit(Step::Token(id, view));
                }
                // 4. The pre-tokenizers: all of them, or those before the shortcut.
                let staged = &mut buffers.staged;
                if path == Path::Plain || policy.needs_words(view.text) {
                    pretokenize(&self.pre_tokenizers, view, staged, &mut |word| visit(Step::Word(word)))
                } else {
                    pretokenize(before_shortcut, view, staged, &mut |text| visit(Step::Text(text)))
                }
            })
        })
    }

    /// Gives the normalized text and the path that it takes from there, or `None` if the text goes on as it is.
    #[inline]
    fn normalize<'a>(
        &self,
        source: View<'a>,
        path: Path,
        sought: Option<&Finder>,
        buffers: &'a mut [Buffer; 2],
    ) -> Result<Option<(View<'a>, Path)>> {
        let bert = match self.shortcut.raw_words() {
            Some(RawWords::Bert(bert)) if path != Path::Plain => bert,
            _ => return Ok(Some((normalize(&self.normalizers, source, path, buffers)?, path))),
        };
        // BERT's shortcut normalizes by itself. So here text is normalized only to look for added tokens in it.
        let Some(finder) = sought else { return Ok(None) };
        // This is false only for a few rare marks, which need the plain normalizer.
        let is_done = bert.normalize(source, &mut buffers[0]);
        if !is_done {
            let normalized = normalize(&self.normalizers, source, Path::Plain, buffers)?;
            return Ok(Some((normalized, Path::Plain)));
        }
        // The shortcut will normalize the text around a token again, which changes nothing.
        let normalized = buffers[0].view();
        let has_token = finder.find(normalized.text, 0).is_some();
        Ok(has_token.then_some((normalized, path)))
    }
}

/// Calls `visit` with each added token that `finder` has, and with the text between them.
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
