//! Keeps what is read of each process in step with the code that it has mapped.

use crossbeam_channel::Sender;

use super::mappings::Mapping;
use super::notices::{Notice, Notices};
use super::publishers::Publishers;
use super::recipes::Recipes;
use crate::capture::TargetFilter;
use crate::system::waker::Waker;

pub(super) struct Plans {
    pub(super) recipes: Recipes,
    publishers: Publishers,
    /// With `--memory`.
    notices: Option<Notices>,
}

impl Plans {
    pub(super) fn new(reads_labels: bool, heap_watcher: Option<(Sender<Notice>, Waker)>) -> Self {
        Self {
            recipes: Recipes::default(),
            publishers: Publishers::new(reads_labels),
            notices: heap_watcher.map(Notices::new),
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
        if let Some(binary) = mapping.binary().filter(|_| self.notices.is_some()) {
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
        if let Some(notices) = &mut self.notices {
            notices.forget(pid);
        }
    }

    pub(super) fn clear(&mut self) {
        self.recipes = Recipes::default();
        self.publishers.clear();
        self.tell(Notice::Clear);
    }

    /// How many processes the heap watcher has missed since the last call.
    pub(super) fn take_unprobed(&mut self) -> u64 {
        let Some(notices) = &mut self.notices else { return 0 };
        notices.catch_up();
        std::mem::take(&mut notices.unprobed)
    }

    fn tell(&mut self, notice: Notice) {
        if let Some(notices) = &mut self.notices {
            notices.tell(notice);
        }
    }
}
