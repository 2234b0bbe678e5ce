//! One executable file that processes have mapped.

use std::fs::File;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use profiler_binary::unwind::{FrameAddress, Rule, Tables};
use profiler_binary::{Elf, Error};
use profiler_model::quality::Unnamed;

use crate::clock;
use crate::root::Root;

/// Tells one body of code from all others, for as long as the daemon runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct CodeId(u64);

impl CodeId {
    pub(crate) const KERNEL: Self = Self(0);
    pub(crate) const UNMAPPED: Self = Self(1);

    pub(crate) fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(2);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub(crate) struct Binary {
    pub(crate) id: CodeId,
    /// As the process that first mapped it sees it.
    pub(crate) path: PathBuf,
    pub(crate) elf: Result<Elf, Unnamed>,
    /// Size and time of modification.
    stamp: Option<(u64, SystemTime)>,
    tables: OnceLock<Tables>,
    /// With the time of its last use. An open file pins its filesystem, so it is let go when idle.
    handle: Mutex<Option<(Arc<Handle>, u64)>>,
}

/// A binary's file, and the root in which its debug file may lie.
pub(crate) struct Handle {
    pub(crate) file: File,
    pub(crate) root: Option<Root>,
}

impl Binary {
    pub(super) fn new(path: PathBuf, file: Option<&File>) -> Self {
        let elf = file.map_or(Err(Unnamed::BinaryGone), |file| {
            Elf::parse(file).map_err(|error| {
                tracing::debug!("{path:?} loses its names: {error}");
                if matches!(error, Error::TooLarge) {
                    Unnamed::BinaryTooLarge
                } else {
                    Unnamed::BinaryDamaged
                }
            })
        });
        Self {
            id: CodeId::unique(),
            path,
            elf,
            stamp: file.and_then(stamp),
            tables: OnceLock::new(),
            handle: Mutex::new(None),
        }
    }

    /// False if `file` has been overwritten: its names would be plausible and wrong.
    pub(crate) fn is_still(&self, file: &File) -> bool {
        let (Ok(elf), Some(then), Some(now)) = (&self.elf, self.stamp, stamp(file)) else {
            return false;
        };
        match &elf.build_id {
            Some(_) => {
                then.0 == now.0 && Elf::parse(file).is_ok_and(|it| it.build_id == elf.build_id)
            }
            None => then == now,
        }
    }

    /// None if the file has been closed.
    pub(crate) fn handle(&self) -> Option<Arc<Handle>> {
        let mut handle = self.handle.lock();
        let (handle, used) = handle.as_mut()?;
        *used = clock::now();
        Some(handle.clone())
    }

    pub(super) fn keep(&self, handle: Handle) {
        *self.handle.lock() = Some((Arc::new(handle), clock::now()));
    }

    pub(super) fn last_used(&self) -> u64 {
        self.handle.lock().as_ref().map_or(0, |&(_, used)| used)
    }

    pub(super) fn close(&self) {
        *self.handle.lock() = None;
    }

    /// `frame` holds an offset in the file.
    pub(crate) fn rule(&self, file: &File, frame: FrameAddress) -> Rule {
        let Ok(elf) = &self.elf else { return Rule::Missing };
        let Some(address) = elf.address_of(frame.for_lookup()) else { return Rule::Missing };
        self.tables.get_or_init(|| Tables::load(elf, file)).rule(elf, file, frame.moved_to(address))
    }
}

fn stamp(file: &File) -> Option<(u64, SystemTime)> {
    let stat = file.metadata().ok()?;
    Some((stat.len(), stat.modified().ok()?))
}
