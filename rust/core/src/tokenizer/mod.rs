//! A compiled tokenizer. `pipeline` has the way from a text to its IDs.

mod aligned;
mod batch;
mod compile;
mod cuts;
pub mod guarded;
mod model_tables;
mod pipeline;
mod plain;
mod policy;
mod pool;
mod sample;
mod sinks;
mod spell;
mod template;
mod unstable;

use std::sync::Arc;

pub(crate) use aligned::Request;
pub use aligned::{Aligned, Input};
pub use batch::Flat;
pub use cuts::Section;
pub use model_tables::ModelTables;
pub(crate) use pipeline::{Buffers, Step};
pub(crate) use policy::{Plain, Policy};
pub use pool::{Session, Worker};
pub use template::{Located, Template};

use crate::added::{Finder, Openings, Specials};
use crate::decode::Decoding;
use crate::engine::{Shapes, Tables};
use crate::lazy::Lazy;
use crate::model::Model;
use crate::normalize::Normalize;
use crate::pretokenize::Stage;
use crate::shortcut::Shortcut;
use crate::spec::Spec;
use crate::tokens::Tokens;

/// Immutable, and shared by all threads. Tokenizers that differ only in their added tokens share what is in an `Arc`.
pub struct Tokenizer {
    pub(crate) spec: Spec,
    /// Tokens looked for before and after normalizing, and all the special ones as they are spelled.
    pub(crate) verbatim_tokens: Finder,
    pub(crate) normalized_tokens: Finder,
    special_tokens: Finder,
    /// Of the verbatim and the normalized tokens, if there is no normalizer between the two searches.
    openings: Option<Openings>,
    pub(crate) normalizers: Arc<[Normalize]>,
    pub(crate) pre_tokenizers: Arc<[Stage]>,
    /// Some stage needs to know where the caller's text starts.
    needs_origin: bool,
    /// The shortcut stands in for every stage.
    skips_all_stages: bool,
    pub(crate) shortcut: Arc<Shortcut>,
    pub(crate) model: Arc<Model>,
    core: Arc<Core>,
    /// The index of a token of which a run becomes one.
    pub(crate) fused: Option<u32>,
    /// See `Tables`.
    is_plain: bool,
    shapes: Arc<Lazy<Shapes>>,
    /// How many bytes must be known on each side of a cut; `None` if no text can be cut.
    cut_margin: Option<usize>,
    template: Template,
    tokens: Tokens,
    decoding: Decoding,
}

/// The caches, and the model whose results they hold.
struct Core {
    model: Arc<Model>,
    /// The end of the vocabulary that the model was compiled for. BPE numbers its other symbols from there.
    vocab_end: u32,
    pool: pool::Pool,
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

impl Tokenizer {
    #[inline]
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    #[inline]
    pub fn template(&self) -> &Template {
        &self.template
    }

    #[inline]
    pub fn tokens(&self) -> &Tokens {
        &self.tokens
    }

    #[inline]
    pub fn decoding(&self) -> &Decoding {
        &self.decoding
    }

    /// Whether a symbol of a BPE model is a token, and not a byte or a character that has none.
    pub(crate) fn is_token(&self, symbol: u32) -> bool {
        symbol < self.core.vocab_end
    }

    #[inline(always)]
    fn tables(&self) -> Tables<'_> {
        Tables {
            model: &self.model,
            cached: &self.core.model,
            vocab: &self.spec.vocab,
            shortcut: &self.shortcut,
            fused: self.fused,
            is_plain: self.is_plain,
        }
    }
}
