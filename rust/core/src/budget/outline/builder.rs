//! Writes down an outline, a line at a time.

use std::ops::Range;

use memchr::memchr_iter;

use super::{Break, Outline, Rank, Syntax};
use crate::interrupt::paced;

/// A line that is not blank.
#[derive(Clone, Copy)]
pub struct Line<'t> {
    /// The place of `content`.
    pub start: usize,
    pub indentation: &'t str,
    /// With no white space at its ends.
    pub content: &'t str,
    pub follows_blank: bool,
}

pub fn lines(text: &str, range: Range<usize>) -> impl Iterator<Item = Line<'_>> {
    let Range { start: first, end } = range;
    let feeds = memchr_iter(b'\n', &text.as_bytes()[first..end]).map(move |at| first + at);
    let mut next = first;
    let mut was_blank = false;
    paced(feeds.chain([end])).filter_map(move |end| {
        let line = &text[next..end];
        let content = line.trim_start();
        let follows_blank = was_blank;
        was_blank = content.is_empty();
        next = end + 1;
        (!was_blank).then(|| Line {
            start: end - content.len(),
            indentation: &line[..line.len() - content.len()],
            content: content.trim_end(),
            follows_blank,
        })
    })
}

/// The place after a byte order mark, if there is one.
pub fn after_bom(text: &str) -> usize {
    text.len() - text.trim_start_matches('\u{FEFF}').len()
}

/// The place of the first visible character at or after `at`.
pub fn next_visible(text: &str, at: usize) -> usize {
    text.len() - text[at..].trim_start().len()
}

pub struct Builder<'t> {
    text: &'t str,
    pub outline: Outline,
    /// The first visible character after the last break.
    pub line: usize,
    /// The indexes of the wholes that go on, and of those that end at the next break.
    open: Vec<usize>,
    ending: Vec<usize>,
}

impl<'t> Builder<'t> {
    pub fn new(text: &'t str, syntax: Syntax) -> Self {
        Self {
            text,
            outline: Outline {
                syntax,
                len: text.len(),
                breaks: Vec::new(),
                wholes: Vec::new(),
                headings: Vec::new(),
            },
            line: next_visible(text, after_bom(text)),
            open: Vec::new(),
            ending: Vec::new(),
        }
    }

    /// `line` is the first visible character of a line. Of several breaks before one line, the best counts.
    pub fn break_before(&mut self, line: usize, rank: Rank) {
        if line <= self.line {
            if let Some(last) = self.outline.breaks.last_mut() {
                last.rank = last.rank.min(rank);
            }
            return;
        }
        let end = self.text[..line].trim_end().len();
        for index in self.ending.drain(..) {
            self.outline.wholes[index].end = end;
        }
        self.outline.breaks.push(Break { end, rank });
        self.line = line;
    }

    /// How many wholes are open.
    pub fn level(&self) -> usize {
        self.open.len()
    }

    /// Begins a whole at the current line.
    pub fn open(&mut self) {
        self.open.push(self.outline.wholes.len());
        self.outline.wholes.push(self.line..self.text.len());
    }

    /// Ends, at the next break, the wholes that were opened since `level` was taken.
    pub fn close_to(&mut self, level: usize) {
        self.ending.extend(self.open.drain(level.min(self.open.len())..));
    }

    /// Makes a whole of the text up to the next break.
    pub fn keep_line(&mut self) {
        self.ending.push(self.outline.wholes.len());
        self.outline.wholes.push(self.line..self.text.len());
    }
}
