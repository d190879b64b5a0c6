//! How much of a text fits a number of tokens, found without encoding much more of it than that.

use std::ops::Range;

use unicode_categories::UnicodeCategories;

use super::reach::Reach;
use crate::error::Result;
use crate::interrupt;
use crate::spec::Model;
use crate::split::classes::{BLANK, EASTERN, SYMBOL, class_of};
use crate::text::Text;
use crate::tokenizer::{Options, Tokenizer, Worker};

/// The bytes, or else the tokens, that a window holds beyond the budget, so that its edge does not disturb the tokens
/// within it.
const LOOKAHEAD: usize = 128;

/// What ends a word for the usual pre-tokenizers: white space, BERT's punctuation too, and every symbol too.
const WORD_ENDS: [fn(char) -> bool; 3] = [
    char::is_whitespace,
    |c| class_of(c) & (BLANK | EASTERN) != 0 || class_of(c) & SYMBOL != 0 && (c.is_ascii() || c.is_punctuation()),
    |c| class_of(c) & (BLANK | EASTERN | SYMBOL) != 0,
];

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

    /// What is left of `text` beside the part of `size`.
    fn rest(self, text: &str, size: usize) -> &str {
        match self {
            Self::Start => &text[size..],
            Self::End => &text[..text.len() - size],
        }
    }

    /// The size up to the first character beyond `size` that `ends_word`.
    fn finish_word(self, text: &str, size: usize, ends_word: fn(char) -> bool) -> Option<usize> {
        let rest = self.rest(text, size);
        let word = match self {
            Self::Start => rest.split_once(ends_word)?.0,
            Self::End => rest.rsplit_once(ends_word)?.1,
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
    reach: Reach,
}

/// A part of a text that is over the budget.
struct Overflow<'t> {
    window: &'t str,
    /// About the size that fits.
    guess: usize,
    /// No text beyond the window can bring it within the budget.
    is_final: bool,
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
            reach: Reach::of(tokenizer),
        }
    }

    pub fn encode(&mut self, text: &str) -> Result<&[u32]> {
        self.ids.clear();
        if !text.is_empty() {
            self.tokenizer
                .encode_into(self.worker, text.into(), &Options::default(), &mut |more: &[u32]| {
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

    /// Bytes that a window starts with beyond the budget, which for most text make it final.
    pub fn margin(&self) -> usize {
        LOOKAHEAD.max(self.reach.weight + LOOKAHEAD / 4)
    }

    /// The count of a text that fits, for the tokenizers whose searches might miss that it does. It may read all the text.
    pub fn count_if_reach_is_unknown(&mut self, text: Text, room: usize) -> Result<Option<usize>> {
        if self.reach.is_known {
            return Ok(None);
        }
        let count = self.tokenizer.count(self.worker, text, &Options::default(), room)?;
        Ok(Some(count).filter(|&count| count <= room))
    }

    /// A size that fits, and does not with one character more; `None` if the whole text fits.
    pub fn longest(&mut self, text: &str, keep: Keep, room: usize) -> Result<Option<usize>> {
        self.longest_of_part(text, keep, room, true)
    }

    /// `longest`, for a `text` that may be the kept end of a longer one. `None` then asks for more of that.
    pub fn longest_of_part(&mut self, text: &str, keep: Keep, room: usize, is_whole: bool) -> Result<Option<usize>> {
        let Some(overflow) = self.overflow(text, keep, room)? else {
            return Ok(None);
        };
        let mut size = self.search(overflow.window, keep, room, 0, overflow.guess)?;
        let Some(window) = self.final_window(text, keep, room, is_whole, &overflow, size)? else {
            return Ok(None);
        };
        while !self.spells_text
            && let Some(word_end) = self.word_end_that_fits(window, keep, room, size)?
        {
            size = self.search(window, keep, room, word_end, word_end)?;
        }
        Ok(Some(size))
    }

    /// A whole word often costs less than a part of it.
    fn word_end_that_fits(&mut self, window: &str, keep: Keep, room: usize, size: usize) -> Result<Option<usize>> {
        let [_, known_over] = keep.round(window, size + 1);
        let mut tried = None;
        for ends_word in WORD_ENDS {
            if let Some(word_end) = keep.finish_word(window, size, ends_word)
                && word_end > known_over
                && tried != Some(word_end)
            {
                if self.count(keep.part(window, word_end))? <= room {
                    return Ok(Some(word_end));
                }
                tried = Some(word_end);
            }
        }
        Ok(None)
    }

    /// Like `longest`, but where that is quicker, only the place of token `room + spare` in the text as it goes on.
    pub fn horizon(&mut self, text: &str, keep: Keep, room: usize, spare: usize) -> Result<Option<usize>> {
        if self.spells_text {
            let Some(overflow) = self.overflow(text, keep, room)? else {
                return Ok(None);
            };
            if overflow.is_final || overflow.window.len() == text.len() {
                return Ok(Some(self.locate(overflow.window, keep, room + spare)));
            }
        }
        self.longest(text, keep, room)
    }

    /// Counts a window that is well over `room`; `None` if the whole text fits.
    fn overflow<'t>(&mut self, text: &'t str, keep: Keep, room: usize) -> Result<Option<Overflow<'t>>> {
        let mut least = 0;
        let mut was_over = false;
        loop {
            let expected = (1.1 * self.density * room as f64) as usize;
            let [_, size] = keep.round(text, expected.saturating_add(self.margin()).max(least));
            let window = keep.part(text, size);
            let is_all = size == text.len();
            let count = self.count(window)?;
            // Text that makes few tokens or none says little about what follows it.
            self.density = (size as f64 / count.max(1) as f64).min(2.0 * self.density);
            if count > room {
                let guess = self.locate(window, keep, room);
                // A second window over the budget will do, since the text beyond may make no tokens.
                if is_all || was_over || (count - room).max(size - guess) >= LOOKAHEAD {
                    let is_final = self.is_out_of_reach(window, keep, room);
                    return Ok(Some(Overflow {
                        window,
                        guess,
                        is_final,
                    }));
                }
            } else if is_all {
                return Ok(None);
            }
            was_over = count > room;
            least = size + LOOKAHEAD.max(size / 8);
        }
    }

    /// Widens a window until it shows that the whole text is over `room`; `None` if `text` ends before it does.
    /// `fits` is a size that fits, and does not with one character more.
    fn final_window<'t>(
        &mut self,
        text: &'t str,
        keep: Keep,
        room: usize,
        is_whole: bool,
        overflow: &Overflow<'t>,
        fits: usize,
    ) -> Result<Option<&'t str>> {
        let mut window = overflow.window;
        if overflow.is_final {
            return Ok(Some(window));
        }
        let mut is_over = true;
        let mut widenings = 0;
        while window.len() < text.len() {
            let [_, size] = keep.round(text, window.len() + (self.margin() << widenings));
            window = keep.part(text, size);
            is_over = self.count(window)? > room;
            widenings += 1;
            // Where text makes few tokens or none, a cut saves reading to the end of it. It is slow to look for.
            let tries_cut = widenings == 3;
            if is_over
                && (self.is_out_of_reach(window, keep, room)
                    || tries_cut && self.is_over_at_cut(window, keep, room, fits)?)
            {
                return Ok(Some(window));
            }
        }
        Ok(Some(window).filter(|_| is_over && is_whole))
    }

    /// Whether more of the tokens of `window`, which was counted last, are over `room` than other text could take back.
    fn is_out_of_reach(&self, window: &str, keep: Keep, room: usize) -> bool {
        /// Digits are taken by threes from the start of their run, and three may be one token or one for each byte.
        const DIGIT_GROUP_BYTES: usize = 12;
        let starts_in_long_number = keep == Keep::End && window.chars().take(LOOKAHEAD / 4).all(char::is_numeric);
        if starts_in_long_number && self.ids.len() / DIGIT_GROUP_BYTES <= room {
            return false;
        }
        let mut weight = 0;
        for &id in self.excess(keep, room) {
            weight += self.weigh(id).max(1);
            if weight > self.reach.weight {
                return true;
            }
        }
        false
    }

    /// Whether `window` has a cut not far beyond `fits`, up to which it is over `room`.
    fn is_over_at_cut(&mut self, window: &str, keep: Keep, room: usize, fits: usize) -> Result<bool> {
        let from = match keep {
            Keep::Start => fits + 1,
            Keep::End => (window.len() - fits).saturating_sub(LOOKAHEAD),
        };
        let Some(cut) = self.tokenizer.next_cut(window.into(), from) else {
            return Ok(false);
        };
        let settled = match keep {
            Keep::Start => &window[..cut.start],
            Keep::End => &window[cut.end..],
        };
        Ok(self.count(settled)? > room)
    }

    /// What the text that was counted last has beyond the `tokens` tokens at its kept end.
    fn excess(&self, keep: Keep, tokens: usize) -> &[u32] {
        match keep {
            Keep::Start => &self.ids[tokens.min(self.ids.len())..],
            Keep::End => &self.ids[..self.ids.len().saturating_sub(tokens)],
        }
    }

    /// About the size of the `tokens` tokens at the kept end of `text`, which was counted last. It is found from the
    /// other end, so only the excess is read, and only its errors count.
    fn locate(&self, text: &str, keep: Keep, tokens: usize) -> usize {
        let mut weight: usize = self.excess(keep, tokens).iter().map(|&id| self.weigh(id)).sum();
        if self.spells_text {
            return keep.round(text, text.len().saturating_sub(weight))[0];
        }
        let is_excess = |c: char| {
            let is_excess = weight > 0;
            weight = weight.saturating_sub(usize::from(!c.is_ascii_whitespace()));
            is_excess
        };
        match keep {
            Keep::Start => text.trim_end_matches(is_excess).len(),
            Keep::End => text.trim_start_matches(is_excess).len(),
        }
    }

    /// Tokens are matched with text by bytes; or, as normalizers mostly keep their number, by visible characters.
    fn weigh(&self, id: u32) -> usize {
        let spec = self.tokenizer.spec();
        let bytes = self.tokenizer.tokens().bytes(id).unwrap_or_default();
        let bytes = match &spec.model {
            _ if self.spells_text => return bytes.len(),
            _ if Some(id) == spec.roles.unk => return 1,
            Model::WordPiece(model) if id == spec.vocab.id_of(model.unk) => return 1,
            Model::WordPiece(model) => bytes.strip_prefix(model.prefix.as_bytes()).unwrap_or(bytes),
            _ => bytes,
        };
        bytes
            .iter()
            .filter(|&&byte| byte & 0xC0 != 0x80 && !byte.is_ascii_whitespace())
            .count()
    }

    /// Narrows the distance between a size that `fits` and the window, which does not, to one character: in growing steps
    /// from `guess`, and then by halves.
    fn search(&mut self, window: &str, keep: Keep, room: usize, mut fits: usize, guess: usize) -> Result<usize> {
        let mut over = window.len();
        let mut probe = guess;
        let mut step = 1usize;
        loop {
            let [_, least] = keep.round(window, fits + 1);
            if least >= over {
                return Ok(fits);
            }
            let [size, _] = keep.round(window, probe.clamp(least, over - 1));
            if self.count(keep.part(window, size))? <= room {
                fits = size;
                probe = fits + step.min((over - fits) / 2);
            } else {
                over = size;
                probe = over - step.min((over - fits) / 2);
            }
            step = step.saturating_mul(2);
        }
    }
}
