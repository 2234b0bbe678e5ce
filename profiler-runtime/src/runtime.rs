//! What is asked of a runtime, and what a runtime may ask of its process.

use profiler_binary::Arch;
use profiler_binary::unwind::Rule;
use profiler_model::{Language, Step};

/// A running process.
pub trait Target {
    /// Fills all of `bytes` from its memory.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()>;

    /// Where the process has a symbol that the runtime's own binary exports.
    fn address_of(&self, symbol: &str) -> Option<u64>;
}

pub trait Runtime: Sync {
    /// As the start of a sentence.
    fn name(&self) -> &'static str;

    fn language(&self) -> Language;

    /// Whether a binary is the runtime's own, by its file name up to the first dot.
    fn is_binary(&self, stem: &str) -> bool;

    /// What makes it write a perf map, as an instruction to the user.
    fn perf_map_fix(&self) -> &'static str;

    /// How far the frame pointers of its generated code can be trusted.
    fn frame_pointer_step(&self, _target: &dyn Target) -> Step {
        Step::Direct
    }

    /// The rule for calls from its generated code, if that is not to follow the frame pointer.
    /// `return_address` is that of any one such call.
    fn call_rule(&self, _arch: Arch, _target: &dyn Target, _return_address: u64) -> Option<Rule> {
        None
    }
}
