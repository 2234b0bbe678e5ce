//! The call tree that reports work on: stacks of names, shared by any number of profiles.

use std::ops::Range;

use profiler_model::{FrameId, LabelSetId, Profile, Sample, StackId, Table};

/// The number of a name in a tree.
pub(crate) type Name = usize;
/// The number of a node. A node comes after its parent.
pub(crate) type Node = usize;

/// The node above all stacks.
pub(crate) const ROOT: Node = 0;

/// The cost of one stack in one profile, in the profile's unit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Leaf {
    pub(crate) node: Node,
    pub(crate) value: f64,
}

#[derive(Debug)]
pub(crate) struct Tree {
    names: Table<Box<str>>,
    nodes: Table<(u32, u32)>,
}

impl Default for Tree {
    fn default() -> Self {
        let mut nodes = Table::default();
        nodes.intern(&(0, u32::MAX), Clone::clone);
        Self { names: Table::default(), nodes }
    }
}

impl Tree {
    pub(crate) fn intern(&mut self, name: &str) -> Name {
        self.names.intern(name, |name| name.into()) as Name
    }

    pub(crate) fn name(&self, name: Name) -> &str {
        &self.names.values()[name]
    }

    pub(crate) fn find(&self, name: &str) -> Option<Name> {
        self.names.find(name).map(|name| name as Name)
    }

    /// A tree with the same names and no stacks.
    pub(crate) fn bare_copy(&self) -> Self {
        Self { names: self.names.clone(), ..Self::default() }
    }

    /// Every node but the root with its parent and name, parents first.
    pub(crate) fn edges(&self) -> impl Iterator<Item = (Node, Node, Name)> {
        let nodes = self.nodes.values().iter().enumerate().skip(1);
        nodes.map(|(node, &(parent, name))| (node, parent as Node, name as Name))
    }

    pub(crate) fn name_of(&self, node: Node) -> Option<Name> {
        self.split(node).map(|(_, name)| name)
    }

    pub(crate) fn name_count(&self) -> usize {
        self.names.values().len()
    }

    pub(crate) fn node_count(&self) -> usize {
        self.nodes.values().len()
    }

    pub(crate) fn child(&mut self, parent: Node, name: Name) -> Node {
        self.nodes.intern_child(parent as u32, (parent as u32, name as u32)) as Node
    }

    /// A node's parent and its own name; none for the root.
    pub(crate) fn split(&self, node: Node) -> Option<(Node, Name)> {
        let (parent, name) = self.nodes.values()[node];
        (node != ROOT).then_some((parent as Node, name as Name))
    }

    pub(crate) fn names_from_leaf(&self, node: Node) -> impl Iterator<Item = Name> {
        std::iter::successors(self.split(node), |&(parent, _)| self.split(parent))
            .map(|(_, name)| name)
    }

    /// Adds a profile's stacks, each under the name that `first` gives its labels.
    /// Frames without a name are left out.
    pub(crate) fn add<S: AsRef<str>, T: AsRef<str>>(
        &mut self,
        profile: &Profile,
        first: impl FnMut(LabelSetId) -> Option<S>,
        name_of: impl FnMut(FrameId) -> Option<T>,
    ) -> Vec<Leaf> {
        self.add_siblings(std::slice::from_ref(profile), first, name_of).pop().unwrap_or_default()
    }

    /// As [`Self::add`], for each of some profiles that share their tables.
    pub(crate) fn add_siblings<S: AsRef<str>, T: AsRef<str>>(
        &mut self,
        siblings: &[Profile],
        mut first: impl FnMut(LabelSetId) -> Option<S>,
        mut name_of: impl FnMut(FrameId) -> Option<T>,
    ) -> Vec<Vec<Leaf>> {
        let Some(profile) = siblings.first() else { return Vec::new() };
        let names: Vec<_> = profile
            .frame_ids()
            .map(|id| name_of(id).map(|name| self.intern(name.as_ref())))
            .collect();
        let firsts: Vec<_> = profile
            .label_set_ids()
            .map(|id| first(id).map(|name| self.intern(name.as_ref())))
            .collect();

        // For each stack, the base that it was last added under and the node that it became there.
        let mut known = vec![(u32::MAX, 0u32); profile.stack_ids().len()];
        let mut missing = Vec::new();
        let mut bases = vec![None; firsts.len()];
        let mut leaf = |sample: Sample, resolution: f64| {
            let labels = sample.labels.index();
            let base = *bases[labels]
                .get_or_insert_with(|| firsts[labels].map_or(ROOT, |name| self.child(ROOT, name)));
            let (mut stack, mut node) = (sample.stack, base);
            loop {
                if known[stack.index()].0 == base as u32 {
                    node = known[stack.index()].1 as Node;
                    break;
                }
                let Some((parent, frame)) = profile.split_leaf(stack) else { break };
                missing.push((stack, frame));
                stack = parent;
            }
            for (stack, frame) in missing.drain(..).rev() {
                node = names[frame.index()].map_or(node, |name| self.child(node, name));
                known[stack.index()] = (base as u32, node as u32);
            }
            Leaf { node, value: sample.cost.value as f64 * resolution }
        };
        let leaves = |sibling: &Profile| {
            let resolution = sibling.measure().scale();
            sibling.samples().map(|sample| leaf(sample, resolution)).collect()
        };
        siblings.iter().map(leaves).collect()
    }

