//! The plain merge loop: always take the lowest-ranked pair, the leftmost among equals.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::interrupt::{Pace, paced};

#[derive(Clone, Copy)]
struct Node {
    symbol: u32,
    previous: usize,
    next: usize,
    /// The rank and product of merging with the next symbol.
    pending: Option<[u32; 2]>,
}

#[derive(Default)]
pub struct HeapMerger {
    nodes: Vec<Node>,
    /// Rank, then position. An entry is stale if its node's pending rank has changed.
    queue: BinaryHeap<Reverse<u64>>,
}

const POSITION_BITS: u32 = 42;

impl HeapMerger {
    /// Gives each symbol that is left, and where it ends in `symbols`.
    pub fn merge(
        &mut self,
        symbols: &[u32],
        rule: impl Fn(u32, u32) -> Option<[u32; 2]>,
    ) -> impl Iterator<Item = (u32, usize)> {
        let Self { nodes, queue } = self;
        let node = |(at, &symbol): (usize, _)| Node {
            symbol,
            previous: at.wrapping_sub(1),
            next: at + 1,
            pending: None,
        };
        nodes.clear();
        queue.clear();
        nodes.extend(paced(symbols).enumerate().map(node));
        let look_right = |nodes: &mut [Node], queue: &mut BinaryHeap<_>, at: usize| {
            nodes[at].pending = nodes
                .get(nodes[at].next)
                .and_then(|next| rule(nodes[at].symbol, next.symbol));
            if let Some([rank, _]) = nodes[at].pending {
                queue.push(Reverse(u64::from(rank) << POSITION_BITS | at as u64));
            }
        };
        for at in paced(0..nodes.len()) {
            look_right(nodes, queue, at);
        }
        let mut pace = Pace::default();
        while let Some(Reverse(entry)) = queue.pop() {
            pace.step();
            let rank = (entry >> POSITION_BITS) as u32;
            let at = (entry & ((1 << POSITION_BITS) - 1)) as usize;
            let Some([_, product]) = nodes[at].pending.filter(|pending| pending[0] == rank) else {
                continue;
            };
            let absorbed = nodes[at].next;
            let next = nodes[absorbed].next;
            nodes[absorbed].pending = None;
            nodes[at].symbol = product;
            nodes[at].next = next;
            if let Some(next) = nodes.get_mut(next) {
                next.previous = at;
            }
            look_right(nodes, queue, at);
            if at > 0 {
                let previous = nodes[at].previous;
                look_right(nodes, queue, previous);
            }
        }
        std::iter::successors(nodes.first(), |node| nodes.get(node.next)).map(|node| (node.symbol, node.next))
    }
}
