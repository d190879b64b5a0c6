//! Text that is worth keeping only if it comes again: a long clause, or a message of a chat.

use std::hash::BuildHasher;

use foldhash::HashMap;

const FINGERPRINTS: usize = 1 << 15;
/// A shorter text is encoded about as quickly as it is looked up.
const SHORTEST_MESSAGE: usize = 512;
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

/// The IDs of whole texts. A server encodes all of a chat again at each turn, and only its last messages are new.
#[derive(Default)]
pub struct Messages {
    ids: HashMap<Box<str>, Box<[u32]>>,
    bytes: usize,
}

impl Messages {
    /// Whether a text is to be looked up, and kept if it is not there.
    pub fn wants(&self, text: &str, seen: &mut Seen) -> bool {
        (SHORTEST_MESSAGE..=MOST_BYTES / 8).contains(&text.len())
            && seen.is_again(self.ids.hasher().hash_one(text) as u32)
    }

    pub fn get(&self, text: &str) -> Option<&[u32]> {
        self.ids.get(text).map(Box::as_ref)
    }

    pub fn keep(&mut self, text: &str, ids: &[u32]) {
        let bytes = text.len() + size_of_val(ids);
        if self.bytes + bytes > MOST_BYTES {
            self.ids.clear();
            self.bytes = 0;
        }
        self.ids.insert(text.into(), ids.into());
        self.bytes += bytes;
    }
}
