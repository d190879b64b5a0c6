//! A tokenizer in another file format than its own, or with more tokens. What would change an ID is refused.

mod files;
mod from_pieces;
mod lists;
mod merges;
mod pattern;
mod to_json;
mod to_pieces;
mod tokens;

pub use files::files;
pub(crate) use from_pieces::SCORE_STEP;
pub use to_json::tokenizer_json;
pub use tokens::{Matching, with_tokens};
pub(crate) use tokens::{check_new_tokens, enlist_added, extend_vocab, next_id};
