//! The places in code that a window's stacks are made of.

use std::sync::Arc;

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::Step;
use profiler_model::reasons::Unnamed;

use crate::collect::perf_map::PerfMapPrefix;
use crate::track::{Binary, CodeId, OpenBinary};

/// A place in some code. For a binary, the address is an offset in its file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Site {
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
}

impl Unwinding {
    pub(crate) fn new(rule: Rule, step: Step) -> Self {
        Self { rule, step, is_stalled: false }
    }
}
