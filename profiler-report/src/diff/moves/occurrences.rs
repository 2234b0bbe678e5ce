//! Finds the names that only one side has.

use crate::diff::pair::{AFTER, BEFORE, Costs, Pair};
use crate::tree::{Name, Tree};

/// A function is gone or new only if the other side should have had this many samples of it.
const ENOUGH_SAMPLES: f64 = 10.0;

pub(super) fn is_enough(pair: &Pair, side: usize, cost: f64) -> bool {
    cost > 0.0 && (pair.design.exact || pair.design.samples(side, cost) >= ENOUGH_SAMPLES)
}

/// Where each name occurs.
pub(super) struct Occurrences {
    pub(super) costs: Costs,
    /// By name, the side that alone has it, where chance does not explain that.
    pub(super) only_on: Vec<Option<usize>>,
}

impl Occurrences {
    pub(super) fn new(pair: &Pair, costs: Costs) -> Self {
        let is_only_on = |side: usize, name: Name| {
            let cost = costs.total[side][name];
            costs.total[1 - side][name] == 0.0
                && is_enough(pair, side, cost)
                && is_enough(pair, 1 - side, cost)
        };
        let mut only_on: Vec<_> = (0..pair.tree.name_count())
            .map(|name| [BEFORE, AFTER].into_iter().find(|&side| is_only_on(side, name)))
            .collect();
        for side in [BEFORE, AFTER] {
            let count = pair.replicates_of(side).count();
            if count < 3 || !only_on.contains(&Some(side)) {
                continue;
            }
            // A burst in one run is no sign that the code changed.
            let mut seen = vec![0; only_on.len()];
            for leaves in pair.replicates_of(side) {
                let totals = pair.tree.total_costs(leaves.iter().copied());
                seen.iter_mut()
                    .zip(totals)
                    .for_each(|(seen, cost)| *seen += usize::from(cost > 0.0));
            }
            for (only_on, seen) in only_on.iter_mut().zip(seen) {
                only_on.take_if(|only| *only == side && 2 * seen < count);
            }
        }
        Self { costs, only_on }
    }

    pub(super) fn totals(&self, from: Name, to: Name) -> [f64; 2] {
        [self.costs.total[BEFORE][from], self.costs.total[AFTER][to]]
    }

    /// By node, the name of its nearest caller that is not on one side alone.
    pub(super) fn hosts(&self, tree: &Tree) -> Vec<Option<u32>> {
        let mut hosts = vec![None; tree.node_count()];
        for (node, parent, _) in tree.edges() {
            let caller = tree.name_of(parent).filter(|&caller| self.only_on[caller].is_none());
            hosts[node] = caller.map(|caller| caller as u32).or(hosts[parent]);
        }
        hosts
    }
}
