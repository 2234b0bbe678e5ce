//! Keeps what is read of each process in step with the code that it has mapped.

use std::sync::{Arc, Once};

use crossbeam_channel::Sender;

use super::binary::Binary;
use super::mappings::Mapping;
use super::publishers::Publishers;
use super::recipes::Recipes;
use crate::capture::TargetFilter;
use crate::system::waker::Waker;

/// What the heap watcher hears of targets.
pub(crate) enum Notice {
    Map {
        pid: u32,
        binary: Arc<Binary>,
    },
    Fork {
        pid: u32,
        parent: u32,
    },
    Exec {
        pid: u32,
    },
    /// No process is a target any more.
    Clear,
}

pub(super) struct Plans {
    pub(super) recipes: Recipes,
    publishers: Publishers,
    heap_watcher: Option<(Sender<Notice>, Waker)>,
}

impl Plans {
    pub(super) fn new(reads_labels: bool, heap_watcher: Option<(Sender<Notice>, Waker)>) -> Self {
        Self {
            recipes: Recipes::default(),
            publishers: Publishers::new(reads_labels),
            heap_watcher,
        }
    }

    pub(super) fn note_mapping(
        &mut self,
        filter: &mut dyn TargetFilter,
        pid: u32,
        mapping: &Mapping,
        now: u64,
    ) {
        self.recipes.note_mapping(filter, pid, mapping, now);
        self.publishers.note_mapping(filter, pid, mapping);
        if let Some(binary) = mapping.binary().filter(|_| self.heap_watcher.is_some()) {
            self.tell(Notice::Map { pid, binary: binary.clone() });
        }
    }

    pub(super) fn note_fork(&mut self, filter: &mut dyn TargetFilter, pid: u32, parent: u32) {
        self.recipes.note_fork(filter, pid, parent);
        self.publishers.note_fork(filter, pid, parent);
        self.tell(Notice::Fork { pid, parent });
    }

    pub(super) fn note_exec(&mut self, filter: &mut dyn TargetFilter, pid: u32) {
        self.recipes.note_exec(filter, pid);
        self.publishers.note_exec(filter, pid);
        self.tell(Notice::Exec { pid });
    }

    pub(super) fn forget(&mut self, pid: u32) {
        self.recipes.forget(pid);
        self.publishers.forget(pid);
    }

    pub(super) fn clear(&mut self) {
        self.recipes = Recipes::default();
        self.publishers.clear();
        self.tell(Notice::Clear);
    }

    /// The watcher does not wait.
    fn tell(&self, notice: Notice) {
        static WARNING: Once = Once::new();
        let Some((notices, waker)) = &self.heap_watcher else { return };
        if notices.try_send(notice).is_err_and(|error| error.is_full()) {
            WARNING.call_once(|| {
                tracing::warn!("too many processes start at once: some allocators are not probed")
            });
        }
        waker.wake();
    }
}
