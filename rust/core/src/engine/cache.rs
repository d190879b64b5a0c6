//! A bounded, lossy map from pieces to their tokens.
//!
//! A piece has two places, its home slot and the other slot of the same cache line. A new key evicts an old one,
//! so text built to collide costs no more than text never seen before.
//!
//! The room for all slots is reserved at the start, but a cache may begin with the first few. Their number doubles
//! as they fill.

use bytemuck::{Pod, Zeroable};

use crate::simd::prefetch;
use crate::table::{HUGE_PAGE, Table};

/// The most slots. A fuzzer's cache is small, so that it is cheap to make and soon full.
pub const SLOTS: usize = if cfg!(fuzzing) { 1 << 10 } else { 1 << 18 };
/// Words of long keys and long results. When they run out, all those are forgotten.
const ARENA_WORDS: usize = if cfg!(fuzzing) { 1 << 12 } else { 1 << 20 };
/// Longer pieces are not kept.
pub const LONGEST_KEY: usize = 512;
pub const LONGEST_SHORT_KEY: usize = 16;
pub const INLINE_IDS: usize = 4;
/// So many words can be read from the start of any result that a value does not hold, however short it is.
pub const SPILL_STEP: usize = 32;
pub const HOME_SALT: [u64; 2] = [0x9E37_79B9_7F4A_7C15, 0xD1B5_4A32_D192_ED03];
/// The middle bits of a product depend on all of both factors.
pub const HOME_SHIFT: u32 = 22;

/// A short piece with its bits flipped, then zeros: UTF-8 has no byte 0xFF, so the length needs no room. A long piece's
/// key starts with a zero byte, and holds its hash, its length and its place in the arena. An empty slot's is all zeros.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Key([u64; 2]);

impl Key {
    /// `bytes` start with the piece. A long piece gets a key that no slot holds.
    #[inline(always)]
    pub fn short(bytes: &[u8; 16], len: usize) -> Self {
        const MASKS: [[u64; 2]; LONGEST_SHORT_KEY + 2] = {
            let mut masks = [[0, 0xFF << 56]; _];
            let mut len = 1;
            while len <= LONGEST_SHORT_KEY {
                let mask = u128::MAX >> (128 - 8 * len);
                masks[len] = [mask as u64, (mask >> 64) as u64];
                len += 1;
            }
            masks
        };
        let bytes = u128::from_le_bytes(*bytes);
        let mask = MASKS[len.min(LONGEST_SHORT_KEY + 1)];
        Self([!bytes as u64 & mask[0], !(bytes >> 64) as u64 & mask[1]])
    }

    #[inline(always)]
    pub fn long(piece: &[u8]) -> Self {
        let absorb = |hash: u64, block: &[u8; 16]| {
            let [low, high]: [u64; 2] = bytemuck::cast(*block);
            mix(low ^ hash, high)
        };
        let hash = piece
            .as_chunks()
            .0
            .iter()
            .chain(piece.last_chunk())
            .fold(piece.len() as u64, absorb);
        Self([hash << 8, piece.len() as u64])
    }

    #[inline(always)]
    pub fn is_long(self) -> bool {
        (self.0[0] != 0) & (self.0[0] as u8 == 0)
    }

    /// `==`, with no branch.
    #[inline(always)]
    pub fn is(self, other: Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }

    /// Whether it is what `short` gives for a long piece.
    #[inline(always)]
    pub fn is_stand_in(self) -> bool {
        self.0[0] == 0
    }

    /// Some bits of a long key's hash.
    #[inline(always)]
    pub fn fingerprint(self) -> u32 {
        (self.0[0] >> 32) as u32
    }

    /// `mask` is one less than the number of slots in use.
    #[inline(always)]
    pub fn home(self, mask: usize) -> usize {
        // Products of 32-bit halves, since vector units have no wider ones.
        let product = |word: u64| (word >> 32) * u64::from(word as u32);
        let hash = product(self.0[0] ^ HOME_SALT[0]).wrapping_add(product(self.0[1] ^ HOME_SALT[1]));
        (hash >> HOME_SHIFT) as usize & mask & (SLOTS - 1)
    }
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a ^ 0x9E37_79B9_7F4A_7C15) * u128::from(b ^ 0xD1B5_4A32_D192_ED03);
    (product >> 64) as u64 ^ product as u64
}

/// Up to four indexes of 24 bits, or the start and count of more. The top bytes of the last three words hold a side, a
/// tolerance and a kind. The *side* says which slot of its cache line is the key's home, and is zero in an empty slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Value([u32; INLINE_IDS]);

/// Kinds up to `INLINE_IDS` are counts.
const IN_ARENA: u32 = 0x80;
const IN_BATCH: u32 = 0x81;

#[inline(always)]
fn side(slot: usize) -> u8 {
    1 + (slot % 2) as u8
}

impl Value {
    #[inline(always)]
    fn new(words: [u32; INLINE_IDS], kind: u32, tolerance: u8) -> Self {
        Self(words).with_top_bytes([0, 0, tolerance.into(), kind])
    }

