//! Remembers the latest forks. What cannot be read of a process that has ended already, such as its
//! root folder or its cgroup, is most likely that of its nearest living ancestor.

use std::collections::VecDeque;

const MOST_FORKS: usize = 256;

#[derive(Default)]
pub(super) struct Lineage {
    /// (child, parent), newest last.
    forks: VecDeque<(u32, u32)>,
}

impl Lineage {
    pub(super) fn note_fork(&mut self, child: u32, parent: u32) {
        if self.forks.len() == MOST_FORKS {
            self.forks.pop_front();
        }
        self.forks.push_back((child, parent));
    }

    /// The process, then those of its ancestors whose forks are remembered.
    pub(super) fn of(&self, pid: u32) -> impl Iterator<Item = u32> {
        let mut earlier = self.forks.iter().rev();
        std::iter::successors(Some(pid), move |&pid| {
            earlier.find(|&&(child, _)| child == pid).map(|&(_, parent)| parent)
        })
    }
}
