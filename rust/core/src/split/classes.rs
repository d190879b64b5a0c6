//! The character classes that the splitters use, as bits of one byte. `build.rs` makes the tables.

pub const UPPER: u8 = 1;
pub const LOWER: u8 = 1 << 1;
pub const CASELESS: u8 = 1 << 2;
pub const MARK: u8 = 1 << 3;
pub const NUMBER: u8 = 1 << 4;
pub const BLANK: u8 = 1 << 5;
/// Punctuation and symbols.
pub const SYMBOL: u8 = 1 << 6;
/// The kana and ideographs that DeepSeek sets apart.
pub const EASTERN: u8 = 1 << 7;
pub const LETTER: u8 = UPPER | LOWER | CASELESS;

pub type Table = [u8; 0x11_0000];

pub static CLASSES: &Table = include_bytes!(concat!(env!("OUT_DIR"), "/classes.bin"));
/// The same, but the bit of `EASTERN` is for the Han script, which Kimi sets apart.
pub static CLASSES_WITH_HAN: &Table = include_bytes!(concat!(env!("OUT_DIR"), "/classes_with_han.bin"));

#[inline(always)]
pub fn class_of(c: char) -> u8 {
    CLASSES[c as usize]
}

#[inline(always)]
pub fn is_han(c: char) -> bool {
    CLASSES_WITH_HAN[c as usize] & EASTERN != 0
}

/// Whether every splitter ends a piece between these two, and looks neither back from there nor past it.
///
/// An apostrophe may start a contraction, which o200k keeps with its word. Kimi's runs of Han hold symbols.
#[inline]
pub fn ends_word(before: char, after: char) -> bool {
    class_of(before) & (LETTER | NUMBER) != 0
        && class_of(after) & (LETTER | NUMBER | MARK) == 0
        && after != '\''
        && (after.is_ascii() || !is_han(after))
}
