//! The start or the end of a text, which is not read much further than it is kept.

use std::ops::Range;

use super::Budget;
use super::ruler::{Keep, LOOKAHEAD, Ruler};
use crate::error::Result;
use crate::text::Text;
use crate::tokenizer::Tokenizer;
use crate::units::Units;

impl Tokenizer {
    /// A prefix or suffix that fits when encoded alone, and would not with one character more.
    pub fn truncate(&self, text: Text, budget: Budget, keep: Keep) -> Result<Range<usize>> {
        let (room, len, mut worker) = (budget.room(self)?, text.len(), self.session());
        let (mut ruler, mut scratch) = (Ruler::new(self, &mut worker), Vec::new());
        // Only so many units are turned into UTF-8, which for most text is enough.
        let mut reach = room.saturating_add(LOOKAHEAD).saturating_mul(6);
        loop {
            let near = match keep {
                Keep::Start => 0..text.floor_boundary(reach),
                Keep::End => text.floor_boundary(len.saturating_sub(reach))..len,
            };
            let part = text.slice(near.clone());
            let utf8 = part.to_str(&mut scratch);
            match ruler.longest(utf8, keep, room)? {
                None if near.len() == len => return Ok(near),
                Some(size) if near.len() == len || utf8.len() - size >= LOOKAHEAD => {
                    let (kept, mut units) = (keep.range(utf8, size), Units::new(part, utf8));
                    return Ok(near.start + units.at(kept.start)..near.start + units.at(kept.end));
                }
                _ => reach = reach.saturating_mul(4),
            }
        }
    }
}
