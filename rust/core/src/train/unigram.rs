//! Unigram: start from many tokens, fit their probabilities by EM, drop those that are least missed, and go round.

use std::ops::Range;

use super::seeds::{self, Lattice, NONE};
use super::slots::{SEPARATOR, Slot};
use super::spares::{Loan, Spares};
use super::{Progress, Settings};
use crate::error::Result;
use crate::interrupt;
use crate::parallel::in_order;

/// With `LEAST_PROBABILITY` and `RESCALE_BELOW`, this keeps the sums of one token's span within an `f64`.
pub const LONGEST_TOKEN: usize = 32;
const LEAST_PROBABILITY: f64 = 1e-9;
const RESCALE_BELOW: f64 = 1e-20;
/// Longer words are cut, which bounds the working memory.
pub const LONGEST_WORD: usize = 4096;

const SEEDS_PER_TOKEN: usize = 12;
const FEWEST_SEEDS: usize = 50_000;
/// The share of the tokens that each round keeps.
const SHRINK: f64 = 0.75;
const EM_STEPS: usize = 2;
/// EM gives a stem or an ending a count near zero once whole words cover its uses, but unseen words will need it. So
/// this is added to a token's count for each place after the first that it has in the distinct words.
const UNSEEN_SHARE: f64 = 0.1;
/// Expected counts are added up as integers in this unit, so that the order of the words does not matter.
const COUNT_UNIT: f64 = 1.0 / (1 << 20) as f64;
/// Slots that make a task.
const TASK: usize = 1 << 15;

/// Every symbol that occurs and up to `wanted` longer tokens that are `allowed`, each with its probability.
pub fn learn(
    slots: &[Slot],
    wanted: usize,
    max_len: usize,
    allowed: impl Fn(&[Slot]) -> bool,
    settings: &Settings,
    progress: Progress,
) -> Result<Vec<(Vec<u32>, f64)>> {
    let threads = settings.threads;
    let min_count = settings.min_frequency.max(2);
    let mut lattice = seeds::find(slots, min_count, max_len, threads)?;
    let text =
        |lattice: &Lattice, nth: usize| &slots[lattice.examples[nth] as usize..][..lattice.tokens[nth].len as usize];
    let covered = symbols_covered(&lattice);
    keep_best(&mut lattice, &covered, (SEEDS_PER_TOKEN * wanted).max(FEWEST_SEEDS));
    let kept = (0..lattice.tokens.len()).map(|nth| lattice.tokens[nth].len == 1 || allowed(text(&lattice, nth)));
    lattice.retain(&kept.collect::<Vec<_>>());
    let mut counts = symbols_covered(&lattice);
    set_probabilities(&mut lattice, &counts);

    let mut sizes = vec![lattice.tokens.iter().filter(|token| token.len > 1).count()];
    while let Some(&size) = sizes.last().filter(|&&size| size > wanted) {
        sizes.push(wanted.max((size as f64 * SHRINK) as usize));
    }
    let tasks = tasks(slots);
    for (round, &size) in sizes.iter().enumerate() {
        progress((round + 1) as f64 / (sizes.len() + 1) as f64)?;
        if round > 0 {
            let losses = losses(&lattice, &counts)?;
            keep_best(&mut lattice, &losses, size);
        }
        for _ in 0..EM_STEPS {
            counts = expected_counts(&lattice, slots, &tasks, threads)?;
            for (count, token) in counts
                .iter_mut()
                .zip(&lattice.tokens)
                .filter(|(_, token)| token.len > 1)
            {
                *count += UNSEEN_SHARE * f64::from(token.spread - 1);
            }
            set_probabilities(&mut lattice, &counts);
        }
    }
    let symbols = |nth: usize| text(&lattice, nth).iter().map(|slot| slot.symbol).collect();
    Ok(lattice
        .tokens
        .iter()
        .enumerate()
        .map(|(nth, token)| (symbols(nth), token.weight))
        .collect())
}

/// For each token, how many of the corpus's symbols its occurrences cover. Its weight must still be its count.
fn symbols_covered(lattice: &Lattice) -> Vec<f64> {
    lattice
        .tokens
        .iter()
        .map(|token| token.weight * f64::from(token.len))
        .collect()
}

