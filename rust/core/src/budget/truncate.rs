//! The start or the end of a text, which is not read much further than it is kept.

use std::ops::Range;

use super::Budget;
use super::ruler::{Keep, Ruler};
use crate::error::Result;
use crate::text::Text;
use crate::tokenizer::Tokenizer;
use crate::units::Units;

impl Tokenizer {
    /// A prefix or suffix that fits when encoded alone, and would not with one character more.
    pub fn truncate(&self, text: Text, budget: Budget, keep: Keep) -> Result<Range<usize>> {
        let room = budget.room(self)?;
        let len = text.len();
        let mut worker = self.session();
        let mut ruler = Ruler::new(self, &mut worker);
        if ruler.count_if_reach_is_unknown(text, room)?.is_some() {
            return Ok(0..len);
        }
        let mut scratch = Vec::new();
        // Only so many units are turned into UTF-8, which for most text is enough.
        let mut units_read = room.saturating_add(ruler.margin()).saturating_mul(6);
        loop {
            let near = match keep {
                Keep::Start => 0..text.floor_boundary(units_read),
                Keep::End => text.floor_boundary(len.saturating_sub(units_read))..len,
            };
            let is_whole = near.len() == len;
            let part = text.slice(near.clone());
            let utf8 = part.to_str(&mut scratch);
            if let Some(size) = ruler.longest_of_part(utf8, keep, room, is_whole)? {
                let kept = keep.range(utf8, size);
                let mut units = Units::new(part, utf8);
                return Ok(near.start + units.at(kept.start)..near.start + units.at(kept.end));
            }
            if is_whole {
                return Ok(near);
            }
            units_read = units_read.saturating_mul(4);
        }
    }
}
