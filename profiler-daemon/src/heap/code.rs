//! What a process's binaries say of its heap: which allocators it has, and whether a runtime keeps a
//! heap of its own.

use std::sync::Arc;

use profiler_model::Language;

use super::allocator::Allocator;
use crate::track::Binary;

#[derive(Clone, Default)]
pub(super) struct Code {
    pub(super) allocators: Vec<Arc<Allocator>>,
    /// As the label [`profiler_model::label::HEAP`] has it.
    pub(super) private_heap: Option<&'static str>,
    pub(super) has_go: bool,
}

impl Code {
    /// Returns whether the probes are no longer the right ones.
    pub(super) fn add(&mut self, binary: &Binary, allocator: Option<Arc<Allocator>>) -> bool {
        let private_heap = private_heap(binary);
        self.private_heap = self.private_heap.or(private_heap);
        let is_first_go = private_heap == Some("go") && !std::mem::replace(&mut self.has_go, true);
        let new = allocator.filter(|new| !self.allocators.iter().any(|it| Arc::ptr_eq(it, new)));
        let is_changed = is_first_go || new.is_some();
        self.allocators.extend(new);
        is_changed
    }

    /// A collector fills fresh pages with blocks of every origin, so their faults would blame it.
    pub(super) fn has_telling_faults(&self) -> bool {
        !matches!(self.private_heap, Some("go" | "jvm" | "v8" | "dotnet"))
    }
}

fn private_heap(binary: &Binary) -> Option<&'static str> {
    if binary.elf.as_ref().ok()?.section(".go.buildinfo").is_some() {
        return Some("go");
    }
    if binary.file_name() == b"libcoreclr.so" {
        return Some("dotnet");
    }
    match binary.runtime.as_ref()?.language() {
        Language::Python => Some("python"),
        Language::Jvm => Some("jvm"),
        Language::JavaScript => Some("v8"),
        Language::Ruby => Some("ruby"),
        Language::Php => Some("php"),
        _ => None,
    }
}
