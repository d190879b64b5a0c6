//! Merges many short pieces in turn, one step each.
//!
//! One piece's merges are a chain of dependent loads from a table larger than the nearest caches. Here, in each round, every
//! piece makes one merge and asks for the rules of its two new pairs, so that all those loads are under way together.

use std::hint::select_unpredictable;

use super::rules::{Lookup, NO_RANK, NO_SYMBOL, key};
use crate::simd::prefetch;
use crate::split::bits;

const LANES: usize = 64;
/// The first and last lanes hold `NO_SYMBOL`, so that every symbol has two neighbours.
pub const MAX_SYMBOLS: usize = LANES - 2;
/// Enough pieces to hide the loads, and few enough to stay in the nearest cache.
const PIECES: usize = 64;
const NO_MERGE: u32 = NO_RANK * LANES as u32;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub struct Piece {
    /// The rank of merging with the next symbol, then the lane: the least key is the next merge.
    keys: [u32; LANES],
    symbols: [u32; LANES],
    products: [u32; LANES],
    alive: u64,
    least: u32,
    /// The pairs that its latest merge has made.
    awaited: [Awaited; 2],
    owner: u32,
}

/// A pair whose rule is on its way from memory.
#[derive(Clone, Copy)]
struct Awaited {
    key: u64,
    slot: u32,
    lane: u32,
}

/// It has no rule, and its place in the table stays in the nearest cache.
const NO_PAIR: Awaited = Awaited {
    key: key(NO_SYMBOL, NO_SYMBOL),
    slot: 0,
    lane: 0,
};

/// A pair to look up, and the piece and lane that its rank goes to.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Question(u64);

impl Question {
    #[inline(always)]
    fn new(piece: usize, lane: usize, left: u32, right: u32) -> Self {
        Self(key(left, right) << 16 | (piece * LANES + lane) as u64)
    }

    #[inline(always)]
    fn key(self) -> u64 {
        self.0 >> 16
    }

    #[inline(always)]
    fn place(self) -> (usize, usize) {
        (self.0 as usize / LANES % PIECES, self.0 as usize % LANES)
    }
}

impl Piece {
    /// What was given to `add` with it.
    #[inline(always)]
    pub fn owner(&self) -> usize {
        self.owner as usize
    }

    #[inline(always)]
    pub fn symbols(&self) -> impl Iterator<Item = u32> {
        let lanes = self.alive & !1 & !(1 << self.alive.ilog2());
        bits(lanes).map(|lane| self.symbols[lane])
    }

    /// Each symbol, and where it ends among the first ones.
    #[inline(always)]
    pub fn parts(&self) -> impl Iterator<Item = (u32, usize)> {
        self.symbols().zip(bits(self.alive >> 1 & !1))
    }

    /// Takes in the awaited rules, and finds the key of the next merge.
    #[inline(always)]
    fn find_least<const DIRECT: bool>(&mut self, rules: Lookup) {
        // Before the new keys are written, since a wide read would wait for those writes. Their lanes hold `NO_MERGE`.
        let mut least = self.keys.iter().fold(NO_MERGE, |least, &key| least.min(key));
        for Awaited { key, slot, lane } in self.awaited {
            let [rank, product] = rules.outcome::<DIRECT>(key, *rules.entry(slot));
            let key = rank * LANES as u32 + lane;
            self.keys[lane as usize % LANES] = key;
            if !DIRECT {
                self.products[lane as usize % LANES] = product;
            }
            least = select_unpredictable(key < least, key, least);
        }
        self.least = least;
    }

