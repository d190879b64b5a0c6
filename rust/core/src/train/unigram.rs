//! Unigram: start from many pieces, fit their probabilities by EM, drop those that are least missed, and go round.

use std::ops::Range;

use super::seeds::{self, Lattice, NONE};
use super::slots::{GAP, Slot};
use super::spares::{Loan, Spares};
use super::{Progress, Settings};
use crate::error::Result;
use crate::interrupt;
use crate::parallel::in_order;

/// With `LEAST_PROBABILITY` and `RESCALE_BELOW`, this keeps the sums of one piece's span within an `f64`.
pub const LONGEST_PIECE: usize = 32;
const LEAST_PROBABILITY: f64 = 1e-9;
const RESCALE_BELOW: f64 = 1e-20;
/// Longer words are cut, which bounds the working memory.
pub const LONGEST_WORD: usize = 4096;

const SEEDS_PER_PIECE: usize = 12;
const FEWEST_SEEDS: usize = 50_000;
/// The share of the pieces that each round keeps.
const SHRINK: f64 = 0.75;
const EM_STEPS: usize = 2;
/// EM starves a stem or an ending once whole words cover its uses, but unseen words will need it. So a piece is
/// credited with this much for each further place that it has in the distinct words.
const UNSEEN_SHARE: f64 = 0.1;
/// Expected counts are added up as integers in this unit, so that the order of the words does not matter.
const COUNT_UNIT: f64 = 1.0 / (1 << 20) as f64;
/// Slots that make a task.
const TASK: usize = 1 << 15;

/// Every symbol that occurs and up to `wanted` longer pieces that are `allowed`, each with its probability.
pub fn learn(
    slots: &[Slot],
    wanted: usize,
    max_len: usize,
    allowed: impl Fn(&[Slot]) -> bool,
    settings: &Settings,
    progress: Progress,
) -> Result<Vec<(Vec<u32>, f64)>> {
    let (threads, min_count) = (settings.threads, settings.min_frequency.max(2));
    let mut lattice = seeds::find(slots, min_count, max_len, threads)?;
    let text =
        |lattice: &Lattice, nth: usize| &slots[lattice.examples[nth] as usize..][..lattice.pieces[nth].len as usize];
    let covered: Vec<f64> = lattice
        .pieces
        .iter()
        .map(|piece| piece.weight * f64::from(piece.len))
        .collect();
    keep_best(&mut lattice, &covered, (SEEDS_PER_PIECE * wanted).max(FEWEST_SEEDS));
    let kept = (0..lattice.pieces.len()).map(|nth| lattice.pieces[nth].len == 1 || allowed(text(&lattice, nth)));
    lattice.retain(&kept.collect::<Vec<_>>());
    let counts: Vec<f64> = lattice
        .pieces
        .iter()
        .map(|piece| piece.weight * f64::from(piece.len))
        .collect();
    set_probabilities(&mut lattice, &counts);

    let mut sizes = vec![lattice.pieces.iter().filter(|piece| piece.len > 1).count()];
    while let Some(&size) = sizes.last().filter(|&&size| size > wanted) {
        sizes.push(wanted.max((size as f64 * SHRINK) as usize));
    }
    let (tasks, mut counts) = (tasks(slots), counts);
    for (round, &size) in sizes.iter().enumerate() {
        progress((round + 1) as f64 / (sizes.len() + 1) as f64)?;
        if round > 0 {
            let losses = losses(&lattice, &counts)?;
            keep_best(&mut lattice, &losses, size);
        }
        for _ in 0..EM_STEPS {
            counts = expected_counts(&lattice, slots, &tasks, threads)?;
            for (count, piece) in counts
                .iter_mut()
                .zip(&lattice.pieces)
                .filter(|(_, piece)| piece.len > 1)
            {
                *count += UNSEEN_SHARE * f64::from(piece.spread - 1);
            }
            set_probabilities(&mut lattice, &counts);
        }
    }
    let symbols = |nth: usize| text(&lattice, nth).iter().map(|slot| slot.symbol).collect();
    Ok(lattice
        .pieces
        .iter()
        .enumerate()
        .map(|(nth, piece)| (symbols(nth), piece.weight))
        .collect())
}

/// Keeps the single symbols, and the `size` longer pieces with the highest merit; of equals, the earliest.
fn keep_best(lattice: &mut Lattice, merits: &[f64], size: usize) {
    let mut kept = vec![true; merits.len()];
    let mut ranked: Vec<u32> = (0..)
        .zip(&lattice.pieces)
        .filter(|(_, piece)| piece.len > 1)
        .map(|(nth, _)| nth)
        .collect();
    if size < ranked.len() {
        ranked.select_nth_unstable_by(size, |&a, &b| {
            merits[b as usize].total_cmp(&merits[a as usize]).then(a.cmp(&b))
        });
        ranked[size..].iter().for_each(|&nth| kept[nth as usize] = false);
    }
    lattice.retain(&kept);
}

