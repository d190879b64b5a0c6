//! Places where a text can be cut, so that encoding the two sides gives the IDs of the whole.
//!
//! The candidates are the ends of words. There, every stage that we call *local* decides by the nearest few characters.
//! So a candidate is tried: if a short stretch around it falls into the same pieces cut as whole, so does any text.

use std::ops::Range;

use super::pipeline::{Buffers, Step};
use super::policy::{Fast, Plain};
use super::{Options, Tokenizer};
use crate::added::Specials;
use crate::pattern::{Matcher, matches_only_blanks};
use crate::pretokenize::Stage;
use crate::shortcut::Shortcut;
use crate::spec::{AddedToken, Normalizer, Pattern, PreTokenizer, Spec};
use crate::split::classes::ends_word;
use crate::text::Text;
use crate::view::View;

/// A range of a text's units. Between two sections there may be one space, which the second puts back by itself.
pub type Section = Range<usize>;

/// Bytes tried on each side of a candidate.
const CONTEXT: usize = 24;
/// Units searched at a time, and the candidates tried in them.
const SEARCHED: usize = 2048;
const TRIES: usize = 16;

/// How many bytes must be known on each side of a cut; `None` if a stage is not local.
pub(super) fn margin<'a>(spec: &Spec, stages: &[Stage], added: impl Iterator<Item = &'a AddedToken>) -> Option<usize> {
    let is_short = |literal: &str| (1..=CONTEXT / 4).contains(&literal.len());
    let is_local_normalizer = |normalizer: &Normalizer| match normalizer {
        Normalizer::Replace { pattern, .. } => match pattern {
            Pattern::String(literal) => is_short(literal),
            Pattern::Regex(source, _) => matches_only_blanks(source),
        },
        _ => true,
    };
    let is_split = |stage: &PreTokenizer| matches!(stage, PreTokenizer::Split { .. });
    let is_local_stage = |stage: &Stage| match stage {
        Stage::Split { matcher, .. } => match matcher {
            Matcher::Literal(literal) => is_short(literal),
            Matcher::Class(_) => true,
            // Then the regex is our own, that of `Whitespace`.
            _ => !spec.pre_tokenizers.iter().any(is_split),
        },
        Stage::FixedLength(_) => false,
        _ => true,
    };
    if !(spec.normalizers.iter().all(is_local_normalizer) && stages.iter().all(is_local_stage)) {
        return None;
    }
    let longest = added.map(|token| token.content.len()).max().unwrap_or(0);
    let is_normalized = !spec.normalizers.is_empty() || matches!(spec.model, crate::spec::Model::SentencePiece(_));
    // Normalizing can shrink text to a quarter, or so.
    Some(CONTEXT + if is_normalized { 4 * longest } else { longest })
}

impl Tokenizer {
    /// Units of text that are encoded at a time, which bounds the working memory.
    pub const SECTION: usize = 256 << 10;

    /// Whether each section may start from a fresh `Carry`, and so on any thread.
    pub fn sections_are_independent(&self) -> bool {
        self.model.running().is_none()
    }

    /// Sections of at least `size` units, as far as the text has cuts. There is always one.
    #[inline]
    pub fn sections<'a>(&'a self, text: Text<'a>, size: usize) -> impl Iterator<Item = Section> + 'a {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next.take()?;
            if text.len() - start > size + size / 4
                && let Some(cut) = self.next_cut(text, start + size)
            {
                next = Some(cut.end);
                return Some(start..cut.start);
            }
            Some(start..text.len())
        })
    }

    /// A cut at or after `from`: from the end of one section to the start of the next. It holds whatever is put before or
    /// after the text. Not every cut is found: where none is near, the search goes on in ever longer strides.
    pub fn next_cut(&self, text: Text, from: usize) -> Option<Range<usize>> {
        let margin = self.cut_margin?;
        let mut trial = Trial {
            tokenizer: self,
            buffers: Buffers::default(),
        };
        let mut scratch = Vec::new();
        let mut at = from.max(margin);
        while at < text.len() {
            let start = text.floor_boundary(at - margin);
            let stretch = text.slice(start..text.floor_boundary(at + SEARCHED + margin));
            let utf8 = stretch.to_str(&mut scratch);
            let skipped = text.slice(start..text.floor_boundary(at)).to_string_lossy().len();
            if let Some(cut) = trial.first_cut(utf8, skipped, margin) {
                let end = start + stretch.advance(utf8[..cut.start].chars().count());
                return Some(end..end + cut.len());
            }
            at += SEARCHED.max((at - from) / 4);
        }
        None
    }
}

