//! Gathers texts from a stream until they are work enough for all threads.

/// Units of text for each thread.
const SHARE: usize = 1 << 20;
/// What a text costs beyond its length, in the same units.
const OVERHEAD: usize = 64;

pub struct Batch<T> {
    texts: Vec<T>,
    size: usize,
    room: usize,
}

impl<T> Batch<T> {
    pub(super) fn new(threads: usize) -> Self {
        Self {
            texts: Vec::new(),
            size: 0,
            room: SHARE.saturating_mul(threads),
        }
    }

    pub fn push(&mut self, text: T, len: usize) {
        self.texts.push(text);
        self.size += len + OVERHEAD;
    }

    pub fn is_full(&self) -> bool {
        self.size >= self.room
    }

    pub fn take(&mut self) -> Vec<T> {
        self.size = 0;
        std::mem::take(&mut self.texts)
    }
}
