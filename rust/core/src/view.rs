//! Text on its way through the stages, with where each byte came from. That is recorded only when it is asked for.

use std::ops::Range;

use crate::interrupt::Pace;
use crate::simd::{Simd, dispatch};

/// The start and the end of some characters of the caller's text, in that text's own units.
pub(crate) type Span = (u32, u32);

/// Where each byte of some text came from.
#[derive(Clone, Copy)]
pub(crate) enum Spans<'a> {
    Unknown,
    /// The bytes are the caller's own units, from this one on.
    Counted(u32),
    /// One for each byte.
    Listed(&'a [Span]),
}

impl<'a> Spans<'a> {
    /// From the start of the first of some bytes to the end of the last. Unknown spans are `(0, 0)`.
    #[inline(always)]
    pub fn of(self, bytes: Range<usize>) -> Span {
        match self {
            Self::Counted(first) => (first + bytes.start as u32, first + bytes.end as u32),
            Self::Listed(spans) if !bytes.is_empty() => (spans[bytes.start].0, spans[bytes.end - 1].1),
            _ => (0, 0),
        }
    }

    #[inline(always)]
    pub fn slice(self, bytes: Range<usize>) -> Self {
        match self {
            Self::Unknown => Self::Unknown,
            Self::Counted(first) => Self::Counted(first + bytes.start as u32),
            Self::Listed(spans) => Self::Listed(&spans[bytes]),
        }
    }

    /// Appends the spans of the first `len` bytes, if they are known.
    #[inline]
    pub fn append_to(self, len: usize, out: &mut Vec<Span>) {
        match self {
            Self::Unknown => {}
            Self::Counted(first) => out.extend((first..first + len as u32).map(|unit| (unit, unit + 1))),
            Self::Listed(spans) => out.extend_from_slice(&spans[..len]),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub text: &'a str,
    pub spans: Spans<'a>,
    /// How many of the first bytes come from the caller's first character, which Metaspace may need to know.
    at_origin: usize,
}

impl<'a> View<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self::tracked(text, Spans::Unknown)
    }

    #[inline]
    pub fn tracked(text: &'a str, spans: Spans<'a>) -> Self {
        Self {
            text,
            spans,
            at_origin: 0,
        }
    }

    /// Marks the first character as the start of the caller's text.
    #[inline]
    pub fn with_origin(self) -> Self {
        Self {
            at_origin: self.text.ceil_char_boundary(1),
            ..self
        }
    }

    #[inline]
    pub fn is_tracked(self) -> bool {
        !matches!(self.spans, Spans::Unknown)
    }

    pub fn starts_at_origin(self) -> bool {
        self.at_origin > 0
    }

    #[inline]
    pub fn slice(self, bytes: Range<usize>) -> Self {
        Self {
            text: &self.text[bytes.clone()],
            at_origin: self.at_origin.saturating_sub(bytes.start),
            spans: self.spans.slice(bytes),
        }
    }

    /// The bytes from `start` on.
    #[inline]
    pub fn after(self, start: usize) -> Self {
        self.slice(start..self.text.len())
    }

    pub fn span(self) -> Span {
        self.spans.of(0..self.text.len())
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
        self.truncate(0);
        self.at_origin = 0;
        self.pace = Pace::default();
    }

    pub fn truncate(&mut self, len: usize) {
        self.text.truncate(len);
        self.spans.truncate(len);
    }

    /// The bytes of memory that it holds.
    #[inline]
    pub fn capacity(&self) -> usize {
        self.text.capacity() + self.spans.capacity() * size_of::<Span>()
    }

    /// Makes the bytes from `start` on stand for text that ends at `end`.
    pub fn extend_spans(&mut self, start: usize, end: u32) {
        for span in self.spans.iter_mut().skip(start) {
            span.1 = end;
        }
    }

    pub fn view(&self) -> View<'_> {
        let is_tracked = !self.spans.is_empty();
        View {
            text: &self.text,
            spans: if is_tracked {
                Spans::Listed(&self.spans)
            } else {
                Spans::Unknown
            },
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
        source.spans.append_to(source.text.len(), &mut self.spans);
    }

    /// Adds text that stands for the character that has the byte `at` of `source`.
    #[inline]
    pub fn put(&mut self, text: &str, source: View, at: usize) {
        self.text += text;
        self.attribute(source, at);
    }

    #[inline]
    pub fn put_char(&mut self, c: char, source: View, at: usize) {
        self.text.push(c);
        self.attribute(source, at);
    }

    /// Records that the text just added stands for the character that has the byte `at` of `source`.
    #[inline]
    fn attribute(&mut self, source: View, at: usize) {
        self.pace.step();
        if at < source.at_origin {
            self.at_origin = self.text.len();
        }
        if source.is_tracked() {
            let at = at.min(source.text.len() - 1);
            self.spans.resize(self.text.len(), source.spans.of(at..at + 1));
        }
    }

