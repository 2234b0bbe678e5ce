//! Reads a task of the kernel, through the offsets that the daemon found in its BTF.

use aya_ebpf::helpers::generated::{
    bpf_get_current_task_btf, bpf_probe_read_kernel, bpf_probe_read_kernel_str,
};
use profiler_common::{REGISTER_WORDS, RunCounts};

use crate::setting;

/// The kernel's `MAX_PID_NS_LEVEL`.
const DEEPEST_NAMESPACE: u32 = 32;

/// The address of a `struct task_struct`. Where the verifier knows that type, a member takes one
/// load in place of a call.
#[derive(Clone, Copy)]
pub struct Task<const IS_TYPED: bool = false>(pub u64);

impl Task<true> {
    #[inline(always)]
    pub fn current() -> Self {
        // SAFETY: the helper has no preconditions.
        Self(unsafe { bpf_get_current_task_btf() } as u64)
    }
}

impl Task {
    /// The kernel address of the name of its program's file.
    #[inline(always)]
    pub fn program_name(self) -> u64 {
        let file = read(self.memory(), setting!(offsets.mm_program));
        read(read(file, setting!(offsets.file_entry)), setting!(offsets.entry_name))
    }
}

impl<const IS_TYPED: bool> Task<IS_TYPED> {
    /// A member of the task; 0 when it cannot be read.
    #[inline(always)]
    fn read<T: Default>(structure: u64, offset: u32) -> T {
        if !IS_TYPED {
            return read(structure, offset);
        }
        // SAFETY: the verifier checks the member, and makes a load that faults give 0.
        unsafe { ((structure + u64::from(offset)) as *const T).read_volatile() }
    }

    /// A member of a structure that the task points to. Where the kernel's BTF tags that pointer as
    /// `__rcu`, the verifier wants it tested before anything is added to it. Reading the offset is
    /// volatile, and so keeps the compiler from adding it sooner.
    #[inline(always)]
    fn read_through<T: Default>(pointer: u64, offset: impl FnOnce() -> u32) -> T {
        if pointer == 0 { T::default() } else { Self::read(pointer, offset()) }
    }

    #[inline(always)]
    pub fn untyped(self) -> Task {
        Task(self.0)
    }

    #[inline(always)]
    fn leader(self) -> Self {
        Self(Self::read(self.0, setting!(offsets.task_group_leader)))
    }

    #[inline(always)]
    pub fn is_leader(self) -> bool {
        self.leader().0 == self.0
    }

    /// None for the idle task, and for a task outside the daemon's PID namespace.
    #[inline(always)]
    pub fn process_id(self) -> Option<u32> {
        let id = match setting!(pid_namespace) {
            0 => Self::read(self.0, setting!(offsets.task_tgid)),
            _ => id_in_namespace(self.untyped().leader().0),
        };
        (id != 0).then_some(id)
    }

    #[inline(always)]
    pub fn thread_id(self) -> Option<u32> {
        let id = match setting!(pid_namespace) {
            0 => Self::read(self.0, setting!(offsets.task_pid)),
            _ => id_in_namespace(self.0),
        };
        (id != 0).then_some(id)
    }

    #[inline(always)]
    pub fn read_names(self, process: &mut [u8; 16], thread: &mut [u8; 16]) {
        self.read_name(thread);
        let leader = self.leader();
        // The test is for the verifier, as in `read_through`.
        if leader.0 != 0 {
            leader.read_name(process);
        }
    }

    #[inline(always)]
    fn read_name(self, name: &mut [u8; 16]) {
        let comm = setting!(offsets.task_comm);
        let words: [u64; 2] = [Self::read(self.0, comm), Self::read(self.0, comm + 8)];
        // SAFETY: names lie at whole words of their records.
        unsafe { name.as_mut_ptr().cast::<[u64; 2]>().write(words) };
    }

    #[inline(always)]
    pub fn user_id(self) -> u32 {
        let credentials = Self::read(self.0, setting!(offsets.task_credentials));
        Self::read_through(credentials, || setting!(offsets.credentials_uid))
    }

    /// As the scheduler last brought it up to date.
    #[inline(always)]
    pub fn cpu_time(self) -> u64 {
        Self::read(self.0, setting!(offsets.task_cpu_time))
    }

    /// Its [`RunCounts`], as one word.
    #[inline(always)]
    pub fn run_counts(self) -> u64 {
        let blocks: u32 = Self::read(self.0, setting!(offsets.task_blocks));
        u64::from(blocks) | self.cpu_time() >> RunCounts::TIME_SHIFT << 32
    }

