//! How much of a text fits a number of tokens, found without encoding much more of it than that.

use std::ops::Range;

use crate::error::Result;
use crate::interrupt;
use crate::spec::Model;
use crate::tokenizer::{Options, Tokenizer, Worker};

/// The bytes, or else the tokens, that a window holds beyond the budget, so that its edge does not disturb the tokens
/// within it. WordPiece changes its mind about a word at the 101st character.
pub(super) const LOOKAHEAD: usize = 128;

/// The end of a text that a part is measured from. A *size* is the length of such a part, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    Start,
    End,
}

impl Keep {
    pub(super) fn range(self, text: &str, size: usize) -> Range<usize> {
        match self {
            Self::Start => 0..size,
            Self::End => text.len() - size..text.len(),
        }
    }

    fn part(self, text: &str, size: usize) -> &str {
        &text[self.range(text, size)]
    }

    /// The nearest sizes at or under `size`, and at or over it, that hold whole characters.
    fn round(self, text: &str, size: usize) -> [usize; 2] {
        let around = |at| [text.floor_char_boundary(at), text.ceil_char_boundary(at)];
        match self {
            Self::Start => around(size),
            Self::End => {
                let [floor, ceil] = around(text.len().saturating_sub(size));
                [text.len() - ceil, text.len() - floor]
            }
        }
    }

    /// The size up to the first white space beyond `size`.
    fn finish_word(self, text: &str, size: usize) -> Option<usize> {
        let word = match self {
            Self::Start => text[size..].split_once(char::is_whitespace)?.0,
            Self::End => text[..text.len() - size].rsplit_once(char::is_whitespace)?.1,
        };
        Some(size + word.len())
    }
}

pub(super) struct Ruler<'a> {
    tokenizer: &'a Tokenizer,
    worker: &'a mut Worker,
    /// Of the text that was counted last.
    ids: Vec<u32>,
    /// Bytes for each token, in the text that was measured last.
    density: f64,
    /// The tokens' bytes are the text's, so they tell where each token is.
    spells_text: bool,
}

impl<'a> Ruler<'a> {
    pub fn new(tokenizer: &'a Tokenizer, worker: &'a mut Worker) -> Self {
        let spells_text = tokenizer.tokens().decodes_to_bytes() && tokenizer.normalizers.is_empty();
        Self {
            tokenizer,
            worker,
            ids: Vec::new(),
            density: 4.0,
            spells_text,
        }
    }

    pub fn encode(&mut self, text: &str) -> Result<&[u32]> {
        self.ids.clear();
        if !text.is_empty() {
            self.tokenizer
                .encode_into(self.worker, text.into(), &Options::default(), &mut |more| {
                    self.ids.extend_from_slice(more);
                    interrupt::check()
                })?;
        }
        Ok(&self.ids)
    }

    pub fn count(&mut self, text: &str) -> Result<usize> {
        self.encode(text).map(<[u32]>::len)
    }

    /// The result of the last `count`, which is that of the whole text after a search has given `None`.
    pub fn last_count(&self) -> usize {
        self.ids.len()
    }

    /// A size that fits, and does not with one character more; `None` if the whole text fits.
    pub fn longest(&mut self, text: &str, keep: Keep, room: usize) -> Result<Option<usize>> {
        let Some((window, guess)) = self.overflow(text, keep, room)? else {
            return Ok(None);
        };
        let mut size = self.search(window, keep, room, 0, guess)?;
        // A whole word often costs less than a part of it.
        while !self.spells_text
            && let Some(word_end) = keep.finish_word(window, size)
            && (size + 2..size + LOOKAHEAD).contains(&word_end)
            && self.count(keep.part(window, word_end))? <= room
        {
            size = self.search(window, keep, room, word_end, word_end)?;
        }
        Ok(Some(size))
    }

    /// Like `longest`, but where that is quicker, only the place of token `room + spare` in the text as it goes on.
    pub fn horizon(&mut self, text: &str, keep: Keep, room: usize, spare: usize) -> Result<Option<usize>> {
        if !self.spells_text {
            return self.longest(text, keep, room);
        }
        Ok(self
            .overflow(text, keep, room)?
            .map(|(window, _)| self.locate(window, keep, room + spare)))
    }

    /// Counts a window that is well over `room`, and guesses the size that fits; `None` if the whole text does.
    fn overflow<'t>(&mut self, text: &'t str, keep: Keep, room: usize) -> Result<Option<(&'t str, usize)>> {
        let mut least = 0;
        loop {
            let expected = (1.1 * self.density * room as f64) as usize;
            let [_, size] = keep.round(text, expected.saturating_add(LOOKAHEAD).max(least));
            let (window, is_all) = (keep.part(text, size), size == text.len());
            let count = self.count(window)?;
            // Text that makes few tokens or none says little about what follows it.
            self.density = (size as f64 / count.max(1) as f64).min(2.0 * self.density);
            if count > room {
                let guess = self.locate(window, keep, room);
                if is_all || (count - room).max(size - guess) >= LOOKAHEAD {
                    return Ok(Some((window, guess)));
                }
            } else if is_all {
                return Ok(None);
            }
            least = size + LOOKAHEAD.max(size / 8);
        }
    }

    /// About the size of the `tokens` tokens at the kept end of `text`, which was counted last. It is found from the
    /// other end, so only the excess is read, and only its errors count.
    fn locate(&self, text: &str, keep: Keep, tokens: usize) -> usize {
        let excess = match keep {
            Keep::Start => &self.ids[tokens.min(self.ids.len())..],
            Keep::End => &self.ids[..self.ids.len().saturating_sub(tokens)],
        };
        let mut weight: usize = excess.iter().map(|&id| self.weigh(id)).sum();
        if self.spells_text {
            return keep.round(text, text.len().saturating_sub(weight))[0];
        }
        let is_excess = |c: char| {
            let is_excess = weight > 0;
            weight = weight.saturating_sub(usize::from(!c.is_ascii_whitespace()));
            is_excess
        };
        if keep == Keep::Start {
            text.trim_end_matches(is_excess)
        } else {
            text.trim_start_matches(is_excess)
        }
        .len()
    }

    /// Tokens are matched with text by bytes; or, as normalizers mostly keep their number, by visible characters.
    fn weigh(&self, id: u32) -> usize {
        let (spec, bytes) = (
            &self.tokenizer.spec,
            self.tokenizer.tokens().bytes(id).unwrap_or_default(),
        );
        let bytes = match &spec.model {
            _ if self.spells_text => return bytes.len(),
            _ if Some(id) == spec.roles.unk => return 1,
            Model::WordPiece(model) => bytes.strip_prefix(model.prefix.as_bytes()).unwrap_or(bytes),
            _ => bytes,
        };
        bytes
            .iter()
            .filter(|&&byte| byte & 0xC0 != 0x80 && !byte.is_ascii_whitespace())
            .count()
    }

    /// Narrows the gap between a size that `fits` and the window, which does not, to one character: in growing steps
    /// from `guess`, and then by halves.
    fn search(&mut self, window: &str, keep: Keep, room: usize, mut fits: usize, guess: usize) -> Result<usize> {
        let (mut over, mut probe, mut step) = (window.len(), guess, 1usize);
        loop {
            let [_, least] = keep.round(window, fits + 1);
            if least >= over {
                return Ok(fits);
            }
            let [size, _] = keep.round(window, probe.clamp(least, over - 1));
            probe = if self.count(keep.part(window, size))? <= room {
                fits = size;
                fits + step.min((over - fits) / 2)
            } else {
                over = size;
                over - step.min((over - fits) / 2)
            };
            step = step.saturating_mul(2);
        }
    }
}
