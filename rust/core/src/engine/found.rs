//! Lays out a batch's tokens where each piece needs a look: for its place, or for sentencepiece's running total.

use std::ops::Range;

use super::align::Aligner;
use super::cache::Value;
use super::emit::{Indexes, Spilled};
use crate::error::Result;
use crate::model::unigram::{Running, RunningLattice, Unigram};
use crate::split::Batch;

/// A batch, with the tokens that the cache and the model have for each of its pieces.
pub struct Found<'a> {
    pub batch: &'a Batch,
    pub values: &'a [Value],
    pub spilled: Spilled<'a>,
}

impl Found<'_> {
    /// `Indexes::put_all`, and a place for each token.
    #[inline(never)]
    pub fn put_aligned(
        &self,
        running: Option<&Unigram>,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Indexes,
        lattice: &mut RunningLattice,
        aligner: &mut Aligner,
    ) -> Result<usize> {
        let values = &self.values[pieces.clone()];
        if running.is_none() && aligner.may_place_together() {
            let count = indexes.put_all(values, self.spilled);
            if aligner.place_together(self.batch, pieces.clone(), &indexes.0[..count]) {
                return Ok(count);
            }
        }
        let mut count = 0;
        if let Some(model) = running {
            let note = |end, total_before| aligner.note_piece(end, total_before);
            count = self.put_running(model, pieces.clone(), total, indexes, lattice, Some(note))?;
        } else {
            for &value in values {
                count = indexes.put(value, self.spilled, count);
                aligner.note_piece(count, Running::default());
            }
        }
        aligner.place_noted(self.batch, pieces.start, &indexes.0[..count])?;
        Ok(count)
    }

    /// `put_running`, with nothing to note.
    #[inline(never)]
    pub fn put_unaligned(
        &self,
        model: &Unigram,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Indexes,
        lattice: &mut RunningLattice,
    ) -> Result<usize> {
        self.put_running(model, pieces, total, indexes, lattice, None::<fn(_, _)>)
    }

    /// `Indexes::put_all` for sentencepiece's Unigram, which checks each cached split against the total so far. `note` is
    /// given the count after each piece, and the total before it.
    #[inline(always)]
    fn put_running(
        &self,
        model: &Unigram,
        pieces: Range<usize>,
        total: &mut Running,
        indexes: &mut Indexes,
        lattice: &mut RunningLattice,
        mut note: Option<impl FnMut(usize, Running)>,
    ) -> Result<usize> {
        let batch = self.batch;
        let text = &batch.text[..batch.range(pieces.end - 1).end];
        // The next piece, from this one on, that has a token of the overlay.
        let find_overlaid = |piece: usize| {
            let start = usize::from(batch.bounds[piece]);
            let found = start + model.find_overlaid(&text[start..])?;
            (piece..).find(|&piece| found < batch.range(piece).end)
        };
        let mut overlaid = find_overlaid(pieces.start).unwrap_or(usize::MAX);
        let mut searched = Vec::new();
        let mut count = 0;
        let mut piece = pieces.start;
        while piece < pieces.end {
            // Nearly all splits hold at any total. A run of them is written first, and added up afterwards.
            if note.is_none() {
                let end = pieces.end.min(overlaid).min(piece + Unigram::sure_pieces(*total));
                let (taken, new_count) = indexes.put_tolerant(&self.values[piece..end], Unigram::FULL_TOLERANCE, count);
                *total = model.advance(&indexes.0[count..new_count], *total);
                count = new_count;
                piece += taken;
                if piece == pieces.end {
                    break;
                }
            }
            let value = self.values[piece];
            let total_before = *total;
            let mut end = indexes.put(value, self.spilled, count);
            if piece != overlaid && Unigram::holds(value.tolerance(), *total) {
                *total = model.advance(&indexes.0[count..end], *total);
            } else {
                searched.clear();
                model.encode_running(batch.piece(piece), total, lattice, &mut searched, |token| token.index)?;
                end = indexes.append(&searched, count);
            }
            if piece == overlaid {
                overlaid = find_overlaid(piece + 1).unwrap_or(usize::MAX);
            }
            if let Some(note) = &mut note {
                note(end, total_before);
            }
            count = end;
            piece += 1;
        }
        Ok(count)
    }
}
