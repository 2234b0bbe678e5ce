//! Generated code that no reader knows: how its frames are walked, and the perf map that names it.

use std::io;
use std::sync::Arc;

use profiler_binary::Source;
use profiler_binary::unwind::{FrameAddress, Rule, infer_generated};
use profiler_common::BLOCK;
use profiler_model::reasons::{Guess, Unnamed};
use profiler_model::{Language, Step};
use profiler_runtime::{Memory, Runtime};

use super::perf_map::{PerfMap, PerfMapPrefix};
use super::runtimes::{ProcessMemory, Runtimes};
use super::window::Unwinding;
use crate::capture::{HOST_ARCH, Identity};
use crate::system::host::Host;
use crate::track::{Backing, CodeId, Mappings};

/// For the samples of one process that are read together. Other sites are taken on trust.
const MOST_INFERENCES: u32 = 200;

pub(super) struct Generated {
    memory: ProcessMemory,
    runtime: Option<Arc<dyn Runtime>>,
    prefix: PerfMapPrefix,
    measured_at: u64,
    /// The runtime's own rule for calls from this code, once it has been asked.
    call_rule: Option<Option<Rule>>,
    inferences_left: u32,
}

impl Generated {
    pub(super) fn new(host: &'static dyn Host, who: Identity, runtimes: &mut Runtimes) -> Self {
        let (memory, own) = (runtimes.memory(host, who), runtimes.generator());
        let runtime = own.as_ref().map(|own| own.runtime.clone());
        let language = runtime.as_ref().map_or(Language::Jit, |runtime| runtime.language());
        let why_unread = own.and_then(|own| own.reader.check(&memory).err());
        let map = PerfMap::of(host, who, language, why_unread.unwrap_or(Unnamed::NoPerfMap));
        let prefix = PerfMapPrefix { id: CodeId::unique(), map: Arc::new(map), len: 0 };
        Self { memory, runtime, prefix, measured_at: 0, call_rule: None, inferences_left: 0 }
    }

    /// The part of the perf map that is written by now. It is measured once for each `horizon`.
    pub(super) fn prefix(&mut self, horizon: u64) -> &PerfMapPrefix {
        if std::mem::replace(&mut self.measured_at, horizon) != horizon {
            self.inferences_left = MOST_INFERENCES;
            let len = self.prefix.map.open().map_or(0, |(_, stat)| stat.size);
            if len != self.prefix.len {
                self.prefix.id = CodeId::unique();
                self.prefix.len = len;
            }
        }
        &self.prefix
    }

    /// It is asked once for each site of a window.
    pub(super) fn unwinding(&mut self, frame: FrameAddress, mappings: &Mappings) -> Unwinding {
        let own_rule = match (&self.runtime, frame) {
            (Some(runtime), FrameAddress::Return(address)) => *self
                .call_rule
                .get_or_insert_with(|| runtime.call_rule(HOST_ARCH, &self.memory, address)),
            _ => None,
        };
        let unknown = Step::Guessed(Guess::UnknownRuntime);
        let step = self.runtime.as_ref().map_or(unknown, |runtime| runtime.frame_pointer_step());
        match own_rule.or_else(|| (step == unknown).then(|| self.infer(frame, mappings))?) {
            Some(rule) if rule.has_frame_record(HOST_ARCH) => Unwinding::new(rule, Step::Direct),
            Some(rule) => Unwinding::new(rule, Step::Bridged),
            None => Unwinding::new(Rule::FrameRecord, step),
        }
    }

    /// From its instructions, as they are now.
    fn infer(&mut self, frame: FrameAddress, mappings: &Mappings) -> Option<Rule> {
        self.inferences_left = self.inferences_left.checked_sub(1)?;
        infer_generated(HOST_ARCH, &Code { memory: &self.memory, mappings }, frame)
            .map(Rule::Inferred)
    }
}

/// The memory of a process, for the decoder of instructions.
struct Code<'a> {
    memory: &'a dyn Memory,
    mappings: &'a Mappings,
}

impl Code<'_> {
    /// A jump may lead to a page on a network file system, where a read can block for good.
    fn read_page(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        match self.mappings.find(address).map(|mapping| &mapping.backing) {
            Some(Backing::Binary(binary)) if binary.is_remote => None,
            _ => self.memory.read(address, bytes),
        }
    }
}

impl Source for Code<'_> {
    fn size(&self) -> io::Result<u64> {
        Ok(u64::MAX)
    }

    /// The decoder reads a little past each block, where there may be no page.
    fn fill(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let (first, rest) = buffer.split_at_mut(buffer.len().min(BLOCK - address as usize % BLOCK));
        self.read_page(address, first).ok_or(io::ErrorKind::NotFound)?;
        if !rest.is_empty() {
            self.read_page(address + first.len() as u64, rest);
        }
        Ok(())
    }
}