    /// Makes the next merge, and asks for the rules of the new pairs.
    #[inline(always)]
    fn merge_least<const DIRECT: bool>(&mut self, rules: Lookup) {
        let least = self.least;
        let lane = least as usize % LANES;
        let product = if DIRECT {
            least / LANES as u32
        } else {
            self.products[lane]
        };
        let above = self.alive & !1 << lane;
        let absorbed = above.trailing_zeros() as usize % LANES;
        let right = (above & above.wrapping_sub(1)).trailing_zeros() as usize % LANES;
        let left = (self.alive & !(u64::MAX << lane) | 1).ilog2() as usize;
        let before = self.symbols[left];
        let after = self.symbols[right];
        self.alive &= !(1 << absorbed);
        self.keys[left] = NO_MERGE;
        self.keys[lane] = NO_MERGE;
        self.keys[absorbed] = NO_MERGE;
        self.symbols[lane] = product;
        let ask = |lane: usize, key: u64, is_pair: bool| {
            let key = select_unpredictable(is_pair, key, NO_PAIR.key);
            let slot = rules.find(key);
            prefetch(rules.entry(slot));
            let lane = lane as u32;
            Awaited { key, slot, lane }
        };
        self.awaited = [
            ask(left, key(before, product), left != 0),
            ask(lane, key(product, after), after != NO_SYMBOL),
        ];
    }
}

/// The 128 of ASCII, and then the mark for a space.
const LETTERS: usize = 129;
const MARK: usize = LETTERS - 1;

/// The symbol of each of the `LETTERS`, and the key and product of each pair of them.
#[derive(bytemuck::Zeroable)]
pub struct AsciiStart {
    symbols: [u32; LETTERS],
    keys: [u32; LETTERS * LETTERS],
    products: [u32; LETTERS * LETTERS],
}

impl AsciiStart {
    /// `None` unless every ASCII character has a symbol. The mark may lack one.
    pub fn new(rules: Lookup, symbol_of: impl Fn(char) -> Option<u32>) -> Option<Box<Self>> {
        let mut start: Box<Self> = bytemuck::zeroed_box();
        for (symbol, byte) in start.symbols.iter_mut().zip(0..128) {
            *symbol = symbol_of(byte.into()).filter(|&symbol| symbol != NO_SYMBOL)?;
        }
        start.symbols[MARK] = symbol_of('▁').unwrap_or(NO_SYMBOL);
        for pair in 0..LETTERS * LETTERS {
            let rule = rules.get(start.symbols[pair / LETTERS], start.symbols[pair % LETTERS]);
            let [rank, product] = rule.unwrap_or([NO_RANK; 2]);
            start.keys[pair] = rank * LANES as u32;
            start.products[pair] = product;
        }
        Some(start)
    }
}

pub struct Lockstep {
    pieces: Box<[Piece; PIECES]>,
    count: usize,
    questions: Box<[Question; PIECES * LANES]>,
    asked: usize,
    /// Where the answers to the latest questions are. On the stack, it would be zeroed in every round.
    slots: [u32; 2 * PIECES],
}

impl Default for Lockstep {
    fn default() -> Self {
        let lanes = [NO_SYMBOL; LANES];
        let piece = Piece {
            keys: lanes,
            symbols: lanes,
            products: lanes,
            alive: 0,
            least: 0,
            awaited: [NO_PAIR; 2],
            owner: 0,
        };
        Self {
            pieces: Box::new([piece; PIECES]),
            count: 0,
            questions: bytemuck::zeroed_box(),
            asked: 0,
            slots: [0; _],
        }
    }
}

impl Lockstep {
    pub const CAPACITY: usize = PIECES;

    pub fn is_full(&self) -> bool {
        self.count == PIECES
    }

    /// Makes room for a piece of `len` symbols, and gives its index.
    #[inline(always)]
    fn next_piece(&mut self, len: usize, owner: usize) -> usize {
        let piece = &mut self.pieces[self.count % PIECES];
        piece.keys = [NO_MERGE; LANES];
        piece.alive = u64::MAX >> (MAX_SYMBOLS - len);
        piece.awaited = [NO_PAIR; 2];
        piece.owner = owner as u32;
        piece.symbols[(len + 1) % LANES] = NO_SYMBOL;
        self.count += 1;
        (self.count - 1) % PIECES
    }

    /// Queues up to `MAX_SYMBOLS` symbols.
    #[inline(always)]
    pub fn add(&mut self, symbols: &[u32], owner: usize) {
        let index = self.next_piece(symbols.len(), owner);
        let Some((&(mut previous), rest)) = symbols.split_first() else {
            return;
        };
        let kept = &mut self.pieces[index].symbols;
        kept[1] = previous;
        let slots = kept[2..].iter_mut().zip(&mut self.questions[self.asked..]);
        for (nth, (&symbol, (kept, question))) in rest.iter().zip(slots).enumerate() {
            *kept = symbol;
            *question = Question::new(index, nth + 1, previous, symbol);
            previous = symbol;
        }
        self.asked += rest.len();
    }

