//! What a sampler delivers: samples, and with `--off-cpu` what the scheduler does with each thread.

use profiler_common::RunCounts;
use profiler_model::schedule::Wait;
use profiler_runtime::Captured;
use profiler_runtime::request::Published;

use super::registers::Registers;
use super::stack_memory::StackMemory;

pub(crate) enum Event<'a> {
    /// A tick of the timer, and the nanoseconds that it stands for.
    Tick {
        sample: &'a Sample<'a>,
        weight: u64,
        counts: Option<RunCounts>,
    },
    /// A sample of `--event`, and how many events it stands for.
    Counted {
        sample: &'a Sample<'a>,
        weight: u64,
    },
    /// The stack of the heap event with the same thread and time.
    HeapStack {
        sample: &'a Sample<'a>,
    },
    /// The stack of the wait that began at `since`, and the chance that it was taken.
    WaitStack {
        sample: &'a Sample<'a>,
        since: u64,
        chance: f64,
    },
    Transition {
        tid: u32,
        transition: Transition,
    },
    /// `cpu_time` is the kernel's own count, if it has told.
    Identity {
        who: Identity,
        cpu_time: Option<u64>,
    },
    /// Some transitions since the last one never arrived.
    TransitionsLost,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Identity {
    pub(crate) pid: u32,
    pub(crate) tid: u32,
    pub(crate) uid: u32,
    pub(crate) process_name: [u8; 16],
    pub(crate) thread_name: [u8; 16],
}

/// One stack of one thread. It borrows the target's stack bytes, which go no further than the unwinder.
pub(crate) struct Sample<'a> {
    pub(crate) time: u64,
    pub(crate) who: Identity,
    /// The start of the command line at that moment. Empty if the sampler has not read it.
    pub(crate) command_line: &'a [u8],
    /// From the leaf.
    pub(crate) kernel_stack: &'a [u64],
    pub(crate) user: Option<UserState<'a>>,
    pub(crate) request: Option<Published<'a>>,
}

pub(crate) struct UserState<'a> {
    pub(crate) registers: Registers,
    pub(crate) is_32_bit: bool,
    pub(crate) memory: StackMemory<'a>,
    /// Why the kernel's walk stopped: one of [`profiler_common::chain_end`].
    pub(crate) chain_end: u16,
    /// What the recipe of its process's runtime has captured.
    pub(crate) runtime: Option<Captured<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThreadState {
    Running,
    Ready,
    Blocked(Wait),
    /// Until a thread or a child ends. It contends for nothing.
    Joining,
    /// Events were lost.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transition {
    Enters(ThreadState),
    Wakes,
    Ends,
    /// By a census, which may be a moment behind the thread's own events.
    Found {
        state: ThreadState,
        since: u64,
    },
}