/// Each count is lowered by a half, as a sparse prior would, so that rare pieces fade.
fn set_probabilities(lattice: &mut Lattice, counts: &[f64]) {
    let total = counts.iter().sum::<f64>().max(1.0);
    for (piece, count) in lattice.pieces.iter_mut().zip(counts) {
        piece.weight = ((count - 0.5).max(0.05) / total).max(LEAST_PROBABILITY);
    }
}

/// Ranges of slots that hold whole words.
fn tasks(slots: &[Slot]) -> Vec<Range<usize>> {
    let after = |start: usize| {
        let from = (start + TASK).min(slots.len());
        start..from + slots[from..].iter().take_while(|slot| slot.symbol != GAP).count()
    };
    std::iter::successors(Some(after(0)), |task| (task.end < slots.len()).then(|| after(task.end))).collect()
}

#[derive(Default)]
struct Expectation {
    counts: Vec<u64>,
    /// For each place in a word: first the probability of the rest of it, then how many paths reach it.
    sums: Vec<f64>,
    edges: Vec<Edge>,
}

struct Edge {
    piece: u32,
    start: u16,
    end: u16,
    /// Of the paths that reach its start, the share that take it.
    share: f64,
}

impl Expectation {
    /// Forward-backward, with the backward pass first.
    fn add_word(&mut self, lattice: &Lattice, word: Range<usize>, weight: u32) {
        let Self { counts, sums, edges } = self;
        edges.clear();
        sums.clear();
        sums.resize(word.len() + 1, 1.0);
        for start in (0..word.len()).rev() {
            let (first, mut sum) = (edges.len(), 0.0);
            for (nth, piece) in lattice.starting_at(word.start + start) {
                let end = start + piece.len as usize;
                let share = piece.weight * sums[end];
                edges.push(Edge {
                    piece: nth,
                    start: start as u16,
                    end: end as u16,
                    share,
                });
                sum += share;
            }
            let scale = sum.recip();
            edges[first..].iter_mut().for_each(|edge| edge.share *= scale);
            sums[start] = sum;
            if sum < RESCALE_BELOW {
                sums[start..]
                    .iter_mut()
                    .take(LONGEST_PIECE)
                    .for_each(|sum| *sum *= scale);
            }
        }
        sums.fill(0.0);
        sums[0] = f64::from(weight) / COUNT_UNIT;
        for edge in edges.iter().rev() {
            let flow = sums[usize::from(edge.start)] * edge.share;
            sums[usize::from(edge.end)] += flow;
            counts[edge.piece as usize] += flow as i64 as u64;
        }
    }
}

/// How often each piece is used, on average over all the ways to split the corpus.
fn expected_counts(lattice: &Lattice, slots: &[Slot], tasks: &[Range<usize>], threads: usize) -> Result<Vec<f64>> {
    let work = |loan: &mut Loan<Expectation>, task: &Range<usize>| -> Result<()> {
        let expectation = loan.get();
        expectation.counts.resize(lattice.pieces.len(), 0);
        let mut start = task.start;
        for word in lattice.longest[task.clone()].split(|&piece| piece == NONE) {
            if !word.is_empty() {
                expectation.add_word(lattice, start..start + word.len(), slots[start].weight);
            }
            start += word.len() + 1;
        }
        Ok(())
    };
    let mut spares = Spares::default();
    in_order(tasks.iter(), threads, || spares.lend(), work, Ok)?;
    let mut parts = spares.take_all();
    // A thread may have found no task left.
    parts.retain(|part| !part.counts.is_empty());
    let total = |nth: usize| parts.iter().map(|part| part.counts[nth]).sum::<u64>() as f64 * COUNT_UNIT;
    Ok((0..lattice.pieces.len()).map(total).collect())
}

/// How many tokens longer the corpus would be if each piece gave way to the likeliest split of its own text. Held-out
/// text comes out shorter with this loss than with the loss in likelihood.
fn losses(lattice: &Lattice, counts: &[f64]) -> Result<Vec<f64>> {
    let loss = |nth: usize| {
        if nth.is_multiple_of(TASK) {
            interrupt::check()?;
        }
        let (start, len) = (lattice.examples[nth] as usize, lattice.pieces[nth].len as usize);
        // The probability and the number of pieces of the best split from each place to the end.
        let mut best = [(0.0, 0); LONGEST_PIECE + 1];
        best[len] = (1.0, 0);
        for at in (0..len).rev() {
            let fitting = lattice
                .starting_at(start + at)
                .filter(|&(other, piece)| other != nth as u32 && at + piece.len as usize <= len);
            for (_, piece) in fitting {
                let (probability, pieces) = best[at + piece.len as usize];
                if piece.weight * probability > best[at].0 {
                    best[at] = (piece.weight * probability, pieces + 1);
                }
            }
        }
        Ok(counts[nth] * f64::from(best[0].1 - 1))
    };
    (0..lattice.pieces.len()).map(loss).collect()
}
