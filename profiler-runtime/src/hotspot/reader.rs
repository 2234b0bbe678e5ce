//! The state that is kept for one JVM.

use std::sync::Arc;

use foldhash::HashMap;
use profiler_model::reasons::Unnamed;

use super::frames;
use super::layout::Layout;
use super::places::Lookup;
use super::unloading::Unloadings;
use super::vm_structs::{Exports, Paged, VmStructs};
use crate::context::{Context, MachineFrame};
use crate::function::SourceFrame;
use crate::memory::Memory;
use crate::runtime::{Reader, Unwound};

pub(super) struct JvmReader {
    exports: Arc<Exports>,
    bias: u64,
    state: State,
    unloadings: Unloadings,
    compilations: HashMap<u64, Option<u32>>,
    /// The horizon that `compilations` were read for.
    horizon: u64,
}

enum State {
    Unread,
    /// The JVM has not got far enough while the word at this address is 0.
    Starting(u64),
    Ready(Box<Layout>),
    Failed(Unnamed),
}

impl JvmReader {
    pub(super) fn new(exports: Arc<Exports>, bias: u64) -> Self {
        let (state, unloadings) = (State::Unread, Unloadings::default());
        Self { exports, bias, state, unloadings, compilations: HashMap::default(), horizon: 0 }
    }

    fn prepare(&mut self, memory: &dyn Memory) {
        match self.state {
            State::Unread => {}
            State::Starting(mark) if memory.word(mark, 0) != Some(0) => {}
            _ => return,
        }
        let memory = &Paged::new(memory) as &dyn Memory;
        let tables = VmStructs::read(memory, &self.exports, self.bias);
        let mark = tables.as_ref().and_then(Layout::start_mark);
        self.state = match (mark, tables.and_then(|tables| Layout::read(&tables, memory))) {
            (_, Some(layout)) => State::Ready(Box::new(layout)),
            _ if memory.is_forbidden() => State::Failed(Unnamed::MemoryForbidden),
            (Some(mark), None) => match memory.word(mark, 0) {
                Some(0) => State::Starting(mark),
                Some(_) => State::Failed(Unnamed::UnknownVersion),
                None => State::Failed(Unnamed::CodeGone),
            },
            (None, None) => State::Failed(Unnamed::CodeGone),
        };
    }
}

impl Reader for JvmReader {
    fn check(&mut self, memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        self.prepare(memory);
        match &self.state {
            State::Ready(layout) => Ok(Some(layout.release.clone())),
            State::Failed(reason) => Err(*reason),
            State::Unread | State::Starting(_) => Ok(None),
        }
    }

    fn visit(
        &mut self,
        context: &mut Context,
        frame: &MachineFrame,
        frames: &mut Vec<SourceFrame>,
    ) -> Option<Unwound> {
        if frame.is_builtin {
            return Some(frames::without_unwind_table(context, frame));
        }
        self.prepare(context.memory);
        let State::Ready(layout) = &mut self.state else { return None };
        layout.settle(context.memory, frame.address.for_lookup());
        let layout = &**layout;
        if !layout.code_cache.contains(frame.address.for_lookup()) {
            return None;
        }
        if self.horizon == 0 {
            context.wanted_root = Some(layout.unloadings);
        }
        if std::mem::replace(&mut self.horizon, context.horizon) != context.horizon {
            self.compilations.clear();
        }
        let unloadings = self.unloadings.around(context, layout.unloadings);
        let compilations = &mut self.compilations;
        Some(frames::visit(
            &mut Lookup { layout, context, unloadings, compilations },
            frame,
            frames,
        ))
    }
}
