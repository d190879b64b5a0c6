//! Where Markdown or code may be broken between lines, how good each such place is, and what should stay whole.
//!
//! The breaks inside a section, block or statement rank below those at its two ends. So a chunk that ends at the last of
//! the best breaks within reach cuts nothing that a chunk of its own could hold.

mod builder;
mod code;
mod literals;
mod markdown;
mod parser_input;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memchr_iter;

use crate::interrupt::paced;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Markdown,
    Code,
}

/// How two lines at one depth are joined, from the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Joint {
    /// By a blank line, or as two blocks of Markdown.
    Apart,
    Adjacent,
    /// A heading or the line that opens a block, and the first line under it.
    AfterHeader,
    BeforeCloser,
    AfterComment,
    AfterDecorator,
    /// Before `else` or the like.
    BeforeClause,
    /// Before the line that ends a long signature, or a brace on a line of its own.
    InHeader,
}

/// The least is the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    depth: u16,
    joint: Joint,
}

struct Break {
    /// After the last visible character of a line.
    end: usize,
    rank: Rank,
}

struct Heading {
    start: usize,
    level: u16,
    title: String,
}

/// Places are bytes of a text that has no white space at its end.
pub struct Outline {
    pub syntax: Syntax,
    len: usize,
    breaks: Vec<Break>,
    /// In the order of their starts, the outermost first.
    wholes: Vec<Range<usize>>,
    headings: Vec<Heading>,
}

/// The same text at the same places, with a line feed for each carriage return that ends a line by itself.
fn with_line_feeds(text: &str) -> Cow<'_, str> {
    let mut changed = Cow::Borrowed(text);
    for at in paced(memchr_iter(b'\r', text.as_bytes())) {
        if !text[at..].starts_with("\r\n") {
            changed.to_mut().replace_range(at..=at, "\n");
        }
    }
    changed
}

impl Outline {
    pub fn new(text: &str, syntax: Syntax) -> Self {
        let text = with_line_feeds(text);
        match syntax {
            Syntax::Markdown => markdown::read(&text),
            Syntax::Code => code::read(&text),
        }
    }

    fn breaks_after(&self, at: usize) -> &[Break] {
        &self.breaks[self.breaks.partition_point(|found| found.end <= at)..]
    }

    fn rank_at(&self, end: usize) -> Option<Rank> {
        let index = self.breaks.binary_search_by_key(&end, |found| found.end).ok()?;
        Some(self.breaks[index].rank)
    }

    /// The last of the best breaks that are after `floor` and not after `limit`. The end of the text is better still.
    pub fn last_end(&self, floor: usize, limit: usize) -> Option<usize> {
        if floor < limit && limit == self.len {
            return Some(limit);
        }
        let later = self.breaks_after(floor);
        let within = &later[..later.partition_point(|found| found.end <= limit)];
        let best = within.iter().rev().min_by_key(|found| found.rank)?;
        Some(best.end)
    }

    /// Whether the lines on the two sides of `end` belong together, as a heading and its text do.
    pub fn is_tied_at(&self, end: usize) -> bool {
        self.rank_at(end)
            .is_some_and(|rank| !matches!(rank.joint, Joint::Apart | Joint::Adjacent | Joint::BeforeClause))
    }

    /// A place that is no break is the deepest.
    pub fn depth_at(&self, end: usize) -> u16 {
        self.rank_at(end).map_or(u16::MAX, |rank| rank.depth)
    }

    /// The end of the section or block that a chunk cuts by ending at `end`, if that is within `reach` bytes.
    pub fn end_of_level(&self, end: usize, reach: usize) -> Option<usize> {
        let depth = self.depth_at(end);
        let limit = end + reach;
        let mut near = self.breaks_after(end).iter().take_while(|found| found.end <= limit);
        match near.find(|found| found.rank.depth < depth) {
            Some(found) => Some(found.end),
            None => (self.len <= limit).then_some(self.len),
        }
    }

    fn wholes_from(&self, start: usize) -> &[Range<usize>] {
        &self.wholes[self.wholes.partition_point(|whole| whole.start < start)..]
    }

    /// What should stay whole and begins at `start`, the largest first.
    pub fn wholes_at(&self, start: usize) -> impl Iterator<Item = Range<usize>> {
        let wholes = self.wholes_from(start).iter();
        wholes.take_while(move |whole| whole.start == start).cloned()
    }

    /// The smallest thing that should stay whole, and that begins in `part` and ends after it.
    pub fn whole_cut_by(&self, part: Range<usize>) -> Option<Range<usize>> {
        let later = self.wholes_from(part.start);
        let begun = &later[..later.partition_point(|whole| whole.start < part.end)];
        begun.iter().rfind(|whole| whole.end > part.end).cloned()
    }

    /// Gives the titles that a place lies under, outermost first. Each place must be after the one before.
    pub fn titles(&self) -> impl FnMut(usize) -> Arc<[String]> {
        let mut ahead = self.headings.iter().peekable();
        let mut above = Vec::<&Heading>::new();
        let mut titles = Arc::<[String]>::default();
        move |at| {
            let mut has_changed = false;
            while let Some(heading) = ahead.next_if(|heading| heading.start <= at) {
                above.retain(|outer| outer.level < heading.level);
                above.push(heading);
                has_changed = true;
            }
            if has_changed {
                titles = above.iter().map(|heading| heading.title.clone()).collect();
            }
            Arc::clone(&titles)
        }
    }
}
