//! From places in the UTF-8 of a `Text` back to its own units, which for Python are the indexes of a `str`.

use crate::error::{Result, invalid};
use crate::interrupt::{checkpoint, paced};
use crate::text::Text;
use crate::view::{Span, Spans, View};

#[derive(Clone, Copy)]
pub struct Units<'a> {
    source: Text<'a>,
    utf8: &'a str,
    /// Some character is two surrogates in the source.
    has_pairs: bool,
    /// The last place asked for, in both measures.
    byte: usize,
    unit: usize,
}

impl<'a> Units<'a> {
    pub fn new(source: Text<'a>, utf8: &'a str) -> Self {
        let has_pairs = matches!(source, Text::Ucs2(_) | Text::Ucs4(_)) && utf8.chars().count() != source.len();
        Self {
            source,
            utf8,
            has_pairs,
            byte: 0,
            unit: 0,
        }
    }

    /// `byte` is never before the last one.
    pub fn at(&mut self, byte: usize) -> usize {
        let passed = &self.utf8[self.byte..byte];
        self.unit += match self.source {
            Text::Utf8(_) => passed.len(),
            source if self.has_pairs => source.slice(self.unit..source.len()).advance(passed.chars().count()),
            _ => passed.chars().count(),
        };
        self.byte = byte;
        self.unit
    }

    /// The UTF-8, with the units of the whole character for each byte. The source's first unit is numbered `first`.
    pub(crate) fn tracked(mut self, first: usize, spans: &'a mut Vec<Span>) -> Result<View<'a>> {
        /// Bytes between two checkpoints.
        const STRIDE: usize = 1 << 20;
        if u32::try_from(first + self.source.len()).is_err() {
            return Err(invalid!("offsets are given for texts of under 2^32 characters"));
        }
        let mut unit = first as u32;
        if self.utf8.is_ascii() {
            return Ok(View::tracked(self.utf8, Spans::Counted(unit)));
        }
        spans.clear();
        spans.reserve(self.utf8.len());
        if self.has_pairs || matches!(self.source, Text::Utf8(_)) {
            for (at, c) in paced(self.utf8.char_indices()) {
                let end = (first + self.at(at + c.len_utf8())) as u32;
                spans.resize(at + c.len_utf8(), (unit, end));
                unit = end;
            }
        } else {
            for bytes in self.utf8.as_bytes().chunks(STRIDE) {
                if !spans.is_empty() {
                    checkpoint();
                }
                spans.extend(bytes.iter().map(|&byte| {
                    unit += u32::from(byte & 0xC0 != 0x80);
                    (unit - 1, unit)
                }));
            }
        }
        Ok(View::tracked(self.utf8, Spans::Listed(spans)))
    }
}
