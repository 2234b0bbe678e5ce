//! Adds samples up by service and function, for several slices of time at once.

use foldhash::HashMap;
use profiler_model::{FrameId, FunctionKind, Profile, Sample, StackId, Table};

use crate::diff::{Scope, normalized};

/// So many slices pass through the call trees together, each in one lane of a vector.
pub(super) const LANES: usize = 8;
const NONE: u32 = u32::MAX;

pub(super) type Lanes = [u32; LANES];

/// The self cost or the total cost of one function in one service.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub(super) service: u32,
    pub(super) name: u32,
    pub(super) scope: Scope,
}

/// The call trees of all services. Counter 0 and branch 0 take what does not count.
pub(super) struct Counters {
    pub(super) all: Vec<Counter>,
    /// Callers come before their callees.
    branches: Vec<Branch>,
    /// The counters of total cost along each branch, one branch after the other.
    totals: Vec<u32>,
    /// By sample, the branch at whose end it lies.
    leaves: Vec<u32>,
    /// By lane and then by sample, what was added. Slices list their samples in this order.
    added: [Vec<u32>; LANES],
    /// By branch; all zero between two calls.
    samples: Vec<Lanes>,
}

/// A chain of calls, within which no stack ends and none turns off.
#[derive(Clone, Copy, Default)]
struct Branch {
    parent: u32,
    /// Where its part of `totals` ends.
    end: u32,
    /// The counter of its last function's self cost.
    own: u32,
}

/// One call, before the chains are joined.
#[derive(Clone, Copy, Default)]
struct Node {
    parent: u32,
    total: u32,
    own: u32,
    ends_branch: bool,
}

impl Counters {
    /// `services` has the indexes of each one's samples. Functions get their numbers in `names`.
    pub(super) fn new<'a>(
        tables: &Profile,
        samples: &[Sample],
        services: impl Iterator<Item = &'a [u32]>,
        names: &mut Table<String>,
    ) -> Self {
        let frames = names_of_frames(tables, names);
        let is_recursive = recursive_calls(tables, &frames, names.values().len());
        let mut all = vec![Counter { service: 0, name: 0, scope: Scope::Own }];
        let (mut nodes, mut leaves) = (vec![Node::default()], vec![0; samples.len()]);
        // By stack, its node in the last tree that has it.
        let (mut node_of, mut missing) = (vec![0; tables.stack_ids().len()], Vec::new());
        for (service, own) in (0..).zip(services) {
            let (first_node, mut known) = (nodes.len() as u32, HashMap::default());
            let mut counter = |stack: StackId, scope: Scope| {
                let name =
                    tables.split_leaf(stack).map_or(NONE, |(_, frame)| frames[frame.index()]);
                if name == NONE || scope == Scope::Total && is_recursive[stack.index()] {
                    return 0;
                }
                *known.entry((name, scope == Scope::Total)).or_insert_with(|| {
                    all.push(Counter { service, name, scope });
                    all.len() as u32 - 1
                })
            };
            for &sample in own {
                let leaf = samples[sample as usize].stack;
                missing.extend(
                    tables.stacks_from_leaf(leaf).take_while(|it| node_of[it.index()] < first_node),
                );
                for stack in missing.drain(..).rev() {
                    let parent = tables.split_leaf(stack).map_or(0, |(it, _)| node_of[it.index()]);
                    let is_adjacent = parent as usize + 1 == nodes.len();
                    nodes[parent as usize].ends_branch |= !is_adjacent;
                    node_of[stack.index()] = nodes.len() as u32;
                    nodes.push(Node {
                        parent,
                        total: counter(stack, Scope::Total),
                        ..Node::default()
                    });
                }
                let node = &mut nodes[node_of[leaf.index()] as usize];
                (node.own, node.ends_branch) = (counter(leaf, Scope::Own), true);
                leaves[sample as usize] = node_of[leaf.index()];
            }
        }
        drop(node_of);
        Self::from_nodes(all, &nodes, leaves)
    }

    fn from_nodes(all: Vec<Counter>, nodes: &[Node], mut leaves: Vec<u32>) -> Self {
        let (mut branches, mut totals) = (vec![Branch::default()], Vec::new());
        let (mut branch_of, mut parent) = (vec![0; nodes.len()], None);
        for (at, node) in nodes.iter().enumerate().skip(1) {
            let own_parent = *parent.get_or_insert(branch_of[node.parent as usize]);
            totals.push(node.total);
            if node.ends_branch {
                branch_of[at] = branches.len() as u32;
                branches.push(Branch {
                    parent: own_parent,
                    end: totals.len() as u32,
                    own: node.own,
                });
                parent = None;
            }
        }
        leaves.iter_mut().for_each(|leaf| *leaf = branch_of[*leaf as usize]);
        let added = std::array::from_fn(|_| vec![0; leaves.len()]);
        Self {
            all,
            added,
            samples: vec![Lanes::default(); branches.len()],
            branches,
            totals,
            leaves,
        }
    }

    #[inline]
    pub(super) fn add(&mut self, sample: u32, lane: usize, count: u32) {
        let sum = &mut self.added[lane][sample as usize];
        *sum = sum.wrapping_add(count);
    }

    /// By counter, what has been added since this was last called.
    pub(super) fn take(&mut self) -> Vec<Lanes> {
        let add = |sum: &mut Lanes, more: Lanes| {
            *sum = std::array::from_fn(|it| sum[it].wrapping_add(more[it]))
        };
        let mut counts = vec![Lanes::default(); self.all.len()];
        for (sample, &leaf) in self.leaves.iter().enumerate() {
            let added: Lanes =
                std::array::from_fn(|lane| std::mem::take(&mut self.added[lane][sample]));
            if added != Lanes::default() {
                add(&mut self.samples[leaf as usize], added);
            }
        }
        for (branch, &samples) in self.branches.iter().zip(&self.samples) {
            add(&mut counts[branch.own as usize], samples);
        }
        for at in (1..self.branches.len()).rev() {
            let (Branch { parent, end, .. }, passing) =
                (self.branches[at], std::mem::take(&mut self.samples[at]));
            if passing != Lanes::default() {
                let totals = &self.totals[self.branches[at - 1].end as usize..end as usize];
                totals.iter().for_each(|&counter| add(&mut counts[counter as usize], passing));
                add(&mut self.samples[parent as usize], passing);
            }
        }
        counts
    }
}

