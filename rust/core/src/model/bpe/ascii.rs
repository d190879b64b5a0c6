//! The symbols that a piece of ASCII starts from: two letters as one where that is safe, and single letters elsewhere.
//!
//! If every rule that could cross either edge of two letters ranks after their own, they merge before anything can take
//! one of them, and before anything could use their product. So that merge can be made first. In prose, that is over a
//! third of all merges.

use std::hint::select_unpredictable;

use super::rules::{NO_SYMBOL, Rule};
use crate::array::Array;
use crate::model::Piece;
use crate::stored::{every, stored};
use crate::vocab::Vocab;

/// A *letter* is a byte of ASCII, or one of these two.
const MARK: u8 = 128;
/// Follows each piece.
const END: u8 = 129;
const LETTERS: usize = END as usize + 1;
const MARK_BYTES: &[u8] = "▁".as_bytes();
/// A word holds a rank above a symbol.
const SYMBOL_BITS: u32 = NO_SYMBOL.count_ones();
/// Stands for all ranks from here on. Two letters that merge so late are left to the usual way.
const LATE: u32 = u32::MAX >> SYMBOL_BITS;
/// A piece of up to this many bytes is copied in one step.
const SHORT: usize = 16;
/// Whether a letter starts a safe pair depends on so many letters after it.
const LOOKAHEAD: usize = 2;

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
        let mut pairs = Vec::with_capacity(LETTERS * LETTERS);
        for first in 0..LETTERS {
            pairs.extend((0..LETTERS).map(|second| {
                let rank = if is_disguised[first] || is_disguised[second] {
                    0
                } else {
                    LATE
                };
                Pair {
                    crossing: word(rank, symbols[first]),
                    merge: NO_MERGE,
                }
            }));
        }
        for rule in rules.iter().filter(|rule| rule.rank < LATE) {
            let [left, right] = [rule.left, rule.right].map(|symbol| tokens.get(symbol).unwrap_or_default());
            let first = letter(left.last(), left.ends_with(MARK_BYTES));
            let second = letter(right.first(), right.starts_with(MARK_BYTES));
            let (Some(first), Some(second)) = (first, second) else {
                continue;
            };
            let pair = &mut pairs[first * LETTERS + second];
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
        let (rows, []) = self.pairs.as_chunks::<LETTERS>() else {
            return false;
        };
        let is_row = |(row, first): (&[Pair; LETTERS], u8)| {
            let symbol = row[0].crossing & NO_SYMBOL;
            let is_letter = first < MARK || first == MARK && self.has_mark;
            let is_pair = |pair: Pair| {
                let may_merge = || is_letter && is_symbol(pair.merge & NO_SYMBOL);
                pair.crossing & NO_SYMBOL == symbol && (pair.merge == NO_MERGE || may_merge())
            };
            let has_its_symbol = if is_letter {
                is_symbol(symbol)
            } else {
                symbol == NO_SYMBOL
            };
            has_its_symbol && every(row, is_pair) && row[usize::from(END)].merge == NO_MERGE
        };
        rows.len() == LETTERS && rows.iter().zip(0..=END).all(is_row)
    }

    /// Writes a piece's letters and `END` to the start of `out`, and counts them. `None` unless it is ASCII, perhaps after
    /// marks. `out` has room for `SHORT` bytes more than the piece.
    #[inline(always)]
    pub fn spell(&self, mut piece: Piece, out: &mut [u8]) -> Option<usize> {
        let mut marks = 0;
        while self.has_mark
            && let Some(rest) = piece.strip_prefix(MARK_BYTES)
        {
            out[marks] = MARK;
            marks += 1;
            piece = rest;
        }
        let len = piece.bytes().len();
        let is_ascii = match piece.and_after().first_chunk::<SHORT>() {
            Some(bytes) if len <= SHORT => {
                out[marks..][..SHORT].copy_from_slice(bytes);
                let high_bits = u128::from_le_bytes(*bytes) & u128::from_le_bytes([0x80; SHORT]);
                high_bits.trailing_zeros() as usize >= 8 * len
            }
            _ if !piece.bytes().is_ascii() => false,
            _ => {
                out[marks..][..len].copy_from_slice(piece.bytes());
                true
            }
        };
        out[marks + len] = END;
        is_ascii.then_some(marks + len + 1)
    }

    /// Gives `put` a symbol for each of the `len` letters that `spell` wrote, and whether it is to be kept. The second letter
    /// of a pair is not. There is no branch, so that one piece runs on into the next.
    #[inline(always)]
    pub fn start(&self, letters: &mut [u8], len: usize, mut put: impl FnMut(u32, bool)) {
        letters[len..][..LOOKAHEAD].fill(END);
        let &[first, mut last, ref rest @ ..] = &letters[..len + LOOKAHEAD] else {
            return;
        };
        let pairs = &self.pairs[..LETTERS * LETTERS];
        let pair_of = |first: u8, second: u8| pairs[usize::from(first) * LETTERS + usize::from(second)];
        let mut pair = pair_of(first, last);
        let mut crossing_before = u32::MAX;
        let mut is_kept = true;
        for &letter in rest {
            let next = pair_of(last, letter);
            let is_safe = pair.merge | NO_SYMBOL < crossing_before.min(next.crossing);
            put(
                select_unpredictable(is_safe, pair.merge, pair.crossing) & NO_SYMBOL,
                is_kept,
            );
            is_kept = !is_safe;
            crossing_before = pair.crossing;
            pair = next;
            last = letter;
        }
    }
}
