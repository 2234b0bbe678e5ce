//! What the perf sampler asks of perf events, and how their samples are read.

use byteorder::NativeEndian;
use linux_perf_event_reader::{ForkOrExitRecord, RawData};
use perf_event_open_sys::bindings::{self as sys, perf_event_attr};
use profiler_common::{FrameRecord, MAX_KERNEL_FRAMES, chain_end};

use crate::capture::event::UserState;
use crate::capture::registers::{self, HOST_ARCH};
use crate::capture::stack_memory::{Copied, StackMemory};
use crate::system::fields::Fields;

/// Where a frame is said to lie once the chain has left the copy. No frame is that large, so a
/// rule that reaches for anything but its own record there finds nothing.
const BEYOND_THE_COPY: u64 = 1 << 30;

pub(super) fn ask_for_stacks(attributes: &mut perf_event_attr, stack_bytes: u32) {
    let fields = sys::PERF_SAMPLE_TID
        | sys::PERF_SAMPLE_CALLCHAIN
        | sys::PERF_SAMPLE_REGS_USER
        | sys::PERF_SAMPLE_STACK_USER;
    attributes.sample_type |= u64::from(fields);
    (attributes.sample_regs_user, attributes.sample_stack_user) =
        (registers::PERF_MASK, stack_bytes);
    // Its samples have no names, so it follows those itself.
    attributes.set_task(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
}

/// A record that waits for those of the other CPUs.
pub(super) struct BufferedRecord {
    pub(super) kind: u32,
    pub(super) misc: u32,
    /// Of the thread that was running.
    pub(super) pid: u32,
    pub(super) tid: u32,
    pub(super) time: u64,
    words: Vec<u64>,
}

/// The parts of a sample.
pub(super) struct Stacks<'a> {
    pub(super) kernel: &'a [u64],
    /// The interrupted address, then return addresses.
    user: &'a [u64],
    abi: u64,
    registers: &'a [u64],
    pub(super) copy: &'a [u8],
}

impl BufferedRecord {
    pub(super) fn copy(kind: u32, misc: u16, body: &[u8]) -> Option<Self> {
        let words: &[u64] = bytemuck::try_cast_slice(body).ok()?;
        let (&[ids, time], words) = match kind {
            sys::PERF_RECORD_SAMPLE => words.split_first_chunk()?,
            _ => words.split_last_chunk().map(|(words, trailer)| (trailer, words))?,
        };
        let [pid, tid] = bytemuck::cast(ids);
        Some(Self { kind, misc: misc.into(), pid, tid, time, words: words.to_vec() })
    }

    pub(super) fn loss_at(time: u64) -> Self {
        Self { kind: sys::PERF_RECORD_LOST, misc: 0, pid: 0, tid: 0, time, words: Vec::new() }
    }

    pub(super) fn body(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    pub(super) fn data(&self) -> RawData<'_> {
        RawData::Single(self.body())
    }

    pub(super) fn fork(&self) -> Option<ForkOrExitRecord> {
        let is_fork = self.kind == sys::PERF_RECORD_FORK;
        is_fork.then(|| ForkOrExitRecord::parse::<NativeEndian>(self.data()).ok())?
    }

    pub(super) fn new_process(&self) -> Option<u32> {
        self.fork().filter(|fork| fork.pid != fork.ppid).map(|fork| fork.pid as u32)
    }

    pub(super) fn stacks(&self) -> Option<Stacks<'_>> {
        let mut fields = Fields(self.body());
        let len = fields.next::<u64>()?;
        let chain: &[u64] = fields.array(len as usize)?;
        let part = |marker| {
            let start =
                chain.iter().position(|&word| word == marker).map_or(chain.len(), |at| at + 1);
            chain[start..].split(|&word| word >= sys::PERF_CONTEXT_MAX).next().unwrap_or_default()
        };
        let abi = fields.next::<u64>()?;
        let registers =
            fields.array(if abi == 0 { 0 } else { registers::PERF_MASK.count_ones() as usize })?;
        let room = fields.next::<u64>()?;
        let copy = fields.bytes(room as usize)?;
        let copy = copy.get(..fields.next::<u64>().unwrap_or(0) as usize)?;
        Some(Stacks {
            kernel: part(sys::PERF_CONTEXT_KERNEL),
            user: part(sys::PERF_CONTEXT_USER),
            abi,
            registers,
            copy,
        })
    }
}

impl<'a> Stacks<'a> {
    /// The kernel's chain has return addresses alone. Their frames' addresses are read from the
    /// copy as far as it goes, and made up beyond it.
    pub(super) fn user_state(&self, chain: &'a mut Vec<FrameRecord>) -> Option<UserState<'a>> {
        let registers = registers::from_perf(self.registers)?;
        let [sp, mut address] = [HOST_ARCH.stack_pointer(), HOST_ARCH.frame_pointer()]
            .map(|register| registers.by_number[usize::from(register.0)]);
        let top = Copied { start: sp, bytes: self.copy, holes: 0 };
        chain.clear();
        for &return_address in self.user.get(1..)? {
            chain.push(FrameRecord { address, return_address });
            address = top.word(address).unwrap_or(address.wrapping_add(BEYOND_THE_COPY));
        }
        Some(UserState {
            registers,
            is_32_bit: self.abi == u64::from(sys::PERF_SAMPLE_REGS_ABI_32),
            chain_end: match address {
                _ if self.kernel.len() + self.user.len() >= MAX_KERNEL_FRAMES => {
                    chain_end::TOO_DEEP
                }
                0 => chain_end::ZERO,
                _ => chain_end::UNREADABLE,
            },
            memory: StackMemory { chain, chain_next: address, top, ..StackMemory::default() },
            runtime: None,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(len: impl Into<prop::collection::SizeRange>) -> impl Strategy<Value = Vec<u64>> {
        let markers = prop::sample::select(&[sys::PERF_CONTEXT_KERNEL, sys::PERF_CONTEXT_USER][..]);
        prop::collection::vec(prop_oneof![any::<u64>(), 0..40_u64, Just(u64::MAX), markers], len)
    }

    proptest! {
        #![proptest_config(crate::seeded_proptest())]

        #[test]
        fn fuzz_a_sample_has_no_more_frames_than_words(
            chain in words(0..9),
            registers in words(registers::PERF_MASK.count_ones() as usize),
            copy in words(0..5),
            damage in prop::option::of((any::<prop::sample::Index>(), words(0..3))),
        ) {
            let (len, room) = (chain.len() as u64, 8 * copy.len() as u64);
            let mut body = [vec![1, 1, len], chain, vec![2], registers, vec![room], copy, vec![room]].concat();
            if let Some((at, words)) = &damage {
                let at = at.index(body.len());
                body.splice(at..=at, words.iter().copied());
            }
            let record = BufferedRecord::copy(sys::PERF_RECORD_SAMPLE, 0, bytemuck::cast_slice(&body));
            let (stacks, mut frames) = (record.as_ref().and_then(|it| it.stacks()), Vec::new());
            prop_assert!(stacks.is_some() || damage.is_some());
            stacks.and_then(|stacks| stacks.user_state(&mut frames));
            prop_assert!(frames.len() < body.len());
        }
    }
}
