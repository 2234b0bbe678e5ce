//! A machine with a clock that stands still, a few processes, and the fixtures as its binaries.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::nest::FIXTURES;
use crate::system::files::{FileStat, MappedFile, Root, TargetFile};
use crate::system::host::Host;

/// The wall time at which the machine's own clock reads 0, in seconds.
pub(super) const BOOTED_AT: i64 = 1_700_000_000;

#[derive(Default)]
pub(super) struct Machine(pub(super) Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    pub(super) now: u64,
    /// How far the wall clock has been set ahead, in nanoseconds.
    pub(super) wall_offset: i64,
    /// Every other process exists.
    pub(super) ended: HashSet<u32>,
    /// By process and file name.
    pub(super) proc_files: HashMap<(u32, &'static str), String>,
    /// The binaries whose file system does not answer.
    pub(super) stalled: HashSet<PathBuf>,
    /// The processes whose command line takes a minute to read.
    pub(super) stuck: HashSet<u32>,
    /// Of every process.
    pub(super) root: Option<PathBuf>,
}

impl Host for Machine {
    fn now(&self) -> u64 {
        self.0.lock().now
    }

    fn wall_time(&self) -> Timestamp {
        let state = self.0.lock();
        Timestamp::from_nanosecond(i128::from(
            BOOTED_AT * 1_000_000_000 + state.now as i64 + state.wall_offset,
        ))
        .unwrap()
    }

    fn uptime(&self) -> Duration {
        Duration::from_nanos(self.now())
    }

    fn read_proc(&self, pid: u32, file: &str, _limit: u64) -> Option<Vec<u8>> {
        if file == "cmdline" && self.0.lock().stuck.contains(&pid) {
            std::thread::sleep(Duration::from_secs(60));
        }
        let state = self.0.lock();
        let (_, text) = state.proc_files.iter().find(|(key, _)| **key == (pid, file))?;
        (!state.ended.contains(&pid)).then(|| text.clone().into_bytes())
    }

    fn program_name(&self, _pid: u32) -> Option<String> {
        None
    }

    fn pids(&self) -> Vec<u32> {
        Vec::new()
    }

    fn threads(&self, pid: u32) -> Vec<u32> {
        vec![pid]
    }

    fn exists(&self, pid: u32) -> bool {
        !self.0.lock().ended.contains(&pid)
    }

    fn read_memory(&self, _pid: u32, _address: u64, _bytes: &mut [u8]) -> io::Result<()> {
        Err(ErrorKind::NotFound.into())
    }

    fn root_of(&self, _pid: u32) -> Option<Root> {
        Root::at(self.0.lock().root.as_ref()?)
    }

    fn stat_mapped(&self, _mapped: &MappedFile) -> Option<FileStat> {
        None
    }

    /// A path stands for the fixture of its name, and any other in `/lib` for `nest`.
    fn open_mapped(&self, mapped: &MappedFile, _root: Option<&Root>) -> io::Result<TargetFile> {
        if self.0.lock().stalled.contains(&mapped.path) {
            return Err(ErrorKind::TimedOut.into());
        }
        let is_library = mapped.path.starts_with("/lib");
        let name = if is_library { "nest".as_ref() } else { mapped.path.file_name().unwrap() };
        File::open(Path::new(FIXTURES).join(name)).map(TargetFile::Local)
    }
}