/// Keeps the single symbols, and the `size` longer tokens with the highest merit. A tie goes to the earlier.
fn keep_best(lattice: &mut Lattice, merits: &[f64], size: usize) {
    let mut kept = vec![true; merits.len()];
    let mut ranked: Vec<u32> = (0..)
        .zip(&lattice.tokens)
        .filter(|(_, token)| token.len > 1)
        .map(|(nth, _)| nth)
        .collect();
    if size < ranked.len() {
        ranked.select_nth_unstable_by(size, |&a, &b| {
            merits[b as usize].total_cmp(&merits[a as usize]).then(a.cmp(&b))
        });
        for &nth in &ranked[size..] {
            kept[nth as usize] = false;
        }
    }
    lattice.retain(&kept);
}

/// Each count is lowered by a half, as a sparse prior would, so that rare tokens fade.
fn set_probabilities(lattice: &mut Lattice, counts: &[f64]) {
    let total = counts.iter().sum::<f64>().max(1.0);
    for (token, count) in lattice.tokens.iter_mut().zip(counts) {
        token.weight = ((count - 0.5).max(0.05) / total).max(LEAST_PROBABILITY);
    }
}

/// Ranges of slots that hold whole words.
fn tasks(slots: &[Slot]) -> Vec<Range<usize>> {
    let after = |start: usize| {
        let from = (start + TASK).min(slots.len());
        start..from + slots[from..].iter().take_while(|slot| slot.symbol != SEPARATOR).count()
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
    token: u32,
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
            let first = edges.len();
            let mut sum = 0.0;
            for (nth, token) in lattice.starting_at(word.start + start) {
                let end = start + token.len as usize;
                let share = token.weight * sums[end];
                edges.push(Edge {
                    token: nth,
                    start: start as u16,
                    end: end as u16,
                    share,
                });
                sum += share;
            }
            let scale = sum.recip();
            for edge in &mut edges[first..] {
                edge.share *= scale;
            }
            sums[start] = sum;
            if sum < RESCALE_BELOW {
                for sum in sums[start..].iter_mut().take(LONGEST_TOKEN) {
                    *sum *= scale;
                }
            }
        }
        sums.fill(0.0);
        sums[0] = f64::from(weight) / COUNT_UNIT;
        for edge in edges.iter().rev() {
            let flow = sums[usize::from(edge.start)] * edge.share;
            sums[usize::from(edge.end)] += flow;
            counts[edge.token as usize] += flow as i64 as u64;
        }
    }
}

/// How often each token is used, on average over all the ways to split the corpus.
fn expected_counts(lattice: &Lattice, slots: &[Slot], tasks: &[Range<usize>], threads: usize) -> Result<Vec<f64>> {
    let work = |loan: &mut Loan<Expectation>, task: &Range<usize>| -> Result<()> {
        let expectation = loan.get();
        expectation.counts.resize(lattice.tokens.len(), 0);
        let mut start = task.start;
        for word in lattice.longest[task.clone()].split(|&token| token == NONE) {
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
    Ok((0..lattice.tokens.len()).map(total).collect())
}

/// How many tokens longer the corpus would be if each token gave way to the likeliest split of its own text. Held-out
/// text comes out shorter with this loss than with the loss in likelihood.
fn losses(lattice: &Lattice, counts: &[f64]) -> Result<Vec<f64>> {
    let loss = |nth: usize| {
        if nth.is_multiple_of(TASK) {
            interrupt::check()?;
        }
        let start = lattice.examples[nth] as usize;
        let len = lattice.tokens[nth].len as usize;
        // The probability and the number of tokens of the best split from each place to the end.
        let mut best = [(0.0, 0); LONGEST_TOKEN + 1];
        best[len] = (1.0, 0);
        for at in (0..len).rev() {
            let fitting = lattice
                .starting_at(start + at)
                .filter(|&(other, token)| other != nth as u32 && at + token.len as usize <= len);
            for (_, token) in fitting {
                let (probability, tokens) = best[at + token.len as usize];
                if token.weight * probability > best[at].0 {
                    best[at] = (token.weight * probability, tokens + 1);
                }
            }
        }
        Ok(counts[nth] * f64::from(best[0].1 - 1))
    };
    (0..lattice.tokens.len()).map(loss).collect()
}
