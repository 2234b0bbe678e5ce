//! The kernel's records as bytes: read from a capture, or built as the kernel would.

use bytemuck::{Zeroable, bytes_of, cast_slice, pod_read_unaligned};
use perf_event_open_sys::bindings as sys;
use profiler_common::scheduler::{Cause, Facts, LONG_WAIT, Switch, Wake};
use profiler_common::{FrameRecord, RunCounts, SampleHeader, Section, chain_end, record, tag};

use super::nest;
use crate::system::fields::Fields;

pub(super) const MILLISECOND: u64 = 1_000_000;
/// What each tick that is built here stands for.
pub(super) const PERIOD: u64 = 10 * MILLISECOND;
/// The source of the records that come through the BPF programs' ring.
pub(super) const SAMPLE_RING: u32 = 0;
/// Places in x86-64's `struct pt_regs`.
pub(super) const RIP: usize = 16;
const RBP: usize = 4;
const RSP: usize = 19;
const STACK: u64 = 0x7ffc_0000_0000;

#[derive(Clone)]
pub(super) struct Raw {
    /// [`SAMPLE_RING`], or the type of a side-band record.
    pub(super) source: u32,
    pub(super) misc: u16,
    /// Words, since the kernel aligns its records.
    words: Vec<u64>,
}

impl Raw {
    fn new(source: u32, misc: u16, parts: &[&[u8]]) -> Self {
        let mut bytes = parts.concat();
        bytes.resize(bytes.len().next_multiple_of(8), 0);
        Self { source, misc, words: bytes.chunks(8).map(pod_read_unaligned).collect() }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        cast_slice(&self.words)
    }

    /// The start of the record, if it came through the ring and is of that kind.
    pub(super) fn of_kind<T: bytemuck::Pod>(&self, kind: u32) -> Option<T> {
        let is_one = self.source == SAMPLE_RING && self.words[0] as u32 == kind;
        is_one.then(|| pod_read_unaligned(&self.bytes()[..size_of::<T>()]))
    }

    pub(super) fn time(&self) -> u64 {
        match (self.source, self.words[0] as u32) {
            (SAMPLE_RING, record::SAMPLE | record::WAIT_STACK) => self.words[2],
            (SAMPLE_RING, _) => self.words[1],
            _ => *self.words.last().unwrap(),
        }
    }
}

/// Reads what `capture::tape` wrote.
pub(super) fn read_tape(tape: &[u8]) -> Vec<Raw> {
    let mut fields = Fields(tape);
    std::iter::from_fn(|| {
        let [source, misc, len] = fields.next::<[u32; 3]>()?;
        Some(Raw::new(source, misc as u16, &[fields.bytes(len as usize).unwrap()]))
    })
    .collect()
}

// From here on, times are in milliseconds.

fn side_band(kind: u32, misc: u32, fields: &[u8], text: &str, time: u64) -> Raw {
    let mut raw =
        Raw::new(kind, misc as u16, &[fields, text.as_bytes(), &[0][..text.len().min(1)]]);
    raw.words.push(time * MILLISECOND);
    raw
}

pub(super) fn fork(time: u64, pid: u32, parent: u32) -> Raw {
    side_band(sys::PERF_RECORD_FORK, 0, cast_slice(&[pid, parent, pid, parent, 0, 0]), "", time)
}

pub(super) fn exit(time: u64, pid: u32) -> Raw {
    side_band(sys::PERF_RECORD_EXIT, 0, cast_slice(&[pid, 1, pid, 1, 0, 0]), "", time)
}

pub(super) fn exec(time: u64, pid: u32, name: &str) -> Raw {
    let misc = sys::PERF_RECORD_MISC_COMM_EXEC;
    side_band(sys::PERF_RECORD_COMM, misc, cast_slice(&[pid, pid]), name, time)
}

/// Maps a page of a file from its start, or of anonymous memory.
pub(super) fn map(time: u64, pid: u32, address: u64, path: &str) -> Raw {
    let inode = u64::from(path != "//anon");
    let fields = [u64::from(pid) << 32 | u64::from(pid), address, 0x1000, 0, 0, inode, 0, 0];
    side_band(sys::PERF_RECORD_MMAP2, 0, cast_slice(&fields), path, time)
}

pub(super) fn lost(time: u64, count: u64) -> Raw {
    side_band(sys::PERF_RECORD_LOST, 0, cast_slice(&[0, count]), "", time)
}

/// A process that runs `nest` from the first millisecond on.
pub(super) fn start_nest(pid: u32) -> [Raw; 2] {
    [exec(1, pid, "nest"), map(1, pid, nest::BASE, "/srv/nest")]
}

