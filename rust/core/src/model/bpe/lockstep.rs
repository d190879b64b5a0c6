//! Merges many short pieces in turn, one step each.
//!
//! One piece's merges are a chain of dependent loads from a table larger than the nearest caches. Here, in each round, every
//! piece makes one merge and asks about its two new pairs, so that all those loads are under way together.
//!
//! The pieces' symbols lie end to end, with `NO_SYMBOL` between them. So most loops run over all pieces at once, and none
//! ends at one piece's length, which would be mispredicted.

use std::hint::select_unpredictable;
use std::mem::take;
use std::ops::Range;

use super::ascii::AsciiStart;
use super::rules::{Lookup, NO_RANK, NO_SYMBOL, key};
use crate::model::{Piece, Resolved};
use crate::simd::{dispatch, prefetch};

/// A *place* holds one of the first symbols. A rank and a place fill a word.
const PLACES: usize = 1 << NO_RANK.leading_zeros();
pub const MAX_SYMBOLS: usize = 64;
/// Most pieces have no more symbols than this, and then fewer keys are searched.
const FEW_SYMBOLS: usize = 16;
/// Each takes two places or more.
const PIECES: usize = PLACES / 2;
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

/// A pair whose rule is on its way from memory, and the place of its left symbol.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Awaited {
    key: u64,
    slot: u32,
    place: u32,
}

impl Awaited {
    /// Asks for the rule. Also gives whether there may be one.
    #[inline(always)]
    fn new(place: usize, left: u32, right: u32, is_pair: bool, rules: Lookup) -> (Self, bool) {
        // The same key for every edge of a piece, so that its place in the table stays in the nearest cache.
        let key = select_unpredictable(is_pair, key(left, right), key(NO_SYMBOL, NO_SYMBOL));
        let (slot, may_have) = rules.find(key);
        prefetch(rules.entry(slot));
        let awaited = Self {
            key,
            slot: slot as u32,
            place: place as u32,
        };
        (awaited, may_have)
    }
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
    symbols: [u32; PLACES],
    /// Of each key's merge, unless the rules are direct. In the end, the symbols that are left.
    products: [u32; PLACES],
    /// The neighbours of a place that has a symbol.
    next: [u16; PLACES],
    previous: [u16; PLACES],
    /// The last place in use.
    last: usize,
    /// The first pairs of all pieces. After that, the two that each active piece's latest merge has made.
    awaited: [Awaited; PLACES],
    active: [Active; PIECES],
    pieces: [Queued; PIECES],
    count: usize,
    /// The pieces of ASCII get their symbols together, after all the others. Until then their spans are in `letters`.
    ascii_pieces: [Queued; PIECES],
    ascii_count: usize,
    letters: [u8; PLACES + MAX_SYMBOLS],
    letter_count: usize,
    /// Where each letter or symbol goes when some before it are left out.
    moved: [u16; PLACES],
}

