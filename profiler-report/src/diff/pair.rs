//! Both sides of a diff in one call tree.

use profiler_model::{Profile, label};

use super::names::Names;
use super::stats::{Design, Moments};
use super::{Options, Setup, Side};
use crate::By;
use crate::tree::{Leaf, Name, ROOT, Tree};

pub(crate) const BEFORE: usize = 0;
pub(crate) const AFTER: usize = 1;

pub(crate) struct Replicate {
    pub(crate) leaves: Vec<Leaf>,
    /// How many runs, seconds or operations it covers.
    exposure: f64,
}

pub(crate) struct Pair {
    pub(crate) tree: Tree,
    pub(crate) replicates: [Vec<Replicate>; 2],
    pub(crate) design: Design,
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
        let mut tree = Tree::default();
        let mut design = Design { exact: setup.exact, ..Design::default() };
        let mut replicates: [Vec<Replicate>; 2] = Default::default();
        for (at, side) in sides.into_iter().enumerate() {
            let exposures = setup.exposures(at, &side);
            design.exposures[at] = exposures.iter().sum();
            design.periods[at] = mean_period(&side.profiles);
            for (profile, exposure) in side.profiles.into_iter().zip(exposures) {
                let process =
                    |labels| profile.label(labels, label::COMM).filter(|_| shows_processes);
                let leaves = tree.add(
                    &profile,
                    |labels| options.by.row_of_labels(&profile, labels).or_else(|| process(labels)),
                    |frame| names.row_of(at, &profile, frame),
                );
                match replicates[at].last_mut() {
                    Some(sum) if side.are_blocks && !setup.uses_blocks => {
                        sum.leaves.extend(leaves);
                        sum.exposure += exposure;
                    }
                    _ if exposure > 0.0 => replicates[at].push(Replicate { leaves, exposure }),
                    _ => {}
                }
            }
            design.replicates[at] = replicates[at].len() as f64;
        }
        Self { tree, replicates, design }
    }

    /// A side's stacks, with their cost for one unit of the basis.
    pub(crate) fn leaves(&self, side: usize) -> impl Iterator<Item = Leaf> {
        let leaves = self.replicates[side].iter().flat_map(|replicate| &replicate.leaves);
        leaves.map(move |leaf| Leaf { value: leaf.value / self.design.exposures[side], ..*leaf })
    }

    pub(super) fn costs(&self) -> Costs {
        let by_side = |costs: &dyn Fn(usize) -> Vec<f64>| [BEFORE, AFTER].map(costs);
        Costs {
            own: by_side(&|side| self.tree.self_costs(self.leaves(side))),
            total: by_side(&|side| self.tree.total_costs(self.leaves(side))),
        }
    }

    /// Sums up the list of costs that `costs` makes of each replicate.
    pub(crate) fn measure(&self, mut costs: impl FnMut(&[Leaf]) -> Vec<f64>) -> Vec<[Moments; 2]> {
        let mut moments: Vec<[Moments; 2]> = Vec::new();
        for side in [BEFORE, AFTER] {
            for replicate in &self.replicates[side] {
                let costs = costs(&replicate.leaves);
                moments.resize(costs.len(), Default::default());
                for (sums, cost) in moments.iter_mut().zip(costs) {
                    sums[side].add(cost, replicate.exposure);
                }
            }
        }
        moments
    }

    /// Gives each side's frames the name that `new_name` says, or takes them out.
    pub(super) fn rewrite(&mut self, new_name: impl Fn(usize, Name) -> Option<Name>) {
        let mut tree = self.tree.bare_copy();
        for (side, replicates) in self.replicates.iter_mut().enumerate() {
            let totals =
                self.tree.node_totals(replicates.iter().flat_map(|one| one.leaves.iter().copied()));
            let mut nodes = vec![ROOT; self.tree.node_count()];
            for (node, parent, name) in self.tree.edges().filter(|&(node, ..)| totals[node] > 0.0) {
                nodes[node] = new_name(side, name)
                    .map_or(nodes[parent], |name| tree.child(nodes[parent], name));
            }
            for leaf in replicates.iter_mut().flat_map(|replicate| &mut replicate.leaves) {
                leaf.node = nodes[leaf.node];
            }
        }
        self.tree = tree;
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
    values.sum::<f64>() / profiles.iter().map(|one| one.total().count as f64).sum::<f64>().max(1.0)
}
