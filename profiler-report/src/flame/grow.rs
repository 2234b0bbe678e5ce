//! Builds only the widest nodes of a call tree, from the root or from the leaves.
//!
//! The whole tree of a large profile has millions of nodes, of which a viewer needs thousands.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use profiler_model::{Profile, StackId};

use super::columns::id_of;
use crate::tree::{Name, ROOT, Tree};

/// Which part of a graph is wanted.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// Whether stacks start at their leaf.
    pub inverted: bool,
    /// The IDs of the functions from the root to the frame that is zoomed to.
    pub zoom: &'a [&'a str],
    pub most_frames: usize,
}

/// A tree with the costs of its nodes.
pub(super) struct Grown {
    pub(super) tree: Tree,
    pub(super) totals: Vec<f64>,
    /// The cost of the stacks that end at each node.
    pub(super) own: Vec<f64>,
    /// Whether it has every node below the zoomed one.
    pub(super) is_whole: bool,
}

/// What a profile's frames and processes are called in a tree.
pub(super) struct FrameNames {
    /// A tree that has the names, and no node yet.
    pub(super) tree: Tree,
    pub(super) by_frame: Vec<Name>,
    pub(super) by_labels: Vec<Option<Name>>,
}

/// A sample on its way through the tree.
#[derive(Clone, Copy)]
struct Walker {
    process: Option<Name>,
    stack: StackId,
    /// The position of its stack in the [`StackOrder`], kept here where it is quick to reach.
    position: u32,
    cost: f64,
}

/// The samples of a node, parted: the cost of those that end there, and the rest by their next name.
struct Split<Part> {
    own: f64,
    next: BTreeMap<Name, (f64, Vec<Part>)>,
}

impl<Part> Split<Part> {
    fn add(&mut self, name: Name, cost: f64, part: Part) {
        let (sum, parts) = self.next.entry(name).or_default();
        *sum += cost;
        parts.push(part);
    }
}

pub(super) fn grow(profile: &Profile, names: FrameNames, view: View) -> Grown {
    let FrameNames { tree, by_frame, by_labels } = names;
    let resolution = profile.measure().scale();
    let walkers = profile.samples().filter(|sample| sample.cost.value > 0).map(|sample| Walker {
        process: by_labels[sample.labels.index()],
        stack: sample.stack,
        position: 0,
        cost: sample.cost.value as f64 * resolution,
    });
    let mut walkers: Vec<_> = walkers.collect();
    let total = cost_of(&walkers);
    if view.inverted {
        return widest(tree, (total, walkers), view, |mut walker, split| {
            let name = match profile.split_leaf(walker.stack) {
                Some((caller, frame)) => {
                    walker.stack = caller;
                    Some(by_frame[frame.index()])
                }
                None => walker.process.take(),
            };
            match name {
                Some(name) => split.add(name, walker.cost, walker),
                None => split.own += walker.cost,
            }
        });
    }

    // In this order, the samples of one process under any stack are one stretch.
    let order = StackOrder::of(profile);
    walkers.iter_mut().for_each(|walker| walker.position = order.position(walker.stack));
    walkers.sort_unstable_by_key(|walker| (walker.process, walker.position));
    let processes = walkers.chunk_by(|a, b| a.process == b.process);
    let parts = processes.map(|stretch| (stretch[0].process, StackId::default(), stretch));
    widest(tree, (total, parts.collect()), view, |(process, stack, mut rest), split| {
        if let Some(name) = process {
            return split.add(name, cost_of(rest), (None, stack, rest));
        }
        for callee in order.callees(stack) {
            let last = order.position(callee);
            let count = rest.partition_point(|walker| walker.position <= last);
            if let Some((_, frame)) = profile.split_leaf(callee).filter(|_| count > 0) {
                let stretch = &rest[..count];
                split.add(by_frame[frame.index()], cost_of(stretch), (None, callee, stretch));
                rest = &rest[count..];
            }
        }
        split.own += cost_of(rest);
    })
}

fn cost_of(walkers: &[Walker]) -> f64 {
    walkers.iter().fold(0.0, |sum, walker| sum + walker.cost)
}

/// Adds the widest node that can be added, until the view has enough. `step` moves a part of a node on.
fn widest<Part>(
    mut tree: Tree,
    (total, parts): (f64, Vec<Part>),
    view: View,
    step: impl Fn(Part, &mut Split<Part>),
) -> Grown {
    let (mut totals, mut own) = (Vec::new(), Vec::new());
    let mut candidates = vec![(None, parts)];
    // The bits of a cost order as it does.
    let mut waiting = BinaryHeap::from([(total.to_bits(), Reverse(0), 0)]);
    while totals.len() < view.most_frames
        && let Some((cost, Reverse(depth), at)) = waiting.pop()
    {
        let (edge, parts) = std::mem::take(&mut candidates[at]);
        let node = edge.map_or(ROOT, |(parent, name)| tree.child(parent, name));
        let mut split = Split { own: 0.0, next: BTreeMap::new() };
        parts.into_iter().for_each(|part| step(part, &mut split));
        totals.push(f64::from_bits(cost));
        own.push(split.own);

        // Until the zoomed frame is reached, nothing else waits. A zoom is followed as far as it exists.
        let on_path =
            view.zoom.get(depth).filter(|_| waiting.is_empty()).and_then(|&id| {
                split.next.keys().copied().find(|&name| id_of(tree.name(name)) == id)
            });
        split.next.retain(|&name, _| on_path.is_none_or(|only| only == name));
        for (name, (cost, parts)) in split.next {
            waiting.push((cost.to_bits(), Reverse(depth + 1), candidates.len()));
            candidates.push((Some((node, name)), parts));
        }
    }
    Grown { tree, totals, own, is_whole: waiting.is_empty() }
}

/// A profile's stacks, numbered so that each comes right after all that continue it.
struct StackOrder {
    positions: Vec<u32>,
    /// By stack, the callee that directly follows it in the profile, as most do; or the empty stack.
    next: Vec<StackId>,
    /// The other callees, each after its caller, in order.
    branches: Vec<(StackId, StackId)>,
}

impl StackOrder {
    fn of(profile: &Profile) -> Self {
        let edges = || profile.stack_ids().filter_map(|id| Some((profile.split_leaf(id)?.0, id)));
        // First the size of each subtree; then the next free number within it.
        let mut positions = vec![1; profile.stack_ids().len()];
        edges()
            .rev()
            .for_each(|(caller, callee)| positions[caller.index()] += positions[callee.index()]);
        positions[0] = 0;
        let (mut next, mut branches) = (vec![StackId::default(); positions.len()], Vec::new());
        for (caller, callee) in edges() {
            let first = positions[caller.index()];
            positions[caller.index()] += std::mem::replace(&mut positions[callee.index()], first);
            if callee.index() == caller.index() + 1 {
                next[caller.index()] = callee;
            } else {
                branches.push((caller, callee));
            }
        }
        branches.sort_unstable();
        Self { positions, next, branches }
    }

    fn position(&self, stack: StackId) -> u32 {
        self.positions[stack.index()]
    }

    /// The stacks that continue `stack` by one frame, in order of position.
    fn callees(&self, stack: StackId) -> impl Iterator<Item = StackId> {
        let next = Some(self.next[stack.index()]).filter(|&next| next != StackId::default());
        let branches = &self.branches[self.branches.partition_point(|&(of, _)| of < stack)..];
        let branches = branches.iter().take_while(move |&&(of, _)| of == stack);
        next.into_iter().chain(branches.map(|&(_, callee)| callee))
    }
}
