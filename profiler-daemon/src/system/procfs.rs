//! What `/proc` says of a process. Names and paths there are bytes, not always text.

use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::{Stat, Status};
use profiler_binary::maps;
use profiler_common::process::TEXT_BYTES;

use super::files::MappedFile;
use super::host::Host;

/// The largest of the files, `maps`, has some 10 MB at the kernel's limit on mappings.
const LARGEST_FILE: u64 = 256 << 20;

impl dyn Host {
    pub(crate) fn read_text(&self, pid: u32, file: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.read_proc(pid, file, LARGEST_FILE)?).into_owned())
    }

    pub(crate) fn stat(&self, pid: u32) -> Option<Stat> {
        Stat::from_read(self.read_text(pid, "stat")?.as_bytes()).ok()
    }

    pub(crate) fn status(&self, pid: u32) -> Option<Status> {
        Status::from_read(self.read_text(pid, "status")?.as_bytes()).ok()
    }

    pub(crate) fn parent(&self, pid: u32) -> Option<u32> {
        Some(self.stat(pid)?.ppid as u32)
    }

    pub(crate) fn name(&self, pid: u32) -> Option<String> {
        Some(self.read_text(pid, "comm")?.strip_suffix('\n')?.to_owned())
    }

    /// The kernel asks the same of those who open a process's map and of those who sample it.
    pub(crate) fn may_inspect(&self, pid: u32) -> bool {
        self.read_proc(pid, "maps", 0).is_some()
    }

    /// As [`command_line_label`] gives it.
    pub(crate) fn command_line(&self, pid: u32) -> Option<String> {
        command_line_label(&self.read_proc(pid, "cmdline", TEXT_BYTES as u64 - 1)?)
    }

    /// None for a thread that has ended.
    pub(crate) fn maps(&self, tid: u32) -> Option<Vec<u8>> {
        self.read_proc(tid, "maps", LARGEST_FILE).filter(|text| !text.is_empty())
    }

    /// As a thread that is alive sees them: the main thread may have gone.
    pub(crate) fn executable_mappings(&self, pid: u32) -> Vec<MappedFile> {
        let of_thread = |tid: u32| {
            let text = self.maps(tid)?;
            let mapped = |mapping: maps::Mapping| MappedFile {
                tid,
                addresses: mapping.addresses,
                offset: mapping.offset,
                inode: mapping.inode,
                device: rustix::fs::makedev(mapping.device.0, mapping.device.1),
                path: mapping.path.to_owned(),
            };
            Some(maps::executable(&text).map(mapped).collect())
        };
        let of_any_thread = || self.threads(pid).into_iter().find_map(of_thread);
        of_thread(pid).or_else(of_any_thread).unwrap_or_default()
    }
}

/// A task's name as the kernel holds it, and so as samples have it.
pub(crate) fn padded_name(name: &[u8]) -> [u8; 16] {
    let (mut padded, len) = ([0; 16], name.len().min(15));
    padded[..len].copy_from_slice(&name[..len]);
    padded
}

/// A time in `stat`.
pub(crate) fn from_ticks(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second())
}

/// A command line with the program's folder left out, and cut short.
pub(crate) fn command_line_label(bytes: &[u8]) -> Option<String> {
    const MOST_CHARACTERS: usize = 120;
    let words = String::from_utf8_lossy(bytes);
    // A program that has rewritten its line has spaces in it.
    let program = words.split(['\0', ' ']).next()?;
    let line =
        words[program.rfind('/').map_or(0, |slash| slash + 1)..].replace(char::is_control, " ");
    let line = line.trim();
    match line.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => Some(format!("{}…", &line[..end])),
        None => (!line.is_empty()).then(|| line.to_owned()),
    }
}
