//! Tokenizer files, to and from a `Spec`. Messages name the line or the part, and the caller adds the file.

mod amendments;
pub mod gguf;
pub mod gpt2;
pub mod huggingface;
mod json;
pub mod merges;
mod open;
pub mod ranks;
pub mod remainder;
mod roles;
pub mod sentencepiece;
mod tekken;
mod text;
pub mod vocab_json;
mod warnings;
pub mod wordpiece;

pub use amendments::Amendments;
pub use open::{Extras, Format, open};
pub use roles::conventional_roles;
pub use warnings::Warnings;
