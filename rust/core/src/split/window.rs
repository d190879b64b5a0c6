//! 64 bytes of text as one bit mask per character class, and the mask algebra that the splitters share.
//!
//! A window always starts where a piece starts. No splitter looks behind, so nothing is carried from one window
//! to the next: a splitter reports only the ends that no later text can change, and resumes from the last.

use super::classes::{self, Table};
use crate::simd::{AsciiSets, Simd};

/// A window, and the rest of a character that starts in it.
pub type Block = [u8; 68];

/// In the order in which `Window::new` names them.
const ASCII_SETS: &AsciiSets = &AsciiSets::new([
    &[b'A'..=b'Z'],
    &[b'a'..=b'z'],
    &[b'0'..=b'9'],
    &[b'\t'..=b'\r', b' '..=b' '],
    &[b'\n'..=b'\n', b'\r'..=b'\r'],
    &[b' '..=b' '],
    &[b'\''..=b'\''],
    &[b'/'..=b'/'],
]);

/// Bit `i` is about byte `i`, and every byte of a character has its class.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// Bytes that are part of the text.
    pub valid: u64,
    /// The bit after the text's last byte, if that is in the window.
    pub end: u64,
    pub non_ascii: u64,
    /// Bytes that do not start a character.
    pub inner: u64,
    pub upper: u64,
    pub lower: u64,
    pub caseless: u64,
    pub mark: u64,
    pub number: u64,
    pub blank: u64,
    pub symbol: u64,
    pub eastern: u64,
    pub newline: u64,
    pub space: u64,
    pub apostrophe: u64,
    pub slash: u64,
}

impl Window {
    /// Classifies the ASCII bytes. `remaining` is the length of the text from the block's start. Bytes past it may hold
    /// anything.
    #[inline(always)]
    pub fn new(simd: impl Simd, block: &Block, remaining: usize) -> Self {
        let bytes: &[u8; 64] = block.first_chunk().expect("a block is longer than a window");
        let end = if remaining < 64 { 1u64 << remaining } else { 0 };
        let valid = end.wrapping_sub(1);
        let [upper, lower, number, blank, newline, space, apostrophe, slash] = simd.members(bytes, ASCII_SETS);
        Self {
            valid,
            end,
            non_ascii: simd.flagged(bytes, 0x80) & valid,
            inner: 0,
            upper: upper & valid,
            lower: lower & valid,
            caseless: 0,
            mark: 0,
            number: number & valid,
            blank: blank & valid,
            symbol: simd.between(bytes, b'!', b'~') & valid & !(upper | lower | number),
            eastern: 0,
            newline: newline & valid,
            space: space & valid,
            apostrophe: apostrophe & valid,
            slash: slash & valid,
        }
    }

    #[inline(always)]
    pub fn classify_non_ascii(&mut self, simd: impl Simd, block: &Block, table: &Table) {
        let bytes = block.first_chunk().expect("a block is longer than a window");
        self.inner = self.non_ascii & !simd.flagged(bytes, 0x40);
        let firsts = self.non_ascii & !self.inner;
        let codes = short_code_points(block);
        let mut found: Block = [0; 68];
        for at in bits(firsts) {
            // Four bytes, whatever the length: the next character overwrites the excess, or `non_ascii` masks it.
            found[at..at + 4].copy_from_slice(&[table[usize::from(codes[at])]; 4]);
        }
        for at in bits(firsts & simd.between(bytes, 0xF0, 0xFF)) {
            let code = long_code_point([block[at], block[at + 1], block[at + 2], block[at + 3]]);
            found[at..at + 4].copy_from_slice(&[table[code.min(char::MAX as usize)]; 4]);
        }
        let found = simd.all_flagged(found.first_chunk().expect("a block is longer than a window"));
        let non_ascii = self.non_ascii;
        let having = |class: u8| found[class.ilog2() as usize] & non_ascii;
        self.upper |= having(classes::UPPER);
        self.lower |= having(classes::LOWER);
        self.caseless = having(classes::CASELESS);
        self.mark = having(classes::MARK);
        self.number |= having(classes::NUMBER);
        self.blank |= having(classes::BLANK);
        self.symbol |= having(classes::SYMBOL);
        self.eastern = having(classes::EASTERN);
    }

    #[inline(always)]
    pub fn letter(&self) -> u64 {
        self.upper | self.lower | self.caseless
    }

    /// Moves each bit from the start of a character to the start of the next.
    #[inline(always)]
    pub fn next_char(&self, starts: u64) -> u64 {
        (starts << 1).wrapping_add(self.inner) & !self.inner
    }

