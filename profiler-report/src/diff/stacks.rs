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
        let each = || {
            let all = pair.stacks.iter().zip(0u32..);
            let all = all.flat_map(|(leaves, at)| leaves.iter().map(move |leaf| (at, leaf)));
            all.filter(|(_, leaf)| leaf.value > 0.0)
        };
        // A counting sort: by node, first the number of its costs, then the place of the next.
        let mut places = vec![0_u32; pair.tree.node_count()];
        each().for_each(|(_, leaf)| places[leaf.node] += 1);
        let (mut nodes, mut ends, mut end) = (Vec::new(), Vec::new(), 0);
        for (node, place) in (0..).zip(&mut places).filter(|(_, count)| **count > 0) {
            end += std::mem::replace(place, end);
            nodes.push(node);
            ends.push(end);
        }
        let mut costs = vec![(0, 0.0); end as usize];
        each().for_each(|(replicate, leaf)| {
            costs[places[leaf.node] as usize] = (replicate, leaf.value);
            places[leaf.node] += 1;
        });
        let mut stacks = Self { nodes, rates: Vec::new(), ends, costs };
        let rates = |stack| {
            let mut rates = [0.0; 2];
            for &(at, value) in stacks.costs_of(stack) {
                let replicate = &pair.design.replicates[at as usize];
                if !replicate.is_neighbour {
                    rates[replicate.side] += value / pair.design.exposures[replicate.side];
                }
            }
            rates
        };
        stacks.rates = stacks.all().map(rates).collect();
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

    /// Adds a stack's costs to `sums`, which is by replicate.
    pub(super) fn add_costs(&self, stack: Stack, sums: &mut [f64]) {
        for &(replicate, cost) in self.costs_of(stack) {
            sums[replicate as usize] += cost;
        }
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
        stacks.iter().for_each(|&stack| self.add_costs(stack, &mut sums));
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
