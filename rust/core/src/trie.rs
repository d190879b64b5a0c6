//! A double-array trie over UTF-8 bytes: a step is one load.

use crate::array::Array;
use crate::stored::{every, stored};

/// A node's child by byte `b` is at `base + b`, if the node there has the label `b`. No two nodes share a base.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Node {
    base: u32,
    /// The value, then the label in the low byte.
    packed: u32,
}
stored!(Node { base, packed });

const NO_VALUE: u32 = (1 << 24) - 1;
/// Its label is a byte that UTF-8 never has. Base 0 is left to the nodes with no child.
const FREE: Node = Node {
    base: 0,
    packed: u32::MAX,
};

impl Node {
    /// `value`, with no branch.
    #[inline(always)]
    pub fn value_or_junk(self) -> u32 {
        self.packed >> 8
    }

    #[inline(always)]
    pub fn value(self) -> Option<u32> {
        Some(self.packed >> 8).filter(|&value| value != NO_VALUE)
    }
}

pub struct Trie {
    nodes: Array<Node>,
}
stored!(Trie { nodes });

#[derive(Default)]
struct Builder {
    nodes: Vec<Node>,
    base_taken: Vec<bool>,
    /// Where the search for room starts, for a node with one child and for a node with several.
    frontier: [usize; 2],
}

impl Builder {
    fn find_base(&mut self, labels: &[(u8, usize)]) -> usize {
        const LOOK_BACK: usize = 64;
        let first = usize::from(labels[0].0);
        let kind = usize::from(labels.len() > 1);
        let mut at = self.frontier[kind].max(first + 1);
        loop {
            if self.nodes.len() < at + 256 {
                self.nodes.resize(at + 4096, FREE);
                self.base_taken.resize(at + 4096, false);
            }
            let is_free = |label: u8| self.nodes[at - first + usize::from(label)].packed == FREE.packed;
            if labels.iter().all(|&(label, _)| is_free(label)) && !self.base_taken[at - first] {
                break;
            }
            at += 1;
        }
        // Free places far behind are never tried again, which keeps the build linear.
        self.frontier[kind] = self.frontier[kind].max(at.saturating_sub(if kind == 0 { 2 } else { LOOK_BACK }));
        self.base_taken[at - first] = true;
        at - first
    }
}

impl Trie {
    /// Values are below 2^24. Of two equal keys, the one with the higher value wins. An empty key never matches.
    pub fn new<'a>(entries: impl Iterator<Item = (u32, &'a [u8])>) -> Self {
        let head = |key: &[u8]| {
            key.iter()
                .take(8)
                .zip((0..8).rev())
                .map(|(&b, at)| u64::from(b) << (8 * at))
                .sum::<u64>()
        };
        let mut entries: Vec<(u64, &[u8], u32)> = entries
            .filter(|(_, key)| !key.is_empty())
            .map(|(value, key)| (head(key), key, value))
            .collect();
        entries.sort_unstable();
        let mut builder = Builder {
            nodes: vec![FREE; 256],
            base_taken: vec![false; 256],
            frontier: [1; 2],
        };
        let mut pending = vec![(0, 0, 0..entries.len())];
        let mut labels = Vec::new();
        while let Some((node, depth, range)) = pending.pop() {
            labels.clear();
            for (nth, &(_, key, value)) in entries[range.clone()].iter().enumerate() {
                match key.get(depth) {
                    None => builder.nodes[node].packed = value << 8 | builder.nodes[node].packed & 0xFF,
                    Some(&label) if labels.last().is_none_or(|last: &(u8, _)| last.0 != label) => {
                        labels.push((label, range.start + nth));
                    }
                    Some(_) => {}
                }
            }
            if labels.is_empty() {
                continue;
            }
            let base = builder.find_base(&labels);
            let mut end = range.end;
            builder.nodes[node].base = base as u32;
            for &(label, start) in labels.iter().rev() {
                builder.nodes[base + usize::from(label)].packed = NO_VALUE << 8 | u32::from(label);
                pending.push((base + usize::from(label), depth + 1, start..end));
                end = start;
            }
        }
        Self {
            nodes: builder.nodes.into(),
        }
    }

    /// Whether every step stays in the trie, and every value is under `end`.
    pub fn is_in_range(&self, end: u32) -> bool {
        let has_good_value = |node: Node| (node.value_or_junk() < end) | (node.value_or_junk() == NO_VALUE);
        !self.nodes.is_empty() && every(&self.nodes, |node| self.has_room_for(node) & has_good_value(node))
    }

    /// Whether every step from this node stays in the trie.
    #[inline(always)]
    pub fn has_room_for(&self, node: Node) -> bool {
        node.base < self.nodes.len().saturating_sub(255) as u32
    }

    #[inline(always)]
    pub fn root(&self) -> Node {
        self.nodes[0]
    }

    #[inline(always)]
    pub fn step(&self, node: Node, byte: u8) -> Option<Node> {
        Some(self.nodes[node.base as usize + usize::from(byte)]).filter(|child| child.packed as u8 == byte)
    }

    pub fn walk(&self, from: Node, bytes: &[u8]) -> Option<Node> {
        bytes.iter().try_fold(from, |node, &byte| self.step(node, byte))
    }

    /// Calls `found` with the length and value of each key that `text` starts with, shortest first.
    #[inline(always)]
    pub fn prefixes(&self, mut node: Node, text: &[u8], mut found: impl FnMut(usize, u32)) {
        for (at, &byte) in text.iter().enumerate() {
            let Some(child) = self.step(node, byte) else { return };
            node = child;
            if let Some(value) = node.value() {
                found(at + 1, value);
            }
        }
    }

    #[inline]
    pub fn longest(&self, from: Node, text: &[u8]) -> Option<(usize, u32)> {
        let mut longest = None;
        self.prefixes(from, text, |len, value| longest = Some((len, value)));
        longest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::tricky_text;

    #[test]
    fn finds_exactly_the_keys_that_start_a_text() {
        let mut rng = fastrand::Rng::with_seed(5);
        let keys: Vec<String> = (0..3000).map(|nth| tricky_text(&mut rng, 1 + nth % 4)).collect();
        let trie = Trie::new((0..).zip(keys.iter().map(String::as_bytes)));
        for _ in 0..1000 {
            let text = tricky_text(&mut rng, 6);
            let starting = keys.iter().zip(0..).filter(|(key, _)| text.starts_with(*key));
            let expected: std::collections::BTreeMap<usize, u32> =
                starting.map(|(key, nth)| (key.len(), nth)).collect();
            let mut found = Vec::new();
            trie.prefixes(trie.root(), text.as_bytes(), |len, value| found.push((len, value)));
            assert_eq!(found, Vec::from_iter(expected));
        }
    }
}
