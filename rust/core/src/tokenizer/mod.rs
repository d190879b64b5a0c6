//! A compiled tokenizer: text -> added tokens -> normalize -> split -> cache -> model.

mod batch;
mod compile;
mod cuts;
mod encode;
pub mod guarded;
mod offsets;
mod pool;
mod unstable;

pub use batch::Flat;
pub use cuts::Section;
pub use offsets::Located;
pub use pool::{Session, Worker};

use crate::added::{Finder, Specials};
use crate::aligned::{Buffer, View};
use crate::decode::Decoding;
use crate::error::Result;
use crate::model::Model;
use crate::normalize::{Normalize, normalize};
use crate::pretokenize::Stage;
use crate::spec::Spec;
use crate::split::{Seams, Splitter};
use crate::tokens::Tokens;

/// Immutable, and shared by all threads.
pub struct Tokenizer {
    pub(crate) spec: Spec,
    pub(crate) model: Model,
    /// Tokens looked for before and after normalizing, and all the special ones as they are spelled.
    pub(crate) raw_tokens: Finder,
    pub(crate) normalized_tokens: Finder,
    pub(crate) special_tokens: Finder,
    pub(crate) normalizers: Vec<Normalize>,
    pub(crate) stages: Vec<Stage>,
    shortcut: Shortcut,
    /// The index of a token of which a run becomes one.
    pub(crate) fused: Option<u32>,
    /// The IDs that `add_special_tokens` puts before and after a text.
    pub(crate) framing: [Vec<u32>; 2],
    tokens: Tokens,
    decoding: Decoding,
    pool: pool::Pool,
}

/// How the fast path departs from running every stage in turn.
enum Shortcut {
    None,
    /// The last stage is this splitter, which can fill batches itself.
    LastStage(Splitter),
    /// The pieces of the last stage may be long, and are cut further.
    Seams(Seams),
    /// Raw text is cut, and the model normalizes and splits what the cache lacks.
    RawSeams(Seams),
}

/// The default is `encode_ordinary`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Special tokens that become their ID where the text spells them.
    pub allowed: Specials,
    /// Special tokens that are an error there. The rest are read as text.
    pub disallowed: Specials,
    pub add_special_tokens: bool,
}

/// A stretch of the text after the added tokens are found.
pub(crate) enum Segment<'a> {
    Token(u32, View<'a>),
    Text(View<'a>),
}

impl Tokenizer {
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    #[inline]
    pub fn tokens(&self) -> &Tokens {
        &self.tokens
    }

    #[inline]
    pub fn decoding(&self) -> &Decoding {
        &self.decoding
    }

    /// The IDs that `add_special_tokens` puts before and after a text.
    pub fn framing(&self) -> [&[u32]; 2] {
        [&self.framing[0], &self.framing[1]]
    }

    /// Finds the added tokens, and runs `normalizers` on the text between them.
    #[inline]
    pub(crate) fn segments(
        &self,
        source: View,
        allowed: &Specials,
        normalizers: &[Normalize],
        buffers: &mut [Buffer; 2],
        visit: &mut dyn FnMut(Segment) -> Result<()>,
    ) -> Result<()> {
        split_at_tokens(&self.raw_tokens, source, allowed, |segment| match segment {
            Segment::Text(text) => split_at_tokens(
                &self.normalized_tokens,
                normalize(normalizers, text, buffers)?,
                allowed,
                &mut *visit,
            ),
            token => visit(token),
        })
    }
}

#[inline]
fn split_at_tokens(
    finder: &Finder,
    source: View,
    allowed: &Specials,
    mut visit: impl FnMut(Segment) -> Result<()>,
) -> Result<()> {
    if !finder.is_active(allowed) {
        return visit(Segment::Text(source));
    }
    finder.split(source.text, allowed, |id, range| {
        let view = source.slice(range);
        visit(id.map_or(Segment::Text(view), |id| Segment::Token(id, view)))
    })
}
