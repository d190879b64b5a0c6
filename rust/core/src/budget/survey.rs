//! Encodes a text once, and then counts any part of it by encoding only that part's two edges.
//!
//! This is for pipelines that are a splitter and byte-level BPE, and no more. Each splitter ends a piece
//! where a word or number ends, and looks neither back from there nor past it. So each such place is a cut, and between
//! two cuts a part has the tokens that the whole text has.

use std::ops::Range;

use super::ruler::Ruler;
use crate::added::Specials;
use crate::error::Result;
use crate::pretokenize::Stage;
use crate::spec::Model;
use crate::split::classes::ends_word;
use crate::tokenizer::Tokenizer;

/// Bytes encoded at a time.
const SECTION: usize = 16 << 10;

pub struct Survey<'a> {
    text: &'a str,
    tokenizer: &'a Tokenizer,
    /// Where tokens meet, in the stretch of the text that is in use. Empty if the tokens do not add up to the text.
    places: Vec<usize>,
}

fn first_cut(text: &str) -> Option<usize> {
    let mut before = ' ';
    for (at, after) in text.char_indices() {
        if ends_word(before, after) {
            return Some(at);
        }
        before = after;
    }
    None
}

fn last_cut(text: &str) -> Option<usize> {
    // What follows the text is not known, so its end is no cut.
    let mut after = 'a';
    for (at, before) in text.char_indices().rev() {
        if ends_word(before, after) {
            return Some(at + before.len_utf8());
        }
        after = before;
    }
    None
}

impl<'a> Survey<'a> {
    pub fn new(tokenizer: &'a Tokenizer, text: &'a str) -> Option<Self> {
        // A byte with no token may still be dropped, which `extend` notices.
        let tokens_are_text = match &tokenizer.spec.model {
            Model::Ranks => true,
            Model::Bpe(model) => {
                let is_plain =
                    model.unk.is_none() && !model.byte_fallback && model.prefix.is_empty() && model.suffix.is_empty();
                is_plain && tokenizer.spec.spells_bytes() && tokenizer.tokens().decodes_to_bytes()
            }
            _ => false,
        };
        let has_added_token = [&tokenizer.verbatim_tokens, &tokenizer.normalized_tokens]
            .iter()
            .any(|finder| finder.is_active(&Specials::None) && finder.find(text, 0).is_some());
        let only_splits = tokenizer.normalizers.is_empty() && matches!(tokenizer.pre_tokenizers[..], [Stage::Known(_)]);
        (tokens_are_text && only_splits && !has_added_token).then(|| Self {
            text,
            tokenizer,
            places: vec![0],
        })
    }

    /// The index of the first place at or after `at`.
    fn index(&self, at: usize) -> usize {
        self.places.partition_point(|&place| place < at)
    }

    /// Surveys the next section, if there is one.
    fn extend(&mut self, ruler: &mut Ruler) -> Result<bool> {
        let Some(&start) = self.places.last().filter(|&&place| place < self.text.len()) else {
            return Ok(false);
        };
        let least = self.text.ceil_char_boundary(start + SECTION);
        let end = first_cut(&self.text[least..]).map_or(self.text.len(), |cut| least + cut);
        let length = self.tokenizer.tokens().surface_lengths();
        let ids = ruler.encode(&self.text[start..end])?;
        let mut at = start;
        self.places.extend(ids.iter().map(move |&id| {
            at += length(id);
            at
        }));
        if self.places.last() != Some(&end) {
            self.places.clear();
        }
        Ok(true)
    }

    /// The size of the first `tokens` tokens of the text from `start`, if it has a cut among them. What is before
    /// `start` is forgotten.
    pub fn size_from(&mut self, ruler: &mut Ruler, start: usize, tokens: usize) -> Result<Option<usize>> {
        // The tokens before the first cut may be fewer alone, and the size then reaches further.
        while self.places.len() - self.index(start) <= tokens.saturating_mul(2) {
            self.places.drain(..self.index(start).saturating_sub(1));
            if !self.extend(ruler)? {
                break;
            }
        }
        let after = |at: usize, tokens: usize| {
            let place = self
                .places
                .get(self.index(at).saturating_add(tokens))
                .or(self.places.last());
            place.map_or(start, |&place| self.text.floor_char_boundary(place))
        };
        let Some(cut) = first_cut(&self.text[start..after(start, tokens)]) else {
            return Ok(None);
        };
        let rest = tokens.checked_sub(ruler.count(&self.text[start..start + cut])?);
        Ok(rest.map(|rest| after(start + cut, rest) - start))
    }

    /// About the size of the last `tokens` tokens of a part, or more than the part's if it has no more.
    pub fn size_before(&self, end: usize, tokens: usize) -> Option<usize> {
        let index = Some(self.index(end)).filter(|&index| index < self.places.len())?;
        Some(end.saturating_sub(self.text.ceil_char_boundary(self.places[index.saturating_sub(tokens)])))
    }

    /// The two edges of a part, and the number of tokens between them.
    pub fn divide(&self, range: Range<usize>) -> Option<([&'a str; 2], usize)> {
        let part = &self.text[range.clone()];
        let first = first_cut(part)?;
        let last = last_cut(part)?;
        let index = |cut: usize| self.places.binary_search(&(range.start + cut)).ok();
        Some(([&part[..first], &part[last..]], index(last)? - index(first)?))
    }
}
