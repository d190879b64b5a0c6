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
use crate::array::Array;
use crate::byte_alphabet::fallback_byte;
use crate::error::{Error, Result, quote};
use crate::interrupt::{Pace, checkpoint};
use crate::spec::{self, PieceKind};
use crate::stored::stored;
use crate::table::large_vec;
use crate::trie::Trie;
use crate::vocab::Vocab;

/// An unknown character scores this much under the worst token.
const UNKNOWN_PENALTY: f32 = 10.0;

pub struct Unigram {
    trie: Arc<Trie>,
    /// The bytes of its longest token.
    longest: usize,
    overlay: Option<Overlay>,
    /// By index, then one more entry for an unknown character.
    scores: Array<f64>,
    unk: Option<u32>,
    fallback: Option<Arc<FallbackBytes>>,
    /// For sentencepiece: what each token of a result adds to the running total.
    steps: Option<Array<f32>>,
}
// Only `with_user_defined` makes an overlay, and never for an image.
stored!(Unigram { trie, longest, scores, unk, fallback, steps } without { overlay });

/// The user-defined tokens that a model has and its parent has not. Text with none of them splits as in the parent.
struct Overlay {
    /// Those that the parent's trie lacks.
    trie: Trie,
    finder: AhoCorasick,
}

/// The working memory of a search.
#[derive(Default)]
pub struct Lattice {
    nodes: Vec<Best>,
    /// Edges that have been found and not yet tried, each with its start.
    found: Vec<(usize, Edge)>,
}

/// The best path to one position.
#[derive(Clone, Copy)]
struct Best {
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

fn longest_token(vocab: &Vocab) -> usize {
    vocab.iter().map(|(_, token)| token.len()).max().unwrap_or(0)
}

/// What each token adds to sentencepiece's total, and then what an unknown character does.
fn steps_of(model: &spec::SentencePiece, vocab: &Vocab) -> Array<f32> {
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
            longest: longest_token(vocab),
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
            longest: longest_token(vocab),
            overlay: None,
            scores: steps.iter().map(|&step| step.into()).collect(),
            unk,
            fallback: model.byte_fallback.then(|| FallbackBytes::new(vocab).into()),
            steps: Some(steps),
        }
    }

    /// llama.cpp adds `f32` scores in `f64`, which loses no digit of those that the reader accepts. So each piece splits
    /// alone as it does in a whole text.
    pub fn from_gguf(model: &spec::SentencePiece, vocab: &Vocab) -> Self {
        let kind = |index: u32| model.kinds[index as usize];
        let is_matched = |index| {
            matches!(
                kind(index),
                PieceKind::Normal | PieceKind::UserDefined | PieceKind::Unused
            )
        };
        let score = |(&step, index): (&f32, u32)| match model.kinds.get(index as usize) {
            Some(PieceKind::UserDefined) => 0.0,
            _ => f64::from(step),
        };
        Self {
            trie: Trie::new(vocab.iter().filter(|&(index, _)| is_matched(index))).into(),
            longest: longest_token(vocab),
            overlay: None,
            scores: steps_of(model, vocab).iter().zip(0..).map(score).collect(),
            unk: model.unknown_piece(),
            fallback: None,
            steps: None,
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
            longest: self.longest,
            overlay: (!changed.is_empty()).then_some(Overlay { trie, finder }),
            scores: steps.iter().map(|&step| step.into()).collect(),
            unk: self.unk,
            fallback: self.fallback.clone(),
            steps: Some(steps),
        })
    }

    /// Whether the tables, from an image, give only indexes under `end`.
    pub fn is_in_range(&self, end: u32) -> bool {
        self.trie.is_in_range(end)
            && self.scores.len() == end as usize + 1
            && self.steps.iter().all(|steps| steps.len() == self.scores.len())
            && self.unk.is_none_or(|unk| unk < end)
            && self.fallback.iter().all(|fallback| fallback.is_in_range(end))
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

    /// Viterbi in `f64`, for a model with no overlay. On a tie, the path whose last token starts earliest wins.
    ///
    /// The edges from many starts are listed first and tried afterwards. Each of the two loops then has no branch on
    /// whether a prefix is a token, which no processor can predict.
    fn search<const KEEPS_RUNNER_UP: bool>(&self, piece: &[u8], Lattice { nodes, found }: &mut Lattice) {
        const TRIED_TOGETHER: usize = 256;
        let unreached = Best {
            score: f64::MIN,
            runner_up: f64::MIN,
            edge: Edge::default(),
        };
        blank_lattice(nodes, piece.len() + 1, unreached);
        nodes[0].score = 0.0;
        let room = TRIED_TOGETHER + self.longest.min(piece.len()) + 1;
        if found.len() < room {
            found.resize(room, Default::default());
        }
        let mut count = 0;
        for at in char_starts(piece) {
            count += self.list_edges(piece, at, &mut found[count..]);
            if count >= TRIED_TOGETHER {
                self.try_edges::<KEEPS_RUNNER_UP>(&found[..count], nodes);
                count = 0;
            }
        }
        self.try_edges::<KEEPS_RUNNER_UP>(&found[..count], nodes);
    }

    /// Writes what `edges` gives from `at`, and counts them. Every prefix is written, and is kept if it is a token.
    #[inline(always)]
    fn list_edges(&self, piece: &[u8], at: usize, out: &mut [(usize, Edge)]) -> usize {
        let trie = &*self.trie;
        let first_len = char_len(piece[at]) as u32;
        let mut node = trie.root();
        let mut count = 0;
        for (&byte, len) in piece[at..].iter().zip(1..) {
            let Some(child) = trie.step(node, byte) else { break };
            node = child;
            let index = node.value_or_junk();
            out[count] = (at, Edge { index, len });
            count += usize::from(node.value().is_some());
        }
        if count > 0 && out[0].1.len == first_len {
            return count;
        }
        let index = self.unknown();
        out[count] = (at, Edge { index, len: first_len });
        count + 1
    }

    #[inline(always)]
    fn try_edges<const KEEPS_RUNNER_UP: bool>(&self, edges: &[(usize, Edge)], nodes: &mut [Best]) {
        for &(at, edge) in edges {
            let score = self.scores[edge.index as usize] + nodes[at].score;
            let best = &mut nodes[at + edge.len as usize];
            let wins = (score > best.score) | (best.edge.len == 0);
            // As integers, because a choice between floats is compiled to a branch.
            let [new, old] = [score, best.score].map(f64::to_bits);
            let higher = std::hint::select_unpredictable(wins, new, old);
            if KEEPS_RUNNER_UP {
                let lower = f64::from_bits(new ^ old ^ higher);
                best.runner_up = if lower > best.runner_up { lower } else { best.runner_up };
            }
            best.score = f64::from_bits(higher);
            best.edge = std::hint::select_unpredictable(wins, edge, best.edge);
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
        lattice: &mut Lattice,
        out: &mut Vec<T>,
        make: impl Fn(Token) -> T,
    ) -> Result<()> {
        self.search::<false>(piece, lattice);
        self.trace(piece, |end| lattice.nodes[end].edge, out, make)
    }
}
