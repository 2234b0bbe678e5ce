//! Recognizes a binary that publishes requests, and tells the BPF program where they are.

use profiler_binary::{Arch, Elf, GoLabels, Source, ThreadLocal};
use profiler_common::request::{RequestPlan, kind};

const VARIABLE: &str = "otel_thread_ctx_v1";

#[derive(Clone, Copy, Debug)]
pub enum Publisher {
    Go(GoLabels),
    ThreadContext(ThreadLocal, Arch),
}

impl Publisher {
    /// Go's labels take a search, and are of no use unless keys are named.
    pub fn detect(elf: &Elf, source: &impl Source, reads_labels: bool) -> Option<Self> {
        let go = reads_labels.then(|| GoLabels::find(elf, source)).flatten().map(Self::Go);
        go.or_else(|| {
            Some(Self::ThreadContext(ThreadLocal::find(elf, source, VARIABLE)?, elf.arch?))
        })
    }

    /// `bias` is what the loader has added to the binary's addresses.
    pub fn plan(self, bias: u64, has_musl: bool) -> RequestPlan {
        let (variable, arch) = match self {
            Self::Go(GoLabels { offset, is_list, goroutine }) => {
                let kind = if is_list { kind::GO_LIST } else { kind::GO_MAP };
                let address = goroutine.unwrap_or(0) as u64;
                return RequestPlan { kind, offset, address, ..RequestPlan::NONE };
            }
            Self::ThreadContext(variable, arch) => (variable, arch),
        };
        let (kind, address, offset) = match variable {
            ThreadLocal::LocalExec { from_thread_pointer } => {
                (kind::LOCAL_EXEC, from_thread_pointer as u64, 0)
            }
            ThreadLocal::InitialExec { slot } => (kind::INITIAL_EXEC, slot.wrapping_add(bias), 0),
            ThreadLocal::Descriptor { slot } => (kind::DESCRIPTOR, slot.wrapping_add(bias), 0),
            ThreadLocal::GeneralDynamic { slot, in_module } => {
                (kind::GENERAL_DYNAMIC, slot.wrapping_add(bias), in_module as u32)
            }
        };
        let modules = match arch {
            Arch::X86_64 => 8,
            Arch::Aarch64 if has_musl => -8,
            Arch::Aarch64 => 0,
        };
        RequestPlan { kind, offset, address, modules, module_bytes: if has_musl { 8 } else { 16 } }
    }
}
