//! A few thousand bytes of pieces, laid end to end.

use std::ops::Range;

use super::window::Block;
use crate::simd::Simd;

/// A batch takes no new piece once it holds this many bytes.
pub const FULL: usize = 8192;
/// No offset reaches this. It is a power of two, so a mask proves an index to be in range.
pub const SPAN: usize = 2 * FULL;
/// How far past `FULL` the text is copied: a window that starts just before it must be whole.
const OVERHANG: usize = 2 * size_of::<Block>();

/// How much of a text one call to a cutter dealt with, in bytes.
pub(crate) enum Taken {
    /// Added to the batch as whole pieces. If that is not all of the text, the batch must be emptied.
    Batched(usize),
    /// The first piece is too long for a batch. Given only when the batch is empty.
    Long(usize),
}

pub(crate) trait Cutter: Send + Sync {
    /// `text` is not empty, and the batch holds less than `FULL` bytes.
    fn cut(&self, text: &str, batch: &mut Batch) -> Taken;
}

/// The text is copied in, which costs little, so that reads of a fixed width may run past its end.
#[derive(bytemuck::Zeroable)]
pub struct Batch {
    /// So long that any bound is in range. The pages past `SPAN` are never touched.
    pub(crate) text: [u8; (1 << u16::BITS) + size_of::<Block>()],
    /// Piece `i` is `text[bounds[i]..bounds[i + 1]]`, and is never empty.
    pub(crate) bounds: [u16; SPAN + 256 + 8],
    pub(crate) count: usize,
}

impl Batch {
    pub fn new() -> Box<Self> {
        bytemuck::zeroed_box()
    }

    pub fn clear(&mut self) {
        self.count = 0;
    }

    #[inline(always)]
    pub fn used(&self) -> usize {
        self.bounds[self.count].into()
    }

    #[inline(always)]
    pub fn range(&self, piece: usize) -> Range<usize> {
        let piece = piece % SPAN;
        self.bounds[piece].into()..self.bounds[piece + 1].into()
    }

    #[inline(always)]
    pub fn piece(&self, piece: usize) -> &[u8] {
        &self.text[self.range(piece)]
    }

    #[inline(always)]
    pub fn sixteen_at(&self, at: usize) -> &[u8; 16] {
        self.block(at).first_chunk().expect("a block is longer")
    }

    /// Adds one piece, if there is room.
    #[inline]
    pub fn push(&mut self, piece: &[u8]) -> bool {
        let start = self.used();
        let end = start + piece.len();
        if end > FULL {
            return false;
        }
        self.text[start..end].copy_from_slice(piece);
        self.end_piece(end);
        true
    }

    /// Copies the start of `text` to follow the last piece. Gives the offset at which the copy ends.
    #[inline(always)]
    pub(super) fn load(&mut self, text: &[u8]) -> usize {
        let start = self.used();
        let end = (start + text.len()).min(FULL + OVERHANG);
        self.text[start..end].copy_from_slice(&text[..end - start]);
        end
    }

    /// Ends the work of a cutter that has ended a piece at each cut inside the `loaded` bytes of a text. `first_cut` is
    /// asked only if there is none in all of a batch.
    #[inline(always)]
    pub(super) fn close(
        &mut self,
        loaded: Range<usize>,
        text_len: usize,
        first_cut: impl FnOnce() -> Option<usize>,
    ) -> Taken {
        if loaded.len() == text_len {
            self.end_piece(loaded.end);
        } else if self.used() == 0 {
            return Taken::Long(first_cut().unwrap_or(text_len));
        }
        Taken::Batched(self.used() - loaded.start)
    }

    #[inline(always)]
    pub(super) fn block(&self, at: usize) -> &Block {
        self.text[usize::from(at as u16)..]
            .first_chunk()
            .expect("the buffer has a block to spare")
    }

    #[inline(always)]
    pub(super) fn end_piece(&mut self, end: usize) {
        self.count += 1;
        self.bounds[self.count] = end as u16;
    }

    /// Ends a piece at `start` plus the position of each bit.
    #[inline(always)]
    pub(super) fn end_pieces(&mut self, simd: impl Simd, start: usize, ends: u64) {
        let room = self.bounds[self.count % SPAN + 1..]
            .first_chunk_mut()
            .expect("bounds to spare");
        simd.positions(ends, start as u16, room);
        self.count += ends.count_ones() as usize;
    }
}
