//! Unigram: the split with the highest total score.
//!
//! tokenizers adds scores in `f64`, from zero for each word. sentencepiece adds them in `f32` over the whole text,
//! which `running` reproduces.

mod running;
mod sample;

use std::ops::Range;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
pub use running::{Running, RunningLattice};

use super::{FallbackBytes, Token};
use crate::byte_alphabet::fallback_byte;
use crate::error::{Error, Result, quote};
use crate::interrupt::{Pace, checkpoint};
use crate::spec::{self, PieceKind};
use crate::table::large_vec;
use crate::trie::Trie;
use crate::vocab::Vocab;

/// An unknown character scores this much under the worst token.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Unigram {
    trie: Arc<Trie>,
    overlay: Option<Overlay>,
    /// By index, then one more entry for an unknown character.
    scores: Vec<f64>,
    unk: Option<u32>,
    fallback: Option<Arc<FallbackBytes>>,
    /// For sentencepiece: what each token of a result adds to the running total.
    steps: Option<Vec<f32>>,
}

/// The user-defined tokens that a model has and its parent has not. Text with none of them splits as in the parent.
struct Overlay {
    /// Those that the parent's trie lacks.
    trie: Trie,
    finder: AhoCorasick,
}

/// The best path to one position.
#[derive(Clone, Copy)]
pub struct Best {
    score: f64,
    /// The score of the best path here whose last token is another.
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
    let mut next = 0;
    let mut pace = Pace::default();
    std::iter::from_fn(move || {
        pace.step();
        let at = next;
        next += char_len(*piece.get(at)?);
        Some(at)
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

/// What each token adds to sentencepiece's total, and then what an unknown character does.
fn steps_of(model: &spec::SentencePiece, vocab: &Vocab) -> Vec<f32> {
    let scored = || model.kinds.iter().zip(model.scores.iter());
    let normal = scored().filter(|&(&kind, _)| kind == PieceKind::Normal);
    let unknown = normal.map(|(_, &score)| score).fold(f32::MAX, f32::min) - UNKNOWN_PENALTY;
    let token = |index: u32| vocab.get(index).unwrap_or_default();
    let step = |((&kind, &score), index): ((&PieceKind, &f32), u32)| match kind {
        PieceKind::UserDefined => (0.1 * (token(index).len() - 1) as f64) as f32,
        // An unknown character is charged once, at its first byte.
        PieceKind::Byte if matches!(fallback_byte(token(index)), Some(0x80..0xC0)) => 0.0,
        PieceKind::Byte | PieceKind::Unknown => unknown,
        _ => score,
    };
    scored().zip(0..).map(step).chain([unknown]).collect()
}

impl Unigram {
    pub fn from_json(model: &spec::Unigram, vocab: &Vocab) -> Self {
        let worst = model.scores.iter().copied().fold(f64::INFINITY, f64::min);
        let unknown = worst - f64::from(UNKNOWN_PENALTY);
        Self {
            trie: Trie::new(vocab.iter()).into(),
            overlay: None,
            scores: model.scores.iter().copied().chain([unknown]).collect(),
            unk: model.unk,
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab).into()),
            steps: None,
        }
    }

    pub fn from_proto(model: &spec::SentencePiece, vocab: &Vocab, unk: Option<u32>) -> Self {
        let steps = steps_of(model, vocab);
        let is_matched = |index: u32| matches!(model.kinds[index as usize], PieceKind::Normal | PieceKind::UserDefined);
        Self {
            trie: Trie::new(vocab.iter().filter(|&(index, _)| is_matched(index))).into(),
            overlay: None,
            scores: steps.iter().map(|&step| step.into()).collect(),
            unk,
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab).into()),
            steps: Some(steps),
        }
    }

    /// The model of a spec that has more user-defined tokens, on this one's trie. `None` if text with none of them could
    /// split in another way, which it can when the worst token is among them.
    pub fn with_user_defined(&self, model: &spec::SentencePiece, vocab: &Vocab) -> Option<Self> {
        let steps = steps_of(model, vocab);
        let old_steps = self.steps.as_deref()?;
        if steps.last() != old_steps.last() {
            return None;
        }
        let is_in_trie = |token: &[u8]| {
            self.trie
                .walk(self.trie.root(), token)
                .and_then(|node| node.value())
                .is_some()
        };
        let user_defined = (0..vocab.end()).filter(|&index| model.kinds[index as usize] == PieceKind::UserDefined);
        let mut changed: Vec<(u32, &[u8])> = user_defined
            .filter_map(|index| Some((index, vocab.get(index)?)))
            .collect();
        changed.retain(|&(index, token)| !is_in_trie(token) || old_steps[index as usize] != steps[index as usize]);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .build(changed.iter().map(|&(_, token)| token))
            .ok()?;
        let trie = Trie::new(changed.iter().copied().filter(|&(_, token)| !is_in_trie(token)));
        Some(Self {
            trie: self.trie.clone(),
            overlay: (!changed.is_empty()).then_some(Overlay { trie, finder }),
            scores: steps.iter().map(|&step| step.into()).collect(),
            unk: self.unk,
            fallback: self.fallback.clone(),
            steps: Some(steps),
        })
    }

    /// Where the first token of the overlay starts. The parent's split of a piece with one, which the cache has, is wrong.
    #[inline]
    pub fn find_overlaid(&self, text: &[u8]) -> Option<usize> {
        Some(self.overlay.as_ref()?.finder.find(text)?.start())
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

    /// Calls `visit` with each edge from the start of `rest`. Without `OVERLAID`, the model has no overlay.
    #[inline(always)]
    fn edges<const OVERLAID: bool>(&self, rest: &[u8], mut visit: impl FnMut(Edge)) {
        let first_len = char_len(rest[0]);
        let mut has_single = false;
        let mut found = |len: usize, index: u32| {
            has_single |= len == first_len;
            visit(Edge { index, len: len as u32 });
        };
        self.trie.prefixes(self.trie.root(), rest, &mut found);
        if OVERLAID && let Some(Overlay { trie, .. }) = &self.overlay {
            trie.prefixes(trie.root(), rest, &mut found);
        }
        if !has_single {
            visit(Edge {
                index: self.unknown(),
                len: first_len as u32,
            });
        }
    }

    /// Viterbi in `f64`. On a tie, the path whose last token starts earliest wins.
    fn search<const KEEPS_RUNNER_UP: bool>(&self, piece: &[u8], lattice: &mut Vec<Best>) {
        let unreached = Best {
            score: f64::MIN,
            runner_up: f64::MIN,
            edge: Edge::default(),
        };
        blank_lattice(lattice, piece.len() + 1, unreached);
        lattice[0].score = 0.0;
        for at in char_starts(piece) {
            let so_far = lattice[at].score;
            self.edges::<false>(&piece[at..], |edge| {
                let score = self.scores[edge.index as usize] + so_far;
                let best = &mut lattice[at + edge.len as usize];
                let wins = score > best.score || best.edge.len == 0;
                let (lower, higher) = if wins { (best.score, score) } else { (score, best.score) };
                if KEEPS_RUNNER_UP {
                    best.runner_up = if lower > best.runner_up { lower } else { best.runner_up };
                }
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
        let is_unknown = |edge: Edge| edge.index == self.unknown() || Some(edge.index) == self.unk;
        let kept = out.len();
        let mut end = piece.len();
        let mut pace = Pace::default();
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
            let range = range.clone();
            push(Token { index, range });
        };
        // tokenizers looks the fused text up once more.
        if !self.is_running()
            && let Some(index) = self.trie.walk(self.trie.root(), text).and_then(|node| node.value())
        {
            push(index);
        } else if let Some(bytes) = self.fallback.as_ref().and_then(|fallback| fallback.spell(text)) {
            for index in bytes.rev() {
                push(index);
            }
        } else if let Some(index) = self.unk {
            push(index);
        } else {
            let text = quote(text);
            let message = format!("{text} is not in the vocabulary, which has no unknown token");
            return Err(Error::Unencodable(message));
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
        self.search::<false>(piece, lattice);
        self.trace(piece, |end| lattice[end].edge, out, make)
    }
}
