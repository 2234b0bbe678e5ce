//! What `/proc` says of a process. Names and paths there are bytes, not always text.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use profiler_binary::maps::{self, Mapping};
use profiler_common::process::TEXT_BYTES;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::Pid;

use super::records::MappedFile;

pub(crate) fn read(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/{file}")).ok()?).into_owned())
}

/// The numbers on one line of `status`.
pub(crate) fn status(pid: u32, field: &str) -> Vec<u32> {
    let status = read(pid, "status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
    line.unwrap_or_default().split_whitespace().flat_map(str::parse).collect()
}

/// What `stat` says of a process.
#[derive(Default)]
pub(crate) struct Stat {
    /// As `ps` shows it: `R`, `S` and so on.
    pub(crate) state: char,
    pub(crate) parent: u32,
    pub(crate) is_in_foreground: bool,
    pub(crate) cpu_time: Duration,
    /// Of those that it has waited for.
    pub(crate) childrens_cpu_time: Duration,
    /// Since the boot.
    pub(crate) started_at: Duration,
    pub(crate) has_memory: bool,
    pub(crate) resident_bytes: u64,
}

pub(crate) fn stat(pid: u32) -> Option<Stat> {
    let text = read(pid, "stat")?;
    let fields: Vec<&str> = text.rsplit_once(") ")?.1.split(' ').collect();
    // As proc(5) numbers them.
    let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
    let time = |ticks: u64| Duration::from_millis(ticks * 1000 / clock_ticks_per_second());
    Some(Stat {
        state: fields.first()?.parse().ok()?,
        parent: number(4)? as u32,
        is_in_foreground: number(5) == number(8),
        cpu_time: time(number(14)? + number(15)?),
        childrens_cpu_time: time(number(16)? + number(17)?),
        started_at: time(number(22)?),
        has_memory: number(23)? > 0,
        resident_bytes: number(24)? * page_size() as u64,
    })
}

/// The kernel asks the same of those who open a process's map and of those who sample it.
pub(crate) fn may_inspect(pid: u32) -> bool {
    File::open(format!("/proc/{pid}/maps")).is_ok()
}

pub(crate) fn parent(pid: u32) -> Option<u32> {
    Some(stat(pid)?.parent)
}

pub(crate) fn name(pid: u32) -> Option<String> {
    Some(read(pid, "comm")?.strip_suffix('\n')?.to_owned())
}

pub(super) fn command_line(pid: u32) -> Option<String> {
    let (file, mut bytes) = (File::open(format!("/proc/{pid}/cmdline")).ok()?, Vec::new());
    file.take(TEXT_BYTES as u64 - 1).read_to_end(&mut bytes).ok()?;
    command_line_label(&bytes)
}

/// A command line with the program's folder left out, and cut short.
pub(super) fn command_line_label(bytes: &[u8]) -> Option<String> {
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

pub(super) fn program_name(pid: u32) -> Option<String> {
    Some(
        std::fs::read_link(format!("/proc/{pid}/exe"))
            .ok()?
            .file_name()?
            .to_string_lossy()
            .into_owned(),
    )
}

pub(crate) fn exists(pid: u32) -> bool {
    Pid::from_raw(pid as i32)
        .is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

pub(crate) fn all_pids() -> Vec<u32> {
    numbered_entries("/proc")
}

pub(crate) fn threads(pid: u32) -> Vec<u32> {
    numbered_entries(&format!("/proc/{pid}/task"))
}

fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// The executable mappings, as a thread that is alive sees them: the main thread may have gone.
pub(super) fn executable_mappings(pid: u32) -> Vec<MappedFile> {
    let of_thread = |tid: u32| {
        let maps =
            std::fs::read(format!("/proc/{tid}/maps")).ok().filter(|maps| !maps.is_empty())?;
        let mapped = |Mapping { addresses, offset, inode, path }: Mapping| MappedFile {
            tid,
            addresses,
            offset,
            inode,
            device: None,
            path: path.to_owned(),
        };
        Some(maps::executable(&maps).map(mapped).collect())
    };
    of_thread(pid).or_else(|| threads(pid).into_iter().find_map(of_thread)).unwrap_or_default()
}

/// The inode of the daemon's namespace of that kind, such as `pid`.
pub(crate) fn own_namespace(kind: &str) -> std::io::Result<u64> {
    Ok(std::fs::metadata(format!("/proc/self/ns/{kind}"))?.ino())
}

/// `kernel.NAME`, as `sysctl` shows it.
pub(crate) fn kernel_setting(name: &str) -> Option<i64> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

/// How many processes the kernel has killed for lack of memory, in any cgroup.
pub(crate) fn oom_kills() -> Option<u64> {
    let counts = std::fs::read_to_string("/proc/vmstat").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("oom_kill ")?.parse().ok())
}