    #[inline(always)]
    fn with_top_bytes(self, tops: [u32; INLINE_IDS]) -> Self {
        // By halves, since the compiler would go a word at a time.
        let words: [u64; 2] = bytemuck::cast(self.0);
        let tops: [u64; 2] = bytemuck::cast(tops.map(|top| top << 24));
        Self(bytemuck::cast([words[0] | tops[0], words[1] | tops[1]]))
    }

    #[inline(always)]
    fn at_home(self, home: usize) -> Self {
        self.with_top_bytes([0, side(home).into(), 0, 0])
    }

    #[inline(always)]
    pub fn single(index: u32) -> Self {
        Self::new([index, 0, 0, 0], 1, 0)
    }

    /// A result that stays where the model wrote it, in `fresh`, which ends in `SPILL_STEP` spare words.
    #[inline(always)]
    pub fn fresh(fresh: &[u32], place: std::ops::Range<usize>, tolerance: u8) -> Self {
        let len = place.end - place.start;
        if len > INLINE_IDS {
            return Self::new([place.start as u32, len as u32, 0, 0], IN_BATCH, tolerance);
        }
        let first = fresh[place.start..].first_chunk().expect("spare words at the end");
        Self::new(*first, len as u32, tolerance)
    }

    /// The count, if it is at most `INLINE_IDS`.
    #[inline(always)]
    pub fn kind(&self) -> usize {
        self.top_byte(3).into()
    }

    #[inline(always)]
    pub fn inline(self) -> [u32; INLINE_IDS] {
        self.0.map(|word| word & 0xFF_FFFF)
    }

    #[inline(always)]
    pub fn tolerance(&self) -> u8 {
        self.top_byte(2)
    }

    /// Read as a byte. With a shift, the compiler takes the whole value apart and copies it a word at a time.
    #[inline(always)]
    fn top_byte(&self, word: usize) -> u8 {
        bytemuck::bytes_of(self)[4 * word + if cfg!(target_endian = "little") { 3 } else { 0 }]
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Slot {
    pub key: Key,
    pub value: Value,
}

/// How a cache begins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Size {
    /// Quick to make, for one that may get little use.
    Small,
    /// For a forked child, which is often one of many.
    Half,
    Full,
}

pub struct Cache {
    slots: Table<Slot>,
    arena: Table<u32>,
    fill: Fill,
}

struct Fill {
    /// The slots in use, which is a power of two.
    slots: usize,
    /// Keys put in since that number last grew.
    inserted: usize,
    arena: usize,
}

/// A [`Cache`], borrowed for one batch.
pub struct Open<'a> {
    pub slots: &'a mut [Slot; SLOTS],
    /// For `Key::home`.
    pub mask: usize,
    arena: &'a mut [u32],
    fill: &'a mut Fill,
}

impl Cache {
    pub fn new(size: Size) -> Self {
        let mut slots = Table::on_pages(SLOTS, size != Size::Small);
        // Most text needs little of it.
        let arena = Table::on_pages(ARENA_WORDS + SPILL_STEP, false);
        let used = match size {
            Size::Small => SLOTS / 256,
            Size::Half => SLOTS / 2,
            Size::Full => SLOTS,
        };
        if size != Size::Small {
            // Fault the pages in now, and not as pauses in later calls.
            for slot in slots[..used].iter_mut().step_by(128) {
                *slot = std::hint::black_box(Slot::zeroed());
            }
        }
        let fill = Fill {
            slots: used,
            inserted: 0,
            arena: 0,
        };
        Self { slots, arena, fill }
    }

    #[inline(always)]
    pub fn open(&mut self) -> Open<'_> {
        if self.fill.arena > ARENA_WORDS - ARENA_WORDS / 64 {
            self.empty_arena();
        }
        if self.fill.inserted > self.fill.slots / 2 {
            self.grow();
        }
        Open {
            slots: self.slots.first_chunk_mut().expect("allocated at this size"),
            mask: self.fill.slots - 1,
            arena: &mut self.arena,
            fill: &mut self.fill,
        }
    }

    /// The keys that are in it now will not count towards its growth.
    pub fn restart_count(&mut self) {
        self.fill.inserted = 0;
    }

    #[cold]
    fn empty_arena(&mut self) {
        for slot in &mut self.slots[..self.fill.slots] {
            if slot.key.is_long() || slot.value.kind() == IN_ARENA as usize {
                *slot = Slot::zeroed();
            }
        }
        self.fill.arena = 0;
    }

    /// A key's new home is its old one, or the same place in the new half. So each slot is copied there. The copy that is
    /// not at home is never found, and is evicted in time.
    #[cold]
    fn grow(&mut self) {
        let used = self.fill.slots;
        if 2 * used * size_of::<Slot>() == HUGE_PAGE {
            // It began small, and will now fill a huge page.
            let mut slots = Table::zeroed(SLOTS);
            slots[..used].copy_from_slice(&self.slots[..used]);
            self.slots = slots;
        }
        if used < SLOTS {
            self.slots.copy_within(..used, used);
            self.fill.slots = 2 * used;
        }
        self.restart_count();
    }
}

