//! The symbols that a piece of ASCII starts from: two letters as one where that is safe, and single letters elsewhere.
//!
//! If every rule that could cross either edge of two letters ranks after their own, they merge before anything can take
//! one of them, and before anything could use their product. So that merge can be made first. In prose, that is over a
//! third of all merges.

use std::hint::{black_box, select_unpredictable};
use std::mem::take;
use std::ops::Range;

use super::lockstep::{MAX_SYMBOLS, PLACES};
use super::rules::{LANES, NO_SYMBOL, Rule};
use crate::array::Array;
use crate::model::Piece;
use crate::simd::eight;
use crate::stored::{every, stored};
use crate::vocab::Vocab;

/// A *letter* is a byte of ASCII, or one of these two.
const MARK: u8 = 128;
/// Follows each piece.
const END: u8 = 129;
const LETTERS: usize = END as usize + 1;
/// The table has a row for each second letter. They are so long that two letters, read as one number, are an index.
const ROW: usize = 1 << u8::BITS;
const MARK_BYTES: &[u8] = "▁".as_bytes();
/// A word holds a rank above a symbol.
const SYMBOL_BITS: u32 = NO_SYMBOL.count_ones();
/// Stands for all ranks from here on. Two letters that merge so late are left to the usual way.
const LATE: u32 = u32::MAX >> SYMBOL_BITS;
/// Stands in the place of a pair's second letter.
const GAP: u32 = NO_SYMBOL + 1;
/// Whether a letter is in a safe pair depends on so many letters on each side of it.
const REACH: usize = 2;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Pair {
    /// The lowest rank of any rule that joins a symbol that ends in the first letter to one that starts with the second,
    /// and the symbol of the first letter.
    crossing: u32,
    /// The rank and the product of the two letters' own rule.
    merge: u32,
}

const fn word(rank: u32, symbol: u32) -> u32 {
    rank << SYMBOL_BITS | symbol
}

const NO_MERGE: u32 = word(LATE, NO_SYMBOL);
const NO_PAIR: Pair = Pair {
    crossing: NO_MERGE,
    merge: NO_MERGE,
};

pub struct AsciiStart {
    pairs: Array<Pair>,
    has_mark: bool,
}
stored!(AsciiStart { pairs, has_mark });

/// The letter that a token has at one end, if it has one. `has_mark` is about the same end.
fn letter(byte: Option<&u8>, has_mark: bool) -> Option<usize> {
    let letter = if has_mark {
        Some(&MARK)
    } else {
        byte.filter(|byte| byte.is_ascii())
    };
    letter.map(|&letter| letter.into())
}

impl AsciiStart {
    /// `tokens` holds the text of each symbol, and `symbol_of` gives the one that a character starts as wherever it stands.
    /// `None` unless every ASCII character has one.
    pub fn new(rules: &[Rule], tokens: &Vocab, symbol_of: impl Fn(char) -> Option<u32>) -> Option<Self> {
        let mut symbols = [NO_SYMBOL; LETTERS];
        // Tokens do not show where they have a letter whose symbol is spelled in another way, as a fallback byte is.
        let mut is_disguised = [false; LETTERS];
        for (letter, c) in ('\0'..='\x7F').chain(['▁']).enumerate() {
            symbols[letter] = symbol_of(c).unwrap_or(NO_SYMBOL);
            is_disguised[letter] = tokens.get(symbols[letter]) != Some(c.to_string().as_bytes());
        }
        if symbols[..MARK.into()].contains(&NO_SYMBOL) {
            return None;
        }
        let mut pairs = vec![NO_PAIR; LETTERS * ROW];
        for (second, row) in pairs.chunks_mut(ROW).enumerate() {
            for (first, pair) in row[..LETTERS].iter_mut().enumerate() {
                let is_plain = !is_disguised[first] && !is_disguised[second];
                pair.crossing = word(if is_plain { LATE } else { 0 }, symbols[first]);
            }
        }
        for rule in rules.iter().filter(|rule| rule.rank < LATE) {
            let [left, right] = [rule.left, rule.right].map(|symbol| tokens.get(symbol).unwrap_or_default());
            let first = letter(left.last(), left.ends_with(MARK_BYTES));
            let second = letter(right.first(), right.starts_with(MARK_BYTES));
            let (Some(first), Some(second)) = (first, second) else {
                continue;
            };
            let pair = &mut pairs[second * ROW + first];
            pair.crossing = pair.crossing.min(word(rule.rank, symbols[first]));
            if [symbols[first], symbols[second]] == [rule.left, rule.right] {
                pair.merge = word(rule.rank, rule.product);
            }
        }
        Some(Self {
            pairs: pairs.into(),
            has_mark: symbols[usize::from(MARK)] != NO_SYMBOL,
        })
    }

