//! Merges many short pieces in turn, one step each.
//!
//! One piece's merges are a chain of dependent loads from a table larger than the nearest caches. Here, in each round, every
//! piece makes one merge, and all the new pairs are looked up together.
//!
//! The pieces' symbols lie end to end, with `NO_SYMBOL` between them. So most loops run over all pieces at once, and none
//! ends at one piece's length, which would be mispredicted.

use std::mem::take;
use std::ops::Range;

use super::ascii::{AsciiQueue, AsciiStart};
use super::rules::{LANES, Lookup, NO_RANK, NO_SYMBOL};
use super::squeeze::Squeeze;
use crate::model::{Piece, Resolved};
use crate::simd::{Simd, dispatch, eight};

/// A *place* holds one of the first symbols. A rank and a place fill a word.
pub const PLACES: usize = 1 << NO_RANK.leading_zeros();
/// Loops over all places take `LANES` at each step. What they work out past the last place is never used.
pub const STEPS: usize = PLACES / LANES;
pub const MAX_SYMBOLS: usize = 64;
/// `ByteStart` needs a word for each byte, and a symbol is often three.
pub const ROOM: usize = 3 * MAX_SYMBOLS;
/// Most pieces have no more symbols than this, and then fewer keys are searched.
const FEW_SYMBOLS: usize = 16;
/// Each takes two places or more.
const PIECES: usize = PLACES / 2;
/// For so few pieces, to look up each pair by itself is quicker.
const FEW_PIECES: usize = 4;
const NO_MERGE: u32 = NO_RANK * PLACES as u32;

/// From `MAX_SYMBOLS - len` on, it leaves `len` keys as they are, and hides those of the next pieces.
static HIDING: [u32; 2 * MAX_SYMBOLS] = {
    let mut masks = [0; _];
    let mut at = MAX_SYMBOLS;
    while at < masks.len() {
        masks[at] = u32::MAX;
        at += 1;
    }
    masks
};

/// Counts from -1 on. It is copied to link the places.
static STEP_BY_ONE: [u16; PLACES + 2] = {
    let mut places = [0; _];
    let mut at = 0;
    while at < places.len() {
        places[at] = (at as u16).wrapping_sub(1);
        at += 1;
    }
    places
};

/// The two pairs that each active piece's latest merge has made.
#[derive(bytemuck::Zeroable)]
#[repr(C, align(32))]
struct NewPairs {
    lefts: [u32; PLACES],
    rights: [u32; PLACES],
    values: [u32; PLACES],
    /// Of the left symbols.
    places: [u32; PLACES],
}

/// A piece that may have a merge left.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Active {
    span: Span,
    least: u32,
}

/// The places of one piece's symbols.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(align(4))]
struct Span {
    start: u16,
    len: u16,
}

impl Span {
    #[inline(always)]
    fn places(self) -> Range<usize> {
        let start = usize::from(self.start) % PLACES;
        start..start + usize::from(self.len)
    }

    #[inline(always)]
    fn end(self) -> usize {
        usize::from(self.start) + usize::from(self.len)
    }
}

/// A piece in the queue, and the number that the caller knows it by.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Queued {
    span: Span,
    owner: u32,
}

impl Queued {
    #[inline(always)]
    fn new(places: Range<usize>, owner: usize) -> Self {
        let span = Span {
            start: places.start as u16,
            len: (places.end - places.start) as u16,
        };
        let owner = owner as u32;
        Self { span, owner }
    }
}

#[derive(bytemuck::Zeroable)]
#[repr(C, align(64))]
pub struct Lockstep {
    /// The rank of merging with the next symbol, then the place: a piece's least key is its next merge.
    keys: [u32; PLACES + MAX_SYMBOLS],
    /// The first place is before all pieces. A symbol that has merged into the one before it leaves `NO_SYMBOL`.
    symbols: [u32; PLACES + ROOM],
    /// Of each key's merge, unless the rules are direct. In the end, the symbols that are left.
    products: [u32; PLACES + ROOM],
    /// The neighbours of a place that has a symbol.
    next: [u16; PLACES],
    previous: [u16; PLACES],
    /// The last place in use.
    last: usize,
    new_pairs: NewPairs,
    /// For `Lookup::values`.
    entries: [[u64; LANES]; STEPS],
    active: [Active; PIECES],
    pieces: [Queued; PIECES],
    count: usize,
    /// The pieces of ASCII get their symbols together, after all the others. Until then their spans are in `letters`.
    ascii_pieces: [Queued; PIECES],
    ascii_count: usize,
    letters: AsciiQueue,
    squeeze: Squeeze,
}

