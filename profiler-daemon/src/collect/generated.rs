//! The code that a process generates as it runs, and the perf map in which it names it.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use profiler_binary::unwind::{FrameAddress, Rule, rule_for_return_into};
use profiler_model::quality::Unnamed;
use rustix::time::{ClockId, clock_gettime};

use super::{CodeId, procfs};
use crate::root::Root;
use crate::sampler::HOST_ARCH;

const MAX_PERF_MAP_BYTES: u64 = 256 << 20;

pub(crate) struct PerfMap {
    pub(crate) id: CodeId,
    /// Held, since the JVM writes its map as it exits, and a container's `/tmp` ends with it.
    folder: Option<Root>,
    path: PathBuf,
    uid: u32,
    /// A map from before this belongs to an earlier process with the same ID.
    not_before: SystemTime,
    /// Kept, since a wrapper may delete the map when the process ends.
    last_opened: Mutex<Option<Arc<File>>>,
}

/// A perf map as far as it was written at some time. A later line may reuse an address.
#[derive(Clone)]
pub(crate) struct PerfMapPrefix {
    pub(crate) id: CodeId,
    pub(crate) map: Arc<PerfMap>,
    pub(crate) len: u64,
}

pub(crate) struct Generated {
    prefix: PerfMapPrefix,
    measured_at: u64,
    /// For calls from generated code. Python's trampolines are all alike and have no frame record.
    return_rule: Option<Rule>,
}

impl Generated {
    pub(crate) fn new(pid: u32, tid: u32, uid: u32) -> Self {
        let inner_pid = procfs::status(tid, "NStgid").pop().unwrap_or(pid);
        let map = PerfMap {
            id: CodeId::unique(),
            folder: Root::of(tid).or_else(Root::own).and_then(|root| root.folder("/tmp")),
            path: format!("perf-{inner_pid}.map").into(),
            uid,
            // A process that is gone already was sampled a moment ago.
            not_before: SystemTime::now()
                - age(pid).unwrap_or(Duration::from_secs(60))
                - Duration::from_secs(2),
            last_opened: Mutex::new(None),
        };
        Self {
            prefix: PerfMapPrefix { id: CodeId::unique(), map: Arc::new(map), len: 0 },
            measured_at: 0,
            return_rule: None,
        }
    }

    /// The part of the map that is written by now. It is measured once for each `horizon`.
    pub(crate) fn prefix(&mut self, horizon: u64) -> &PerfMapPrefix {
        if std::mem::replace(&mut self.measured_at, horizon) != horizon {
            let len = self.prefix.map.open().map_or(0, |(_, len)| len);
            if len != self.prefix.len {
                (self.prefix.id, self.prefix.len) = (CodeId::unique(), len);
            }
        }
        &self.prefix
    }

    pub(crate) fn rule(&mut self, tid: u32, frame: FrameAddress) -> Rule {
        let FrameAddress::Return(address) = frame else { return Rule::FrameRecord };
        *self.return_rule.get_or_insert_with(|| {
            let mut code = [0; 8];
            let is_python =
                procfs::program_name(tid).is_some_and(|name| name.starts_with("python"));
            let is_read = is_python
                && File::open(format!("/proc/{tid}/mem"))
                    .and_then(|it| it.read_exact_at(&mut code, address))
                    .is_ok();
            is_read
                .then(|| rule_for_return_into(HOST_ARCH, &code))
                .flatten()
                .unwrap_or(Rule::FrameRecord)
        })
    }
}

impl PerfMap {
    /// The file and its length. Anyone may create files in `/tmp`, and could put words in a
    /// profile with one, or aim the daemon at a secret.
    pub(crate) fn open(&self) -> Result<(Arc<File>, u64), Unnamed> {
        let mut last_opened = self.last_opened.lock();
        let file = match self.folder.as_ref().ok_or(Unnamed::NoPerfMap)?.open_no_link(&self.path) {
            Ok(file) => Arc::new(file),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                last_opened.clone().ok_or(Unnamed::NoPerfMap)?
            }
            Err(_) => return Err(Unnamed::PerfMapRefused),
        };
        let stat = file.metadata().map_err(|_| Unnamed::PerfMapRefused)?;
        if ![0, self.uid].contains(&stat.uid())
            || stat.nlink() > 1
            || stat.len() > MAX_PERF_MAP_BYTES
        {
            return Err(Unnamed::PerfMapRefused);
        }
        if stat.modified().is_ok_and(|modified| modified < self.not_before) {
            return Err(Unnamed::NoPerfMap);
        }
        Ok((last_opened.insert(file).clone(), stat.len()))
    }
}

fn age(pid: u32) -> Option<Duration> {
    let started = procfs::stat(pid)?.started_at;
    Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?.checked_sub(started)
}
