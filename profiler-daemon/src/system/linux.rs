//! The real machine.

use std::fs::File;
use std::io::{self, ErrorKind, IoSliceMut, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use profiler_binary::maps;
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use super::clock;
use super::files::{FileStat, MappedFile, Root, TargetFile, open_proc_link};
use super::host::Host;

pub(crate) static LINUX: &dyn Host = &Linux;

struct Linux;

impl Host for Linux {
    fn now(&self) -> u64 {
        clock::now()
    }

    fn wall_time(&self) -> Timestamp {
        Timestamp::now()
    }

    fn uptime(&self) -> Duration {
        clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
    }

    fn read_proc(&self, pid: u32, file: &str, limit: u64) -> Option<Vec<u8>> {
        // `status` then takes one read, and one that finds its end.
        let mut bytes = Vec::with_capacity(2048);
        File::open(format!("/proc/{pid}/{file}")).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    fn program_name(&self, pid: u32) -> Option<String> {
        Some(program_path(pid)?.file_name()?.to_string_lossy().into_owned())
    }

    fn pids(&self) -> Vec<u32> {
        numbered_entries("/proc")
    }

    fn threads(&self, pid: u32) -> Vec<u32> {
        numbered_entries(&format!("/proc/{pid}/task"))
    }

    fn exists(&self, pid: u32) -> bool {
        let is_gone = |pid| rustix::process::test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
        Pid::from_raw(pid as i32).is_some_and(|pid| !is_gone(pid))
    }

    fn read_memory(&self, pid: u32, address: u64, bytes: &mut [u8]) -> io::Result<()> {
        let theirs = RemoteIoVec { base: address as usize, len: bytes.len() };
        let pid = nix::unistd::Pid::from_raw(pid as i32);
        let read = process_vm_readv(pid, &mut [IoSliceMut::new(bytes)], &[theirs])?;
        if read == theirs.len { Ok(()) } else { Err(ErrorKind::UnexpectedEof.into()) }
    }

    fn root_of(&self, pid: u32) -> Option<Root> {
        Root::of(pid)
    }

    fn stat_mapped(&self, mapped: &MappedFile) -> Option<FileStat> {
        Some(FileStat::from(&std::fs::metadata(mapped.link()).ok()?))
    }

    /// Through the mapping itself, which reaches a deleted file and any container. Failing that,
    /// by path: the process may be gone, or the daemon may not be root.
    fn open_mapped(&self, mapped: &MappedFile, root: Option<&Root>) -> io::Result<TargetFile> {
        let MappedFile { tid, addresses, inode, path, .. } = mapped;
        let remote_device = mapped.remote_device(root);
        // Overlay file systems may tag the top bits.
        let has_its_inode =
            |file: &TargetFile| file.stat().map(|stat| stat.inode as u32 == *inode as u32);
        let is_still_mapped = || {
            let now = LINUX.executable_mappings(*tid);
            now.iter().any(|now| now.addresses == *addresses && now.inode == *inode)
        };
        let by_link = || open_proc_link(&mapped.link(), remote_device);
        let in_its_root = || root.ok_or(ErrorKind::NotFound)?.open(path);
        let as_its_program = || match program_path(*tid) {
            Some(program) if program == *path => {
                open_proc_link(&format!("/proc/{tid}/exe"), remote_device)
            }
            _ => Err(ErrorKind::NotFound.into()),
        };
        let in_our_root = || Root::own().ok_or(ErrorKind::NotFound)?.open(path);
        let ways: [(&dyn Fn() -> io::Result<TargetFile>, bool); 4] = [
            (&by_link, true),
            (&in_its_root, false),
            (&as_its_program, false),
            (&in_our_root, false),
        ];
        for (open, is_the_mapping) in ways {
            match open().and_then(|file| Ok((has_its_inode(&file)?, file))) {
                Ok((true, file)) => return Ok(file),
                Ok((false, file)) if is_the_mapping && is_still_mapped() => return Ok(file),
                Err(error) if error.kind() == ErrorKind::TimedOut => return Err(error),
                _ => {}
            }
        }
        Err(ErrorKind::NotFound.into())
    }
}

fn program_path(pid: u32) -> Option<PathBuf> {
    let shown = std::fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    Some(maps::path(shown.as_os_str().as_bytes()).to_owned())
}

fn numbered_entries(folder: &str) -> Vec<u32> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}