    /// Adds every stack of a profile by its functions' names, and returns the node of each.
    pub(crate) fn add_stacks(&mut self, profile: &Profile) -> Vec<Node> {
        let names: Vec<_> =
            profile.frame_ids().map(|id| self.intern(profile.function_name(id))).collect();
        let mut nodes = Vec::with_capacity(profile.stack_ids().len());
        for stack in profile.stack_ids() {
            let node = |(parent, frame): (StackId, FrameId)| {
                self.child(nodes[parent.index()], names[frame.index()])
            };
            nodes.push(profile.split_leaf(stack).map_or(ROOT, node));
        }
        nodes
    }

    /// By node, how many names lead to it.
    pub(crate) fn depths(&self) -> Vec<u32> {
        let mut depths = vec![0; self.node_count()];
        self.edges().for_each(|(node, parent, _)| depths[node] = depths[parent] + 1);
        depths
    }

    /// By node, the places that it and all below it have in a walk of the tree, depth first.
    pub(crate) fn subtrees(&self) -> Vec<Range<u32>> {
        let mut sizes = vec![1; self.node_count()];
        for node in (0..sizes.len()).rev() {
            if let Some((parent, _)) = self.split(node) {
                sizes[parent] += sizes[node];
            }
        }
        // Until its children have their places, a range ends where the next of them starts.
        let mut subtrees = vec![0..1; sizes.len()];
        for (node, parent, _) in self.edges() {
            let start = subtrees[parent].end;
            subtrees[parent].end += sizes[node];
            subtrees[node] = start..start + 1;
        }
        subtrees
    }

    /// The deepest node that leads to both.
    pub(crate) fn common(&self, mut one: Node, mut other: Node) -> Node {
        while one != other {
            let later = if one > other { &mut one } else { &mut other };
            *later = self.split(*later).map_or(ROOT, |(parent, _)| parent);
        }
        one
    }

    /// By name, the cost of the stacks that end in it.
    pub(crate) fn self_costs(&self, leaves: impl IntoIterator<Item = Leaf>) -> Vec<f64> {
        let mut costs = vec![0.0; self.name_count()];
        for leaf in leaves {
            if let Some((_, name)) = self.split(leaf.node) {
                costs[name] += leaf.value;
            }
        }
        costs
    }

    /// By name, the cost of the stacks that hold it, however often.
    pub(crate) fn total_costs(&self, leaves: impl IntoIterator<Item = Leaf>) -> Vec<f64> {
        let [costs] = self.total_costs_of_each(leaves.into_iter().map(|it| (it.node, [it.value])));
        costs
    }

    /// As [`Self::total_costs`], for stacks that have several costs each.
    pub(crate) fn total_costs_of_each<const N: usize>(
        &self,
        stacks: impl Iterator<Item = (Node, [f64; N])>,
    ) -> [Vec<f64>; N] {
        // By name, its sums and the last stack that is in them.
        let mut totals = vec![([0.0; N], usize::MAX); self.name_count()];
        for (at, (node, costs)) in stacks.enumerate() {
            for name in self.names_from_leaf(node) {
                let (sums, last_counted) = &mut totals[name];
                if std::mem::replace(last_counted, at) != at {
                    sums.iter_mut().zip(costs).for_each(|(sum, cost)| *sum += cost);
                }
            }
        }
        std::array::from_fn(|at| totals.iter().map(|(sums, _)| sums[at]).collect())
    }

    /// By node, its cost with that of all below it.
    pub(crate) fn node_totals(&self, leaves: impl IntoIterator<Item = Leaf>) -> Vec<f64> {
        let mut totals = vec![0.0; self.node_count()];
        leaves.into_iter().for_each(|leaf| totals[leaf.node] += leaf.value);
        for node in (0..totals.len()).rev() {
            if let Some((parent, _)) = self.split(node) {
                totals[parent] += totals[node];
            }
        }
        totals
    }
}
