//! Text in the forms that Python keeps it in, so that it need not make and keep a UTF-8 copy.

use std::ops::Range;

use crate::transcode::to_utf8;

/// Lengths and ranges are in the units of each form. As in tiktoken, two surrogates that make a pair are one
/// character, and any other is U+FFFD.
#[derive(Clone, Copy, Debug)]
pub enum Text<'a> {
    Utf8(&'a str),
    Latin1(&'a [u8]),
    Ucs2(&'a [u16]),
    Ucs4(&'a [u32]),
}

impl<'a> From<&'a str> for Text<'a> {
    fn from(text: &'a str) -> Self {
        Self::Utf8(text)
    }
}

impl<'a> Text<'a> {
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Utf8(text) => text.len(),
            Self::Latin1(units) => units.len(),
            Self::Ucs2(units) => units.len(),
            Self::Ucs4(units) => units.len(),
        }
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The last place at or before `at` that is between two characters.
    pub fn floor_boundary(self, at: usize) -> usize {
        let at = at.min(self.len());
        let unit = |at: usize| match self {
            Self::Ucs2(units) => units.get(at).map(|&unit| unit.into()),
            Self::Ucs4(units) => units.get(at).copied(),
            _ => None,
        };
        match (self, unit(at.wrapping_sub(1)), unit(at)) {
            (Self::Utf8(text), ..) => text.floor_char_boundary(at),
            (_, Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at - 1,
            _ => at,
        }
    }

    /// The place that is `chars` characters, as `to_str` gives them, from the start.
    pub fn advance(self, chars: usize) -> usize {
        match self {
            Self::Utf8(text) => text.char_indices().nth(chars).map_or(text.len(), |(at, _)| at),
            _ => (0..chars).fold(0, |at, _| {
                (at + 1 + usize::from(self.floor_boundary(at + 1) == at)).min(self.len())
            }),
        }
    }

    /// Both ends are between two characters.
    #[inline(always)]
    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Utf8(text) => Self::Utf8(&text[range]),
            Self::Latin1(units) => Self::Latin1(&units[range]),
            Self::Ucs2(units) => Self::Ucs2(&units[range]),
            Self::Ucs4(units) => Self::Ucs4(&units[range]),
        }
    }

    #[inline(always)]
    pub fn to_str<'s>(self, scratch: &'s mut Vec<u8>) -> &'s str
    where
        'a: 's,
    {
        let len = match self {
            Self::Utf8(text) => return text,
            Self::Latin1(units) => to_utf8(units, scratch),
            Self::Ucs2(units) => to_utf8(units, scratch),
            Self::Ucs4(units) => to_utf8(units, scratch),
        };
        let bytes = &scratch[..len];
        debug_assert!(str::from_utf8(bytes).is_ok());
        // SAFETY: `to_utf8` writes UTF-8 for any units at all.
        unsafe { str::from_utf8_unchecked(bytes) }
    }

    pub fn to_string_lossy(self) -> String {
        self.to_str(&mut Vec::new()).into()
    }
}
