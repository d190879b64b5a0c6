//! The IDs that are left out of the text.

use crate::tokens::Tokens;

#[derive(Clone, Copy, Debug, Default)]
pub struct Skip {
    pub special: bool,
    /// IDs that no token has, which are otherwise an error.
    pub unknown: bool,
}

impl Skip {
    #[inline]
    pub(super) fn skips(self, tokens: &Tokens, id: u32) -> bool {
        self.special && tokens.is_special(id) || self.unknown && !tokens.contains(id) || tokens.is_bare_framing(id)
    }
}