    /// Adds text that stands for the character before the byte `at`, which is how tokenizers places an insertion.
    pub fn put_after(&mut self, text: &str, source: View, at: usize) {
        let start = self.text.len();
        self.put(text, source, at.saturating_sub(1));
        if at == 0 {
            for span in self.spans.iter_mut().skip(start) {
                span.1 = span.0;
            }
        }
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

    /// Adds UTF-8 whose byte `i` stands for the byte `origins[i]` of `source`. `origins` is read only if that is tracked.
    #[inline(always)]
    pub fn put_mapped(&mut self, utf8: &[u8], source: View, origins: &[u16]) {
        self.pace.skip(utf8.len());
        self.text += simdutf8::basic::from_utf8(utf8).expect("whole characters");
        let origins = origins.iter().take(utf8.len());
        match source.spans {
            Spans::Unknown => {}
            Spans::Counted(first) => {
                let units = origins.map(|&at| first + u32::from(at));
                self.spans.extend(units.map(|unit| (unit, unit + 1)));
            }
            Spans::Listed(spans) => self.spans.extend(origins.map(|&at| spans[usize::from(at)])),
        }
    }

    /// Copies `source` with `mark` in place of each space.
    pub fn copy_marking_spaces(&mut self, source: View, mark: char) {
        if source.at_origin > 0 {
            let origin = source.text.bytes().take(source.at_origin);
            let len: usize = origin.map(|byte| if byte == b' ' { mark.len_utf8() } else { 1 }).sum();
            self.at_origin = self.text.len() + len;
        }
        if source.is_tracked() {
            dispatch!(|simd| self.mark_spaces::<true>(simd, source, mark));
        } else {
            dispatch!(|simd| self.mark_spaces::<false>(simd, source, mark));
        }
    }

    /// What is between two spaces is copied at a fixed width, and what follows overwrites the excess.
    #[inline(always)]
    fn mark_spaces<const TRACKED: bool>(&mut self, simd: impl Simd, mut source: View, mark: char) {
        const BLOCK: usize = 64;
        const CHUNK: usize = 4 * BLOCK;
        let mut marked = [0; 4];
        let mark_len = mark.encode_utf8(&mut marked).len();
        let mut chunk = [0; CHUNK + BLOCK];
        let mut written = [0; 4 * CHUNK + BLOCK];
        let mut origins = [0; 4 * CHUNK + BLOCK];
        while !source.text.is_empty() {
            let len = source.text.floor_char_boundary(CHUNK);
            chunk[..len].copy_from_slice(&source.text.as_bytes()[..len]);
            let mut used = 0;
            for start in (0..len).step_by(BLOCK) {
                let end = len.min(start + BLOCK);
                let block = chunk[start..].first_chunk().expect("a block to spare");
                let mut spaces = simd.equal(block, b' ') & u64::MAX >> (start + BLOCK - end);
                let mut at = start;
                loop {
                    written[used..][..BLOCK].copy_from_slice(&chunk[at..][..BLOCK]);
                    if TRACKED {
                        let places: [u16; BLOCK] = std::array::from_fn(|offset| (at + offset) as u16);
                        origins[used..][..BLOCK].copy_from_slice(&places);
                    }
                    if spaces == 0 {
                        used += end - at;
                        break;
                    }
                    let space = start + spaces.trailing_zeros() as usize;
                    spaces &= spaces - 1;
                    used += space - at;
                    written[used..][..4].copy_from_slice(&marked);
                    if TRACKED {
                        origins[used..][..4].fill(space as u16);
                    }
                    used += mark_len;
                    at = space + 1;
                }
            }
            self.put_mapped(&written[..used], source, if TRACKED { &origins } else { &[] });
            source = source.after(len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;

    #[test]
    fn marking_spaces_equals_putting_each_character() {
        let mut rng = fastrand::Rng::with_seed(11);
        for _ in 0..300 {
            let text = tricky_text(&mut rng, 200);
            let source = View::tracked(&text, Spans::Counted(7)).with_origin();
            let mark = ['▁', '_', '😀'][rng.usize(..3)];
            let mut quick = Buffer::default();
            quick.copy_marking_spaces(source, mark);
            let mut plain = Buffer::default();
            for (at, c) in text.char_indices() {
                if c == ' ' {
                    plain.put_char(mark, source, at);
                } else {
                    plain.copy(source.slice(at..at + c.len_utf8()));
                }
            }
            assert_eq!(
                (quick.text, quick.spans, quick.at_origin),
                (plain.text, plain.spans, plain.at_origin)
            );
        }
    }
}
