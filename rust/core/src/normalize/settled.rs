//! Finds the characters that composing could change. Most text has none.

use std::iter::once;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use unicode_normalization_alignments::char::canonical_combining_class;
use unicode_normalization_alignments::{IsNormalized, is_nfc_quick, is_nfkc_quick};

use crate::interrupt::Pace;
use crate::simd::{Simd, dispatch};

/// Characters that are worked out together, when the first of them is met.
const GROUP: u32 = 16;
const GROUPS: usize = (1 << 16) / GROUP as usize;

/// The characters that NFC or NFKC keeps as they are, and that join nothing before them.
pub struct Settled {
    is_compatible: bool,
    /// A bit for each character of a group, and one more to say that they are known.
    groups: [AtomicU32; GROUPS],
}

pub static IN_NFC: Settled = Settled::new(false);
pub static IN_NFKC: Settled = Settled::new(true);

impl Settled {
    const fn new(is_compatible: bool) -> Self {
        let groups = [const { AtomicU32::new(0) }; GROUPS];
        Self { is_compatible, groups }
    }

    /// Where the first character starts that is not settled.
    pub fn first_other(&self, text: &str) -> Option<usize> {
        dispatch!(|simd| self.search(simd, text))
    }

    #[inline(always)]
    fn search(&self, simd: impl Simd, text: &str) -> Option<usize> {
        let (blocks, rest) = text.as_bytes().as_chunks();
        let mut last = [0; 64];
        simd.put_short(rest, &mut last);
        let mut pace = Pace::default();
        for (nth, block) in blocks.iter().chain([&last]).enumerate() {
            pace.step();
            for lane in crate::split::bits(self.doubtful_leads(simd, block)) {
                let at = 64 * nth + lane;
                if !text[at..].starts_with(|c| self.has(c)) {
                    return Some(at);
                }
            }
        }
        None
    }

    /// The first bytes of characters, but for those that start only settled ones: Latin, Cyrillic, Han and Hangul.
    #[inline(always)]
    fn doubtful_leads(&self, simd: impl Simd, block: &[u8; 64]) -> u64 {
        let leads = simd.between(block, if self.is_compatible { 0xC2 } else { 0xCC }, 0xF4);
        if leads == 0 {
            return 0;
        }
        leads & !(simd.between(block, 0xD0, 0xD1) | simd.between(block, 0xE4, 0xE9) | simd.between(block, 0xEB, 0xED))
    }

    #[inline(always)]
    fn has(&self, c: char) -> bool {
        let Some(group) = self.groups.get((c as u32 / GROUP) as usize) else {
            return self.has_plainly(c);
        };
        let mut bits = group.load(Relaxed);
        if bits == 0 {
            bits = self.work_out(c as u32 / GROUP);
            group.store(bits, Relaxed);
        }
        bits >> (c as u32 % GROUP) & 1 == 1
    }

    #[cold]
    fn work_out(&self, group: u32) -> u32 {
        let has = |nth: &u32| char::from_u32(group * GROUP + nth).is_some_and(|c| self.has_plainly(c));
        (0..GROUP).filter(has).fold(1 << GROUP, |bits, nth| bits | 1 << nth)
    }

    fn has_plainly(&self, c: char) -> bool {
        let check = if self.is_compatible {
            is_nfkc_quick
        } else {
            is_nfc_quick
        };
        canonical_combining_class(c) == 0 && check(once(c)) == IsNormalized::Yes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_just_the_characters_that_are_not_settled() {
        for settled in [&IN_NFC, &IN_NFKC] {
            for c in '\0'..'\u{20000}' {
                let before = c as usize % 70;
                let text = format!("{}{c}", "a".repeat(before));
                let expected = (!settled.has_plainly(c)).then_some(before);
                assert_eq!(settled.first_other(&text), expected, "{c:?}");
            }
        }
    }
}
