//! Moves the edges of a chunk of Markdown or code, so that there are no scraps and what fits stays whole.

use std::ops::Range;

use super::{Chunker, Part, StartFinder};
use crate::budget::ruler::Keep;
use crate::error::Result;

/// Few texts take more bytes than this for each token.
const SPARSE: usize = 12;

impl Chunker<'_> {
    /// With fewer tokens of its own than this, a chunk is a scrap.
    fn least(&self) -> usize {
        (self.sizes.room / 4).min(32)
    }

    /// Reads little more of a long range than would fit.
    fn fits(&mut self, range: Range<usize>) -> Result<bool> {
        let room = self.sizes.room;
        if range.len() / SPARSE <= room {
            return Ok(self.count(range)? <= room);
        }
        Ok(self.ruler.horizon(&self.text[range], Keep::Start, room, 0)?.is_none())
    }

    /// Whether a chunk, whose new text starts at `fresh`, had better go on.
    pub(super) fn is_too_short(&mut self, part: Part, fresh: usize) -> Result<bool> {
        let overlap = self.sizes.overlap;
        // A chunk that the next would repeat in full is of no use.
        if overlap > 0 && part.n_tokens <= overlap {
            return Ok(true);
        }
        let Some(outline) = self.outline else {
            return Ok(false);
        };
        let least = self.least();
        Ok(outline.is_tied_at(part.end) || part.n_tokens < least + overlap && self.count(fresh..part.end)? < least)
    }

    /// Whether a chunk cuts something that the next could hold whole.
    pub(super) fn cuts_what_fits(&mut self, part: Part, fresh: usize) -> Result<bool> {
        match self.outline.and_then(|outline| outline.whole_cut_by(fresh..part.end)) {
            Some(whole) => self.fits(whole),
            None => Ok(false),
        }
    }

    /// If a chunk leaves only a scrap of the section or block that it cuts, it ends earlier, at the same depth.
    pub(super) fn leaving_no_scrap(&mut self, part: Part, fresh: usize, floor: usize) -> Result<Part> {
        let Some(outline) = self.outline.filter(|_| part.end < self.text.len()) else {
            return Ok(part);
        };
        let least = self.least();
        let Some(end) = outline.end_of_level(part.end, least * SPARSE) else {
            return Ok(part);
        };
        let size = self.ruler.horizon(&self.text[floor..end], Keep::End, least, 0)?;
        if let Some(limit) = size.map(|size| end - size).filter(|&limit| limit < part.end)
            && let Some(shorter) = self.best_end(part.start, floor, limit)?
            && outline.depth_at(shorter.end) == outline.depth_at(part.end)
            && !self.is_too_short(shorter, fresh)?
            && !self.cuts_what_fits(shorter, fresh)?
        {
            return Ok(shorter);
        }
        Ok(part)
    }

    /// `start`, or a later place in `last` if what begins at `fresh` can stay whole only with less overlap.
    pub(super) fn making_room(&mut self, last: Part, start: usize, fresh: usize, find: StartFinder) -> Result<usize> {
        /// A line may open any number of lists, and each try costs a count.
        const TRIES: usize = 4;
        let Some(outline) = self.outline else {
            return Ok(start);
        };
        let room = self.sizes.room;
        for whole in outline.wholes_at(fresh).take(TRIES) {
            if self.fits(start..whole.end)? {
                break;
            }
            if !self.fits(whole.clone())? {
                continue;
            }
            // Joined, two texts may take a token more or less.
            let left = (room + 1).saturating_sub(self.count(last.end..whole.end)?);
            for tokens in (1..=left.min(self.sizes.overlap)).rev().take(3) {
                if let Some(later) = self.earliest_start(last, tokens, find)?
                    && self.count(later..whole.end)? <= room
                {
                    return Ok(later);
                }
            }
        }
        Ok(start)
    }
}
