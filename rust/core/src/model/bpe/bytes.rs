//! The symbols that a byte-level piece starts from: whole characters where that is safe, and bytes elsewhere.
//!
//! The bytes of a character merge among themselves in a fixed order. If no rule can cross the character's edges at a
//! rank up to the highest of those merges, they all happen before any merge with the text around it, and so can
//! be done first. Whether a rule can cross depends on the neighbouring bytes, so each character has two sets of
//! neighbours beside which it must start from bytes.

use foldhash::{HashMap, HashMapExt};

use super::rules::{Lookup, NO_SYMBOL, Rule};
use crate::array::Array;
use crate::stored::{every, stored};
use crate::table::Table;
use crate::vocab::Vocab;

/// The characters that are merged ahead: the basic plane, and after it the block from `EMOJI` on.
const CHARACTERS: usize = BASIC + (1 << 12);
const BASIC: usize = 1 << 16;
const EMOJI: usize = 0x1_F000;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Character {
    /// The second is `NO_SYMBOL` if the character is one token.
    symbols: [u32; 2],
    /// Sets of neighbours, as `NEIGHBOUR` bits, beside which the symbols may not hold.
    not_after: u32,
    not_before: u32,
}

const ALWAYS_FROM_BYTES: Character = Character {
    symbols: [0; 2],
    not_after: u32::MAX,
    not_before: u32::MAX,
};

/// Bytes share bits, which can only make a character start from bytes needlessly.
const NEIGHBOUR: [u32; 256] = {
    let mut bits = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let bit = match byte {
            0x20 => 1,
            ..0x80 => 2,
            _ => 3 + byte % 29,
        };
        bits[byte] = 1 << bit;
        byte += 1;
    }
    bits
};
/// The neighbour at either end of a piece.
const EDGE: u32 = 1;

pub struct ByteStart {
    /// `NO_SYMBOL` for a byte that the model drops.
    pub(super) symbols: [u32; 256],
    characters: Array<Character>,
    drops_bytes: bool,
}
stored!(ByteStart {
    symbols,
    characters,
    drops_bytes
});

