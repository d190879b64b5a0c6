//! Tokenizer files, to and from a `Spec`. Messages name the line or the part, and the caller adds the file.

pub mod gpt2;
pub mod huggingface;
mod json;
pub mod merges;
mod open;
pub mod ranks;
mod roles;
pub mod sentencepiece;
mod tekken;
mod text;
pub mod vocab_json;
mod warnings;
pub mod wordpiece;

pub use open::{Extras, Format, open};
pub use roles::conventional_roles;
pub use warnings::Warnings;