/// `NONE` for a frame that is no code.
fn names_of_frames(tables: &Profile, names: &mut Table<String>) -> Vec<u32> {
    let mut known = vec![NONE; tables.string_ids().len()];
    let name_of = |frame| {
        let function = tables.function(frame);
        let name = &mut known[function.name.index()];
        if *name == NONE && !matches!(function.kind, FunctionKind::Truncated(_)) {
            *name = names.intern(&normalized(tables.string(function.name)), Clone::clone);
        }
        *name
    };
    tables.frame_ids().map(name_of).collect()
}

/// By stack, whether its last function is also among the callers.
fn recursive_calls(tables: &Profile, names: &[u32], name_count: usize) -> Vec<bool> {
    let stacks = tables.stack_ids().len();
    let (mut first_child, mut sibling) = (vec![None; stacks], vec![None; stacks]);
    for stack in tables.stack_ids() {
        if let Some((parent, _)) = tables.split_leaf(stack) {
            sibling[stack.index()] = first_child[parent.index()].replace(stack);
        }
    }
    let (mut is_recursive, mut open) = (vec![false; stacks], vec![0_u32; name_count + 1]);
    let name = |frame: FrameId| (names[frame.index()] as usize).min(name_count);
    let mut at = StackId::default();
    loop {
        if let Some(child) = first_child[at.index()] {
            first_child[at.index()] = sibling[child.index()];
            at = child;
            let Some((_, frame)) = tables.split_leaf(at) else { continue };
            is_recursive[at.index()] = open[name(frame)] > 0;
            open[name(frame)] += 1;
        } else if let Some((parent, frame)) = tables.split_leaf(at) {
            open[name(frame)] -= 1;
            at = parent;
        } else {
            return is_recursive;
        }
    }
}
