//! From places in the UTF-8 of a `Text` back to its own units.

use crate::text::Text;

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
}
