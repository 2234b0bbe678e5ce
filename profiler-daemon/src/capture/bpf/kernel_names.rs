//! Asks the kernel for the names of its addresses, one at a time.

use std::sync::Arc;

use aya::Ebpf;
use aya::maps::{Array, MapData};
use aya::programs::{RawTracePoint, RawTracePointRunOptions, TestRun};
use parking_lot::Mutex;
use profiler_common::KERNEL_NAME_BYTES;

use super::load::program;
use crate::capture::sampler::KernelNamer;
use crate::system::fields::Fields;

pub(super) struct BpfKernelNamer {
    pub(super) programs: Arc<Mutex<Ebpf>>,
    pub(super) answer: Array<MapData, [u8; KERNEL_NAME_BYTES]>,
}

impl KernelNamer for BpfKernelNamer {
    fn name(&self, address: u64) -> Option<Box<str>> {
        let mut options = RawTracePointRunOptions::new();
        options.args[0] = address;
        let mut programs = self.programs.lock();
        program::<&mut RawTracePoint>(&mut programs, "name_address")
            .ok()?
            .test_run(options)
            .ok()?;
        // `name [module]`, or the address itself.
        let answer = self.answer.get(&0, 0).ok()?;
        let name = Fields(&answer).text().split(|&byte| byte == b' ').next()?;
        (!name.is_empty() && !name.starts_with(b"0x")).then(|| String::from_utf8_lossy(name).into())
    }
}
