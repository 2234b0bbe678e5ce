//! Makes the series of allocated and retained bytes.

use profiler_model::{Cost, FrameId, FunctionKind, Language, Profile, SampleType, StackId, label};

use super::assemble::Assembler;
use crate::heap::is_allocator;

/// The starts of the names of what lies between a program and its allocator, or fills a block for it.
const PLUMBING: [&str; 12] = [
    "operator new",
    "__rust_",
    "__rustc::",
    "alloc::alloc::",
    "alloc::raw_vec::",
    "std::sys::alloc::",
    "memset",
    "memcpy",
    "memmove",
    "__memset",
    "__memcpy",
    "__memmove",
];

pub(super) fn add_allocations(assembler: &mut Assembler) {
    let window = assembler.window;
    let Some(heap) = &window.heap else { return };
    let [allocated, retained] = SampleType::OF_HEAP.map(|it| assembler.profile.intern_series(it));
    for (series, costs) in [(allocated, &heap.allocated), (retained, &heap.retained)] {
        for (&key, &cost) in costs {
            let stack = assembler.whole_stack(key);
            let stack = up_to_caller(&assembler.profile, stack);
            let labels = assembler.label_set(window.owners.values().get(key.owner as usize), &[]);
            assembler.profile.add_to(series, stack, labels, cost);
        }
    }
    for (owner, runtime) in &heap.heaps {
        let labels = assembler.label_set(Some(owner), &[(label::HEAP, runtime)]);
        assembler.profile.add_to(allocated, StackId::default(), labels, Cost::default());
    }
}

/// Every stack ends in the allocator, so the bytes are its caller's own.
fn up_to_caller(profile: &Profile, whole: StackId) -> StackId {
    let (mut stack, mut kept) = (whole, whole);
    while let Some((caller, frame)) = profile.split_leaf(stack) {
        let is_plumbing = is_plumbing(profile, frame);
        // What is inlined goes with the function that it is in.
        if !is_plumbing && !profile.frame(frame).is_inlined {
            return kept;
        }
        if is_plumbing && (stack == kept || !profile.frame(frame).is_inlined) {
            kept = caller;
        }
        stack = caller;
    }
    whole
}

fn is_plumbing(profile: &Profile, frame: FrameId) -> bool {
    let (function, name) = (profile.function(frame), profile.function_name(frame));
    let is_unnamed = matches!(function.kind, FunctionKind::Unnamed(_));
    function.language == Language::Kernel
        || is_unnamed && profile.module_name(function.module).starts_with("libc.")
        || is_allocator(name.trim_start_matches("__GI_").trim_start_matches("__libc_"))
        || PLUMBING.iter().any(|start| name.starts_with(start))
}
