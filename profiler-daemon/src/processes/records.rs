//! The kernel's side-band records: processes that start and end, and the code that they map.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use perf_event_open_sys::bindings as sys;
use profiler_binary::maps;

use crate::perf::{self, EventSet, Fields, Scope};

/// About 2,000 records a CPU.
const RING_BYTES: usize = 256 * 1024;

pub(crate) enum Record {
    Fork {
        pid: u32,
        parent: u32,
    },
    /// A new program, or a new name for the old one.
    Name {
        pid: u32,
        name: String,
        is_exec: bool,
    },
    Map {
        pid: u32,
        file: MappedFile,
    },
    /// Of any one thread.
    Exit {
        pid: u32,
    },
    /// The kernel's filter has made it a target.
    Selected {
        pid: u32,
        is_in_execve: bool,
    },
    /// It is now in that cgroup of one hierarchy.
    Cgroup {
        pid: u32,
        hierarchy: u32,
        path: String,
    },
    /// Of the program that it has just started.
    CommandLine {
        pid: u32,
        bytes: Vec<u8>,
    },
    KernelSymbol(KernelSymbol),
    Lost(u64),
}

pub(crate) struct MappedFile {
    /// A thread through which `/proc` shows the mapping.
    pub(super) tid: u32,
    pub(super) addresses: Range<u64>,
    pub(super) offset: u64,
    /// Tells the mapped file from another that has since taken its path or its addresses.
    pub(super) inode: u64,
    /// Of its filesystem, where a record has told.
    pub(super) device: Option<u64>,
    pub(super) path: PathBuf,
}

impl MappedFile {
    /// The kernel's link to whatever is mapped at these addresses now.
    pub(super) fn link(&self) -> String {
        format!("/proc/{}/map_files/{:x}-{:x}", self.tid, self.addresses.start, self.addresses.end)
    }
}

/// A BPF program, or other code that the kernel has just generated.
#[derive(Clone, Debug)]
pub(crate) struct KernelSymbol {
    pub(crate) addresses: Range<u64>,
    pub(crate) name: String,
}

pub(super) fn subscribe(scope: Scope) -> io::Result<EventSet> {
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
    EventSet::open(attributes, scope, RING_BYTES, None)
}

/// Returns the record with its time; none for one that says nothing about code or processes.
pub(super) fn parse(kind: u32, misc: u16, body: &[u8]) -> Option<(u64, Record)> {
    let (body, time) = body.split_last_chunk()?;
    let (misc, mut fields) = (u32::from(misc), Fields(body));
    let record = match kind {
        sys::PERF_RECORD_FORK => match fields.next::<[u32; 2]>()? {
            [pid, parent] if pid != parent => Record::Fork { pid, parent },
            _ => return None,
        },
        sys::PERF_RECORD_EXIT => Record::Exit { pid: fields.next()? },
        sys::PERF_RECORD_COMM => {
            let [pid, _] = fields.next::<[u32; 2]>().filter(|[pid, tid]| pid == tid)?;
            let name = String::from_utf8_lossy(fields.text()).into_owned();
            Record::Name { pid, name, is_exec: misc & sys::PERF_RECORD_MISC_COMM_EXEC != 0 }
        }
        sys::PERF_RECORD_MMAP2 => {
            let ([pid, tid], [start, len, offset]) =
                (fields.next::<[u32; 2]>()?, fields.next::<[u64; 3]>()?);
            let [major, minor] = fields.next::<[u32; 2]>()?;
            let device = Some(rustix::fs::makedev(major, minor));
            let [inode, _generation, _protection_and_flags] = fields.next::<[u64; 3]>()?;
            let (addresses, path) =
                (start..start.checked_add(len)?, maps::path(fields.text()).to_owned());
            Record::Map { pid, file: MappedFile { tid, addresses, offset, inode, device, path } }
        }
        sys::PERF_RECORD_KSYMBOL => {
            let (start, len, [_, flags]) =
                (fields.next::<u64>()?, fields.next::<u32>()?, fields.next::<[u16; 2]>()?);
            let addresses = (u32::from(flags) & sys::PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER == 0)
                .then_some(start..start.checked_add(len.into())?)?;
            Record::KernelSymbol(KernelSymbol {
                addresses,
                name: String::from_utf8_lossy(fields.text()).into_owned(),
            })
        }
        sys::PERF_RECORD_LOST => Record::Lost(fields.next::<[u64; 2]>()?[1]),
        _ => return None,
    };
    Some((u64::from_ne_bytes(*time), record))
}
