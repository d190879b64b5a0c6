//! Lays out a batch's tokens where each piece needs a look: for its place, or for sentencepiece's running total.

use std::ops::Range;

use super::align::Aligner;
use super::cache::{Spilled, Value};
use super::emit::{put, put_all, put_tolerant};
use crate::error::Result;
use crate::model::unigram::{Running, RunningLattice, Unigram};
use crate::split::Batch;

/// A batch, with the tokens that the cache and the model have for each of its pieces.
pub struct Found<'a> {
    pub batch: &'a Batch,
    pub values: &'a [Value],
    pub spilled: &'a Spilled<'a>,
}

/// Each method is given `indexes` empty.
impl Found<'_> {
    /// `put_all`, and a place for each token.
    #[inline(never)]
    pub fn put_aligned(
        &self,
        running: Option<&Unigram>,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Vec<u32>,
        lattice: &mut RunningLattice,
        aligner: &mut Aligner,
    ) -> Result<()> {
        let values = &self.values[pieces.clone()];
        if running.is_none() && aligner.may_place_together() {
            put_all(values, self.spilled, indexes);
            if aligner.place_together(self.batch, pieces.clone(), indexes) {
                return Ok(());
            }
            indexes.clear();
        }
        if let Some(model) = running {
            let note = |end, total_before| aligner.note_piece(end, total_before);
            self.put_running(model, pieces.clone(), total, indexes, lattice, Some(note))?;
        } else {
            for &value in values {
                put(value, self.spilled, indexes);
                aligner.note_piece(indexes.len(), Running::default());
            }
        }
        aligner.place_noted(self.batch, pieces.start, indexes)
    }

    /// `put_running`, with nothing to note.
    #[inline(never)]
    pub fn put_unaligned(
        &self,
        model: &Unigram,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Vec<u32>,
        lattice: &mut RunningLattice,
    ) -> Result<()> {
        self.put_running(model, pieces, total, indexes, lattice, None::<fn(_, _)>)
    }

    /// `put_all` for sentencepiece's Unigram, which checks each cached split against the total so far. `note` is
    /// given the count after each piece, and the total before it.
    #[inline(always)]
    fn put_running(
        &self,
        model: &Unigram,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Vec<u32>,
        lattice: &mut RunningLattice,
        mut note: Option<impl FnMut(usize, Running)>,
    ) -> Result<()> {
        let batch = self.batch;
        let text = &batch.text[..batch.range(pieces.end - 1).end];
        // The next piece, from this one on, that has a token of the overlay.
        let find_overlaid = |piece: usize| {
            let start = usize::from(batch.bounds[piece]);
            let found = start + model.find_overlaid(&text[start..])?;
            (piece..).find(|&piece| found < batch.range(piece).end)
        };
        let mut overlaid = find_overlaid(pieces.start).unwrap_or(usize::MAX);
        let mut piece = pieces.start;
        while piece < pieces.end {
            // Nearly all splits hold at any total. A run of them is written first, and added up afterwards.
            if note.is_none() {
                let end = pieces.end.min(overlaid).min(piece + Unigram::sure_pieces(*total));
                let start = indexes.len();
                piece += put_tolerant(&self.values[piece..end], Unigram::FULL_TOLERANCE, indexes);
                *total = model.advance(&indexes[start..], *total);
                if piece == pieces.end {
                    break;
                }
            }
            let value = self.values[piece];
            let total_before = *total;
            if piece != overlaid && Unigram::holds(value.tolerance(), *total) {
                let start = indexes.len();
                put(value, self.spilled, indexes);
                *total = model.advance(&indexes[start..], *total);
            } else {
                model.encode_running(batch.piece(piece), total, lattice, indexes, |token| token.index)?;
            }
            if piece == overlaid {
                overlaid = find_overlaid(piece + 1).unwrap_or(usize::MAX);
            }
            if let Some(note) = &mut note {
                note(indexes.len(), total_before);
            }
            piece += 1;
        }
        Ok(())
    }
}