impl Lockstep {
    pub fn new() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    /// There may be no room for one more piece.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.last + self.letter_count + MAX_SYMBOLS + 1 >= PLACES
    }

    /// Queues from one to `MAX_SYMBOLS` symbols. `owner` fits 32 bits.
    #[inline(always)]
    pub fn add(&mut self, symbols: &[u32], owner: usize) {
        let start = self.last + 1;
        self.last = start + symbols.len();
        self.symbols[start..self.last].copy_from_slice(symbols);
        self.symbols[self.last] = NO_SYMBOL;
        self.pieces[self.count % PIECES] = Queued::new(start..self.last, owner);
        self.count += 1;
    }

    /// `add` for ASCII text, perhaps after marks. Gives false, and queues nothing, for any other.
    #[inline(always)]
    pub fn add_ascii(&mut self, ascii: &AsciiStart, piece: Piece, owner: usize) -> bool {
        if !(1..=MAX_SYMBOLS).contains(&piece.bytes().len()) {
            return false;
        }
        let Some(letters) = ascii.spell(piece, &mut self.letters[self.letter_count..]) else {
            return false;
        };
        let start = self.letter_count;
        self.letter_count += letters;
        self.ascii_pieces[self.ascii_count % PIECES] = Queued::new(start..self.letter_count - 1, owner);
        self.ascii_count += 1;
        true
    }

    /// Gives the pieces of `add_ascii` their symbols. Call it before `merge`.
    #[inline(never)]
    pub fn start_ascii(&mut self, ascii: &AsciiStart) {
        let mut place = self.last + 1;
        let mut letter = 0;
        let len = take(&mut self.letter_count);
        ascii.start(&mut self.letters, len, |symbol, is_kept| {
            self.symbols[place % PLACES] = symbol;
            self.moved[letter % PLACES] = place as u16;
            place += usize::from(is_kept);
            letter += 1;
        });
        self.last = place - 1;
        for piece in &self.ascii_pieces[..take(&mut self.ascii_count)] {
            self.pieces[self.count % PIECES] = Queued::new(self.after_moving(piece.span), piece.owner as usize);
            self.count += 1;
        }
    }

    #[inline(always)]
    fn after_moving(&self, span: Span) -> Range<usize> {
        let Range { start, end } = span.places();
        self.moved[start].into()..self.moved[end % PLACES].into()
    }

    /// Merges all that is queued.
    #[inline(always)]
    pub fn merge(&mut self, rules: Lookup) {
        if rules.is_direct() {
            dispatch!(|_simd| self.merge_all::<true>(rules));
        } else {
            dispatch!(|_simd| self.merge_all::<false>(rules));
        }
    }

    #[inline(always)]
    fn merge_all<const DIRECT: bool>(&mut self, rules: Lookup) {
        rules.check_sizes();
        let mut active = self.count.min(PIECES);
        let mut with_many = 0;
        for (active, &Queued { span, .. }) in self.active.iter_mut().zip(&self.pieces[..active]) {
            active.span = span;
            with_many += usize::from(usize::from(span.len) > FEW_SYMBOLS);
        }
        // Where both kinds are common, to tell them apart would be mispredicted.
        let few = if 8 * with_many < active { FEW_SYMBOLS } else { 0 };
        self.link();
        self.look_up_first_pairs::<DIRECT>(rules);
        active = self.find_least::<DIRECT, 0>(active, few, rules);
        while active > 0 {
            self.merge_least::<DIRECT>(active, rules);
            active = self.find_least::<DIRECT, 2>(active, few, rules);
        }
    }

    /// Makes each place the neighbour of the next, with no merge.
    #[inline(always)]
    fn link(&mut self) {
        const STEP: usize = 16;
        self.symbols[0] = NO_SYMBOL;
        for step in 0..self.last % PLACES / STEP + 1 {
            let first = step * STEP;
            self.keys[first..][..STEP].fill(NO_MERGE);
            self.next[first..][..STEP].copy_from_slice(&STEP_BY_ONE[2 + first..][..STEP]);
            self.previous[first..][..STEP].copy_from_slice(&STEP_BY_ONE[first..][..STEP]);
        }
    }

    #[inline(always)]
    fn look_up_first_pairs<const DIRECT: bool>(&mut self, rules: Lookup) {
        let mut kept = 0;
        for place in 1..self.last.saturating_sub(1) % PLACES {
            let left = self.symbols[place];
            let right = self.symbols[place + 1];
            // A pair with `NO_SYMBOL` has no rule.
            let (awaited, may_have) = Awaited::new(place, left, right, true, rules);
            self.awaited[kept % PLACES] = awaited;
            kept += usize::from(may_have);
        }
        for nth in 0..kept.min(PLACES) {
            self.take_in::<DIRECT>(nth, rules);
        }
    }

    /// Writes the key of an awaited pair, and gives it.
    #[inline(always)]
    fn take_in<const DIRECT: bool>(&mut self, nth: usize, rules: Lookup) -> u32 {
        let Awaited { key, slot, place } = self.awaited[nth];
        let [rank, product] = rules.outcome::<DIRECT>(key, *rules.entry(slot as usize));
        let key = rank * PLACES as u32 + place;
        self.keys[place as usize % PLACES] = key;
        if !DIRECT {
            self.products[place as usize % PLACES] = product;
        }
        key
    }

    /// Takes in each active piece's `AWAITED` pairs, and finds its next merge. Keeps and counts the pieces that have one.
    #[inline(always)]
    fn find_least<const DIRECT: bool, const AWAITED: usize>(
        &mut self,
        active: usize,
        few: usize,
        rules: Lookup,
    ) -> usize {
        let mut kept = 0;
        for nth in 0..active.min(PIECES) {
            let span = self.active[nth].span;
            // Before the new keys are written, since a wide read would wait for those writes. Their places hold `NO_MERGE`.
            let mut least = if usize::from(span.len) <= few {
                self.least_of::<FEW_SYMBOLS>(span)
            } else {
                self.least_of::<MAX_SYMBOLS>(span)
            };
            for pair in 0..AWAITED {
                let key = self.take_in::<DIRECT>(AWAITED * nth + pair, rules);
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

    /// Makes the next merge of each active piece, and asks for the rules of the new pairs.
    #[inline(always)]
    fn merge_least<const DIRECT: bool>(&mut self, active: usize, rules: Lookup) {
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
            self.awaited[2 * nth] = Awaited::new(left, before, product, before != NO_SYMBOL, rules).0;
            self.awaited[2 * nth + 1] = Awaited::new(place, product, after, after != NO_SYMBOL, rules).0;
        }
    }

    /// Empties the queue. Puts each piece's symbols in the place of `out` that is its owner's.
    #[inline(never)]
    pub fn drain_into(&mut self, out: &mut Resolved) {
        let mut kept = 0;
        for place in 0..=take(&mut self.last) % PLACES {
            let symbol = self.symbols[place];
            self.products[kept % PLACES] = symbol;
            self.moved[place] = kept as u16;
            kept += usize::from(symbol != NO_SYMBOL);
        }
        let first = out.ids.len();
        out.ids.extend_from_slice(&self.products[..kept]);
        for piece in &self.pieces[..take(&mut self.count)] {
            let Range { start, end } = self.after_moving(piece.span);
            out.places[piece.owner as usize] = first + start..first + end;
        }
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