impl Lockstep {
    pub fn new() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    /// There may be no room for one more piece.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.last + self.letters.len() + MAX_SYMBOLS + 1 >= PLACES
    }

    /// Queues from one to `MAX_SYMBOLS` symbols. `owner` fits 32 bits.
    #[inline(always)]
    pub fn add(&mut self, symbols: &[u32], owner: usize) {
        self.room()[..symbols.len()].copy_from_slice(symbols);
        self.add_from_room(symbols.len(), owner);
    }

    /// Where the next piece's symbols go.
    #[inline(always)]
    pub fn room(&mut self) -> &mut [u32; ROOM] {
        self.symbols[(self.last + 1) % PLACES..]
            .first_chunk_mut()
            .expect("room to spare")
    }

    /// `add`, for so many symbols that are in the `room`.
    #[inline(always)]
    pub fn add_from_room(&mut self, count: usize, owner: usize) {
        let start = self.last + 1;
        self.last = start + count;
        self.symbols[self.last] = NO_SYMBOL;
        self.pieces[self.count % PIECES] = Queued::new(start..self.last, owner);
        self.count += 1;
    }

    /// `add` for ASCII text, perhaps after marks. Gives false, and queues nothing, for any other.
    #[inline(always)]
    pub fn add_ascii(&mut self, ascii: &AsciiStart, piece: Piece, owner: usize) -> bool {
        // The last byte is a quick test for most other text.
        if piece.bytes().len() > MAX_SYMBOLS || !piece.bytes().last().is_some_and(u8::is_ascii) {
            return false;
        }
        let Some(letters) = self.letters.add(ascii, piece) else {
            return false;
        };
        self.ascii_pieces[self.ascii_count % PIECES] = Queued::new(letters, owner);
        self.ascii_count += 1;
        true
    }

    /// Gives the pieces of `add_ascii` their symbols.
    #[inline(always)]
    fn start_ascii(&mut self, simd: impl Simd, ascii: &AsciiStart) {
        let symbols = self.letters.start(ascii);
        (self.squeeze).run(simd, symbols, NO_SYMBOL + 1, &mut self.symbols, self.last + 1);
        let ascii_pieces = &self.ascii_pieces[..take(&mut self.ascii_count)];
        let mut last = self.last;
        for (queued, piece) in self.pieces[self.count..].iter_mut().zip(ascii_pieces) {
            let start = last + 1;
            last = self.squeeze.moved(piece.span.end());
            *queued = Queued::new(start..last, piece.owner as usize);
        }
        self.last = last;
        self.count += ascii_pieces.len();
    }

    /// Merges all that is queued, and empties the queue. Puts each piece's symbols in the place of `out` that is its owner's.
    #[inline(never)]
    pub fn merge_into(&mut self, rules: &Lookup, ascii: Option<&AsciiStart>, out: &mut Resolved) {
        dispatch!(|simd| self.start_and_merge(simd, rules, ascii, out));
    }

    #[inline(always)]
    fn start_and_merge(&mut self, simd: impl Simd, rules: &Lookup, ascii: Option<&AsciiStart>, out: &mut Resolved) {
        if let Some(ascii) = ascii.filter(|_| self.ascii_count > 0) {
            self.start_ascii(simd, ascii);
        }
        self.merge_all(rules);
        self.drain_into(simd, out);
    }

    /// Merges all that is queued, none of which came by `add_ascii`. `drain` gives the results.
    pub fn merge(&mut self, rules: &Lookup) {
        dispatch!(|_simd| self.merge_all(rules));
    }

    #[inline(always)]
    fn merge_all(&mut self, rules: &Lookup) {
        if rules.is_direct() {
            self.merge_by_rounds::<true>(rules);
        } else {
            self.merge_by_rounds::<false>(rules);
        }
    }

    #[inline(always)]
    fn merge_by_rounds<const DIRECT: bool>(&mut self, rules: &Lookup) {
        let mut active = self.count.min(PIECES);
        let mut with_many = 0;
        for (active, &Queued { span, .. }) in self.active.iter_mut().zip(&self.pieces[..active]) {
            active.span = span;
            with_many += usize::from(usize::from(span.len) > FEW_SYMBOLS);
        }
        // Where both kinds are common, to tell them apart would be mispredicted.
        let few = if 8 * with_many < active { FEW_SYMBOLS } else { 0 };
        self.look_up_first_pairs::<DIRECT>(rules);
        active = self.find_least::<DIRECT, 0>(active, few, rules);
        while active > 0 {
            self.merge_least::<DIRECT>(active);
            self.look_up_new_pairs(active, rules);
            active = self.find_least::<DIRECT, 2>(active, few, rules);
        }
    }

    /// Those that have a place in use.
    #[inline(always)]
    fn steps(&self) -> usize {
        self.last % PLACES / LANES + 1
    }

    /// Makes each place the neighbour of the next, and gives it its key.
    #[inline(always)]
    fn look_up_first_pairs<const DIRECT: bool>(&mut self, rules: &Lookup) {
        self.symbols[0] = NO_SYMBOL;
        let steps = self.steps();
        let keys = &mut self.keys.as_chunks_mut().0[..steps];
        let pairs = [self.symbols.as_chunks().0, self.symbols[1..].as_chunks().0];
        rules.values(pairs, &mut self.entries, keys);
        for (keys, first) in keys.iter_mut().zip((0..PLACES).step_by(LANES)) {
            let outcomes = eight(
                #[inline(always)]
                |lane| rules.outcome::<DIRECT>(keys[lane]),
            );
            *keys = eight(
                #[inline(always)]
                |lane| outcomes[lane][0] * PLACES as u32 + u32::from(STEP_BY_ONE[1 + first + lane]),
            );
            if !DIRECT {
                self.products[first..][..LANES].copy_from_slice(&eight(|lane| outcomes[lane][1]));
            }
            self.next[first..][..LANES].copy_from_slice(&STEP_BY_ONE[2 + first..][..LANES]);
            self.previous[first..][..LANES].copy_from_slice(&STEP_BY_ONE[first..][..LANES]);
        }
    }

    #[inline(always)]
    fn look_up_new_pairs(&mut self, active: usize, rules: &Lookup) {
        let NewPairs {
            lefts, rights, values, ..
        } = &mut self.new_pairs;
        if active > FEW_PIECES {
            let values = &mut values.as_chunks_mut().0[..(2 * active).div_ceil(LANES)];
            return rules.values([lefts.as_chunks().0, rights.as_chunks().0], &mut self.entries, values);
        }
        for nth in 0..active {
            for pair in [2 * nth, 2 * nth + 1] {
                values[pair] = rules.value(lefts[pair], rights[pair]);
            }
        }
    }

    /// Writes the key of a new pair, and gives it.
    #[inline(always)]
    fn take_in<const DIRECT: bool>(&mut self, pair: usize, rules: &Lookup) -> u32 {
        let [rank, product] = rules.outcome::<DIRECT>(self.new_pairs.values[pair]);
        let place = self.new_pairs.places[pair] % PLACES as u32;
        let key = rank * PLACES as u32 + place;
        self.keys[place as usize] = key;
        if !DIRECT {
            self.products[place as usize] = product;
        }
        key
    }

    /// Takes in each active piece's `NEW` pairs, and finds its next merge. Keeps and counts the pieces that have one.
    #[inline(always)]
    fn find_least<const DIRECT: bool, const NEW: usize>(&mut self, active: usize, few: usize, rules: &Lookup) -> usize {
        let mut kept = 0;
        for nth in 0..active.min(PIECES) {
            let span = self.active[nth].span;
            // Before the new keys are written, since a wide read would wait for those writes. Their places hold `NO_MERGE`.
            let mut least = if usize::from(span.len) <= few {
                self.least_of::<FEW_SYMBOLS>(span)
            } else {
                self.least_of::<MAX_SYMBOLS>(span)
            };
            for pair in 0..NEW {
                let key = self.take_in::<DIRECT>(NEW * nth + pair, rules);
                // Arithmetic, because the compiler would turn a `min` into a branch.
                let excess = u64::from(key).wrapping_sub(least.into());
                least = least.wrapping_add(excess as u32 & (excess >> u32::BITS) as u32);
            }
            self.active[kept % PIECES] = Active { span, least };
            kept += usize::from(least < NO_MERGE);
        }
        kept
    }

    /// The piece has no more than `WIDTH` places.
    #[inline(always)]
    fn least_of<const WIDTH: usize>(&self, span: Span) -> u32 {
        let keys = &self.keys[span.places().start..][..WIDTH];
        let hiding = &HIDING[MAX_SYMBOLS.wrapping_sub(span.len.into()) % MAX_SYMBOLS..][..WIDTH];
        let mut least = u32::MAX;
        for lane in 0..WIDTH {
            least = least.min(keys[lane] | hiding[lane]);
        }
        least
    }

    /// Makes the next merge of each active piece, and lists the new pairs.
    #[inline(always)]
    fn merge_least<const DIRECT: bool>(&mut self, active: usize) {
        for nth in 0..active.min(PIECES) {
            let least = self.active[nth].least;
            let place = least as usize % PLACES;
            let product = if DIRECT {
                least / PLACES as u32
            } else {
                self.products[place]
            };
            let left = usize::from(self.previous[place]) % PLACES;
            let absorbed = usize::from(self.next[place]) % PLACES;
            let right = usize::from(self.next[absorbed]) % PLACES;
            let before = self.symbols[left];
            let after = self.symbols[right];
            self.next[place] = right as u16;
            self.previous[right] = place as u16;
            self.symbols[place] = product;
            self.symbols[absorbed] = NO_SYMBOL;
            self.keys[left] = NO_MERGE;
            self.keys[place] = NO_MERGE;
            self.keys[absorbed] = NO_MERGE;
            let new = &mut self.new_pairs;
            new.lefts.as_chunks_mut().0[nth] = [before, product];
            new.rights.as_chunks_mut().0[nth] = [product, after];
            new.places.as_chunks_mut().0[nth] = [left as u32, place as u32];
        }
    }

    #[inline(always)]
    fn drain_into(&mut self, simd: impl Simd, out: &mut Resolved) {
        let symbols = &self.symbols[..self.steps() * LANES];
        self.squeeze.run(simd, symbols, NO_SYMBOL, &mut self.products, 0);
        let first = out.ids.len();
        let mut end = 0;
        for piece in &self.pieces[..take(&mut self.count)] {
            let start = end;
            end = self.squeeze.moved(piece.span.end());
            out.places[piece.owner as usize] = first + start..first + end;
        }
        out.ids.extend_from_slice(&self.products[..end]);
        self.last = 0;
    }

    /// Empties the queue. Gives each piece's owner, and its symbols with where each ends among the first ones.
    pub fn drain(&mut self) -> impl Iterator<Item = (usize, impl Iterator<Item = (u32, usize)>)> {
        self.last = 0;
        let count = take(&mut self.count);
        let this = &*self;
        this.pieces[..count].iter().map(move |&Queued { span, owner }| {
            let Range { start, end } = span.places();
            let next = move |place: usize| usize::from(this.next[place % PLACES]);
            let places = std::iter::successors(Some(start), move |&place| Some(next(place)));
            let parts = places
                .take_while(move |&place| place < end)
                .map(move |place| (this.symbols[place], next(place) - start));
            (owner as usize, parts)
        })
    }
}