struct Trial<'a> {
    tokenizer: &'a Tokenizer,
    buffers: Buffers,
}

impl Trial<'_> {
    fn first_cut(&mut self, text: &str, from: usize, margin: usize) -> Option<Range<usize>> {
        let around =
            |at: usize, reach: usize| text.floor_char_boundary(at - reach)..text.ceil_char_boundary(at + reach);
        let places = from.max(margin)..text.len().saturating_sub(margin);
        for at in places.filter(|&at| is_word_end(text, at)).take(TRIES) {
            if self.has_added_token(&text[around(at, margin)]) {
                continue;
            }
            let near = around(at, CONTEXT);
            let spaces = usize::from(text.as_bytes()[at] == b' ');
            for end in at..=at + spaces {
                let left = &text[near.start..at];
                let right = &text[end..near.end];
                // A right side of blanks alone would hide what becomes of them when a word follows.
                if right.contains(char::is_alphanumeric)
                    && self.is_clean(left, right, &text[near.clone()]) == Some(true)
                {
                    return Some(at..end);
                }
            }
        }
        None
    }

    fn has_added_token(&mut self, text: &str) -> bool {
        let tokenizer = self.tokenizer;
        let mut found = tokenizer.special_tokens.find(text, 0).is_some();
        let result = tokenizer.walk(View::new(text), &Fast(&Specials::All), &mut self.buffers, |step| {
            found |= matches!(step, Step::Token(..));
            Ok(())
        });
        found || result.is_err()
    }

    fn is_clean(&mut self, left: &str, right: &str, whole: &str) -> Option<bool> {
        if [self.pieces_of(left)?, self.pieces_of(right)?].concat() != self.pieces_of(whole)? {
            return Some(false);
        }
        if self.tokenizer.fused.is_none() {
            return Some(true);
        }
        // Equal pieces still give other IDs if two unknowns meet at the cut and fuse.
        let ids = |text: &str| Some(self.tokenizer.align_plainly(text.into(), &Options::default()).ok()?.ids);
        Some([ids(left)?, ids(right)?].concat() == ids(whole)?)
    }

    /// The stretches that the model sees one at a time, each followed by a byte that UTF-8 lacks. `None` if the text
    /// has an added token.
    fn pieces_of(&mut self, text: &str) -> Option<Vec<u8>> {
        let is_joined = |&before: &u8, &after: &u8| match &*self.tokenizer.shortcut {
            Shortcut::WithinWords(cuts) => !cuts.is_cut(before, after),
            _ => true,
        };
        let mut pieces = Vec::with_capacity(2 * text.len());
        let result = self
            .tokenizer
            .walk(View::new(text), &Plain(&Specials::None), &mut self.buffers, |step| {
                let Step::Word(word) = step else {
                    return Err(crate::Error::Stopped);
                };
                for piece in word.text.as_bytes().chunk_by(is_joined) {
                    pieces.extend_from_slice(piece);
                    pieces.push(0xFF);
                }
                Ok(())
            });
        result.ok().map(|()| pieces)
    }
}

fn is_word_end(text: &str, at: usize) -> bool {
    let Some((left, right)) = text.split_at_checked(at) else {
        return false;
    };
    let (Some(before), Some(after)) = (left.chars().next_back(), right.chars().next()) else {
        return false;
    };
    ends_word(before, after)
}
