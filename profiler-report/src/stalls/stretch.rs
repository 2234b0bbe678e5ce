//! A stretch of one thread's time, and the call tree in which its place is a node.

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
pub(super) struct Places<'a> {
    pub(super) profile: &'a Profile,
    pub(super) tree: Tree,
    /// By stack.
    pub(super) nodes: Vec<Node>,
    /// By node.
    pub(super) depths: Vec<u32>,
}

impl<'a> Places<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let mut tree = Tree::default();
        let nodes = tree.add_stacks(profile);
        Self { profile, depths: tree.depths(), tree, nodes }
    }

    pub(super) fn of(&self, stack: StackId) -> Node {
        self.nodes[stack.index()]
    }
}
