//! How far into a part of a text the text beyond it can change the tokens.
//!
//! A longer text can have fewer tokens than its part: it may complete a long token, or make a word too long for
//! WordPiece, and so one unknown. That takes back only the tokens nearest the part's edge. So once the tokens over the
//! budget spell more than the *reach*, the whole text is over the budget too. The reach is measured in tokens' own
//! characters or bytes, and not in the text's, of which a normalizer may drop any number.

use crate::pattern::matches_only_blanks;
use crate::spec::{Behavior, Model, Normalizer, Pattern, PreTokenizer};
use crate::tokenizer::Tokenizer;

/// Covers what a normal form composes.
const LEAST: usize = 16;
/// Every chunk pays for reading this far ahead.
const MOST: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub weight: usize,
    /// If not, `weight` is only a guess, and no part shows that the whole text is over the budget.
    pub is_known: bool,
}

impl Reach {
    pub fn of(tokenizer: &Tokenizer) -> Self {
        let spec = tokenizer.spec();
        let tokens = tokenizer.tokens();
        let in_model = match &spec.model {
            Model::WordPiece(model) => model.max_word_chars.saturating_add(1),
            _ => tokens.longest_surface(),
        };
        let mut weight = in_model.saturating_add(tokens.longest_ordinary_added());
        let mut is_known = !tokens.ordinary_added_take_spaces();
        for normalizer in &spec.normalizers {
            if let Normalizer::Replace { pattern, .. } = normalizer {
                match pattern {
                    Pattern::String(literal) => weight = weight.saturating_add(literal.len()),
                    Pattern::Regex(source, _) => is_known &= matches_only_blanks(source),
                }
            }
        }
        for pre_tokenizer in &spec.pre_tokenizers {
            match pre_tokenizer {
                PreTokenizer::Split {
                    pattern,
                    behavior,
                    invert,
                } => match pattern {
                    Pattern::String(literal) => weight = weight.saturating_add(literal.len()),
                    // A match of any length may be dropped, or be one unknown word.
                    Pattern::Regex(source, _) => {
                        let drops_matches = *behavior == Behavior::Removed && !invert;
                        let may_vanish = drops_matches || matches!(spec.model, Model::WordPiece(_));
                        is_known &= !may_vanish || matches_only_blanks(source);
                    }
                },
                // Where the text starts decides every word.
                PreTokenizer::FixedLength { .. } => is_known = false,
                _ => {}
            }
        }
        Self {
            weight: weight.clamp(LEAST, MOST),
            is_known: is_known && weight <= MOST,
        }
    }
}
