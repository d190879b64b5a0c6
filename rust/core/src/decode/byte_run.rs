//! The `ByteFallback` decoder: a run of tokens such as `<0xC3>` becomes one token of text.

use super::handover::Next;
use super::utf8::{REPLACEMENT, is_unfinished};
use crate::error::Result;
use crate::interrupt::paced;

/// Byte tokens wait until their run ends, because one bad byte turns each of them into U+FFFD.
#[derive(Clone, Default)]
pub struct ByteRun {
    text: String,
    unfinished: Vec<u8>,
    is_spoilt: bool,
}

impl ByteRun {
    /// Whether no run has begun since the last one ended.
    #[inline]
    pub fn is_over(&self) -> bool {
        self.text.is_empty() && self.unfinished.is_empty() && !self.is_spoilt
    }

    pub fn push(&mut self, byte: u8, next: &mut Next) -> Result<()> {
        self.unfinished.push(byte);
        match str::from_utf8(&self.unfinished) {
            _ if self.is_spoilt => return self.spoil(next),
            Ok(c) => {
                self.text += c;
                self.unfinished.clear();
            }
            Err(_) if is_unfinished(&self.unfinished) => {}
            Err(_) => return self.spoil(next),
        }
        Ok(())
    }

    fn spoil(&mut self, next: &mut Next) -> Result<()> {
        let count = self.text.len() + self.unfinished.len();
        self.text.clear();
        self.unfinished.clear();
        self.is_spoilt = true;
        spoil(count, next)
    }

    pub fn release_text(&mut self, next: &mut Next) -> Result<()> {
        if !self.text.is_empty() {
            next(&self.text)?;
            self.text.clear();
        }
        Ok(())
    }

    pub fn end(&mut self, next: &mut Next) -> Result<()> {
        if self.unfinished.is_empty() {
            self.release_text(next)?;
        } else {
            self.spoil(next)?;
        }
        self.is_spoilt = false;
        Ok(())
    }
}

/// Hands on one token of U+FFFD for each of `count` bytes.
pub fn spoil(count: usize, next: &mut Next) -> Result<()> {
    for _ in paced(0..count) {
        next(REPLACEMENT)?;
    }
    Ok(())
}
