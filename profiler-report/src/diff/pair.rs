//! Both sides of a diff in one call tree.

use profiler_model::{Profile, label};

use super::names::Names;
use super::origin::Origins;
use super::stats::{Design, Replicate};
use super::{Options, Setup, Side};
use crate::By;
use crate::tree::{Leaf, Name, ROOT, Tree};

pub(crate) const BEFORE: usize = 0;
pub(crate) const AFTER: usize = 1;

/// More runs than this a side are added up in turn, since each test passes over all of them.
const MOST_REPLICATES: usize = 40;

pub(crate) struct Pair {
    pub(crate) tree: Tree,
    pub(super) origins: Origins,
    /// The stacks of each replicate of the design.
    pub(super) stacks: Vec<Vec<Leaf>>,
    pub(crate) design: Design,
    /// By side, the runs or blocks that count.
    pub(super) replicates: [usize; 2],
    pub(super) is_rewritten: bool,
}

/// Costs by side and name, for one unit of the basis.
#[derive(Clone)]
pub(super) struct Costs {
    pub(super) own: [Vec<f64>; 2],
    pub(super) total: [Vec<f64>; 2],
}

impl Pair {
    pub(super) fn new(sides: [Side; 2], setup: &Setup, options: &Options) -> Self {
        let names = Names::new(&sides, options);
        let shows_processes = options.by == By::Function && sides.iter().any(has_several_processes);
        let mut pair = Self {
            tree: Tree::default(),
            origins: Origins::default(),
            stacks: Vec::new(),
            design: Design {
                exact: setup.exact,
                are_blocks: setup.uses_blocks,
                ..Design::default()
            },
            replicates: [0; 2],
            is_rewritten: false,
        };
        // A side that kept no memory was sampled as the other was.
        let is_empty = |at: usize| sides[at].profiles.iter().all(|it| it.total().value == 0);
        pair.design.periods =
            [0, 1].map(|at| mean_period(&sides[if is_empty(at) { 1 - at } else { at }].profiles));
        for (at, side) in sides.into_iter().enumerate() {
            let exposures = setup.exposures(at, &side);
            let own = side.profiles.len();
            pair.design.exposures[at] = exposures[..own].iter().sum();
            let is_summed = side.are_blocks && !setup.uses_blocks;
            let neighbours = side.neighbours.into_iter().filter(|_| setup.uses_blocks);
            let first = pair.stacks.len();
            let mut profiles = side.profiles.into_iter().chain(neighbours).peekable();
            let mut all_leaves = Vec::new();
            // Each is freed as soon as it is in the tree.
            while let Some(next) = profiles.next() {
                let mut siblings = vec![next];
                while let Some(next) = profiles.next_if(|it| it.is_sibling_of(&siblings[0])) {
                    siblings.push(next);
                }
                let profile = &siblings[0];
                let process =
                    |labels| profile.label(labels, label::COMM).filter(|_| shows_processes);
                let rows: Vec<_> =
                    profile.frame_ids().map(|frame| names.row_of(at, profile, frame)).collect();
                all_leaves.extend(pair.tree.add_siblings(
                    &siblings,
                    |labels| options.by.row_of_labels(profile, labels).or_else(|| process(labels)),
                    |frame| rows[frame.index()].as_ref(),
                ));
                pair.origins.learn(&pair.tree, profile, &rows, &names);
            }
            for (number, leaves) in all_leaves.into_iter().enumerate() {
                let replicate = Replicate {
                    side: at,
                    exposure: exposures[number],
                    is_neighbour: number >= own,
                };
                pair.add(replicate, leaves, first, if is_summed { 1 } else { MOST_REPLICATES });
            }
            if is_summed {
                pair.replicates[at] = 1;
            }
        }
        pair
    }

    /// The side's replicates start at `first`, and there are at most `most` of them.
    fn add(&mut self, replicate: Replicate, leaves: Vec<Leaf>, first: usize, most: usize) {
        let count = self.replicates[replicate.side];
        if count >= most && !replicate.is_neighbour {
            self.stacks[first + count % most].extend(leaves);
            self.design.replicates[first + count % most].exposure += replicate.exposure;
        } else if replicate.exposure > 0.0 {
            self.stacks.push(leaves);
            self.design.replicates.push(replicate);
        } else {
            return;
        }
        self.replicates[replicate.side] += usize::from(!replicate.is_neighbour);
    }

    /// The stacks of each of a side's own replicates.
    pub(super) fn replicates_of(&self, side: usize) -> impl Iterator<Item = &[Leaf]> {
        let all = self.design.replicates.iter().zip(&self.stacks);
        let own = all.filter(move |(it, _)| it.side == side && !it.is_neighbour);
        own.map(|(_, leaves)| leaves.as_slice())
    }

    /// A side's stacks, with their cost for one unit of the basis.
    pub(crate) fn leaves(&self, side: usize) -> impl Iterator<Item = Leaf> {
        let leaves = self.replicates_of(side).flatten();
        leaves.map(move |leaf| Leaf { value: leaf.value / self.design.exposures[side], ..*leaf })
    }

    pub(super) fn costs(&self) -> Costs {
        // Most stacks are in several replicates, and one walk serves them all.
        let mut by_node = vec![[0.0; 2]; self.tree.node_count()];
        for side in [BEFORE, AFTER] {
            self.leaves(side).for_each(|leaf| by_node[leaf.node][side] += leaf.value);
        }
        let stacks = by_node.into_iter().enumerate().filter(|&(_, costs)| costs != [0.0; 2]);
        Costs {
            own: [BEFORE, AFTER].map(|side| self.tree.self_costs(self.leaves(side))),
            total: self.tree.total_costs_of_each(stacks),
        }
    }

    /// Gives each side's frames the name that `new_name` says, or takes them out.
    pub(super) fn rewrite(&mut self, new_name: impl Fn(usize, Name) -> Option<Name>) {
        let mut tree = self.tree.bare_copy();
        for side in [BEFORE, AFTER] {
            let all = self.design.replicates.iter().zip(&mut self.stacks);
            let mut stacks: Vec<_> =
                all.filter(|(it, _)| it.side == side).map(|(_, leaves)| leaves).collect();
            let totals = self.tree.node_totals(stacks.iter().flat_map(|it| it.iter().copied()));
            let mut nodes = vec![ROOT; self.tree.node_count()];
            for (node, parent, name) in self.tree.edges().filter(|&(node, ..)| totals[node] > 0.0) {
                nodes[node] = new_name(side, name)
                    .map_or(nodes[parent], |name| tree.child(nodes[parent], name));
            }
            for leaf in stacks.iter_mut().flat_map(|leaves| leaves.iter_mut()) {
                leaf.node = nodes[leaf.node];
            }
        }
        self.tree = tree;
        self.is_rewritten = true;
    }
}

fn has_several_processes(side: &Side) -> bool {
    let mut names = side.profiles.iter().flat_map(|profile| {
        profile.label_set_ids().filter_map(|labels| profile.label(labels, label::COMM))
    });
    names.next().is_some_and(|first| names.any(|name| name != first))
}

/// The value of one sample.
fn mean_period(profiles: &[Profile]) -> f64 {
    let values = profiles.iter().map(|one| one.total().value as f64 * one.measure().scale());
    let count = profiles.iter().map(|one| one.total().count as f64).sum::<f64>();
    Some(values.sum::<f64>() / count.max(1.0)).filter(|&period| period > 0.0).unwrap_or(1.0)
}
