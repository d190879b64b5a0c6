//! Closes the gaps in a row of symbols, and remembers where each went.

use super::lockstep::{PLACES, ROOM, STEPS};
use super::rules::LANES;
use crate::simd::Simd;

#[derive(bytemuck::Zeroable)]
pub struct Squeeze([Step; STEPS]);

/// About `LANES` symbols: where the first that is kept went, and a bit for each that is.
#[derive(Clone, Copy, bytemuck::Zeroable)]
struct Step {
    first: u16,
    kept: u16,
}

impl Squeeze {
    /// Copies the symbols that are under `limit` to `out`, from `place` on, and then junk. They are whole steps.
    #[inline(always)]
    pub fn run(
        &mut self,
        simd: impl Simd,
        symbols: &[u32],
        limit: u32,
        out: &mut [u32; PLACES + ROOM],
        mut place: usize,
    ) {
        for (step, &symbols) in self.0.iter_mut().zip(symbols.as_chunks().0) {
            let room = out[place % PLACES..].first_chunk_mut().expect("lanes to spare");
            step.first = place as u16;
            step.kept = simd.keep_under(symbols, limit, room).into();
            place += step.kept.count_ones() as usize;
        }
    }

    /// The place in `out` of the first symbol that was kept from the `nth` on.
    #[inline(always)]
    pub fn moved(&self, nth: usize) -> usize {
        let Step { first, kept } = self.0[nth / LANES % STEPS];
        usize::from(first) + (u32::from(kept) & ((1 << (nth % LANES)) - 1)).count_ones() as usize
    }
}
