//! "This before that", kept free of cycles.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// For each node, those that come after it.
pub(super) struct Graph(Vec<Vec<usize>>);

impl Graph {
    pub(super) fn new(nodes: usize) -> Self {
        Self(vec![Vec::new(); nodes])
    }

    /// Puts `first` before `second`, unless that would close a cycle.
    pub(super) fn order(&mut self, first: usize, second: usize) -> bool {
        let is_free = !self.reaches(second, first);
        if is_free {
            self.0[first].push(second);
        }
        is_free
    }

    pub(super) fn reaches(&self, from: usize, to: usize) -> bool {
        let mut seen = vec![false; self.0.len()];
        let mut open = vec![from];
        while let Some(node) = open.pop() {
            if node == to {
                return true;
            }
            if !std::mem::replace(&mut seen[node], true) {
                open.extend(&self.0[node]);
            }
        }
        false
    }

    /// Every node, in an order that keeps each edge. Of those that are free to go, the least goes.
    pub(super) fn sort<K: Ord>(&self, tie: impl Fn(usize) -> K) -> Vec<usize> {
        let mut waiting = vec![0_usize; self.0.len()];
        self.0.iter().flatten().for_each(|&later| waiting[later] += 1);
        let free = (0..self.0.len()).filter(|&node| waiting[node] == 0);
        let mut free: BinaryHeap<_> = free.map(|node| Reverse((tie(node), node))).collect();
        let mut sorted = Vec::with_capacity(self.0.len());
        while let Some(Reverse((_, node))) = free.pop() {
            sorted.push(node);
            for &later in &self.0[node] {
                waiting[later] -= 1;
                if waiting[later] == 0 {
                    free.push(Reverse((tie(later), later)));
                }
            }
        }
        sorted
    }
}