impl Open<'_> {
    /// Gives a key's home, which is prefetched.
    #[inline(always)]
    pub fn ask_for(&self, key: Key) -> usize {
        let home = key.home(self.mask);
        prefetch(&self.slots[home]);
        home
    }

    /// Looks in both places for a short piece, and moves what it finds to its home. Gives the value there, and whether it is
    /// the piece's. It has no branch, since either is as likely.
    #[inline(always)]
    pub fn get_short(&mut self, key: Key, home: usize) -> (Value, bool) {
        let home = home % SLOTS;
        let is_beside = self.slots[home ^ 1].key.is(key);
        let is_found = is_beside | self.slots[home].key.is(key);
        self.slots.swap(home, home ^ usize::from(is_beside));
        (self.slots[home].value, is_found)
    }

    /// Looks in both places for a long piece.
    #[inline(always)]
    pub fn get_long(&self, key: Key, home: usize, piece: &[u8]) -> Option<Value> {
        let home = home % SLOTS;
        let same_hash = |slot: &Slot| slot.key.0[0] == key.0[0] && slot.key.0[1] as u32 == key.0[1] as u32;
        let slot = self.slots[home ^ usize::from(!same_hash(&self.slots[home]))];
        let stored = || &bytemuck::cast_slice::<_, u8>(&self.arena[(slot.key.0[1] >> 32) as usize..])[..piece.len()];
        (same_hash(&slot) && stored() == piece).then_some(slot.value)
    }

    /// `value` stands for `ids`.
    #[inline(always)]
    pub fn insert(&mut self, mut key: Key, home: usize, piece: &[u8], mut value: Value, ids: &[u32]) {
        if piece.len() > LONGEST_SHORT_KEY {
            let Some(start) = self.claim(piece.len().div_ceil(4)) else {
                return;
            };
            bytemuck::cast_slice_mut(&mut self.arena[start..])[..piece.len()].copy_from_slice(piece);
            key.0[1] |= (start as u64) << 32;
        }
        if ids.len() > INLINE_IDS {
            let Some(start) = self.claim(ids.len()) else { return };
            self.arena[start..][..ids.len()].copy_from_slice(ids);
            value = Value::new([start as u32, ids.len() as u32, 0, 0], IN_ARENA, value.tolerance());
        }
        self.settle(key, home, value);
    }

    /// `insert`, for a short piece and a value that holds its own tokens. The key in its slot moves to the other one if that
    /// was its own home too, and is evicted if not.
    #[inline(always)]
    pub fn settle(&mut self, key: Key, home: usize, value: Value) {
        let home = home % SLOTS;
        let stays = self.slots[home].value.top_byte(1) == side(home);
        self.slots[home ^ usize::from(stays)] = self.slots[home];
        let value = value.at_home(home);
        self.slots[home] = Slot { key, value };
        self.fill.inserted += 1;
    }

    /// Puts a short piece in the slot beside its home. It is the first to be evicted, unless `get_short` moves it home before.
    #[inline(always)]
    pub fn lodge(&mut self, key: Key, home: usize, value: Value) {
        let value = value.at_home(home);
        self.slots[(home ^ 1) % SLOTS] = Slot { key, value };
    }

    /// The start of that many free words of the arena.
    #[inline(always)]
    fn claim(&mut self, words: usize) -> Option<usize> {
        let start = self.fill.arena;
        if start + words > ARENA_WORDS {
            return None;
        }
        self.fill.arena = start + words;
        Some(start)
    }

    /// `fresh` is what the model made of this batch's new pieces.
    #[inline(always)]
    pub fn spilled<'s>(&'s self, fresh: &'s [u32]) -> Spilled<'s> {
        Spilled([self.arena, fresh])
    }
}

/// Where the tokens are of the values that do not hold their own. The index is the low bit of `IN_ARENA` or `IN_BATCH`.
#[derive(Clone, Copy)]
pub struct Spilled<'a>([&'a [u32]; 2]);

impl<'a> Spilled<'a> {
    /// The first tokens of such a value, or whatever follows them; and how many it has.
    #[inline(always)]
    pub fn first_of(&self, value: &Value) -> (&'a [u32; SPILL_STEP], usize) {
        let start = value.0[0] as usize;
        let first = self.0[value.kind() % 2][start..start + SPILL_STEP].first_chunk();
        (first.expect("so many"), value.inline()[1] as usize)
    }

    #[inline(always)]
    pub fn all_of(&self, value: &Value) -> &'a [u32] {
        &self.0[value.kind() % 2][value.0[0] as usize..][..value.inline()[1] as usize]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cache_keeps_its_keys_each_time_that_it_grows() {
        let key_of = |number: u32| {
            let piece = format!("{number:16}");
            Key::short(piece.as_bytes().try_into().unwrap(), 16)
        };
        let mut cache = Cache::new(Size::Small);
        for number in 0..SLOTS as u32 {
            let key = key_of(number);
            let mut open = cache.open();
            open.settle(key, open.ask_for(key), Value::single(number));
            let mut open = cache.open();
            let (value, is_found) = open.get_short(key, open.ask_for(key));
            assert_eq!((value.inline()[0], is_found), (number, true));
        }
        assert_eq!(cache.fill.slots, SLOTS);
    }
}