    /// `add` for ASCII text, perhaps after marks, whose first pairs need no search. Gives false, and queues nothing, for
    /// any other.
    #[inline(always)]
    pub fn add_ascii<const DIRECT: bool>(&mut self, ascii: &AsciiStart, mut text: &[u8], owner: usize) -> bool {
        if text.len() > MAX_SYMBOLS || text.last().is_none_or(|byte| !byte.is_ascii()) {
            return false;
        }
        let mut marks = 0;
        while ascii.symbols[MARK] != NO_SYMBOL
            && let Some(rest) = text.strip_prefix("▁".as_bytes())
        {
            text = rest;
            marks += 1;
        }
        let index = self.next_piece(marks + text.len(), owner);
        let piece = &mut self.pieces[index];
        let mut previous = 0;
        let mut put = |lane: usize, letter: usize| {
            let pair = previous * LETTERS + letter;
            piece.symbols[(lane + 1) % LANES] = ascii.symbols[letter];
            piece.keys[lane % LANES] = ascii.keys[pair] + lane as u32;
            if !DIRECT {
                piece.products[lane % LANES] = ascii.products[pair];
            }
            previous = letter;
        };
        for lane in 0..marks {
            put(lane, MARK);
        }
        let mut all_bits = 0;
        for (&byte, lane) in text.iter().zip(marks..) {
            put(lane, usize::from(byte % 128));
            all_bits |= byte;
        }
        piece.keys[0] = NO_MERGE;
        // Gives the room back if some byte was not ASCII.
        self.count -= usize::from(!all_bits.is_ascii());
        all_bits.is_ascii()
    }

    /// Looks up the first pairs of all pieces.
    #[inline(always)]
    fn answer<const DIRECT: bool>(&mut self, rules: Lookup) {
        let questions = &mut *self.questions;
        let mut kept = 0;
        for nth in 0..std::mem::take(&mut self.asked) {
            let question = questions[nth % questions.len()];
            questions[kept % questions.len()] = question;
            kept += usize::from(rules.may_have(question.key()));
        }
        let slots = &mut self.slots;
        for questions in questions[..kept].chunks(slots.len()) {
            for (slot, question) in slots.iter_mut().zip(questions) {
                *slot = rules.find(question.key());
                prefetch(rules.entry(*slot));
            }
            for (slot, question) in slots.iter().zip(questions) {
                let [rank, product] = rules.outcome::<DIRECT>(question.key(), *rules.entry(*slot));
                let (piece, lane) = question.place();
                self.pieces[piece].keys[lane] = rank * LANES as u32 + lane as u32;
                if !DIRECT {
                    self.pieces[piece].products[lane] = product;
                }
            }
        }
    }

    /// Merges all that is queued.
    #[inline(always)]
    pub fn merge<const DIRECT: bool>(&mut self, rules: Lookup) {
        self.answer::<DIRECT>(rules);
        let pieces = &mut *self.pieces;
        let mut active: [u8; PIECES] = std::array::from_fn(|piece| piece as u8);
        let mut remaining = self.count;
        while remaining > 0 {
            // Keeps the pieces that have a merge left.
            let candidates = std::mem::take(&mut remaining);
            for place in 0..candidates {
                let index = active[place % PIECES];
                let piece = &mut pieces[usize::from(index) % PIECES];
                piece.find_least::<DIRECT>(rules);
                active[remaining % PIECES] = index;
                remaining += usize::from(piece.least < NO_MERGE);
            }
            for &index in &active[..remaining] {
                pieces[usize::from(index) % PIECES].merge_least::<DIRECT>(rules);
            }
        }
    }

    /// Empties the queue, and gives its pieces in order.
    #[inline(always)]
    pub fn drain(&mut self) -> &[Piece] {
        &self.pieces[..std::mem::take(&mut self.count)]
    }
}
