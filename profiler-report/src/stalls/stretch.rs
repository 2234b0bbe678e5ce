//! A stretch of one thread's time, and the call tree in which its place is a node.

use foldhash::HashMap;
use profiler_model::{LabelSetId, Profile, StackId};

use crate::tree::{Node, Tree};

pub(super) struct Stretch {
    /// In nanoseconds since 1970.
    pub(super) start: i64,
    pub(super) length: u64,
    /// It ends in the function that names the stretch.
    pub(super) stack: StackId,
    /// For a wait: its whole stack.
    pub(super) wait: Option<StackId>,
    /// The stacks of its samples, or of some of them.
    pub(super) within: Vec<StackId>,
    pub(super) labels: LabelSetId,
    pub(super) standing: Standing,
}

/// From the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    /// The thread does other things at other times.
    Stall,
    /// Its thread never rests, or its process did nothing else that was seen.
    Busy,
    /// It is what the thread usually does.
    Routine,
}

/// Stacks that differ only in their lines are one place.
pub(super) struct CallTree<'a> {
    pub(super) profile: &'a Profile,
    pub(super) tree: Tree,
    /// By stack.
    pub(super) nodes: Vec<Node>,
    /// By node.
    pub(super) depths: Vec<u32>,
}

impl<'a> CallTree<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let mut tree = Tree::default();
        let nodes = tree.add_stacks(profile);
        Self { profile, depths: tree.depths(), tree, nodes }
    }

    pub(super) fn of(&self, stack: StackId) -> Node {
        self.nodes[stack.index()]
    }

    /// Whether the samples of a stall all pass through its main callee is a matter of luck. So where
    /// one is mostly in the place of others as long, those get its place too.
    pub(super) fn name_alike(&self, stretches: &mut [&mut Stretch]) {
        let is_running = |it: &Stretch| it.wait.is_none() && it.standing == Standing::Stall;
        let mut outer = HashMap::<Node, (StackId, u64)>::default();
        for stretch in stretches.iter().filter(|it| is_running(it)) {
            let own_depth = self.depths[self.of(stretch.stack)];
            let mut counts = HashMap::<Node, usize>::default();
            for &stack in &stretch.within {
                let callers = std::iter::successors(Some(stack), |&it| {
                    self.profile.split_leaf(it).map(|(caller, _)| caller)
                });
                let nodes = callers.map(|it| self.of(it));
                for node in nodes.take_while(|&node| self.depths[node] > own_depth) {
                    *counts.entry(node).or_default() += 1;
                }
            }
            for (node, _) in counts.into_iter().filter(|it| 3 * it.1 >= 2 * stretch.within.len()) {
                let known = outer.entry(node).or_insert((stretch.stack, stretch.length));
                if own_depth < self.depths[self.of(known.0)] {
                    *known = (stretch.stack, stretch.length);
                }
            }
        }
        for stretch in stretches.iter_mut().filter(|it| is_running(it)) {
            if let Some(&(stack, length)) = outer.get(&self.of(stretch.stack))
                && (length / 2..=2 * length).contains(&stretch.length)
            {
                stretch.stack = stack;
            }
        }
    }
}
