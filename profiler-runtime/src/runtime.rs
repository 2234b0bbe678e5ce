//! What is asked of a runtime.

use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::Rule;
use profiler_common::recipe::Recipe;
use profiler_model::reasons::{Cut, Unnamed};
use profiler_model::{Language, Step};

use crate::context::{Context, MachineFrame, Stack, Walked};
use crate::function::SourceFrame;
use crate::memory::Memory;

/// How the caller of a machine frame is found, or why it cannot be.
pub type Unwound = Result<(Rule, Step), Cut>;

/// One build of a runtime, as its binary describes it.
pub trait Runtime: Send + Sync {
    /// With the version, if the binary says: `Python 3.12.4`.
    fn name(&self) -> String;

    fn language(&self) -> Language;

    /// What the BPF walker is to capture, with the linker's address of the recipe's root.
    fn recipe(&self) -> Option<(&Recipe, Option<u64>)> {
        None
    }

    /// For a process whose loader has added `bias` to the binary's addresses.
    fn reader(self: Arc<Self>, bias: u64) -> Box<dyn Reader>;

    /// What makes it write a perf map, as an instruction to the user. None if generated code that
    /// its reader does not know is some library's.
    fn perf_map_fix(&self) -> Option<&'static str>;

    /// How far frame pointers can be trusted in generated code that its reader does not know.
    fn frame_pointer_step(&self) -> Step {
        Step::Direct
    }

    /// Whether [`Reader::visit`] is also asked about the parts of its binary that have no unwind
    /// tables. Those were written in assembly, or generated when it was built.
    fn has_builtins(&self) -> bool {
        false
    }

    /// The rule for calls from its generated code, if that is not to follow the frame pointer.
    /// `return_address` is that of any one such call.
    fn call_rule(&self, _arch: Arch, _memory: &dyn Memory, _return_address: u64) -> Option<Rule> {
        None
    }
}

/// Reads the frames of one process.
pub trait Reader: Send {
    /// Whether its frames can be read. Gives the version, if only the running process tells it.
    fn check(&mut self, memory: &dyn Memory) -> Result<Option<String>, Unnamed>;

    /// For a runtime whose frames lie on the machine's stack: adds the functions that run in
    /// `frame`, from the innermost. None, adding nothing, for code that it does not know.
    fn visit(
        &mut self,
        _context: &mut Context,
        _frame: &MachineFrame,
        _frames: &mut Vec<SourceFrame>,
    ) -> Option<Unwound> {
        None
    }

    /// For generated code that has no frame of its own: an address in the function of the runtime
    /// that has jumped to it.
    fn host_of(&self, _stack: &dyn Stack, _generated: u64) -> Option<u64> {
        None
    }

    /// For a runtime that keeps its frames in a list: adds them from the innermost, each with the
    /// index of the native frame that runs it. That is `native.len()` if the native stack was cut
    /// before. Fails if the list does not reach its end.
    ///
    /// Returns how many of the native frames are real, if the rest are what a coroutine's first
    /// function was called from, long ago.
    fn interleave(
        &mut self,
        _context: &mut Context,
        _native: &[Walked],
        _frames: &mut Vec<(usize, SourceFrame)>,
    ) -> Result<Option<usize>, Cut> {
        Ok(None)
    }
}
