//! The places in code that a window's stacks are made of.

use std::sync::Arc;

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::Step;
use profiler_model::reasons::Unnamed;
use profiler_runtime::SourceFrame;

use crate::collect::perf_map::PerfMapPrefix;
use crate::track::{Binary, CodeId, OpenBinary};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Site {
    /// It gets its name once the window has closed.
    Machine(CodeAddress),
    /// A runtime has named it already, since its code may not last that long.
    Source(SourceFrame, Step),
}

/// A place in some code. For a binary, the address is an offset in its file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CodeAddress {
    pub(crate) code: CodeId,
    pub(crate) address: FrameAddress,
}

#[derive(Clone)]
pub(crate) enum Code {
    /// With its file, which stays open until the window has its names.
    Binary(Arc<Binary>, Result<Arc<OpenBinary>, Unnamed>),
    Generated(PerfMapPrefix),
    Kernel,
    Unmapped,
}

/// How the caller of a site is found.
#[derive(Clone, Copy)]
pub(crate) struct Unwinding {
    pub(crate) rule: Rule,
    pub(crate) step: Step,
    /// Whether the rule is missing because a file system did not answer.
    pub(crate) is_stalled: bool,
    /// Whether it is a runtime's own code without unwind tables, which its reader knows.
    pub(crate) is_builtin: bool,
}

impl Unwinding {
    pub(crate) fn new(rule: Rule, step: Step) -> Self {
        Self { rule, step, is_stalled: false, is_builtin: false }
    }
}
