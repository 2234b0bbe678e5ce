//! The threads whose waits are recorded, and what is told of them.

use aya_ebpf::bindings::BPF_NOEXIST;
use aya_ebpf::macros::map;
use aya_ebpf::maps::{Array, HashMap};
use profiler_common::scheduler::{Cause, Facts};
use profiler_common::{counter, record};

use crate::task::Task;
use crate::{ring, setting, targets};

#[repr(C)]
pub struct Thread {
    pub pid: u32,
    pub tid: u32,
    /// When it left the CPU; 0 while it runs.
    pub since: u64,
    pub last_left: u64,
    /// Where stacks are taken as threads leave: the time that it has saved up for them.
    pub credit: u64,
    pub is_kernel_thread: u64,
}

/// By the address of the task, which outlives its IDs. The loader sizes it.
#[map]
pub static THREADS: HashMap<u64, Thread> = HashMap::with_max_entries(1, 0);
#[map]
static DROPPED: Array<u32> = Array::with_max_entries(1, 0);

/// None for a thread that is no target.
#[inline(always)]
pub fn follow(task: Task) -> Option<&'static mut Thread> {
    let thread = THREADS
        .get_ptr_mut(task.0)
        .or_else(|| admit(task.0).then(|| THREADS.get_ptr_mut(task.0))?)?;
    // SAFETY: the scheduler's locks keep two programs from a thread at once, the census aside,
    // and any bytes are a valid `Thread`.
    Some(unsafe { &mut *thread })
}

#[inline(never)]
fn admit(task: u64) -> bool {
    let task = Task(task);
    let Some(pid) = task.process_id().filter(|&pid| targets::get(pid).is_some()) else {
        return false;
    };
    let Some(tid) = task.thread_id() else { return false };
    let is_kernel_thread = (!task.has_memory()).into();
    let thread = Thread { pid, tid, since: 0, last_left: 0, credit: 0, is_kernel_thread };
    if THREADS.insert(task.0, &thread, BPF_NOEXIST.into()).is_err() {
        ring::count(counter::SWITCHES_LOST);
        return false;
    }
    describe(task, &thread, &mut Facts { kind: record::IDENTITY, ..Facts::default() });
    true
}

/// Completes `facts` and sends them.
#[inline(always)]
pub fn describe(task: Task, thread: &Thread, facts: &mut Facts) {
    (facts.pid, facts.tid, facts.since) = (thread.pid, thread.tid, thread.since);
    (facts.uid, facts.cpu_time) = (task.user_id().into(), task.cpu_time());
    task.read_names(&mut facts.process_name, &mut facts.thread_name);
    (facts.time, facts.dropped) = (now(), dropped());
    tell(facts, facts.time);
}

/// `saved` is the thread's `struct pt_regs`, as a pointer whose type the verifier knows.
#[inline(always)]
pub fn read_cause(task: Task, thread: &Thread, saved: *const u64, cause: &mut Cause) {
    cause.syscall = register::<u32>(saved, setting!(syscall_word)) as i16;
    cause.mode = register(saved, setting!(mode_word));
    cause.first_argument = register(saved, setting!(argument_words[0]));
    cause.second_argument = register(saved, setting!(argument_words[1]));
    cause.third_argument = register(saved, setting!(argument_words[2]));
    cause.is_kernel_thread = thread.is_kernel_thread as u8;
    cause.waits_for_disk = (cause.syscall < 0 && task.waits_for_disk()).into();
}

/// The low bytes of a saved register.
#[inline(always)]
fn register<T>(saved: *const u64, word: u32) -> T {
    // SAFETY: the daemon names words within the structure, and the verifier checks them.
    unsafe { saved.add(word as usize).cast::<T>().read_volatile() }
}

#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: the helper has no preconditions.
    unsafe { aya_ebpf::helpers::bpf_ktime_get_ns() }
}

#[inline(always)]
pub fn dropped() -> u32 {
    DROPPED.get(0).copied().unwrap_or(0)
}

/// Sends a record of the scheduler. If that fails, the next one that gets through shows it.
#[inline(always)]
pub fn tell<T>(record: &T, time: u64) {
    if !ring::send_often(record, time)
        && let Some(dropped) = DROPPED.get_ptr_mut(0)
    {
        ring::count(counter::SWITCHES_LOST);
        // SAFETY: it points into the map. If two CPUs race, the value changes all the same.
        unsafe { *dropped = (*dropped).wrapping_add(1) };
    }
}
