//! What differs from one walk to another.

use crate::added::{Finder, Specials};
use crate::normalize::Path;
use crate::view::View;

pub(crate) trait Policy {
    /// A plain walk takes no shortcut, and so gives no `Step::Text`.
    const PATH: Path;

    /// The special tokens that are looked for. The other added tokens always are.
    fn allowed(&self) -> &Specials;

    /// Whether an added token that was found here is to stay part of the text around it.
    fn is_text(&self, _id: u32, _found: View) -> bool {
        false
    }

    /// Stands in for the tokenizer's own search of normalized text.
    fn normalized_tokens(&self) -> Option<&Finder> {
        None
    }

    /// Whether this normalized text must come as words.
    fn needs_words(&self, _text: &str) -> bool {
        false
    }
}

/// For encoding.
pub(crate) struct Fast<'a>(pub &'a Specials);

impl Policy for Fast<'_> {
    const PATH: Path = Path::Fast;

    fn allowed(&self) -> &Specials {
        self.0
    }
}

/// For the twin, and for whoever needs to see each word.
pub(crate) struct Plain<'a>(pub &'a Specials);

impl Policy for Plain<'_> {
    const PATH: Path = Path::Plain;

    fn allowed(&self) -> &Specials {
        self.0
    }
}
