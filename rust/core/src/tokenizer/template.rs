//! Framing: the special tokens that a model wants around a text or a pair, and what it does to their offsets.

use super::Aligned;
use crate::engine::Place;
use crate::error::{Result, unsupported};
use crate::spec::{Frame, Framing, Part};

pub struct Template {
    framing: Framing,
    /// The IDs before and after a single text.
    around: [Vec<u32>; 2],
}

/// A token of a framed text, as tokenizers reports it. Framing stands at `(0, 0)`, and is in no word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Located {
    pub id: u32,
    pub offsets: (u32, u32),
    pub word: Option<u32>,
}

impl Template {
    pub(super) fn new(framing: &Framing) -> Self {
        Self {
            around: framing.around(),
            framing: framing.clone(),
        }
    }

    /// The IDs before and after a single text.
    #[inline]
    pub fn around(&self, add_special_tokens: bool) -> [&[u32]; 2] {
        let [before, after] = &self.around;
        if add_special_tokens {
            [before, after]
        } else {
            [&[], &[]]
        }
    }

    /// How many those are.
    pub fn size(&self, add_special_tokens: bool) -> usize {
        let [before, after] = self.around(add_special_tokens);
        before.len() + after.len()
    }

    /// The parts of a row, in order.
    pub(crate) fn frames(&self, is_pair: bool, add_special_tokens: bool) -> Result<Vec<Frame>> {
        let frames = if is_pair {
            &self.framing.pair
        } else {
            &self.framing.single
        };
        if frames.is_empty() {
            return Err(unsupported!(
                "this tokenizer has no usable template for a pair of texts"
            ));
        }
        let is_kept = |frame: &Frame| add_special_tokens || !matches!(frame.part, Part::Token(_));
        Ok(frames.iter().copied().filter(is_kept).collect())
    }

    /// The type ID of a text's later windows. tokenizers leaves them their text's number, whatever the template says.
    pub(crate) fn overflow_type_id(&self, frame: Frame, add_special_tokens: bool) -> u32 {
        if self.framing.is_roberta && add_special_tokens {
            return frame.type_id;
        }
        u32::from(frame.part == Part::Second)
    }

    /// A token's span, less its blanks if the post-processor trims them. `is_first` is about its text or window.
    #[inline]
    pub(crate) fn offsets(&self, place: &Place, is_first: bool) -> (u32, u32) {
        let [leading, trailing] = place.blanks;
        let (mut start, mut end) = place.span;
        for trim in &self.framing.trims {
            let was_added = trim.keep_prefix_space & (leading == 1) & (is_first | (start == 0));
            start = start.saturating_add(if was_added { 0 } else { leading }).min(end);
            end = end.checked_sub(trailing).map_or(end, |trimmed| trimmed.max(start));
        }
        (start, end)
    }

    /// A single text's tokens, framed.
    pub fn locate<'a>(&'a self, tokens: &'a Aligned, add_special_tokens: bool) -> impl Iterator<Item = Located> + 'a {
        let framing = |&id: &u32| Located {
            id,
            offsets: (0, 0),
            word: None,
        };
        let of_text = |(nth, (&id, place)): (usize, (&u32, &Place))| Located {
            id,
            offsets: self.offsets(place, nth == 0),
            word: Some(place.word),
        };
        let [before, after] = self.around(add_special_tokens);
        let text = tokens.ids.iter().zip(&tokens.places).enumerate().map(of_text);
        before.iter().map(framing).chain(text).chain(after.iter().map(framing))
    }
}
