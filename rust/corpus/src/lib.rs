//! Reads corpora and encodes them in order, on all cores, in bounded memory.
//!
//! A [`Source`] is read into chunks by one thread at a time. Any thread turns a chunk into a [`Batch`] of IDs, and the
//! batches are handed over in input order. Cutting them into shards is the caller's job.

pub mod arrow;
mod batch;
mod empty;
mod error;
mod fingerprint;
mod json;
mod lines;
pub mod megatron;
mod open;
mod sections;
mod source;

pub use batch::{Batch, Settings, encode};
pub use error::{Error, Result};
pub use fingerprint::canonical_form;
pub use json::FieldReader;
pub use open::is_seekable;
pub use source::Source;
