//! The code that a process generates as it runs: its runtime, and how its frames are walked.

use std::cell::LazyCell;
use std::sync::Arc;

use profiler_binary::SymbolTable;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::Guess;
use profiler_model::{Language, Step};
use profiler_runtime::{Runtime, Target};

use super::perf_map::{PerfMap, PerfMapPrefix};
use super::unwind_rules;
use super::window::Unwinding;
use crate::capture::{HOST_ARCH, Identity};
use crate::system::host::Host;
use crate::system::mailbox::Client;
use crate::track::{CodeId, Mappings, Watcher};

pub(super) struct Generated {
    host: &'static dyn Host,
    runtime: Option<&'static dyn Runtime>,
    prefix: PerfMapPrefix,
    measured_at: u64,
    /// What a step by frame pointer is worth in this code.
    frame_pointer_step: Step,
    /// The runtime's own rule for calls from this code, once it has been asked.
    call_rule: Option<Option<Rule>>,
}

/// A process, as a runtime reads it.
struct RuntimeTarget<'a> {
    host: &'static dyn Host,
    tid: u32,
    exports: LazyCell<Option<Exports>, &'a dyn Fn() -> Option<Exports>>,
}

/// The symbols that a runtime's binary exports.
struct Exports {
    symbols: SymbolTable,
    /// What the loader has added to their addresses.
    bias: u64,
}

impl Generated {
    pub(super) fn new(
        host: &'static dyn Host,
        who: Identity,
        mappings: &Mappings,
        watcher: &Client<Watcher>,
    ) -> Self {
        let binaries: Vec<_> = mappings.of_binaries().collect();
        let names = binaries.iter().map(|(_, it)| it.path.file_name().unwrap_or_default());
        let names: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
        let detected = profiler_runtime::detect(&names);
        let exports = || {
            let (mapping, binary) = binaries[detected?.1];
            let elf = binary.elf.as_ref().ok()?;
            let open = unwind_rules::open(watcher, who.tid, mapping, binary).ok()?;
            // Reading the variables of a binary may wait for its file system.
            let file = Some(&open.file).filter(|file| file.remote_device().is_none())?;
            let bias = mapping.addresses.start.wrapping_sub(elf.address_of(mapping.offset)?);
            Some(Exports { symbols: SymbolTable::read(elf, file, ".dynsym").ok()?, bias })
        };
        let runtime = detected.map(|(runtime, _)| runtime);
        let target = RuntimeTarget { host, tid: who.tid, exports: LazyCell::new(&exports) };
        let frame_pointer_step = match runtime {
            Some(runtime) => runtime.frame_pointer_step(&target),
            None => Step::Guessed(Guess::UnknownRuntime),
        };
        let map =
            Arc::new(PerfMap::of(host, who, runtime.map_or(Language::Jit, Runtime::language)));
        Self {
            host,
            runtime,
            prefix: PerfMapPrefix { id: CodeId::unique(), map, len: 0 },
            measured_at: 0,
            frame_pointer_step,
            call_rule: None,
        }
    }

    /// The part of the perf map that is written by now. It is measured once for each `horizon`.
    pub(super) fn prefix(&mut self, horizon: u64) -> &PerfMapPrefix {
        if std::mem::replace(&mut self.measured_at, horizon) != horizon {
            let len = self.prefix.map.open().map_or(0, |(_, len)| len);
            if len != self.prefix.len {
                self.prefix.id = CodeId::unique();
                self.prefix.len = len;
            }
        }
        &self.prefix
    }

    pub(super) fn unwinding(&mut self, tid: u32, frame: FrameAddress) -> Unwinding {
        let own_rule = match frame {
            FrameAddress::Interrupted(_) => None,
            FrameAddress::Return(address) => *self.call_rule.get_or_insert_with(|| {
                let target =
                    RuntimeTarget { host: self.host, tid, exports: LazyCell::new(&|| None) };
                self.runtime?.call_rule(HOST_ARCH, &target, address)
            }),
        };
        match own_rule {
            Some(rule) => Unwinding::new(rule, Step::Bridged),
            None => Unwinding::new(Rule::FrameRecord, self.frame_pointer_step),
        }
    }
}

impl Target for RuntimeTarget<'_> {
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.host.read_memory(self.tid, address, bytes)
    }

    fn address_of(&self, symbol: &str) -> Option<u64> {
        let Exports { symbols, bias } = self.exports.as_ref()?;
        Some(symbols.address_of(symbol)?.wrapping_add(*bias))
    }
}
