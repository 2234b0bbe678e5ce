//! The language runtimes of a process, and the process as their readers see it.

use std::cell::Cell;
use std::cmp::Reverse;
use std::io::ErrorKind;
use std::sync::Arc;

use profiler_runtime::{Memory, Reader, Runtime, Stack};

use crate::capture::{Identity, StackMemory};
use crate::system::host::Host;
use crate::track::{Backing, Binary, CodeId, Mapping, Mappings};

#[derive(Default)]
pub(super) struct Runtimes {
    pub(super) list: Vec<Attached>,
    /// Tells the process from all others, in the readers' cache.
    pub(super) number: u64,
    /// Until when its samples have been made urgent.
    pub(super) urgent_until: u64,
    /// A runtime's binary whose file system may stall, with what the loader has added to its addresses.
    remote: Option<(Arc<Binary>, u64)>,
    /// Of the mappings that were last searched.
    version: u64,
}

pub(super) struct Attached {
    pub(super) runtime: Arc<dyn Runtime>,
    pub(super) reader: Box<dyn Reader>,
}

pub(super) struct ProcessMemory {
    host: &'static dyn Host,
    who: Identity,
    remote: Option<(Arc<Binary>, u64)>,
    may_read: bool,
    is_forbidden: Cell<bool>,
}

pub(super) struct SampleStack<'a> {
    pub(super) memory: &'a StackMemory<'a>,
    pub(super) mappings: Arc<Mappings>,
    /// The size of a copy of the top that would have served every read.
    pub(super) wanted: Cell<u64>,
}

impl Runtimes {
    /// Attaches a reader to each runtime that the process has mapped since the last call.
    #[inline]
    pub(super) fn update(&mut self, mappings: &Mappings) {
        if std::mem::replace(&mut self.version, mappings.runtimes_version)
            == mappings.runtimes_version
        {
            return;
        }
        let mut found: Vec<_> = mappings.iter().filter(|it| it.runtime().is_some()).collect();
        // Node maps a part of itself a second time, and that says nothing of where its data lies.
        found.sort_by_key(|mapping| Reverse(mapping.addresses.end - mapping.addresses.start));
        for mapping in found {
            let Some((runtime, bias)) = mapping.runtime() else { continue };
            if self.list.is_empty() {
                self.number = CodeId::unique().0;
            }
            if self.list.iter().all(|known| known.runtime.language() != runtime.language()) {
                if let Backing::Binary(binary) = &mapping.backing
                    && binary.is_remote
                {
                    self.remote = Some((binary.clone(), bias));
                }
                let reader = runtime.clone().reader(bias);
                self.list.push(Attached { runtime: runtime.clone(), reader });
            }
        }
    }

    /// The one that most likely made the process's generated code. Python makes the least.
    pub(super) fn generator(&mut self) -> Option<&mut Attached> {
        let makers = self.list.iter_mut().filter(|it| it.runtime.perf_map_fix().is_some());
        makers.max_by_key(|attached| attached.runtime.language())
    }

    pub(super) fn memory(&self, host: &'static dyn Host, who: Identity) -> ProcessMemory {
        ProcessMemory { remote: self.remote.clone(), ..ProcessMemory::new(host, who, true) }
    }
}

impl ProcessMemory {
    /// `may_read` is false where a read could wait for a stalled file system.
    pub(super) fn new(host: &'static dyn Host, who: Identity, may_read: bool) -> Self {
        Self { host, who, remote: None, may_read, is_forbidden: Cell::new(false) }
    }
}

impl Memory for ProcessMemory {
    /// Either the sampled thread or the main one may have ended, and the other live on.
    fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        self.may_read.then_some(())?;
        if let Some((binary, bias)) = &self.remote {
            binary.fetch(address.wrapping_sub(*bias), bytes.len() as u64).then_some(())?;
        }
        let Identity { pid, tid, .. } = self.who;
        let read = self.host.read_memory(pid, address, bytes).or_else(|error| {
            let has_ended = error.raw_os_error() == Some(libc::ESRCH) && tid != pid;
            if has_ended { self.host.read_memory(tid, address, bytes) } else { Err(error) }
        });
        if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            self.is_forbidden.set(true);
        }
        read.ok()
    }

    fn is_forbidden(&self) -> bool {
        self.is_forbidden.get()
    }

    fn now(&self) -> u64 {
        self.host.now()
    }
}

impl Stack for SampleStack<'_> {
    fn word(&self, address: u64) -> Option<u64> {
        let needed = address.saturating_sub(self.memory.top.start).saturating_add(8);
        self.wanted.set(self.wanted.get().max(needed));
        self.peek(address)
    }

    fn peek(&self, address: u64) -> Option<u64> {
        self.memory.copied_word(address)
    }

    fn is_generated(&self, address: u64) -> Option<bool> {
        Some(matches!(self.mappings.find(address)?.backing, Backing::Generated))
    }

    fn is_shared_code(&self, address: u64) -> bool {
        self.mappings.find(address).is_some_and(Mapping::is_shared_code)
    }

    fn binary(&self, address: u64) -> Option<&[u8]> {
        let Backing::Binary(binary) = &self.mappings.find(address)?.backing else { return None };
        Some(binary.file_name())
    }
}
