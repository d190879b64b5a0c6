//! Exact, fast tokenizers. A file in `formats` becomes a [`Spec`], which compiles to a [`Tokenizer`].
//!
//! `ARCHITECTURE.md` has the map.

mod added;
mod array;
pub mod budget;
pub mod byte_alphabet;
pub mod convert;
pub mod decode;
mod engine;
mod error;
pub mod explain;
pub mod fork;
pub mod formats;
pub mod image;
pub mod interrupt;
mod lazy;
mod model;
mod normalize;
pub mod padded;
pub mod parallel;
mod pattern;
mod pretokenize;
mod raw_words;
mod respell;
mod shortcut;
mod simd;
pub mod spec;
pub mod split;
mod stored;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod tokenizer;
mod tokens;
pub mod train;
mod transcode;
mod trie;
mod units;
mod view;
mod vocab;

pub use added::Specials;
pub use array::Array;
pub use decode::{Decoding, Skip};
#[cfg(fuzzing)]
pub use engine::probe::check::check_probe;
pub use engine::{Carry, Place, Sink, TakeIds};
pub use error::{Error, Result};
pub use simd::{prefetch, simd_level};
pub use spec::Spec;
pub use table::Table;
pub use text::Text;
pub use tokenizer::{
    Aligned, Flat, Input, Located, ModelTables, Options, Section, Session, Tokenizer, Worker, guarded,
};
pub use tokens::Tokens;
pub use vocab::{MAX_TOKENS, Vocab, VocabBuilder};
