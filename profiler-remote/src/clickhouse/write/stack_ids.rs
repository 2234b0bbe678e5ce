//! The IDs of a window's frames and stacks: hashes of their content, so that all hosts agree.

use profiler_model::{FrameId, Profile, Sample, label};

use crate::clickhouse::frames::FrameRow;
use crate::clickhouse::keys::{DURATION_STACK, hash_pair, hash_texts};

pub(super) struct StackIds<'a> {
    pub(super) window: &'a Profile,
    frames: Vec<u64>,
    /// By stack, the hash of its frames.
    paths: Vec<u64>,
    /// By label set, the hash of its process name.
    names: Vec<u64>,
}

impl<'a> StackIds<'a> {
    pub(super) fn new(window: &'a Profile) -> Self {
        let id_of = |frame| {
            let (row, details) = FrameRow::of(window, frame);
            row.id(details.as_deref())
        };
        let frames: Vec<_> = window.frame_ids().map(id_of).collect();
        let mut paths = Vec::with_capacity(window.stack_ids().len());
        for stack in window.stack_ids() {
            paths.push(match window.split_leaf(stack) {
                Some((caller, leaf)) => hash_pair(paths[caller.index()], frames[leaf.index()]),
                None => 0,
            });
        }
        let name_of = |labels| hash_texts(0, window.label(labels, label::COMM));
        Self { window, frames, paths, names: window.label_set_ids().map(name_of).collect() }
    }

    pub(super) fn frame(&self, frame: FrameId) -> u64 {
        self.frames[frame.index()]
    }

    /// A stack includes the name of its process, as a folded one does. Most reports then need sums
    /// by this one number, which the database makes three times as quickly as by two.
    pub(super) fn stack(&self, sample: Sample) -> u64 {
        hash_pair(self.paths[sample.stack.index()], self.names[sample.labels.index()])
            .max(DURATION_STACK + 1)
    }
}
