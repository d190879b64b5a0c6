//! Fitting text into a number of tokens.
//!
//! A count can fall as a text grows and rise when two are joined. So estimates only choose what to try, and whatever is
//! said to fit has been encoded as it stands.

mod boundary;
mod chunk;
mod outline;
mod pack;
mod reach;
mod ruler;
mod shared;
mod survey;
mod truncate;

pub use chunk::Chunk;
pub use outline::Syntax;
pub use pack::{Packed, Template};
pub use ruler::Keep;

use crate::error::{Result, invalid};
use crate::tokenizer::Tokenizer;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    pub max_tokens: usize,
    /// The model's framing counts against `max_tokens`.
    pub add_special_tokens: bool,
}

impl Budget {
    /// The tokens that are left for text.
    fn room(self, tokenizer: &Tokenizer) -> Result<usize> {
        let Self {
            max_tokens,
            add_special_tokens,
        } = self;
        let framing = tokenizer.template().size(add_special_tokens);
        max_tokens
            .checked_sub(framing)
            .ok_or_else(|| invalid!("max_tokens is {max_tokens}, and the special tokens alone take {framing}"))
    }
}