    /// Where pieces start in runs of digits, taken `group` at a time.
    #[inline(always)]
    pub fn digit_starts(&self, group: usize) -> u64 {
        let digits = self.number;
        if group == 1 {
            return digits & !self.inner;
        }
        let mut starts = run_starts(digits);
        let past_group = if group < 64 { digits >> group } else { 0 };
        let mut latest = starts & digits >> 1 & digits >> 2 & past_group;
        while latest != 0 {
            for _ in 0..group {
                latest = self.next_char(latest) & digits;
            }
            starts |= latest;
        }
        starts
    }

    /// Where `\s*[\r\n]|\s+(?!\S)|\s` starts pieces in the runs of `blank`. `solid` is what `\S` can match.
    /// With `whole_at_end`, the pattern has `\s++$` before these.
    #[inline(always)]
    pub fn blank_starts(&self, blank: u64, newline: u64, solid: u64, whole_at_end: bool) -> u64 {
        let runs = run_starts(blank);
        let level = blank & !newline;
        let mut indents = level & newline << 1;
        // Only a run's last newline ends a piece.
        for at in bits(newline & level << 1) {
            indents &= !(1 << (64 - (!level & below(at)).leading_zeros()));
        }
        let mut last = level & solid >> 1;
        for _ in 0..2 {
            last = last & !self.inner | (last & self.inner) >> 1;
        }
        // A run that goes on past the window is settled only as far as its start.
        let open = blank & (1 << 63 | if whole_at_end { self.end >> 1 } else { 0 });
        let settled = if open != 0 {
            u64::MAX >> (runs | 1).leading_zeros()
        } else {
            u64::MAX
        };
        (runs | indents | last) & settled
    }
}

/// At each byte that starts a character of two or three bytes, its code point. The compiler does many bytes at once.
#[inline(always)]
fn short_code_points(block: &Block) -> [u16; 64] {
    let mut codes = [0; 64];
    for (at, code) in codes.iter_mut().enumerate() {
        let first = u16::from(block[at]);
        let two = (first & 0x1F) << 6 | u16::from(block[at + 1]) & 0x3F;
        let three = two << 6 | u16::from(block[at + 2]) & 0x3F;
        *code = if first >= 0xE0 { three } else { two };
    }
    codes
}

#[inline(always)]
fn long_code_point(bytes: [u8; 4]) -> usize {
    let [a, b, c, d] = bytes.map(usize::from);
    (a & 7) << 18 | (b & 0x3F) << 12 | (c & 0x3F) << 6 | d & 0x3F
}

#[inline(always)]
pub fn only_if(is_wanted: bool, mask: u64) -> u64 {
    mask & u64::from(is_wanted).wrapping_neg()
}

#[inline(always)]
pub fn run_starts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// Each seed that is in `runs`, and the rest of its run.
#[inline(always)]
pub fn fill(seeds: u64, runs: u64) -> u64 {
    let seeds = seeds & runs;
    (seeds.wrapping_add(runs) ^ runs | seeds) & runs
}

/// The bit at `at`, or none if that is past the window.
#[inline(always)]
pub fn bit(at: usize) -> u64 {
    if at < 64 { 1 << at } else { 0 }
}

#[inline(always)]
pub fn below(at: usize) -> u64 {
    bit(at).wrapping_sub(1)
}

/// The bits under the lowest one of `mask`; all, if it has none.
#[inline(always)]
pub fn before_first(mask: u64) -> u64 {
    mask.wrapping_sub(1) & !mask
}

/// The positions of the set bits, lowest first.
#[inline(always)]
pub fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let at = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(at)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Portable, at_each_level};
    use crate::testing::tricky_text;

    #[inline(always)]
    fn classified(simd: impl Simd, block: &Block, remaining: usize, table: &Table) -> Window {
        let mut window = Window::new(simd, block, remaining);
        window.classify_non_ascii(simd, block, table);
        window
    }

    #[test]
    fn every_level_makes_the_same_window_as_the_portable_one() {
        let mut rng = fastrand::Rng::with_seed(6);
        let mut table: Box<Table> = bytemuck::zeroed_box();
        rng.fill(&mut table[..]);
        for _ in 0..2000 {
            let text = tricky_text(&mut rng, size_of::<Block>());
            let block = text.as_bytes().first_chunk().unwrap();
            let remaining = rng.usize(1..100);
            let expected = classified(Portable, block, remaining, &table);
            at_each_level!(|simd| assert_eq!(classified(simd, block, remaining, &table), expected, "{text:?}"));
        }
    }
}
