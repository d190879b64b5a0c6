//! What the stages of a decoder tell each other.

use crate::error::Result;

/// Takes what a stage hands on.
pub type Next<'a> = dyn FnMut(&str) -> Result<()> + 'a;

/// What has ended with the last token given.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// Only that token: another is sure to follow.
    Token,
    Prompt,
    Text,
}
