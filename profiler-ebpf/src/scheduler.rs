//! The programs that tell of each switch and wake-up, and take the stacks of waits.
//!
//! At a switch, the memory in reach is still that of the thread that leaves. So a stack is taken
//! when its thread has resumed and the wait's length is known, or on older kernels as it leaves.

use core::ffi::c_void;

use aya_ebpf::EbpfContext;
use aya_ebpf::helpers::bpf_get_smp_processor_id;
use aya_ebpf::macros::{map, raw_tracepoint};
use aya_ebpf::maps::PerCpuArray;
use aya_ebpf::programs::RawTracePointContext;
use profiler_common::scheduler::{Facts, LONG_WAIT, Switch, Wake, state};
use profiler_common::{SampleSource, record};

use crate::memory::{Current, UserMemory};
use crate::scratch::Scratch;
use crate::task::Task;
use crate::threads::{self, THREADS, Thread};
use crate::{capture, ring, setting, targets};

const CERTAIN: u64 = LONG_WAIT as u64;
/// A thread that leaves less often than this has each stack taken, and may do so in bursts.
const CREDIT_A_STACK: u64 = CERTAIN / 2;
const MOST_CREDIT: u64 = 64 * CREDIT_A_STACK;

#[derive(Clone, Copy)]
#[repr(C)]
struct Wanted {
    /// 0 when no stack is wanted.
    chance: u64,
    since: u64,
    pid: u32,
    tid: u32,
}

/// Of the thread that this CPU is switching to.
#[map]
static WANTED: PerCpuArray<Wanted> = PerCpuArray::with_max_entries(1, 0);

#[raw_tracepoint(tracepoint = "sched_switch")]
pub fn note_switch(context: RawTracePointContext) -> u32 {
    let (previous, next) = (Task(context.arg(1)), Task(context.arg(2)));
    let (leaving, arriving) = (threads::follow(previous), threads::follow(next));
    let wanted = WANTED.get_ptr_mut(0).filter(|_| setting!(walks_on_resume) != 0);
    // SAFETY: the value is this CPU's, and interrupts are off.
    let mut wanted = wanted.map(|wanted| unsafe { &mut *wanted });
    if let Some(wanted) = &mut wanted {
        wanted.chance = 0;
    }
    // By their IDs, since the verifier allows no arithmetic on pointers that may be null.
    let tid = |thread: &Option<&mut Thread>| thread.as_ref().map_or(0, |thread| thread.tid);
    let mut switch = Switch {
        kind: record::SWITCH,
        leaving: tid(&leaving),
        arriving: tid(&arriving),
        ..Switch::default()
    };
    if switch.leaving | switch.arriving == 0 {
        return 0;
    }
    let time = threads::now();
    switch.time = time;
    if let Some(thread) = arriving {
        let since = core::mem::take(&mut thread.since);
        if let Some(wanted) = wanted.filter(|_| since != 0) {
            *wanted = Wanted::by_lot(thread, since, time - since, time);
        }
    }
    let Some(thread) = leaving else { return tell_switch(&mut switch) };
    let is_preempted = context.arg::<u64>(0) as u8 != 0;
    switch.cause.state = if is_preempted { 0 } else { context.arg::<u64>(3) as u16 };
    thread.since = time;
    if switch.cause.state & state::DEAD != 0 {
        bury(previous.0, thread);
        return tell_switch(&mut switch);
    }
    if switch.cause.state != 0 {
        threads::read_cause(previous, thread, Current.saved_registers(), &mut switch.cause);
    }
    tell_switch(&mut switch);
    if setting!(walks_on_resume) == 0 {
        let wanted = Wanted::on_leaving(thread, time);
        if wanted.chance != 0 {
            send_stack(context.as_ptr(), &wanted);
        }
    }
    0
}

#[inline(always)]
fn tell_switch(switch: &mut Switch) -> u32 {
    switch.dropped = threads::dropped();
    threads::tell(switch, switch.time);
    0
}

#[inline(never)]
fn bury(task: u64, thread: &Thread) {
    threads::describe(
        Task(task),
        thread,
        &mut Facts { kind: record::IDENTITY, ..Facts::default() },
    );
    let _ = THREADS.remove(task);
}

/// For `sched_wakeup_new` too.
#[raw_tracepoint(tracepoint = "sched_wakeup")]
pub fn note_wake(context: RawTracePointContext) -> u32 {
    if let Some(thread) = threads::follow(Task(context.arg(0))) {
        let (time, dropped) = (threads::now(), threads::dropped());
        threads::tell(&Wake { kind: record::WAKE, dropped, time, tid: thread.tid.into() }, time);
    }
    0
}

#[raw_tracepoint(tracepoint = "sched_exit_tp")]
pub fn note_resume(context: RawTracePointContext) -> u32 {
    // SAFETY: the value is this CPU's, and the scheduler cannot be entered meanwhile.
    let wanted = WANTED.get_ptr_mut(0).map(|wanted| unsafe { &mut *wanted });
    if let Some(wanted) = wanted.filter(|wanted| wanted.chance != 0) {
        send_stack(context.as_ptr(), wanted);
        wanted.chance = 0;
    }
    0
}

impl Wanted {
    #[inline(always)]
    fn by_lot(thread: &Thread, since: u64, odds: u64, time: u64) -> Self {
        let lot = time.wrapping_mul(profiler_common::MIXER) >> (64 - LONG_WAIT.ilog2());
        let chance = if lot < odds { odds.min(CERTAIN) } else { 0 };
        Self { chance, since, pid: thread.pid, tid: thread.tid }
    }

    /// How long the wait will be is not known yet, so the thread's pace decides.
    #[inline(always)]
    fn on_leaving(thread: &mut Thread, time: u64) -> Self {
        let pace = time - core::mem::replace(&mut thread.last_left, time);
        thread.credit = (thread.credit + pace).min(MOST_CREDIT);
        if thread.credit < CREDIT_A_STACK {
            return Self::by_lot(thread, time, pace, time);
        }
        thread.credit -= CREDIT_A_STACK;
        Self::by_lot(thread, time, CERTAIN, time)
    }
}

/// A stack that finds no room is not counted as lost: its time shows without one.
#[inline(always)]
fn send_stack(context: *mut c_void, wanted: &Wanted) -> Option<()> {
    let target = targets::get(wanted.pid)?;
    // SAFETY: a CPU's scheduler does not nest.
    let scratch =
        unsafe { Scratch::of(SampleSource::Scheduler { cpu: bpf_get_smp_processor_id() }) }?;
    let header = &mut scratch.header;
    (header.kind, header.weight) = (record::WAIT_STACK, wanted.chance as u32);
    (header.detail, header.time) = (wanted.since, threads::now());
    (header.pid, header.tid) = (wanted.pid, wanted.tid);
    let task = Task::current();
    capture::begin(scratch, task, Current);
    capture::add_stacks(scratch, || Some(context), task, Current, target);
    ring::send(scratch.record()?, scratch.is_urgent != 0).then_some(())
}
