//! The records, settings and counters that cross between profilerd and its BPF programs.

#![no_std]

pub mod heap;
pub mod process;
pub mod recipe;
pub mod request;
pub mod scheduler;

use bytemuck::{Pod, Zeroable};

/// Multiplying by it mixes a word into its high bits.
pub const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
pub const MAX_USER_FRAMES: usize = 1024;
/// The default of `kernel.perf_event_max_stack`.
pub const MAX_KERNEL_FRAMES: usize = 127;
/// The kernel's `KSYM_NAME_LEN`.
pub const KERNEL_NAME_BYTES: usize = 512;
/// The unit in which stacks are read. Larger pages are whole multiples of it.
pub const BLOCK: usize = 4096;
/// The most bytes that are copied from the top of a stack.
pub const MAX_TOP_BYTES: usize = 128 * 1024;
/// The copy starts this far below the stack pointer, where a leaf may keep its caller's registers.
pub const RED_ZONE: u64 = 128;
/// How much is copied above the last frame record. The C library's start-up frames lie there.
pub const BASE_BYTES: usize = 512;
/// How much is copied from under the stack's limit when neither the top nor the chain gets there.
/// rustc has one frame of half a megabyte, with 30 KiB of thread-local storage above its callers.
pub const FAR_BYTES: usize = 64 * 1024;
/// How often a chain may step down in memory, as it does from a signal stack or a coroutine.
pub const MAX_STACK_SWITCHES: u32 = 4;
/// The words of `struct pt_regs` that hold user registers, on the architecture with the most.
pub const REGISTER_WORDS: usize = 34;

/// The first field of each record in the ring.
pub mod record {
    /// A [`crate::SampleHeader`], from the timer.
    pub const SAMPLE: u32 = 0;
    /// A [`crate::SampleHeader`], of a thread where it left the CPU.
    pub const WAIT_STACK: u32 = 1;
    /// A [`crate::scheduler::Switch`].
    pub const SWITCH: u32 = 2;
    /// A [`crate::scheduler::Wake`].
    pub const WAKE: u32 = 3;
    /// [`crate::scheduler::Facts`], of a thread that is first seen or ends.
    pub const IDENTITY: u32 = 4;
    /// [`crate::scheduler::Facts`], with the thread's state.
    pub const CENSUS: u32 = 5;
    /// A [`crate::SampleHeader`], from the counter of `--event`.
    pub const EVENT: u32 = 6;
    /// A [`crate::SampleHeader`], with the stack of a [`crate::heap::HeapEvent`].
    pub const HEAP_STACK: u32 = 7;
}

/// The head of a sample. After it come its sections, each a [`Section`] and then its contents.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct SampleHeader {
    /// One of [`record`], which says what the sample measures.
    pub kind: u32,
    /// For a tick, the nanoseconds that it stands for. For a wait, the chance that its stack was
    /// taken, out of [`scheduler::LONG_WAIT`].
    pub weight: u32,
    /// For a wait: when it began. For a tick: its thread's [`RunCounts`]. For an event: how many
    /// it stands for.
    pub detail: u64,
    /// `CLOCK_MONOTONIC`, in nanoseconds.
    pub time: u64,
    /// As the daemon's PID namespace numbers it, like `tid`.
    pub pid: u32,
    pub tid: u32,
    pub uid: u32,
    /// 0 for kernel threads, and for a process that is inside `execve` or has lost its memory.
    pub has_user_state: u32,
    pub process_name: [u8; 16],
    pub thread_name: [u8; 16],
    /// The start of `struct pt_regs`, in the kernel's order.
    pub registers: [u64; REGISTER_WORDS],
}

/// What the kernel has counted of a thread. Both numbers wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct RunCounts {
    /// How often it has blocked.
    pub blocks: u32,
    /// In units of 1,024 nanoseconds, and up to one tick of the scheduler old.
    pub cpu_time: u32,
}

impl RunCounts {
    pub const TIME_SHIFT: u32 = 10;
}

