//! Tells the BPF program where each process publishes its requests, as soon as it maps such code.

use foldhash::HashMap;
use profiler_common::request::RequestPlan;
use profiler_runtime::request::Publisher;

use super::mappings::Mapping;
use crate::capture::TargetFilter;

#[derive(Clone, Copy, Default)]
struct Known {
    /// With the bias of its binary. The loader binds a variable to the first file that has it.
    publisher: Option<(Publisher, u64)>,
    has_musl: bool,
}

pub(super) struct Publishers {
    /// Each process is a target, so their number is bounded.
    by_pid: HashMap<u32, Known>,
    reads_labels: bool,
}

impl Publishers {
    pub(super) fn new(reads_labels: bool) -> Self {
        Self { by_pid: HashMap::default(), reads_labels }
    }

    pub(super) fn note_mapping(
        &mut self,
        filter: &mut dyn TargetFilter,
        pid: u32,
        mapping: &Mapping,
    ) {
        let Some(binary) = mapping.binary() else { return };
        let publisher = binary.publisher(self.reads_labels).zip(mapping.bias());
        let is_musl =
            binary.file_name().starts_with(b"ld-musl") || binary.path.ends_with("libc.so");
        if publisher.is_some() || is_musl {
            let known = self.by_pid.entry(pid).or_default();
            known.publisher = known.publisher.or(publisher);
            known.has_musl |= is_musl;
            known.give(filter, pid);
        }
    }

    /// The kernel has done the same, unless the fork came before the parent had its plan.
    pub(super) fn note_fork(&mut self, filter: &mut dyn TargetFilter, pid: u32, parent: u32) {
        self.forget(pid);
        if let Some(&known) = self.by_pid.get(&parent) {
            self.by_pid.insert(pid, known);
            known.give(filter, pid);
        }
    }

    pub(super) fn note_exec(&mut self, filter: &mut dyn TargetFilter, pid: u32) {
        if self.by_pid.remove(&pid).is_some_and(|known| known.publisher.is_some()) {
            filter.update(pid, &|target| target.request = RequestPlan::NONE);
        }
    }

    pub(super) fn forget(&mut self, pid: u32) {
        self.by_pid.remove(&pid);
    }

    pub(super) fn clear(&mut self) {
        self.by_pid.clear();
    }
}

impl Known {
    fn give(self, filter: &mut dyn TargetFilter, pid: u32) {
        if let Some((publisher, bias)) = self.publisher {
            filter.update(pid, &|target| target.request = publisher.plan(bias, self.has_musl));
        }
    }
}
