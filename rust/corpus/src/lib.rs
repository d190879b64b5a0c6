//! The one reader of text files, and the jobs that use it. Memory does not grow with a file.
//!
//! An [`Input`] is unpacked (`archive`) and made UTF-8 (`charset`). As a [`Source`] it is then either one text, which
//! is read in `sections`, or `rows`, which come from the `lines` of JSONL or from `arrow` columns.
//!
//! One thread at a time reads a chunk, and any thread works on it: `batch` encodes for shards, `count` counts, `train`
//! feeds a trainer, and `ids` encodes one text.

mod archive;
pub mod arrow;
mod batch;
mod blocks;
mod charset;
mod column_texts;
mod count;
mod empty;
mod error;
mod fingerprint;
mod ids;
mod input;
mod json;
mod lines;
pub mod megatron;
mod rows;
mod sections;
mod source;
mod train;
mod walk;

pub use batch::{Batch, Settings, encode};
pub use blocks::Blocks;
pub use charset::{Charset, OtherDecoder, standard_charset};
pub use column_texts::ColumnTexts;
pub use count::{Tally, count};
pub use error::{Error, Result};
pub use fingerprint::canonical_form;
pub use ids::encode_text;
pub use input::{Input, is_seekable};
pub use json::FieldReader;
pub use source::Source;
pub use train::feed_trainer;
pub use walk::walk_folder;