/// The head of one part of a sample. A reader passes over the tags that it does not know.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Section {
    /// One of [`tag`], which says what the other fields mean.
    pub tag: u32,
    /// In bytes. The contents are padded to whole words.
    pub len: u32,
    pub address: u64,
    pub detail: u64,
}

pub mod tag {
    /// [`crate::FrameRecord`]s from the leaf. `address` is the frame pointer that the last one
    /// saved, and `detail` one of [`crate::chain_end`].
    pub const CHAIN: u32 = 0;
    /// Addresses from the leaf.
    pub const KERNEL_STACK: u32 = 1;
    /// The stack from `address`, just below its pointer, up. Bit n of `detail` is set when the n-th block
    /// that it touches could not be read.
    pub const STACK_TOP: u32 = 2;
    /// The same, from above the last frame record.
    pub const STACK_BASE: u32 = 3;
    /// The start of the command line. `detail` is [`crate::CommandLine::ends_at_nul`].
    pub const COMMAND_LINE: u32 = 4;
    /// [`crate::recipe::RuntimeFrame`]s from the leaf. `detail` is the recipe's runtime, and
    /// `address` the thread's anchor or state, or the word at the root if the recipe walks no frames.
    pub const RUNTIME_FRAMES: u32 = 5;
    /// As `STACK_TOP`, from under the limit of the thread's own stack.
    pub const STACK_FAR: u32 = 6;
    /// [`crate::request::GoLabel`]s. `detail` is how many the goroutine has.
    pub const GO_LABELS: u32 = 7;
    /// A record of OTEP 4947, or as much of it as could be read.
    pub const THREAD_CONTEXT: u32 = 8;
}

/// A process's entry in the map of targets.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Target {
    pub copy: CopyPlan,
    /// The number of its runtime's [`recipe::Recipe`]; 0 for none.
    pub recipe: u32,
    /// Not 0 if its page faults are sampled, for `--memory`.
    pub has_watched_heap: u32,
    /// The address at which the recipe starts.
    pub root: u64,
    /// Until this time, each of its samples wakes the daemon: its code or its life may be short.
    pub urgent_until: u64,
    pub request: request::RequestPlan,
}

/// What a process's samples copy of their stacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct CopyPlan {
    /// The budget for the top of a stack; 0 until the daemon has chosen one.
    pub bytes: u32,
    /// Not 0 if walks lead from another stack, such as a signal's, back to the thread's own.
    pub has_other_stacks: u32,
    /// The return addresses with which whole chains end. Any other chain gets a full copy.
    pub chain_roots: [u64; 4],
}

impl CopyPlan {
    pub const UNDECIDED: Self = Self { bytes: 0, has_other_stacks: 0, chain_roots: [0; 4] };
}

/// What the daemon changes while the programs run.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Controls {
    /// Of the timer, in nanoseconds.
    pub period: u32,
    /// Not 0 while the reader takes a long pause because there are no samples.
    pub reader_is_idle: u32,
}

/// What takes samples. One may interrupt another, so each builds them in a space of its own.
#[derive(Clone, Copy)]
pub enum SampleSource {
    /// Any perf event: the kernel does not nest their programs.
    Timer {
        cpu: u32,
    },
    Scheduler {
        cpu: u32,
    },
    Census,
    Allocator {
        cpu: u32,
    },
}

impl SampleSource {
    /// Its place in the `SCRATCH` map. The timer's come first.
    #[inline(always)]
    pub fn scratch_slot(self, cpus: u32) -> u32 {
        match self {
            Self::Timer { cpu } => cpu,
            Self::Scheduler { cpu } => cpus + cpu,
            Self::Census => 2 * cpus,
            Self::Allocator { cpu } => 2 * cpus + 1 + cpu,
        }
    }
}

/// The start of a command line that was copied.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct CommandLine {
    pub len: u32,
    /// Set for a title that the process gave itself. What follows its NUL is the environment.
    pub ends_at_nul: u32,
}

