//! Stands in for the kernel's buffers: it hands out records once the machine's clock has reached them.

use std::collections::{BTreeSet, VecDeque};
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use profiler_model::Losses;
use profiler_model::reasons::Loss;

use super::records::Raw;
use crate::capture::bpf::records::Decoder;
use crate::capture::{
    Event, EventHandler, KernelNamer, Record, RecordSource, Sampler, TargetFilter, side_band,
};
use crate::system::host::Host;
use crate::system::perf::Scope;

pub(super) struct Buffer {
    pub(super) host: &'static dyn Host,
    pub(super) records: VecDeque<Raw>,
}

pub(super) struct Ring {
    pub(super) buffer: Buffer,
    pub(super) decoder: Decoder,
    /// The samples that found the ring full, and have not been asked for.
    pub(super) dropped: Arc<AtomicU64>,
}

#[derive(Default)]
pub(super) struct Filter(BTreeSet<u32>);

/// Gives every kernel address one name.
pub(super) struct OneName;

impl Buffer {
    fn next(&mut self) -> Option<Raw> {
        self.records.pop_front_if(|record| record.time() <= self.host.now())
    }
}

impl Sampler for Ring {
    fn backlog(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn drain(&mut self, _horizon: u64, handle: EventHandler) {
        while let Some(record) = self.buffer.next() {
            if !self.decoder.decode(record.bytes(), handle).unwrap() {
                return;
            }
        }
    }

    /// The records hold what a census found, if any was taken.
    fn take_census(&mut self, _handle: &mut dyn FnMut(u64, Event)) -> bool {
        false
    }

    fn count_losses(&mut self, losses: &mut Losses) {
        losses.add_lost(Loss::BufferFull, self.dropped.swap(0, Ordering::Relaxed));
    }
}

impl RecordSource for Buffer {
    fn readable(&self) -> Option<BorrowedFd<'_>> {
        None
    }

    fn take_records(&mut self, records: &mut Vec<(u64, Record)>) {
        while let Some(record) = self.next() {
            records.extend(side_band::parse(record.source, record.misc, record.bytes()));
        }
    }

    fn follow(&mut self, _pid: u32) -> bool {
        true
    }

    fn reopen_dead(&mut self) -> bool {
        false
    }
}

impl TargetFilter for Filter {
    fn scope(&self) -> Scope {
        Scope::Host
    }

    fn add(&mut self, pid: u32, _since: u64) -> bool {
        self.0.insert(pid);
        true
    }

    fn add_child(&mut self, pid: u32, _since: u64) {
        self.0.insert(pid);
    }

    fn remove(&mut self, pid: u32) {
        self.0.remove(&pid);
    }

    fn pids(&self) -> Vec<u32> {
        self.0.iter().copied().collect()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

impl KernelNamer for OneName {
    fn name(&self, _address: u64) -> Option<Box<str>> {
        Some("kernel_function".into())
    }
}
