//! Charges each change to the deepest function that explains it, once.
//!
//! Self costs are tested first. What they leave is tested by total cost, which finds a function
//! whose many callees each grew a little. A stack belongs to one culprit at most.

use super::pair::{AFTER, BEFORE, Pair};
use super::path;
use super::stats::{Estimate, Noise, discoveries};
use crate::tree::{Leaf, Name, ROOT};

/// The rates of false discoveries in self costs, in total costs and in all that is left: 5% in all.
pub(super) const SELF_RATE: f64 = 0.04;
const TOTAL_RATE: f64 = 0.008;
const REST_RATE: f64 = 0.002;
/// A callee that has this part of a change explains it.
const EXPLAINS: f64 = 0.7;
/// Each round of total costs blames one function, and passes over the whole tree.
const ROUNDS: usize = 12;

pub(crate) struct Culprit {
    /// None for a change that is spread over all that no function was blamed for.
    pub(crate) name: Option<Name>,
    /// Whether it is blamed for its callees too.
    pub(crate) with_callees: bool,
    pub(crate) estimate: Estimate,
    /// Its callers from the root; none stands for some that vary.
    pub(crate) path: Vec<Option<Name>>,
}

pub(crate) struct Blame {
    /// Largest change first.
    pub(crate) culprits: Vec<Culprit>,
    /// Self cost, by name.
    pub(super) own: Vec<Estimate>,
    pub(super) whole: Estimate,
    pub(super) noise: Noise,
}

impl Blame {
    pub(super) fn find(pair: &Pair) -> Self {
        let moments = pair.measure(|leaves| pair.tree.self_costs(leaves.iter().copied()));
        let noise = Noise::fit(pair.design, &moments);
        let own: Vec<_> = moments.iter().map(|both| noise.estimate(both)).collect();
        let whole = noise
            .estimate(&pair.measure(|leaves| vec![leaves.iter().map(|leaf| leaf.value).sum()])[0]);

        let mut search = Search {
            pair,
            noise,
            own: &own,
            whole: whole.rates[BEFORE],
            owners: vec![UNBLAMED; pair.tree.node_count()],
            blamed: Vec::new(),
        };
        search.blame_self_costs();
        search.blame_total_costs();
        search.blame_the_rest();
        let culprits = search.culprits();
        Self { culprits, own, whole, noise }
    }
}

const UNBLAMED: u32 = u32::MAX;

struct Search<'a> {
    pair: &'a Pair,
    noise: Noise,
    own: &'a [Estimate],
    whole: f64,
    /// By node, the index in `blamed` of the function that is blamed for the stack that ends there.
    owners: Vec<u32>,
    /// Name, and whether with its callees.
    blamed: Vec<(Option<Name>, bool)>,
}