    /// How often it has blocked, and has been preempted.
    #[inline(always)]
    pub fn switches(self) -> (u16, u16) {
        (
            Self::read(self.0, setting!(offsets.task_blocks)),
            Self::read(self.0, setting!(offsets.task_preemptions)),
        )
    }

    #[inline(always)]
    pub fn state(self) -> u32 {
        Self::read(self.0, setting!(offsets.task_state))
    }

    #[inline(always)]
    pub fn is_on_cpu(self) -> bool {
        Self::read::<u8>(self.0, setting!(offsets.task_on_cpu)) != 0
    }

    #[inline(always)]
    pub fn waits_for_disk(self) -> bool {
        self.flag(setting!(offsets.task_in_iowait))
    }

    #[inline(always)]
    pub fn has_memory(self) -> bool {
        self.memory() != 0
    }

    #[inline(always)]
    pub fn is_in_execve(self) -> bool {
        self.flag(setting!(offsets.task_in_execve))
    }

    #[inline(always)]
    fn flag(self, bit: u32) -> bool {
        Self::read::<u8>(self.0, bit / 8) >> (bit % 8) & 1 != 0
    }

    /// The registers with which it last left user space, from `saved`. False where they describe
    /// no memory: in a kernel thread, in an exiting process, and inside `execve`.
    #[inline(always)]
    pub fn read_user_registers(
        self,
        saved: *const u64,
        registers: &mut [u64; REGISTER_WORDS],
    ) -> bool {
        if !self.has_memory() || self.is_in_execve() {
            return false;
        }
        read_into(registers, setting!(register_words) * 8, saved as u64)
    }

    /// Where the stack that holds `sp` ends at the latest. The main thread's ends at its
    /// arguments; another thread's under its thread-local storage.
    #[inline(always)]
    pub fn stack_limit_above(self, sp: u64) -> u64 {
        let above = |limit: u64| if limit >= sp { limit } else { u64::MAX };
        let arguments = Self::read_through(self.memory(), || setting!(offsets.mm_start_stack));
        above(arguments).min(above(self.thread_pointer()))
    }

    /// Of the stack on which the thread started.
    #[inline(always)]
    pub fn own_stack_limit(self) -> u64 {
        match self.is_leader() {
            true => Self::read_through(self.memory(), || setting!(offsets.mm_start_stack)),
            false => self.thread_pointer(),
        }
    }

    #[inline(always)]
    pub fn thread_pointer(self) -> u64 {
        Self::read(self.0, setting!(offsets.task_thread_pointer))
    }

    /// The address of its `struct mm_struct`.
    #[inline(always)]
    pub fn memory(self) -> u64 {
        Self::read(self.0, setting!(offsets.task_mm))
    }
}

/// `bpf_get_ns_current_pid_tgid` would fail for a task in a namespace nested in the daemon's.
#[inline(never)]
fn id_in_namespace(task: u64) -> u32 {
    let pid: u64 = read(task, setting!(offsets.task_thread_pid));
    let depth: u32 = read(pid, setting!(offsets.pid_level));
    let mut number = pid + u64::from(setting!(offsets.pid_numbers));
    for _ in 0..=depth.min(DEEPEST_NAMESPACE) {
        let namespace = read(number, setting!(offsets.upid_namespace));
        if read::<u32>(namespace, setting!(offsets.namespace_inode)) == setting!(pid_namespace) {
            return read(number, 0);
        }
        number += u64::from(setting!(offsets.upid_size));
    }
    0
}

/// An integer member of a kernel structure; 0 when it cannot be read.
#[inline(always)]
pub fn read<T: Default>(structure: u64, offset: u32) -> T {
    let mut value = T::default();
    read_into(&mut value, size_of::<T>() as u32, structure + u64::from(offset));
    value
}

#[inline(always)]
fn read_into<T>(target: &mut T, len: u32, address: u64) -> bool {
    let len = len.min(size_of::<T>() as u32);
    // SAFETY: `target` holds `len` bytes, and is made of integers. The helper checks the source.
    unsafe { bpf_probe_read_kernel((&raw mut *target).cast(), len, address as *const _) == 0 }
}

/// Copies as much of a string of the kernel's as fits. Returns its length with the NUL, or 0.
#[inline(always)]
pub fn read_text<const N: usize>(target: &mut [u8; N], address: u64) -> u32 {
    // SAFETY: `target` holds `N` bytes. The helper checks the source.
    let len = unsafe {
        bpf_probe_read_kernel_str(target.as_mut_ptr().cast(), N as u32, address as *const _)
    };
    len.max(0) as u32
}
