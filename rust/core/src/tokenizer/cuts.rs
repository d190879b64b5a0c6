//! Places where a text can be cut, so that encoding the two sides gives the IDs of the whole.
//!
//! The candidates are the ends of words. There, every stage that we call *local* decides by the nearest few characters.
//! So a candidate is tried: if a short stretch around it falls into the same pieces cut as whole, so does any text.

use std::ops::Range;

use super::{Options, Segment, Shortcut, Tokenizer};
use crate::added::Specials;
use crate::aligned::{Buffer, View};
use crate::model::Model;
use crate::pattern::Matcher;
use crate::pretokenize::{Stage, walk};
use crate::spec::{Normalizer, Pattern, PreTokenizer};
use crate::split::classes::{LETTER, MARK, NUMBER, class_of};
use crate::text::Text;

/// A range of a text's units. Between two sections there may be one space, which the second puts back by itself.
pub type Section = Range<usize>;

/// Bytes tried on each side of a candidate.
const CONTEXT: usize = 24;
/// Units searched at a time, and the candidates tried in them.
const SEARCHED: usize = 2048;
const TRIES: usize = 16;
/// Patterns of `Replace` that match only runs of blanks.
const BLANK_RUNS: [&str; 4] = [" {2,}", r"\s+", r"\s", " +"];

impl Tokenizer {
    /// Units of text that are encoded at a time, which bounds the working memory.
    pub const SECTION: usize = 256 << 10;

    /// Whether each section may start from a fresh `Carry`, and so on any thread.
    pub fn sections_are_independent(&self) -> bool {
        !matches!(&self.model, Model::Unigram(model) if model.is_running())
    }