impl Search<'_> {
    fn blame_self_costs(&mut self) {
        let mut owner_by_name = vec![UNBLAMED; self.own.len()];
        for name in discoveries(self.own, &self.pair.design, self.whole, SELF_RATE) {
            owner_by_name[name] = self.blamed.len() as u32;
            self.blamed.push((Some(name), false));
        }
        self.pair.tree.edges().for_each(|(node, _, name)| self.owners[node] = owner_by_name[name]);
    }

    fn unblamed(&self, leaves: impl IntoIterator<Item = Leaf>) -> impl Iterator<Item = Leaf> {
        leaves.into_iter().filter(|leaf| self.owners[leaf.node] == UNBLAMED)
    }

    fn estimates(&self, costs: impl FnMut(&[Leaf]) -> Vec<f64>) -> Vec<Estimate> {
        self.pair.measure(costs).iter().map(|both| self.noise.estimate(both)).collect()
    }

    fn blame_total_costs(&mut self) {
        let mut tried = vec![false; self.own.len()];
        let mut depths = None;
        let (tree, replicates) = (&self.pair.tree, self.pair.replicates.iter().flatten());
        let mut unblamed: Vec<_> = replicates
            .clone()
            .map(|one| tree.total_costs(self.unblamed(one.leaves.iter().copied())))
            .collect();
        for round in 1..=ROUNDS {
            let mut each = unblamed.iter();
            let totals = self.estimates(|_| each.next().cloned().unwrap_or_default());
            let mut found = discoveries(&totals, &self.pair.design, self.whole, TOTAL_RATE);
            found.retain(|&name| !tried[name]);
            let size = |name: &Name| totals[*name].delta().abs();
            let Some(largest) = found.iter().copied().max_by(|a, b| size(a).total_cmp(&size(b)))
            else {
                return;
            };
            let explains = |name: &Name| {
                let total = &totals[*name];
                !tried[*name]
                    && total.delta() / totals[largest].delta() >= EXPLAINS
                    && total.stands_out()
                    && total.p_value() < 0.05
            };
            found.extend((0..totals.len()).filter(explains));
            let depths = depths.get_or_insert_with(|| self.mean_depths());
            let deepest = found.into_iter().max_by(|&a, &b| depths[a].total_cmp(&depths[b]));
            // The last round takes all that it can.
            let name = deepest.filter(|_| round < ROUNDS).unwrap_or(largest);
            tried[name] = true;
            let Some(taken) = self.blame_with_callees(name, totals[name].delta()) else { continue };
            for (costs, one) in unblamed.iter_mut().zip(replicates.clone()) {
                let less =
                    tree.total_costs(one.leaves.iter().copied().filter(|leaf| taken[leaf.node]));
                costs.iter_mut().zip(less).for_each(|(cost, less)| *cost = (*cost - less).max(0.0));
            }
        }
    }

    fn mean_depths(&self) -> Vec<f64> {
        let tree = &self.pair.tree;
        let totals = tree.node_totals(self.pair.leaves(BEFORE).chain(self.pair.leaves(AFTER)));
        let mut depths = vec![0u32; tree.node_count()];
        let mut sums = vec![[0.0; 2]; tree.name_count()];
        for (node, parent, name) in tree.edges() {
            depths[node] = depths[parent] + 1;
            sums[name] = [
                sums[name][0] + totals[node] * f64::from(depths[node]),
                sums[name][1] + totals[node],
            ];
        }
        sums.iter().map(|[weighted, weight]| weighted / weight).collect()
    }

    /// By node, whether its stack is newly blamed; none if the function is cleared.
    fn blame_with_callees(&mut self, blamed: Name, delta: f64) -> Option<Vec<bool>> {
        let tree = &self.pair.tree;
        let mut is_under = vec![false; tree.node_count()];
        tree.edges()
            .for_each(|(node, parent, name)| is_under[node] = is_under[parent] || name == blamed);

        // Where its callees cost no more than before in all, calls only came over from elsewhere.
        let leaves = self.unblamed(self.pair.leaves(BEFORE).chain(self.pair.leaves(AFTER)));
        let callees = tree.self_costs(leaves.filter(|leaf| is_under[leaf.node]));
        let overall: f64 = callees
            .iter()
            .zip(self.own)
            .filter(|&(&cost, _)| cost > 0.0)
            .map(|(_, own)| own.delta())
            .sum();
        let earlier = self.blamed.iter().position(|&(name, _)| name == Some(blamed));
        if overall / delta < 0.5 || earlier.is_some() && self.own[blamed].delta() * delta < 0.0 {
            return None;
        }
        let index = earlier.unwrap_or_else(|| {
            self.blamed.push((Some(blamed), true));
            self.blamed.len() - 1
        });
        self.blamed[index].1 = true;
        for (owner, taken) in self.owners.iter_mut().zip(&mut is_under) {
            *taken &= *owner == UNBLAMED;
            *owner = if *taken { index as u32 } else { *owner };
        }
        Some(is_under)
    }

    /// A profile without stacks has no caller to blame for many small changes.
    fn blame_the_rest(&mut self) {
        let rest = self.estimates(|leaves| {
            vec![self.unblamed(leaves.iter().copied()).map(|leaf| leaf.value).sum()]
        });
        if !discoveries(&rest, &self.pair.design, self.whole, REST_RATE).is_empty() {
            let index = self.blamed.len() as u32;
            self.blamed.push((None, true));
            self.owners
                .iter_mut()
                .filter(|owner| **owner == UNBLAMED)
                .for_each(|owner| *owner = index);
        }
    }

    fn culprits(self) -> Vec<Culprit> {
        let owner = |leaf: &Leaf| {
            Some(self.owners[leaf.node]).filter(|&owner| owner != UNBLAMED).map(|at| at as usize)
        };
        let estimates = self.estimates(|leaves| {
            let mut costs = vec![0.0; self.blamed.len()];
            leaves
                .iter()
                .filter_map(|leaf| Some((owner(leaf)?, leaf.value)))
                .for_each(|(at, value)| costs[at] += value);
            costs
        });
        let mut changes = vec![Vec::new(); self.blamed.len()];
        let before = self.pair.leaves(BEFORE).map(|leaf| Leaf { value: -leaf.value, ..leaf });
        for leaf in before.chain(self.pair.leaves(AFTER)).filter(|leaf| leaf.node != ROOT) {
            if let Some(at) = owner(&leaf) {
                changes[at].push(leaf);
            }
        }
        let mut culprits: Vec<_> = (self.blamed.iter().zip(estimates).zip(changes))
            .map(|((&(name, with_callees), estimate), changes)| {
                let path =
                    name.map(|name| path::to(name, &self.pair.tree, changes)).unwrap_or_default();
                Culprit { name, with_callees, estimate, path }
            })
            .collect();
        culprits.sort_by(|a, b| b.estimate.delta().abs().total_cmp(&a.estimate.delta().abs()));
        culprits
    }
}