    /// Whether the table, from an image, gives only such symbols, and keeps the end of every piece.
    pub fn is_in_range(&self, is_symbol: impl Fn(u32) -> bool) -> bool {
        let (rows, []) = self.pairs.as_chunks::<ROW>() else {
            return false;
        };
        let letters = usize::from(MARK) + usize::from(self.has_mark);
        let is_row = |row: &[Pair; ROW]| {
            let is_pair = |pair: Pair| {
                is_symbol(pair.crossing & NO_SYMBOL) && (pair.merge == NO_MERGE || is_symbol(pair.merge & NO_SYMBOL))
            };
            let end = row[usize::from(END)];
            every(&row[..letters], is_pair) && end.crossing & NO_SYMBOL == NO_SYMBOL && end.merge == NO_MERGE
        };
        let never_merges = |row: &[Pair; ROW]| every(&row[..letters], |pair| pair.merge == NO_MERGE);
        rows.len() == LETTERS && rows.iter().all(is_row) && never_merges(&rows[usize::from(END)])
    }
}

/// The letters of some pieces, end to end.
#[derive(bytemuck::Zeroable)]
pub struct AsciiQueue {
    letters: [u8; PLACES + MAX_SYMBOLS],
    len: usize,
    /// The two halves of each letter's `Pair` with the next, from `REACH` on.
    crossings: [u32; PLACES + 2 * LANES],
    merges: [u32; PLACES + 2 * LANES],
    symbols: [u32; PLACES],
}

impl AsciiQueue {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds a piece's letters and `END`, and gives where the letters are. `None` unless it is ASCII, perhaps after marks.
    #[inline(always)]
    pub fn add(&mut self, ascii: &AsciiStart, mut piece: Piece) -> Option<Range<usize>> {
        let start = self.len % PLACES;
        let mut end = start;
        while ascii.has_mark
            && let Some(rest) = piece.strip_prefix(MARK_BYTES)
        {
            self.letters[end] = MARK;
            end += 1;
            piece = rest;
        }
        match piece.as_short_ascii() {
            Some(bytes) => self.letters[end..][..bytes.len()].copy_from_slice(bytes),
            None if !piece.bytes().is_ascii() => return None,
            None => self.letters[end..][..piece.bytes().len()].copy_from_slice(piece.bytes()),
        }
        end += piece.bytes().len();
        self.letters[end] = END;
        self.len = end + 1;
        Some(start..end)
    }

    /// Empties the queue, and gives a symbol for each letter. `END` has `NO_SYMBOL`, and the second letter of a pair has more
    /// than that. There is no branch, so that one piece runs on into the next.
    #[inline(always)]
    pub fn start(&mut self, ascii: &AsciiStart) -> &[u32] {
        let len = take(&mut self.len) % PLACES;
        let end = len.next_multiple_of(LANES);
        self.letters[len..][..LANES].fill(END);
        // No rule crosses the start of the first piece.
        self.crossings[..REACH].fill(NO_MERGE);
        self.merges[..REACH].fill(NO_MERGE);
        let pairs = &ascii.pairs[..LETTERS * ROW];
        // Where reads overlap, the compiler would make one and take it apart, which is slower. So it is not told that they do.
        let letters = [&self.letters, black_box(&self.letters)];
        for first in (0..end / LANES).map(|step| step * LANES) {
            for at in first..first + LANES {
                let two = letters[at % 2][at..].first_chunk().expect("letters to spare");
                let pair = pairs[usize::from(u16::from_le_bytes(*two))];
                self.crossings[REACH + at] = pair.crossing;
                self.merges[REACH + at] = pair.merge;
            }
        }
        let (crossings, merges) = black_box(([&self.crossings; REACH + 2], [&self.merges; REACH + 1]));
        let steps = self.symbols[..end].as_chunks_mut().0;
        // The last letter is `END`, which merges with nothing, so it does not matter what is read after it.
        for (symbols, first) in steps.iter_mut().zip((0..PLACES).step_by(LANES)) {
            *symbols = eight(
                #[inline(always)]
                |lane| {
                    let crossing = |nth: usize| crossings[nth][first + lane + nth];
                    let merge = |nth: usize| merges[nth][first + lane + nth];
                    let is_safe = |nth: usize| merge(nth) | NO_SYMBOL < crossing(nth - 1).min(crossing(nth + 1));
                    let own = select_unpredictable(is_safe(REACH), merge(REACH), crossing(REACH)) & NO_SYMBOL;
                    select_unpredictable(is_safe(REACH - 1), GAP, own)
                },
            );
        }
        &self.symbols[..end]
    }
}
