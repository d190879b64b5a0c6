//! Text on its way through the stages, with where each byte came from. That is recorded only when offsets are wanted.

use std::ops::Range;

use crate::interrupt::{Pace, paced};

/// A range of bytes in the caller's text.
pub type Span = (usize, usize);

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub text: &'a str,
    /// One for each byte, or none at all.
    spans: &'a [Span],
    /// How many of the first bytes come from the caller's first character, which Metaspace needs to know.
    at_origin: usize,
}

impl<'a> View<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            spans: &[],
            at_origin: text.ceil_char_boundary(1),
        }
    }

    pub fn tracked(text: &'a str, spans: &'a mut Vec<Span>) -> Self {
        spans.clear();
        spans.extend(
            paced(text.char_indices()).flat_map(|(at, c)| std::iter::repeat_n((at, at + c.len_utf8()), c.len_utf8())),
        );
        Self {
            spans,
            ..Self::new(text)
        }
    }

    pub fn is_tracked(self) -> bool {
        !self.spans.is_empty()
    }

    pub fn starts_at_origin(self) -> bool {
        self.at_origin > 0
    }

    #[inline]
    pub fn slice(self, range: Range<usize>) -> Self {
        let at_origin = self.at_origin.saturating_sub(range.start);
        Self {
            text: &self.text[range.clone()],
            spans: self.spans.get(range).unwrap_or_default(),
            at_origin,
        }
    }

    /// Where some bytes came from; nowhere, if that is not recorded.
    pub fn span(self, range: Range<usize>) -> Span {
        let spans = self.spans.get(range).unwrap_or_default();
        spans
            .first()
            .zip(spans.last())
            .map_or((0, 0), |(first, last)| (first.0, last.1))
    }
}

/// The result of one stage.
#[derive(Default)]
pub(crate) struct Buffer {
    pub text: String,
    spans: Vec<Span>,
    at_origin: usize,
    /// Every stage writes here, so this is where they all can be stopped.
    pace: Pace,
}

impl Buffer {
    pub fn clear(&mut self) {
        self.text.clear();
        self.spans.clear();
        (self.at_origin, self.pace) = (0, Pace::default());
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.spans.truncate(len);
    }

    /// Makes the bytes from `start` on stand for text that ends at `end`.
    pub fn extend_spans(&mut self, start: usize, end: usize) {
        self.spans.iter_mut().skip(start).for_each(|span| span.1 = end);
    }

    pub fn view(&self) -> View<'_> {
        View {
            text: &self.text,
            spans: &self.spans,
            at_origin: self.at_origin,
        }
    }

    #[inline]
    pub fn copy(&mut self, source: View) {
        if source.at_origin > 0 {
            self.at_origin = self.text.len() + source.at_origin.min(source.text.len());
        }
        self.pace.step();
        self.text += source.text;
        self.spans.extend_from_slice(source.spans);
    }

    /// Adds text that stands for the character that has the byte `at` of `source`.
    #[inline]
    pub fn put(&mut self, text: &str, source: View, at: usize) {
        self.pace.step();
        self.text += text;
        if at < source.at_origin {
            self.at_origin = self.text.len();
        }
        if let Some(&span) = source.spans.get(at) {
            self.spans.resize(self.text.len(), span);
        }
    }

    #[inline]
    pub fn put_char(&mut self, c: char, source: View, at: usize) {
        self.put(c.encode_utf8(&mut [0; 4]), source, at);
    }

    /// Adds text that stands for the character before the byte `at`, which is how tokenizers places an insertion.
    pub fn put_after(&mut self, text: &str, source: View, at: usize) {
        let Some(before) = at.checked_sub(1) else {
            self.put(text, source, 0);
            let added = self.spans.len().saturating_sub(text.len());
            return self.spans[added..].iter_mut().for_each(|span| span.1 = span.0);
        };
        self.put(text, source, before);
    }

    /// Adds characters in tokenizers' notation: with a change above zero one is inserted, and otherwise it replaces
    /// the next of `source` and removes as many more as the change is below zero.
    pub fn put_changes(&mut self, source: View, changes: impl Iterator<Item = (char, isize)>) {
        let mut rest = source.text.chars();
        for (c, change) in changes {
            let at = source.text.len() - rest.as_str().len();
            if change > 0 {
                self.put_after(c.encode_utf8(&mut [0; 4]), source, at);
            } else {
                self.put_char(c, source, at);
                rest.nth(change.unsigned_abs());
            }
        }
    }
}
