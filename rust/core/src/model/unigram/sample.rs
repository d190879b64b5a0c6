//! Draws a split at random, with probability proportional to `exp(alpha * score)`: subword regularization.

use super::{Edge, Unigram, blank_lattice, char_starts};
use crate::error::Result;
use crate::model::Token;

impl Unigram {
    pub fn sample(&self, piece: &[u8], alpha: f64, rng: &mut fastrand::Rng, out: &mut Vec<Token>) -> Result<()> {
        // For each position: the log of the total weight of the paths to it, and one last edge drawn by that weight.
        let mut lattice = Vec::new();
        blank_lattice(&mut lattice, piece.len() + 1, (f64::NEG_INFINITY, Edge::default()));
        lattice[0].0 = 0.0;
        for at in char_starts(piece) {
            let so_far = lattice[at].0;
            self.edges::<true>(&piece[at..], |edge| {
                let (total, drawn) = &mut lattice[at + edge.len as usize];
                let weight = so_far + alpha * self.scores[edge.index as usize];
                *total = total.max(weight) + (-(*total - weight).abs()).exp().ln_1p();
                if drawn.len == 0 || rng.f64() < (weight - *total).exp() {
                    *drawn = edge;
                }
            });
        }
        self.trace(piece, |end| lattice[end].1, out, |token| token)
    }
}
