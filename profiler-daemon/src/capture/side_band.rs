//! The kernel's side-band records: processes that start and end, and the code that they map.

use std::io;
use std::os::fd::BorrowedFd;

use byteorder::NativeEndian;
use linux_perf_event_reader::{
    CommOrExecRecord, ForkOrExitRecord, LostRecord, Mmap2FileId, Mmap2Record, RawData,
};
use perf_event_open_sys::bindings as sys;
use profiler_binary::maps;

use super::record::{KernelSymbol, Record};
use super::sampler::RecordSource;
use crate::system::fields::Fields;
use crate::system::files::MappedFile;
use crate::system::perf::{self, EventSet, Scope};

/// About 2,000 records a CPU.
const RING_BYTES: usize = 256 * 1024;

struct SideBand(EventSet);

pub(super) fn subscribe(scope: Scope) -> io::Result<Box<dyn RecordSource>> {
    let mut attributes = perf::software_event(sys::PERF_COUNT_SW_DUMMY);
    attributes.set_exclude_kernel(1);
    attributes.set_task(1);
    attributes.set_comm(1);
    attributes.set_comm_exec(1);
    attributes.set_mmap(1);
    attributes.set_mmap2(1);
    attributes.set_ksymbol(1);
    attributes.set_watermark(1);
    attributes.__bindgen_anon_2.wakeup_watermark = 1;
    // Build IDs stay off. While any event asks for them, some kernels mark the records of every
    // other event as having one too, which breaks `perf record` beside us.
    Ok(Box::new(SideBand(EventSet::open(attributes, scope, RING_BYTES, None)?)))
}

impl RecordSource for SideBand {
    fn readable(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.readable())
    }

    fn take_records(&mut self, records: &mut Vec<(u64, Record)>) {
        self.0.drain(|_, kind, misc, body| {
            #[cfg(feature = "experiments")]
            super::tape::keep_side_band(kind, body, misc);
            records.extend(parse(kind, misc, body));
        });
    }

    fn follow(&mut self, pid: u32) -> bool {
        self.0.follow(pid)
    }

    fn reopen_dead(&mut self) -> bool {
        self.0.reopen_dead()
    }
}

/// Returns the record with its time; none for one that says nothing about code or processes.
pub(crate) fn parse(kind: u32, misc: u16, body: &[u8]) -> Option<(u64, Record)> {
    let (body, time) = body.split_last_chunk()?;
    let data = RawData::Single(body);
    let record = match kind {
        sys::PERF_RECORD_FORK => {
            let fork = ForkOrExitRecord::parse::<NativeEndian>(data).ok()?;
            let is_process = fork.pid != fork.ppid;
            is_process.then_some(Record::Fork { pid: fork.pid as u32, parent: fork.ppid as u32 })?
        }
        sys::PERF_RECORD_EXIT => {
            Record::Exit { pid: ForkOrExitRecord::parse::<NativeEndian>(data).ok()?.pid as u32 }
        }
        sys::PERF_RECORD_COMM => {
            let comm = CommOrExecRecord::parse::<NativeEndian>(data, misc).ok()?;
            let name = String::from_utf8_lossy(&comm.name.as_slice()).into_owned();
            let record = Record::Name { pid: comm.pid as u32, name, is_exec: comm.is_execve };
            (comm.pid == comm.tid).then_some(record)?
        }
        sys::PERF_RECORD_MMAP2 => mapping(data)?,
        sys::PERF_RECORD_KSYMBOL => Record::KernelSymbol(kernel_symbol(Fields(body))?),
        sys::PERF_RECORD_LOST => Record::Lost(LostRecord::parse::<NativeEndian>(data).ok()?.count),
        _ => return None,
    };
    Some((u64::from_ne_bytes(*time), record))
}

fn mapping(data: RawData) -> Option<Record> {
    // Without its flags, since a build ID that they announce is another event's.
    let mmap = Mmap2Record::parse::<NativeEndian>(data, 0).ok()?;
    let Mmap2FileId::InodeAndVersion(id) = mmap.file_id else { return None };
    let file = MappedFile {
        tid: mmap.tid as u32,
        addresses: mmap.address..mmap.address.checked_add(mmap.length)?,
        offset: mmap.page_offset,
        inode: id.inode,
        device: rustix::fs::makedev(id.major, id.minor),
        path: maps::path(&mmap.path.as_slice()).to_owned(),
    };
    Some(Record::Map { pid: mmap.pid as u32, file })
}

/// None for one that is being removed.
fn kernel_symbol(mut fields: Fields) -> Option<KernelSymbol> {
    let (start, len) = (fields.next::<u64>()?, fields.next::<u32>()?);
    let [_kind, flags] = fields.next::<[u16; 2]>()?;
    if u32::from(flags) & sys::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0 {
        return None;
    }
    let name = String::from_utf8_lossy(fields.text()).into_owned();
    Some(KernelSymbol { addresses: start..start.checked_add(len.into())?, name })
}
