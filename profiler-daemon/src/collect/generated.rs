//! Generated code that no reader knows: how its frames are walked, and the perf map that names it.

use std::sync::Arc;

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::{Guess, Unnamed};
use profiler_model::{Language, Step};
use profiler_runtime::Runtime;

use super::perf_map::{PerfMap, PerfMapPrefix};
use super::runtimes::{ProcessMemory, Runtimes};
use super::window::Unwinding;
use crate::capture::{HOST_ARCH, Identity};
use crate::system::host::Host;
use crate::track::CodeId;

pub(super) struct Generated {
    memory: ProcessMemory,
    runtime: Option<Arc<dyn Runtime>>,
    prefix: PerfMapPrefix,
    measured_at: u64,
    /// The runtime's own rule for calls from this code, once it has been asked.
    call_rule: Option<Option<Rule>>,
}

impl Generated {
    pub(super) fn new(host: &'static dyn Host, who: Identity, runtimes: &mut Runtimes) -> Self {
        let (memory, own) = (runtimes.memory(host, who), runtimes.generator());
        let runtime = own.as_ref().map(|own| own.runtime.clone());
        let language = runtime.as_ref().map_or(Language::Jit, |runtime| runtime.language());
        let why_unread = own.and_then(|own| own.reader.check(&memory).err());
        let map = PerfMap::of(host, who, language, why_unread.unwrap_or(Unnamed::NoPerfMap));
        let prefix = PerfMapPrefix { id: CodeId::unique(), map: Arc::new(map), len: 0 };
        Self { memory, runtime, prefix, measured_at: 0, call_rule: None }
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

    pub(super) fn unwinding(&mut self, frame: FrameAddress) -> Unwinding {
        let Some(runtime) = &self.runtime else {
            return Unwinding::new(Rule::FrameRecord, Step::Guessed(Guess::UnknownRuntime));
        };
        let own_rule = match frame {
            FrameAddress::Interrupted(_) => None,
            FrameAddress::Return(address) => *self
                .call_rule
                .get_or_insert_with(|| runtime.call_rule(HOST_ARCH, &self.memory, address)),
        };
        match own_rule {
            Some(rule) => Unwinding::new(rule, Step::Bridged),
            None => Unwinding::new(Rule::FrameRecord, runtime.frame_pointer_step()),
        }
    }
}
