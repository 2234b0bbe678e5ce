//! What the kernel says of a process's resident memory, and of out-of-memory kills.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::time::{ClockId, clock_gettime};

use super::cgroup_namespace::memberships;
use super::host::Host;

/// `status` is longer only by its list of groups.
const LARGEST_STATUS: u64 = 1 << 20;
/// A flag in `/proc/PID/stat`.
const PF_FORKNOEXEC: u32 = 0x40;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct MemoryStatus {
    /// As `status` escapes it.
    pub(crate) name: Vec<u8>,
    pub(crate) uid: u32,
    /// In bytes, in the order of `profiler_model::resident::PARTS`.
    pub(crate) parts: [u64; 4],
    /// The most that was ever resident.
    pub(crate) high_water: u64,
}

impl MemoryStatus {
    /// None for a process that has ended, and for a kernel thread.
    pub(crate) fn of(host: &dyn Host, pid: u32) -> Option<Self> {
        let read = |tid| host.read_proc(tid, "status", LARGEST_STATUS);
        let text = read(pid)?;
        Self::parse(&text).or_else(|| {
            // The main thread may have gone before the others.
            number(&text, "Threads:").filter(|&threads| threads > 1)?;
            let other = host.threads(pid).into_iter().find_map(|tid| Self::parse(&read(tid)?))?;
            Some(Self { name: field(&text, "Name:")?.to_vec(), ..other })
        })
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let bytes = |key| number(text, key)?.checked_mul(1024);
        Some(Self {
            parts: [bytes("RssAnon:")?, bytes("RssFile:")?, bytes("RssShmem:")?, bytes("VmSwap:")?],
            high_water: bytes("VmHWM:")?,
            name: field(text, "Name:")?.to_vec(),
            uid: number(text, "Uid:")? as u32,
        })
    }
}

/// Of the parts of a process's memory, those that are neither files nor shared.
pub(crate) fn own_memory([anonymous, _, _, swapped]: [u64; 4]) -> u64 {
    anonymous + swapped
}

/// Whether a process still runs the program that it was forked in.
pub(crate) fn is_fork(host: &'static dyn Host, pid: u32) -> bool {
    host.stat(pid).is_some_and(|stat| stat.flags & PF_FORKNOEXEC != 0)
}

/// At most how much of a new process's own memory came with its `fork`. Only `smaps` could tell
/// exactly, and reading that holds the process up.
pub(crate) fn most_inherited(host: &'static dyn Host, pid: u32) -> u64 {
    let Some(own) = host.stat(pid).filter(|stat| stat.flags & PF_FORKNOEXEC != 0) else { return 0 };
    // A parent whose stack lies elsewhere has adopted it, or runs another program by now.
    let parent = host.stat(own.ppid as u32).filter(|parent| parent.startstack == own.startstack);
    let status = parent.and_then(|parent| MemoryStatus::of(host, parent.pid as u32));
    status.map_or(u64::MAX, |status| own_memory(status.parts))
}

fn field<'a>(text: &'a [u8], key: &str) -> Option<&'a [u8]> {
    text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(key.as_bytes()))
}

fn number(text: &[u8], key: &str) -> Option<u64> {
    str::from_utf8(field(text, key)?).ok()?.split_ascii_whitespace().next()?.parse().ok()
}

/// The CPU time of all its threads. It costs a twentieth of a file in `/proc`.
pub(crate) fn cpu_time(pid: u32) -> Option<std::time::Duration> {
    // The kernel's number for that clock. `clock_getcpuclockid` would make a system call for it.
    let clock = ClockId::from_raw(!(pid as i32) << 3 | 2);
    clock_gettime(clock).ok().map(Into::into)
}

/// A file that counts out-of-memory kills.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct KillCounter {
    path: PathBuf,
    /// A service that is restarted gets a new cgroup of the same name, which counts from 0.
    inode: Option<u64>,
}

impl KillCounter {
    pub(crate) fn of_host() -> Self {
        Self { path: "/proc/vmstat".into(), inode: None }
    }

    /// That of the cgroup which accounts for the memory of a process with this `/proc/PID/cgroup`.
    pub(crate) fn of_cgroups(text: &str) -> Option<Self> {
        let find = |controller, mount, file| {
            let mut all = memberships(text);
            let own = all.find(|it| it.controllers.split(',').any(|name| name == controller))?;
            // A cgroup outside our namespace is not mounted here.
            let path =
                Path::new(own.path).strip_prefix("/").ok().filter(|it| !it.starts_with(".."))?;
            let files = path.ancestors().map(|folder| Path::new(mount).join(folder).join(file));
            files
                .into_iter()
                .find_map(|path| Some(Self { inode: Some(path.metadata().ok()?.ino()), path }))
        };
        find("memory", "/sys/fs/cgroup/memory", "memory.oom_control")
            .or_else(|| find("", "/sys/fs/cgroup", "memory.events.local"))
    }

    /// None once the cgroup is gone.
    pub(crate) fn read(&self) -> Option<u64> {
        let count = number(&fs::read(&self.path).ok()?, "oom_kill ");
        let is_same = |inode| self.path.metadata().is_ok_and(|now| now.ino() == inode);
        count.filter(|_| self.inode.is_none_or(is_same))
    }
}

#[test]
fn a_status_without_memory_is_that_of_no_process() {
    let head = "Name:\tVmSwap: 7\nPPid:\t12\nUid:\t33\t0\t0\t0\n";
    assert_eq!(MemoryStatus::parse(head.as_bytes()), None);
    let sizes =
        "VmHWM:\t 9 kB\nRssAnon:\t 1 kB\nRssFile:\t 2 kB\nRssShmem:\t 3 kB\nVmSwap:\t 4 kB\n";
    let status = MemoryStatus::parse(format!("{head}{sizes}").as_bytes()).unwrap();
    assert_eq!((status.uid, status.high_water), (33, 9216));
    assert_eq!(status.parts, [1024, 2048, 3072, 4096]);
}