    /// Sections of at least `size` units, as far as the text has places to cut. There is always one.
    #[inline]
    pub fn sections<'a>(&'a self, text: Text<'a>, size: usize) -> impl Iterator<Item = Section> + 'a {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let start = next?;
            let cut = if text.len() - start > size + size / 4 {
                self.next_cut(text, start + size)
            } else {
                None
            };
            next = cut.as_ref().map(|gap| gap.end);
            Some(start..cut.map_or(text.len(), |gap| gap.start))
        })
    }

    /// A cut at or after `from`, as the gap between two sections. It holds whatever is put before or after the text.
    /// Not every cut is found: where none is near, the search goes on in ever longer strides.
    pub fn next_cut(&self, text: Text, from: usize) -> Option<Range<usize>> {
        let margin = self.cut_margin()?;
        let (mut at, mut scratch) = (from.max(margin), Vec::new());
        while at < text.len() {
            let start = text.floor_boundary(at - margin);
            let stretch = text.slice(start..text.floor_boundary(at + SEARCHED + margin));
            let (utf8, skipped) = (stretch.to_str(&mut scratch), text.slice(start..text.floor_boundary(at)));
            if let Some(gap) = self.first_cut(utf8, skipped.to_string_lossy().len(), margin) {
                let end = start + stretch.advance(utf8[..gap.start].chars().count());
                return Some(end..end + gap.len());
            }
            at += SEARCHED.max((at - from) / 4);
        }
        None
    }

    /// How many bytes must be known on each side of a cut; `None` if a stage is not local.
    fn cut_margin(&self) -> Option<usize> {
        let is_short = |literal: &str| (1..=CONTEXT / 4).contains(&literal.len());
        let local_normalizer = |stage: &Normalizer| match stage {
            Normalizer::Replace {
                pattern: Pattern::String(literal),
                ..
            } => is_short(literal),
            Normalizer::Replace {
                pattern: Pattern::Regex(source, _),
                ..
            } => BLANK_RUNS.contains(&source.as_str()),
            _ => true,
        };
        let has_only_word_regex = !self
            .spec
            .pre_tokenizers
            .iter()
            .any(|stage| matches!(stage, PreTokenizer::Split { .. }));
        let local_stage = |stage: &Stage| match stage {
            Stage::Split {
                matcher: Matcher::Literal(literal),
                ..
            } => is_short(literal),
            Stage::Split {
                matcher: Matcher::Linear(_) | Matcher::Backtracking(_),
                ..
            } => has_only_word_regex,
            stage => !matches!(stage, Stage::FixedLength(_)),
        };
        let is_local = self.spec.normalizers.iter().all(local_normalizer) && self.stages.iter().all(local_stage);
        // Normalizing can shrink text to a quarter, or so.
        let longest = self
            .raw_tokens
            .tokens()
            .chain(self.normalized_tokens.tokens())
            .map(|token| token.content.len())
            .max();
        is_local.then(|| CONTEXT + longest.unwrap_or(0) * if self.normalizers.is_empty() { 1 } else { 4 })
    }

    fn first_cut(&self, text: &str, from: usize, margin: usize) -> Option<Range<usize>> {
        let is_word_end = |&at: &usize| {
            let (Some(before), Some(after)) = (text[..at].chars().next_back(), text[at..].chars().next()) else {
                return false;
            };
            let run = if class_of(before) & NUMBER != 0 { NUMBER } else { LETTER };
            class_of(before) & run != 0 && class_of(after) & (LETTER | NUMBER | MARK) == 0 && after != '\''
        };
        let places = (from.max(margin)..text.len().saturating_sub(margin)).filter(|&at| text.is_char_boundary(at));
        let around =
            |at: usize, reach: usize| text.floor_char_boundary(at - reach)..text.ceil_char_boundary(at + reach);
        let mut gaps = places
            .filter(is_word_end)
            .take(TRIES)
            .filter(|&at| !self.has_added_token(&text[around(at, margin)]))
            .flat_map(|at| {
                [at..at, at..at + 1]
                    .into_iter()
                    .take(1 + usize::from(text.as_bytes()[at] == b' '))
            });
        gaps.find(|gap| {
            let near = around(gap.start, CONTEXT);
            let [left, right] = [near.start..gap.start, gap.end..near.end].map(|side| &text[side]);
            // A right side of blanks alone would hide what becomes of them when a word follows.
            right.contains(char::is_alphanumeric) && self.cuts_cleanly(left, right, &text[near]) == Some(true)
        })
    }

    fn has_added_token(&self, text: &str) -> bool {
        let mut found = !matches!(self.special_tokens.find(text, 0), Ok(None));
        let result = self.segments(
            View::new(text),
            &Specials::All,
            &self.normalizers,
            &mut Default::default(),
            &mut |segment| {
                found |= matches!(segment, Segment::Token(..));
                Ok(())
            },
        );
        found || result.is_err()
    }

    fn cuts_cleanly(&self, left: &str, right: &str, whole: &str) -> Option<bool> {
        let ids = |text| {
            Some(
                self.locate(text, &Options::default())
                    .ok()?
                    .into_iter()
                    .map(|token| token.id),
            )
        };
        let same_pieces = [self.pieces_of(left)?, self.pieces_of(right)?].concat() == self.pieces_of(whole)?;
        // Equal pieces still give other IDs if two unknowns meet at the cut and fuse.
        Some(same_pieces && (self.fused.is_none() || ids(left)?.chain(ids(right)?).eq(ids(whole)?)))
    }

    /// The stretches that the model sees one at a time.
    fn pieces_of(&self, text: &str) -> Option<Vec<Vec<u8>>> {
        let mut pieces = Vec::new();
        let mut staged: Vec<Buffer> = self.stages.iter().map(|_| Buffer::default()).collect();
        let joined = |&before: &u8, &after: &u8| !matches!(&self.shortcut, Shortcut::Seams(seams) if seams.is_seam(before, after));
        let normalized = &mut Default::default();
        let normalized = crate::normalize::normalize(&self.normalizers, View::new(text), normalized).ok()?;
        let result = walk(&self.stages, &mut staged, normalized, &mut |piece| {
            pieces.extend(piece.text.as_bytes().chunk_by(joined).map(<[u8]>::to_vec));
            Ok(())
        });
        result.ok().map(|()| pieces)
    }
}