fn is_continuation(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// What decides whether a symbol's rules can cross a character's edge.
#[derive(Clone, Copy)]
struct Ends {
    first: u8,
    last: u8,
    /// It may lie within one character that is merged ahead.
    is_short: bool,
}

impl Ends {
    fn of(token: &[u8]) -> Option<Self> {
        Some(Self {
            first: *token.first()?,
            last: *token.last()?,
            is_short: token.len() <= 4,
        })
    }
}

/// For each symbol, the rules that could take it across one edge of a character: rank, and the neighbours that this
/// rule or a lower one needs.
struct Crossings(HashMap<u32, Vec<(u32, u32)>>);

impl Crossings {
    fn new(mut rules: Vec<(u32, u32, u8)>) -> Self {
        rules.sort_unstable_by_key(|&(symbol, rank, _)| u64::from(symbol) << 32 | u64::from(rank));
        let mut by_symbol: HashMap<u32, Vec<(u32, u32)>> = HashMap::new();
        for (symbol, rank, neighbour) in rules {
            let list = by_symbol.entry(symbol).or_default();
            let of_lower_ranks = list.last().map_or(0, |last| last.1);
            list.push((rank, of_lower_ranks | NEIGHBOUR[usize::from(neighbour)]));
        }
        Self(by_symbol)
    }

    fn up_to(&self, symbol: u32, rank: u32) -> u32 {
        let list = self.0.get(&symbol).map_or(&[][..], Vec::as_slice);
        list[..list.partition_point(|entry| entry.0 <= rank)]
            .last()
            .map_or(0, |entry| entry.1)
    }
}

impl ByteStart {
    /// `tokens` holds raw bytes. A symbol past its end stands for a byte that has no token. `list` has the
    /// same pairs as `rules`.
    pub fn new(symbols: [u32; 256], list: &[Rule], rules: Lookup, tokens: &Vocab) -> Self {
        // Unlike the tokens, this table stays in the processor's cache.
        let of_tokens = (0..tokens.end()).map(|index| Ends::of(tokens.get(index)?));
        let ends = Vec::from_iter(of_tokens.chain((0..=255).map(|byte| Ends::of(&[byte]))));
        let mut leftward = Vec::new();
        let mut rightward = Vec::new();
        for rule in list {
            let [Some(left), Some(right)] = [rule.left, rule.right].map(|part| ends[part as usize]) else {
                continue;
            };
            // The table may number the ranks in another way than the list.
            let rank = || rules.outcome_of(rule.left, rule.right)[0];
            if right.is_short & (right.first >= 0xC0) {
                leftward.push((rule.right, rank(), left.last));
            }
            if left.is_short & is_continuation(left.last) & !is_continuation(right.first) {
                rightward.push((rule.left, rank(), right.first));
            }
        }
        let crossings = [leftward, rightward].map(Crossings::new);
        let mut characters = Table::<Character>::zeroed(CHARACTERS);
        characters.fill(ALWAYS_FROM_BYTES);
        for (c, entry) in (0..BASIC).chain(EMOJI..).zip(characters.iter_mut()).skip(0x80) {
            let Some(c) = char::from_u32(c as u32) else { continue };
            let mut parts = [NO_SYMBOL; 4];
            for (part, byte) in parts.iter_mut().zip(c.encode_utf8(&mut [0; 4]).bytes()) {
                *part = symbols[usize::from(byte)];
            }
            if let Some(character) = merge_alone(&mut parts[..c.len_utf8()], rules, &crossings) {
                *entry = character;
            }
        }
        Self {
            symbols,
            characters: characters.into(),
            drops_bytes: symbols.contains(&NO_SYMBOL),
        }
    }

    /// Whether the tables, from an image, give only such symbols.
    pub fn is_in_range(&self, is_symbol: impl Fn(u32) -> bool) -> bool {
        let is_character =
            |Character {
                 symbols: [first, second],
                 ..
             }| { is_symbol(first) && (second == NO_SYMBOL || is_symbol(second)) };
        every(&self.symbols, &is_symbol) && self.characters.len() == CHARACTERS && every(&self.characters, is_character)
    }

    pub fn lone_symbol(&self, c: char) -> Option<u32> {
        c.is_ascii().then(|| self.symbols[c as usize])
    }

    /// One symbol for each byte that the model keeps. The piece need not be UTF-8.
    pub fn plain(&self, piece: &[u8]) -> impl Iterator<Item = u32> {
        piece
            .iter()
            .map(|&byte| self.symbols[usize::from(byte)])
            .filter(|&symbol| symbol != NO_SYMBOL)
    }

    /// Writes the symbols for UTF-8 text to the start of `out`, which is at least as long, and counts them.
    #[inline(never)]
    pub fn start(&self, piece: &[u8], mut out: &mut [u32]) -> usize {
        if self.drops_bytes && self.plain(piece).count() < piece.len() {
            let mut count = 0;
            for symbol in self.plain(piece) {
                out[count] = symbol;
                count += 1;
            }
            return count;
        }
        let characters: &[Character; CHARACTERS] = self.characters.first_chunk().expect("one for each");
        let room = out.len();
        let mut rest = piece;
        let mut before = EDGE;
        loop {
            // A run of characters of three bytes has a tighter loop.
            while let Some(&[a @ 0xE0..0xF0, b, c, _]) = rest.first_chunk() {
                let character = &characters[usize::from(low_bits([a, b, c], 0xE0))];
                rest = &rest[3..];
                out = self.put_character(character, [a, b, c], before, rest, out);
                before = NEIGHBOUR[usize::from(c)];
            }
            let (last, after) = match *rest {
                [a @ 0xE0..0xF0, b, c, ref after @ ..] => {
                    let character = &characters[usize::from(low_bits([a, b, c], 0xE0))];
                    out = self.put_character(character, [a, b, c], before, after, out);
                    (c, after)
                }
                [] => return room - out.len(),
                [a @ 0xC0..0xE0, b, ref after @ ..] => {
                    let character = &characters[usize::from(low_bits([a, b], 0xC0))];
                    out = self.put_character(character, [a, b], before, after, out);
                    (b, after)
                }
                [a @ 0xF0, b @ 0x9F, c, d, ref after @ ..] => {
                    let character = &characters[BASIC + usize::from(low_bits([c, d], 0x80))];
                    out = self.put_character(character, [a, b, c, d], before, after, out);
                    (d, after)
                }
                [byte, ref after @ ..] => {
                    out[0] = self.symbols[usize::from(byte)];
                    out = &mut out[1..];
                    (byte, after)
                }
            };
            before = NEIGHBOUR[usize::from(last)];
            rest = after;
        }
    }

    /// Writes the symbols of a character if they hold there, and else those of its bytes. Gives the rest of `out`.
    #[inline(always)]
    fn put_character<'o, const LEN: usize>(
        &self,
        character: &Character,
        bytes: [u8; LEN],
        before: u32,
        after: &[u8],
        out: &'o mut [u32],
    ) -> &'o mut [u32] {
        let after = after.first().map_or(EDGE, |&byte| NEIGHBOUR[usize::from(byte)]);
        let room = &mut out[..LEN];
        if before & character.not_after | after & character.not_before == 0 {
            room[..2].copy_from_slice(&character.symbols);
            return &mut out[1 + usize::from(character.symbols[1] < NO_SYMBOL)..];
        }
        room.copy_from_slice(&bytes.map(|byte| self.symbols[usize::from(byte)]));
        &mut out[LEN..]
    }
}

/// The number that some bytes of UTF-8 spell. `tag` is the fixed bits of the first.
#[inline(always)]
fn low_bits<const LEN: usize>(bytes: [u8; LEN], tag: u8) -> u16 {
    let join = |number: u16, byte: u8| (number << 6).wrapping_add(byte.into());
    // The tags are taken off together, at the end.
    let tags = [0x80; LEN][1..].iter().copied().fold(tag.into(), join);
    bytes.into_iter().fold(0, join).wrapping_sub(tags)
}

/// Merges the bytes of one character. `None` if none of them merge, or more than two symbols are left.
fn merge_alone(mut parts: &mut [u32], rules: Lookup, [leftward, rightward]: &[Crossings; 2]) -> Option<Character> {
    let mut edges = [(parts[0], parts[parts.len() - 1]); 4];
    let mut steps = 0;
    let mut highest = 0;
    loop {
        let merges = (1..parts.len()).filter_map(|at| rules.get(parts[at - 1], parts[at]).map(|found| (found, at)));
        let Some(([rank, product], at)) = merges.min_by_key(|&([rank, _], at)| (rank, at)) else {
            break;
        };
        parts[at - 1] = product;
        parts.copy_within(at + 1.., at);
        parts = parts.split_last_mut()?.1;
        steps += 1;
        highest = highest.max(rank);
        edges[steps] = (parts[0], parts[parts.len() - 1]);
    }
    (steps > 0 && parts.len() <= 2).then(|| Character {
        symbols: [parts[0], parts.get(1).copied().unwrap_or(NO_SYMBOL)],
        not_after: edges[..=steps]
            .iter()
            .fold(0, |set, edge| set | leftward.up_to(edge.0, highest)),
        not_before: edges[..=steps]
            .iter()
            .fold(0, |set, edge| set | rightward.up_to(edge.1, highest)),
    })
}
