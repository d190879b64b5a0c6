//! Text that is worth keeping only if it comes again: a long clause, a short line, or a message of a chat.

use std::hash::BuildHasher;
use std::ops::{Range, RangeInclusive};

use foldhash::fast::RandomState;

const FINGERPRINTS: usize = 1 << 15;
/// Looking lines up pays while one in this many is found.
const CREDIT_FOR_A_FIND: u8 = 3;
/// Without credit, only lines whose length is a multiple of this are looked up. They show when that pays again.
const SAMPLED_LENGTHS: usize = 8;
/// Among other text, a shorter one is encoded about as quickly as it is looked up.
pub const MESSAGE_LENGTHS: RangeInclusive<usize> = 512..=MOST_BYTES / 8;
/// The bytes of all texts and IDs that are kept. When they run out, all are forgotten.
const MOST_BYTES: usize = if cfg!(fuzzing) { 1 << 14 } else { 8 << 20 };

/// Which hashes have come lately. It may be wrong either way.
pub struct Seen(Box<[u16; FINGERPRINTS]>);

impl Seen {
    pub fn new() -> Self {
        Self(bytemuck::zeroed_box())
    }

    /// Notes a hash, and says whether it had come before.
    #[inline(always)]
    pub fn is_again(&mut self, hash: u32) -> bool {
        let place = &mut self.0[(hash >> 16) as usize % FINGERPRINTS];
        std::mem::replace(place, hash as u16) == hash as u16
    }
}

/// The IDs of whole texts. A server encodes all of a chat again at each turn, and only its last messages are new. Lines
/// of logs, JSON and code, and the cells of a column, come again too.
pub struct Texts {
    hasher: RandomState,
    /// For the latest text with each hash: more bits of that hash, and where its record starts if it has one.
    slots: Box<[u32; SLOTS]>,
    /// A record is the text's length, the number of IDs, the IDs and the text. None starts at zero.
    records: Vec<u32>,
    credit: u8,
}

const SLOTS: usize = if cfg!(fuzzing) { 1 << 4 } else { 1 << 14 };
const MOST_WORDS: usize = MOST_BYTES / size_of::<u32>();
/// The bits of a slot that say where its record starts.
const START: u32 = MOST_WORDS as u32 - 1;

/// For `Texts::keep`.
pub struct Entry {
    slot: usize,
    tag: u32,
}

pub enum Recall {
    New,
    /// It has probably come before, and is worth keeping.
    Again(Entry),
    /// For `Texts::ids`.
    Kept(Range<usize>),
}

impl Texts {
    pub fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            slots: bytemuck::zeroed_box(),
            records: vec![0],
            credit: u8::MAX,
        }
    }

    /// `recall`, if that is worth its time for a short line.
    #[inline(always)]
    pub fn recall_line(&mut self, text: &str) -> Recall {
        let is_paying = self.credit > u8::MAX / 4;
        if is_paying | text.len().is_multiple_of(SAMPLED_LENGTHS) {
            self.recall(text)
        } else {
            Recall::New
        }
    }

    /// Notes that a text has come.
    #[inline(always)]
    pub fn recall(&mut self, text: &str) -> Recall {
        let hash = self.hasher.hash_one(text);
        let tag = hash as u32 & !START;
        let entry = Entry {
            slot: (hash >> 32) as usize % SLOTS,
            tag,
        };
        let slot = &mut self.slots[entry.slot];
        self.credit = self.credit.saturating_sub(1);
        if *slot & !START != tag {
            *slot = tag;
            return Recall::New;
        }
        let start = (*slot & START) as usize;
        let &[len, count, ref rest @ ..] = &self.records[start..] else {
            return Recall::Again(entry);
        };
        if start == 0 || len as usize != text.len() {
            return Recall::Again(entry);
        }
        let count = count as usize;
        if bytemuck::cast_slice(&rest[count..]).starts_with(text.as_bytes()) {
            self.credit = self.credit.saturating_add(CREDIT_FOR_A_FIND);
            Recall::Kept(start + 2..start + 2 + count)
        } else {
            Recall::Again(entry)
        }
    }

    #[inline(always)]
    pub fn ids(&self, place: Range<usize>) -> &[u32] {
        &self.records[place]
    }

    pub fn keep(&mut self, Entry { slot, tag }: Entry, text: &str, ids: &[u32]) {
        let text_words = text.len().div_ceil(size_of::<u32>());
        let words = 2 + ids.len() + text_words;
        // Normalizers can make many tokens of a byte.
        if words >= MOST_WORDS {
            return;
        }
        if self.records.len() + words > MOST_WORDS {
            self.records.truncate(1);
            self.slots.fill(0);
        }
        let start = self.records.len();
        self.records.extend([text.len() as u32, ids.len() as u32]);
        self.records.extend_from_slice(ids);
        self.records.resize(start + words, 0);
        let room = &mut self.records[start + words - text_words..];
        bytemuck::cast_slice_mut(room)[..text.len()].copy_from_slice(text.as_bytes());
        self.slots[slot] = tag | start as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_kept_from_its_second_coming_and_never_gets_the_ids_of_another() {
        let mut texts = Texts::new();
        // Enough that tags collide, and that the records run out more than once.
        for number in 0..600_000u32 {
            let text = format!("{number:9}");
            let ids = vec![number; number as usize % 7];
            assert!(!matches!(texts.recall(&text), Recall::Kept(_)));
            let Recall::Again(entry) = texts.recall(&text) else {
                panic!("{number} has just come");
            };
            texts.keep(entry, &text, &ids);
            assert!(matches!(texts.recall(&text), Recall::Kept(kept) if texts.ids(kept.clone()) == ids));
            assert!(texts.records.len() <= MOST_WORDS);
        }
    }
}