/// One link of the frame-pointer chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct FrameRecord {
    pub address: u64,
    pub return_address: u64,
}

/// Why the walk stopped.
pub mod chain_end {
    pub const ZERO: u16 = 0;
    pub const NOT_A_FRAME: u16 = 1;
    pub const UNREADABLE: u16 = 2;
    pub const TOO_DEEP: u16 = 3;
}

/// Indexes into the per-CPU `COUNTERS` map.
pub mod counter {
    pub const BUFFER_FULL: u32 = 0;
    pub const TARGETS_FULL: u32 = 1;
    pub const SWITCHES_LOST: u32 = 2;
    pub const HEAP_EVENTS_LOST: u32 = 3;
    pub const COUNT: u32 = 4;
}

/// Fixed when the programs load, so that the verifier drops the branches that they rule out.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Settings {
    /// The ID of the version 2 cgroup at which paths start; 0 for the host's root.
    pub top_cgroup: u64,
    /// Where the automaton of the selectors starts, for a name and for a cgroup's path.
    pub first_state_of_names: u32,
    pub first_state_of_cgroups: u32,
    pub copy_command_lines: u32,
    /// Whether processes outside the `TARGETS` map are sampled too.
    pub sample_all: u32,
    pub copy_stacks: u32,
    /// The inode of the daemon's PID namespace; 0 for the initial one.
    pub pid_namespace: u32,
    pub buffer_bytes: u32,
    /// Which words of `struct pt_regs` the walker needs. With these, one object serves every
    /// architecture.
    pub register_words: u32,
    pub sp_word: u32,
    pub fp_word: u32,
    pub pc_word: u32,
    pub syscall_word: u32,
    pub argument_words: [u32; 3],
    /// The word that tells a 32-bit program.
    pub mode_word: u32,
    pub cpus: u32,
    /// Whether a program runs as each resumed thread. If not, stacks are taken as threads leave.
    pub walks_on_resume: u32,
    /// Whether the user has named keys. Without any, only the IDs of spans are read.
    pub reads_labels: u32,
    /// The words of a function's first arguments and of its result.
    pub call_words: [u32; 4],
    /// The register that holds Go's goroutine.
    pub goroutine_word: u32,
    /// The first of six registers that a function keeps for its caller.
    pub first_kept_word: u32,
    pub page_bytes: u32,
    pub offsets: KernelOffsets,
    pub padding: u32,
}

/// Where the running kernel keeps the members that the programs read, in bytes.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct KernelOffsets {
    pub task_pid: u32,
    pub task_tgid: u32,
    pub task_comm: u32,
    pub task_mm: u32,
    pub task_group_leader: u32,
    pub task_thread_pid: u32,
    pub task_thread_pointer: u32,
    /// In bits.
    pub task_in_execve: u32,
    /// In bits.
    pub task_in_iowait: u32,
    pub task_state: u32,
    pub task_on_cpu: u32,
    pub task_cpu_time: u32,
    pub task_blocks: u32,
    pub task_preemptions: u32,
    pub task_credentials: u32,
    pub credentials_uid: u32,
    pub task_cgroups: u32,
    pub cgroups_unified: u32,
    pub cgroup_root: u32,
    pub cgroup_root_id: u32,
    /// A cgroup's folder is a `struct kernfs_node`.
    pub cgroup_folder: u32,
    pub folder_parent: u32,
    pub folder_name: u32,
    pub folder_id: u32,
    pub mm_start_stack: u32,
    pub mm_arguments_start: u32,
    pub mm_arguments_end: u32,
    pub mm_environment_start: u32,
    pub mm_environment_end: u32,
    pub mm_program: u32,
    pub file_entry: u32,
    pub entry_name: u32,
    pub pid_level: u32,
    pub pid_numbers: u32,
    pub upid_size: u32,
    pub upid_namespace: u32,
    pub namespace_inode: u32,
}
