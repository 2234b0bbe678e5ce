//! The distinct stacks of both sides, each with its cost in every replicate.

use super::pair::Pair;
use super::stats::Design;
use crate::tree::{Name, Node, Tree};

/// The number of a stack.
pub(crate) type Stack = u32;

pub(crate) struct Stacks {
    nodes: Vec<u32>,
    /// By stack, its cost on each side for one unit of the basis.
    rates: Vec<[f64; 2]>,
    /// By stack, where its entries in `costs` end.
    ends: Vec<u32>,
    /// A replicate and a cost in it.
    costs: Vec<(u32, f64)>,
}

impl Stacks {
    pub(super) fn of(pair: &Pair) -> Self {
        let each = pair.stacks.iter().zip(0u32..).flat_map(|(leaves, replicate)| {
            leaves.iter().map(move |leaf| (leaf.node as u32, replicate, leaf.value))
        });
        let mut all: Vec<_> = each.filter(|&(.., value)| value > 0.0).collect();
        all.sort_unstable_by_key(|&(node, replicate, _)| (node, replicate));
        let mut stacks =
            Self { nodes: Vec::new(), rates: Vec::new(), ends: Vec::new(), costs: Vec::new() };
        for same in all.chunk_by(|a, b| a.0 == b.0) {
            let mut rates = [0.0; 2];
            for &(_, at, value) in same {
                let replicate = &pair.design.replicates[at as usize];
                if !replicate.is_neighbour {
                    rates[replicate.side] += value / pair.design.exposures[replicate.side];
                }
                stacks.costs.push((at, value));
            }
            stacks.nodes.push(same[0].0);
            stacks.rates.push(rates);
            stacks.ends.push(stacks.costs.len() as u32);
        }
        stacks
    }

    pub(crate) fn all(&self) -> std::ops::Range<Stack> {
        0..self.nodes.len() as Stack
    }

    pub(crate) fn node(&self, stack: Stack) -> Node {
        self.nodes[stack as usize] as Node
    }

    pub(super) fn names<'a>(
        &self,
        tree: &'a Tree,
        stack: Stack,
    ) -> impl Iterator<Item = Name> + use<'a> {
        tree.names_from_leaf(self.node(stack))
    }

    pub(crate) fn rates(&self, stack: Stack) -> [f64; 2] {
        self.rates[stack as usize]
    }

    pub(crate) fn sum(&self, stacks: impl IntoIterator<Item = Stack>) -> [f64; 2] {
        stacks.into_iter().fold([0.0; 2], |sum, stack| plus(sum, self.rates(stack)))
    }

    /// The replicates that have a stack, each with its cost there.
    pub(super) fn costs_of(&self, stack: Stack) -> &[(u32, f64)] {
        let start = stack.checked_sub(1).map_or(0, |last| self.ends[last as usize]);
        &self.costs[start as usize..self.ends[stack as usize] as usize]
    }

    /// Takes a stack's costs out of `sums`, which is by replicate.
    pub(super) fn remove_costs(&self, stack: Stack, sums: &mut [f64]) {
        for &(replicate, cost) in self.costs_of(stack) {
            let left = sums[replicate as usize] - cost;
            // What rounding leaves of a cost that is gone would count as a cost.
            sums[replicate as usize] = if left > 1e-9 * cost { left } else { 0.0 };
        }
    }

    /// The cost of some stacks, by replicate.
    pub(super) fn costs(&self, design: &Design, stacks: &[Stack]) -> Vec<f64> {
        let mut sums = vec![0.0; design.replicates.len()];
        for &(replicate, cost) in stacks.iter().flat_map(|&stack| self.costs_of(stack)) {
            sums[replicate as usize] += cost;
        }
        sums
    }
}

pub(crate) fn plus(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [one[0] + other[0], one[1] + other[1]]
}

pub(super) fn minus(whole: [f64; 2], part: [f64; 2]) -> [f64; 2] {
    [0, 1].map(|side| (whole[side] - part[side]).max(0.0))
}

pub(crate) fn delta([before, after]: [f64; 2]) -> f64 {
    after - before
}
