//! Copies short texts at a fixed width, with no branch on their lengths: each overwrites the excess of the one before.

use crate::tokens::IdSet;

/// Small, because each call zeroes a block.
const SIZE: usize = 1024;
const WIDEST: usize = 32;

pub struct Block([u8; SIZE + WIDEST]);

impl Block {
    pub fn new() -> Self {
        Self([0; _])
    }

    /// Appends the texts of `ids`, up to the first ID that is in `except` or has none. Gives the IDs from that one on.
    /// `text_of` gives a text with any bytes after it, and its length.
    #[inline(always)]
    pub fn copy<'i, const WIDTH: usize>(
        &mut self,
        ids: &'i [u32],
        except: &IdSet,
        text_of: impl Fn(u32) -> Option<([u8; WIDTH], usize)>,
        out: &mut Vec<u8>,
    ) -> &'i [u32] {
        // Most calls have no exceptions, and their loop is compiled without the test.
        if except.is_empty() {
            return self.copy_while(ids, text_of, out);
        }
        self.copy_while(ids, |id| text_of(id).filter(|_| !except.contains(id)), out)
    }

    #[inline(never)]
    fn copy_while<'i, const WIDTH: usize>(
        &mut self,
        mut ids: &'i [u32],
        text_of: impl Fn(u32) -> Option<([u8; WIDTH], usize)>,
        out: &mut Vec<u8>,
    ) -> &'i [u32] {
        while !ids.is_empty() {
            let group = &ids[..ids.len().min(SIZE / WIDTH)];
            let mut used = 0;
            for (nth, &id) in group.iter().enumerate() {
                let Some((text, len)) = text_of(id) else {
                    out.extend_from_slice(&self.0[..used]);
                    return &ids[nth..];
                };
                // `used` is under `SIZE`. The remainder only spares a bounds check.
                self.0[used % SIZE..][..WIDTH].copy_from_slice(&text);
                used += len;
            }
            out.extend_from_slice(&self.0[..used]);
            ids = &ids[group.len()..];
        }
        ids
    }
}
