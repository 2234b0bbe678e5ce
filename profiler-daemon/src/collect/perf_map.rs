//! The file in which a process names the code that it generates.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use profiler_model::Language;
use profiler_model::reasons::Unnamed;
use rustix::time::{ClockId, clock_gettime};

use crate::capture::Identity;
use crate::system::files::{FileStat, Root, TargetFile};
use crate::system::host::Host;
use crate::system::procfs::from_ticks;
use crate::track::CodeId;

const MAX_BYTES: u64 = 256 << 20;

pub(crate) struct PerfMap {
    pub(crate) id: CodeId,
    pub(crate) language: Language,
    /// Why the code has no name if there is no map. Its runtime could not be read, for example.
    why_none: Unnamed,
    /// Held, since the JVM writes its map as it exits, and a container's `/tmp` ends with it.
    folder: Option<Root>,
    path: PathBuf,
    uid: u32,
    /// In seconds since 1970. A map from before belongs to an earlier process with the same ID.
    not_before: i64,
    /// Kept, since a wrapper may delete the map when the process ends.
    last_opened: Mutex<Option<Arc<TargetFile>>>,
}

/// A perf map as far as it was written at some time. A later line may reuse an address.
#[derive(Clone)]
pub(crate) struct PerfMapPrefix {
    pub(crate) id: CodeId,
    pub(crate) map: Arc<PerfMap>,
    pub(crate) len: u64,
}

impl PerfMap {
    pub(super) fn of(
        host: &'static dyn Host,
        who: Identity,
        language: Language,
        why_none: Unnamed,
    ) -> Self {
        let inner_pid = host.status(who.tid).and_then(|status| status.nstgid?.pop());
        let root = host.root_of(who.tid).or_else(|| host.root_of(std::process::id()));
        // A process that is gone already was sampled a moment ago.
        let age = age(host, who.pid).unwrap_or(Duration::from_secs(60));
        Self {
            id: CodeId::unique(),
            language,
            why_none,
            folder: root.and_then(|root| root.into_folder("/tmp")),
            path: format!("perf-{}.map", inner_pid.unwrap_or(who.pid as i32)).into(),
            uid: who.uid,
            not_before: host.wall_time().as_second() - age.as_secs() as i64 - 2,
            last_opened: Mutex::new(None),
        }
    }

    /// The file and what `stat` says of it. Anyone may create files in `/tmp`, and could put words in a
    /// profile with one, or aim the daemon at a secret.
    pub(crate) fn open(&self) -> Result<(Arc<TargetFile>, FileStat), Unnamed> {
        let refused = |error: std::io::Error| match error.kind() {
            ErrorKind::TimedOut => Unnamed::BinaryStalled,
            _ => Unnamed::PerfMapRefused,
        };
        let file = match self.folder.as_ref().ok_or(self.why_none)?.open_no_link(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                self.last_opened.lock().clone().ok_or(self.why_none)?
            }
            opened => Arc::new(opened.map_err(refused)?),
        };
        let stat = file.stat().map_err(refused)?;
        if ![0, self.uid].contains(&stat.owner) || stat.links > 1 || stat.size > MAX_BYTES {
            return Err(Unnamed::PerfMapRefused);
        }
        if stat.modified.0 < self.not_before {
            return Err(self.why_none);
        }
        *self.last_opened.lock() = Some(file.clone());
        Ok((file, stat))
    }
}

fn age(host: &'static dyn Host, pid: u32) -> Option<Duration> {
    let started = from_ticks(host.stat(pid)?.starttime);
    Duration::try_from(clock_gettime(ClockId::Boottime)).ok()?.checked_sub(started)
}
