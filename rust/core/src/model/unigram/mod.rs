//! Unigram: the split with the highest total score.
//!
//! tokenizers adds scores in `f64`, from zero for each piece. sentencepiece adds them in `f32` over the whole text,
//! which `running` reproduces.

mod running;
mod sample;

use std::ops::Range;

pub use running::{Running, RunningLattice};

use super::trie::Trie;
use super::{FallbackBytes, Token};
use crate::error::{Error, Result, quote};
use crate::interrupt::{Pace, checkpoint};
use crate::spec::{self, PieceKind};
use crate::table::large_vec;
use crate::vocab::Vocab;

/// An unknown character scores this much under the worst piece.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Unigram {
    trie: Trie,
    /// By index, then one more entry for an unknown character.
    scores: Vec<f64>,
    unk: Option<u32>,
    fallback: Option<FallbackBytes>,
    /// For sentencepiece: what each ID in a result adds to the running total.
    steps: Option<Vec<f32>>,
}

/// The best path to one position.
#[derive(Clone, Copy)]
pub struct Best {
    score: f64,
    /// The score of the best path here whose last piece is another.
    runner_up: f64,
    edge: Edge,
}

#[derive(Clone, Copy, Default)]
struct Edge {
    index: u32,
    len: u32,
}

#[inline(always)]
fn char_len(lead: u8) -> usize {
    (lead.leading_ones() as usize).max(1)
}

/// Where each character starts.
#[inline(always)]
fn char_starts(piece: &[u8]) -> impl Iterator<Item = usize> {
    let (mut at, mut pace) = (0, Pace::default());
    std::iter::from_fn(move || {
        pace.step();
        let next = at + char_len(*piece.get(at)?);
        Some(std::mem::replace(&mut at, next))
    })
}

/// Makes a lattice of `len` blanks. For a huge piece, touching that much new memory is long work itself.
#[inline(always)]
fn blank_lattice<T: Copy>(lattice: &mut Vec<T>, len: usize, blank: T) {
    const STRIDE: usize = 1 << 20;
    lattice.clear();
    if lattice.capacity() < len {
        *lattice = large_vec(len);
    }
    while lattice.len() + STRIDE < len {
        lattice.resize(lattice.len() + STRIDE, blank);
        checkpoint();
    }
    lattice.resize(len, blank);
}

