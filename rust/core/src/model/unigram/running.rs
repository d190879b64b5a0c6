//! sentencepiece's Viterbi, whose `f32` total runs over the whole text, and when a cached split may stand in for it.
//!
//! The larger the total, the coarser its rounding, so a word whose two best splits are close can go either way. Each
//! addition is off by at most half a rounding step, and a path has at most one for each character. So if the best
//! split of the word alone leads by more than a step per character wherever paths meet, it also wins here.

use super::{Best, Edge, Lattice, Unigram, blank_lattice, char_starts};
use crate::error::Result;
use crate::model::Token;

/// The total is taken back to zero once it is past this.
const REBASE_AT: f32 = 100_000.0;
/// A word is never cached if it moves the total by more than this.
const REACH: f32 = 500.0;

/// The total score of the text so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Running(f32);

pub type RunningLattice = Vec<Node>;

#[derive(Clone, Copy, Default)]
pub struct Node {
    score: f32,
    edge: Edge,
}

impl Unigram {
    /// Bytes; a longer piece is seldom seen twice, and is not searched twice.
    pub const LONGEST_CACHED: usize = 48;
    /// A split with this tolerance holds up to `REBASE_AT`.
    pub const FULL_TOLERANCE: u8 = 17;

    /// Appends the best split of a piece alone, and gives its *tolerance*: the split holds while the total's magnitude
    /// stays under two to that power.
    pub fn encode_for_cache(&self, piece: &[u8], lattice: &mut Lattice, out: &mut Vec<u32>) -> Result<u8> {
        self.search::<true>(piece, lattice);
        self.trace(piece, |end| lattice.nodes[end].edge, out, |token| token.index)?;
        Ok(Self::tolerance(&lattice.nodes))
    }

    fn tolerance(lattice: &[Best]) -> u8 {
        let reached = || lattice[1..].iter().filter(|best| best.edge.len > 0);
        if reached().any(|best| best.score.abs() >= REACH.into()) {
            return 0;
        }
        let path = std::iter::successors(Some(lattice.len() - 1), |&end| {
            Some(end - lattice[end].edge.len as usize)
        });
        let lead = path
            .take_while(|&end| end > 0)
            .map(|end| lattice[end].score - lattice[end].runner_up);
        // Under 2^e, a rounding step is at most 2^(e - 24). One more character is counted, for slack.
        let bound = lead.fold(f64::MAX, f64::min) / (reached().count() + 1) as f64 * f64::from(1 << 24);
        (bound as u32).checked_ilog2().unwrap_or(0) as u8
    }

    /// Whether a cached split with this tolerance is sure to be the one that `encode_running` would find.
    #[inline(always)]
    pub fn holds(tolerance: u8, total: Running) -> bool {
        let limit = ((1u32 << tolerance) as f32).min(REBASE_AT);
        total.0.abs() + REACH < limit
    }

    /// How many cached splits in a row are sure to hold from this total on, if each has `FULL_TOLERANCE`.
    #[inline(always)]
    pub fn sure_pieces(total: Running) -> usize {
        // Two fewer, for the last piece's own reach and for rounding.
        (((REBASE_AT - total.0.abs()) / REACH) as usize).saturating_sub(2)
    }

    /// The total after some more tokens.
    #[inline(always)]
    pub fn advance(&self, indexes: &[u32], total: Running) -> Running {
        let steps = self.steps.as_deref().unwrap_or_default();
        Running(
            indexes
                .iter()
                .fold(total.0, |total, &index| steps[index as usize] + total),
        )
    }

    /// The real search, from the total so far.
    pub fn encode_running<T>(
        &self,
        piece: &[u8],
        total: &mut Running,
        lattice: &mut RunningLattice,
        out: &mut Vec<T>,
        make: impl Fn(Token) -> T,
    ) -> Result<()> {
        match self.overlay {
            Some(_) => self.search_running::<true>(piece, total, lattice),
            None => self.search_running::<false>(piece, total, lattice),
        }
        self.trace(piece, |end| lattice[end].edge, out, make)
    }

    fn search_running<const OVERLAID: bool>(&self, piece: &[u8], total: &mut Running, lattice: &mut RunningLattice) {
        let steps = self.steps.as_deref().unwrap_or_default();
        blank_lattice(lattice, piece.len() + 1, Node::default());
        lattice[0].score = total.0;
        let mut frontier = 0;
        for at in char_starts(piece) {
            let offset = lattice[at].score;
            if offset.abs() > REBASE_AT {
                for node in &mut lattice[at..=frontier] {
                    node.score -= offset;
                }
            }
            let so_far = lattice[at].score;
            self.edges::<OVERLAID>(&piece[at..], |edge| {
                let end = at + edge.len as usize;
                let score = steps[edge.index as usize] + so_far;
                let best = lattice[end];
                let wins = (score > best.score) | (best.edge.len == 0);
                lattice[end] = std::hint::select_unpredictable(wins, Node { score, edge }, best);
                frontier = frontier.max(end);
            });
        }
        total.0 = lattice[piece.len()].score;
    }
}
