//! How often each distinct word occurs.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::error::Result;
use crate::interrupt;

/// The most bytes that a key holds itself.
const SHORT: usize = 15;
/// Bytes of words between two checks for a stop.
const STRIDE: usize = 16 << 10;

#[derive(Clone, Copy)]
struct Entry {
    /// A short word, padded with zeros, then its length. Or a long word's start and length in the arena, whose last
    /// byte is zero.
    key: [u8; 16],
    count: u64,
}

/// No word is empty. They come out in no fixed order.
#[derive(Default)]
pub struct Words {
    entries: HashTable<Entry>,
    arena: Vec<u8>,
    hasher: RandomState,
}

impl Entry {
    #[inline(always)]
    fn word<'a>(&'a self, arena: &'a [u8]) -> &'a [u8] {
        let key = u128::from_le_bytes(self.key);
        match self.key[SHORT] {
            0 => &arena[key as u64 as usize..][..(key >> 64) as usize],
            len => &self.key[..len.into()],
        }
    }

    #[inline(always)]
    fn hash(&self, hasher: &RandomState, arena: &[u8]) -> u64 {
        match self.key[SHORT] {
            0 => hasher.hash_one(self.word(arena)),
            _ => hasher.hash_one(u128::from_le_bytes(self.key)),
        }
    }
}

impl Words {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn add(&mut self, word: &[u8], count: u64) {
        self.add_start(word, word.len(), count);
    }

    /// Adds the first `len` bytes of `text`. It is quickest if there are 16 to read.
    #[inline(always)]
    pub fn add_start(&mut self, text: &[u8], len: usize, count: u64) {
        if len > SHORT {
            return self.add_long(&text[..len], count);
        }
        let padded = text.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..len].copy_from_slice(&text[..len]);
            padded
        });
        let key = u128::from_le_bytes(padded) & ((1 << (8 * len)) - 1) | (len as u128) << (8 * SHORT);
        let hash = self.hasher.hash_one(key);
        match self
            .entries
            .find_mut(hash, |entry| u128::from_le_bytes(entry.key) == key)
        {
            Some(entry) => entry.count += count,
            None => self.insert(hash, key, count),
        }
    }

    fn add_long(&mut self, word: &[u8], count: u64) {
        let hash = self.hasher.hash_one(word);
        if let Some(entry) = self.entries.find_mut(hash, |entry| entry.word(&self.arena) == word) {
            entry.count += count;
            return;
        }
        let key = self.arena.len() as u128 | (word.len() as u128) << 64;
        self.arena.extend_from_slice(word);
        self.insert(hash, key, count);
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: u128, count: u64) {
        let entry = Entry {
            key: key.to_le_bytes(),
            count,
        };
        self.entries
            .insert_unique(hash, entry, |entry| entry.hash(&self.hasher, &self.arena));
    }

    pub fn absorb(&mut self, mut other: Self) -> Result<()> {
        if other.len() > self.len() {
            std::mem::swap(self, &mut other);
        }
        other.for_each(|word, count| {
            self.add(word, count);
            Ok(())
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.entries.iter().map(|entry| (entry.word(&self.arena), entry.count))
    }

    pub fn for_each(&self, mut visit: impl FnMut(&[u8], u64) -> Result<()>) -> Result<()> {
        let mut unchecked = STRIDE;
        for (word, count) in self.iter() {
            if unchecked >= STRIDE {
                interrupt::check()?;
                unchecked = 0;
            }
            unchecked += word.len();
            visit(word, count)?;
        }
        Ok(())
    }
}

/// Words are cut from a `str`, between characters.
pub fn as_text(word: &[u8]) -> &str {
    str::from_utf8(word).expect("a word is UTF-8")
}

#[test]
fn each_long_word_can_be_the_last_one_visited() {
    let mut words = Words::default();
    for byte in 0..5 {
        words.add(&[byte; STRIDE], 1);
    }
    let mut checks = 0;
    let should_stop = move || {
        checks += 1;
        checks > 3
    };
    let mut visited = 0;
    let visit = |_: &[u8], _| {
        visited += 1;
        Ok(())
    };
    assert!(interrupt::watched(should_stop, || words.for_each(visit)).is_err());
    assert_eq!(visited, 3);
}