impl Unigram {
    pub fn from_json(model: &spec::Unigram, vocab: &Vocab) -> Self {
        let worst = model.scores.iter().copied().fold(f64::INFINITY, f64::min);
        Self {
            trie: Trie::new(vocab.iter()),
            scores: model
                .scores
                .iter()
                .copied()
                .chain([worst - f64::from(UNKNOWN_PENALTY)])
                .collect(),
            unk: model.unk,
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab)),
            steps: None,
        }
    }

    pub fn from_proto(model: &spec::SentencePiece, vocab: &Vocab, unk: Option<u32>) -> Self {
        let kind = |index: u32| model.kinds[index as usize];
        let normal = (0..vocab.end()).filter(|&index| kind(index) == PieceKind::Normal);
        let unknown = normal
            .map(|index| model.scores[index as usize])
            .fold(f32::MAX, f32::min)
            - UNKNOWN_PENALTY;
        let step = |(index, piece): (u32, &[u8])| match kind(index) {
            PieceKind::UserDefined => (0.1 * (piece.len() - 1) as f64) as f32,
            // An unknown character is charged once, at its first byte.
            PieceKind::Byte if matches!(crate::byte_alphabet::fallback_byte(piece), Some(0x80..0xC0)) => 0.0,
            PieceKind::Byte | PieceKind::Unknown => unknown,
            _ => model.scores[index as usize],
        };
        let steps: Vec<f32> = vocab.iter().map(step).chain([unknown]).collect();
        let matched = |&(index, _): &(u32, &[u8])| matches!(kind(index), PieceKind::Normal | PieceKind::UserDefined);
        Self {
            trie: Trie::new(vocab.iter().filter(matched)),
            scores: steps.iter().map(|&step| step.into()).collect(),
            unk,
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab)),
            steps: Some(steps),
        }
    }

    /// Whether a piece's split depends on the text before it.
    pub fn is_running(&self) -> bool {
        self.steps.is_some()
    }

    /// The index on an edge that stands for an unknown character.
    #[inline(always)]
    fn unknown(&self) -> u32 {
        self.scores.len() as u32 - 1
    }

    /// Calls `visit` with each edge from the start of `rest`.
    #[inline(always)]
    fn edges(&self, rest: &[u8], mut visit: impl FnMut(Edge)) {
        let (first_len, mut has_single) = (char_len(rest[0]), false);
        self.trie.prefixes(self.trie.root(), rest, |len, index| {
            has_single |= len == first_len;
            visit(Edge { index, len: len as u32 });
        });
        if !has_single {
            visit(Edge {
                index: self.unknown(),
                len: first_len as u32,
            });
        }
    }

    /// Viterbi in `f64`. On a tie, the path whose last piece starts earliest wins.
    fn search(&self, piece: &[u8], lattice: &mut Vec<Best>) {
        blank_lattice(
            lattice,
            piece.len() + 1,
            Best {
                score: f64::MIN,
                runner_up: f64::MIN,
                edge: Edge::default(),
            },
        );
        lattice[0].score = 0.0;
        for at in char_starts(piece) {
            let so_far = lattice[at].score;
            self.edges(&piece[at..], |edge| {
                let (score, best) = (
                    self.scores[edge.index as usize] + so_far,
                    &mut lattice[at + edge.len as usize],
                );
                let wins = score > best.score || best.edge.len == 0;
                let (lower, higher) = if wins { (best.score, score) } else { (score, best.score) };
                best.runner_up = if lower > best.runner_up { lower } else { best.runner_up };
                best.score = higher;
                best.edge = std::hint::select_unpredictable(wins, edge, best.edge);
            });
        }
    }

    /// Follows the edges back from the end, and appends what `make` builds from each token, in order.
    #[inline(always)]
    fn trace<T>(
        &self,
        piece: &[u8],
        mut edge_to: impl FnMut(usize) -> Edge,
        out: &mut Vec<T>,
        make: impl Fn(Token) -> T,
    ) -> Result<()> {
        let (kept, mut end, mut pace) = (out.len(), piece.len(), Pace::default());
        let is_unknown = |edge: Edge| edge.index == self.unknown() || Some(edge.index) == self.unk;
        let mut next = (end > 0).then(|| edge_to(end));
        while let Some(edge) = next {
            pace.step();
            let mut start = end - edge.len as usize;
            next = (start > 0).then(|| edge_to(start));
            if !is_unknown(edge) {
                out.push(make(Token {
                    index: edge.index,
                    range: start..end,
                }));
            } else {
                // sentencepiece's unknowns are fused later, since a run of them may span pieces.
                while let Some(edge) = next.filter(|&edge| !self.is_running() && is_unknown(edge)) {
                    start -= edge.len as usize;
                    next = (start > 0).then(|| edge_to(start));
                }
                self.spell_unknown(piece, start..end, |token| out.push(make(token)))?;
            }
            end = start;
        }
        out[kept..].reverse();
        Ok(())
    }

    /// Gives the tokens for unknown text, last first.
    fn spell_unknown(&self, piece: &[u8], range: Range<usize>, mut push: impl FnMut(Token)) -> Result<()> {
        let text = &piece[range.clone()];
        let mut push = |index| {
            push(Token {
                index,
                range: range.clone(),
            })
        };
        let looked_up = || self.trie.walk(self.trie.root(), text)?.value();
        let bytes = self.fallback.as_ref().and_then(|fallback| fallback.spell(text));
        match ((!self.is_running()).then(looked_up).flatten(), bytes, self.unk) {
            (Some(index), ..) | (None, None, Some(index)) => push(index),
            (None, Some(bytes), _) => bytes.rev().for_each(push),
            (None, None, None) => {
                return Err(Error::Unencodable(format!(
                    "{} is not in the vocabulary, which has no unknown token",
                    quote(text)
                )));
            }
        }
        Ok(())
    }

    /// The best split of a piece alone.
    pub fn encode<T>(
        &self,
        piece: &[u8],
        lattice: &mut Vec<Best>,
        out: &mut Vec<T>,
        make: impl Fn(Token) -> T,
    ) -> Result<()> {
        self.search(piece, lattice);
        self.trace(piece, |end| lattice[end].edge, out, make)
    }
}