/// A tick at `pc`, in a function with a frame pointer that `main` has called.
pub(super) fn tick(time: u64, pid: u32, pc: u64) -> Raw {
    sample(SampleHeader { kind: record::SAMPLE, weight: PERIOD as u32, ..header(time, pid, pc) })
}

/// As [`tick`], in a function whose return address has been replaced.
pub(super) fn diverted_tick(time: u64, pid: u32, pc: u64, return_address: u64) -> Raw {
    let (kind, weight) = (record::SAMPLE, PERIOD as u32);
    sample_returning_to(SampleHeader { kind, weight, ..header(time, pid, pc) }, return_address)
}

/// As [`tick`], of a thread that has blocked so often and run for so long.
pub(super) fn counted_tick(time: u64, pid: u32, pc: u64, blocks: u32, cpu_time: u64) -> Raw {
    let cpu_time = ((cpu_time * MILLISECOND) >> RunCounts::TIME_SHIFT) as u32;
    let (weight, detail) = (PERIOD as u32, bytemuck::cast(RunCounts { blocks, cpu_time }));
    sample(SampleHeader { kind: record::SAMPLE, weight, detail, ..header(time, pid, pc) })
}

/// The stack of the wait that began at `since`, in a function that `main` has called.
pub(super) fn wait_stack(time: u64, pid: u32, since: u64, function: &str) -> Raw {
    drawn_stack(time, pid, since, function, LONG_WAIT)
}

/// The same for a short wait, whose stack is taken with a chance of `weight` in [`LONG_WAIT`].
pub(super) fn drawn_stack(time: u64, pid: u32, since: u64, function: &str, weight: u32) -> Raw {
    let (kind, detail) = (record::WAIT_STACK, since * MILLISECOND);
    sample(SampleHeader { kind, weight, detail, ..header(time, pid, nest::inside(function)) })
}

fn header(time: u64, pid: u32, pc: u64) -> SampleHeader {
    let time = time * MILLISECOND;
    let mut header = SampleHeader { time, pid, tid: pid, has_user_state: 1, ..Zeroable::zeroed() };
    header.uid = rustix::process::geteuid().as_raw();
    header.registers[RIP] = pc;
    header.registers[RBP] = STACK;
    header.registers[RSP] = STACK;
    header
}

fn sample(header: SampleHeader) -> Raw {
    sample_returning_to(header, nest::inside("main") + 1)
}

fn sample_returning_to(header: SampleHeader, return_address: u64) -> Raw {
    let chain = [
        FrameRecord { address: STACK, return_address },
        FrameRecord { address: STACK + 0x100, return_address: nest::inside("_start") },
    ];
    let (len, detail) = (size_of_val(&chain) as u32, chain_end::ZERO.into());
    let section = Section { tag: tag::CHAIN, len, address: 0, detail };
    Raw::new(SAMPLE_RING, 0, &[bytes_of(&header), bytes_of(&section), cast_slice(&chain)])
}

/// The first word of a thread, which is on a CPU.
pub(super) fn identity(time: u64, pid: u32) -> Raw {
    let (kind, time) = (record::IDENTITY, time * MILLISECOND);
    let cause = Cause { is_on_cpu: 1, ..Cause::default() };
    let facts = Facts { kind, time, pid, tid: pid, cause, ..Facts::default() };
    Raw::new(SAMPLE_RING, 0, &[bytes_of(&facts)])
}

/// `dropped` is how many records the kernel has failed to send so far.
pub(super) fn runs(time: u64, tid: u32, dropped: u32) -> Raw {
    switch(Switch { time, arriving: tid, dropped, ..Switch::default() })
}

pub(super) fn is_preempted(time: u64, tid: u32) -> Raw {
    switch(Switch { time, leaving: tid, ..Switch::default() })
}

pub(super) fn blocks(time: u64, tid: u32, syscall: libc::c_long) -> Raw {
    let cause = Cause { syscall: syscall as i16, state: 1, ..Cause::default() };
    switch(Switch { time, leaving: tid, cause, ..Switch::default() })
}

fn switch(switch: Switch) -> Raw {
    let switch = Switch { kind: record::SWITCH, time: switch.time * MILLISECOND, ..switch };
    Raw::new(SAMPLE_RING, 0, &[bytes_of(&switch)])
}

pub(super) fn wakes(time: u64, tid: u32) -> Raw {
    let wake = Wake { kind: record::WAKE, time: time * MILLISECOND, tid: tid.into(), dropped: 0 };
    Raw::new(SAMPLE_RING, 0, &[bytes_of(&wake)])
}
