//! One executable file that processes have mapped.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use profiler_binary::unwind::{self, Callee, FrameAddress, Rule, Tables};
use profiler_binary::{Elf, Error, fingerprint};
use profiler_model::reasons::Unnamed;
use profiler_runtime::Runtime;
use profiler_runtime::request::Publisher;

use super::debug_files::DebugFiles;
use crate::system::clock;
use crate::system::files::{FileStat, Root, TargetFile};

pub(super) const VDSO: &str = "[vdso]";

/// Tells one body of code from all others, for as long as the daemon runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CodeId(pub(crate) u64);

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
    /// The language runtime that it holds.
    pub(crate) runtime: Option<Arc<dyn Runtime>>,
    /// Whether its file system may stall.
    pub(crate) is_remote: bool,
    /// Of the file when it was parsed.
    stat: Option<FileStat>,
    /// Of its contents then, if it has no build ID.
    fingerprint: Option<u32>,
    tables: OnceLock<Tables>,
    publisher: OnceLock<Option<Publisher>>,
    /// With the time of its last use. An open file pins its file system, so it is closed when idle.
    open: Mutex<Option<(Arc<OpenBinary>, u64)>>,
}

/// A binary's file, and the root in which its debug file may lie.
pub(crate) struct OpenBinary {
    pub(crate) file: TargetFile,
    pub(crate) root: Option<Root>,
    /// A container's mounts go with its last process, so these are opened before that.
    pub(crate) in_container: DebugFiles,
}

impl Binary {
    pub(super) fn parse(path: PathBuf, file: &TargetFile) -> Self {
        let parse = || Elf::parse(file).map(|elf| (profiler_runtime::detect(&elf, file), elf));
        match file.unless_stalled(|| (parse(), file.stat().ok())) {
            Some((Ok((runtime, elf)), stat)) => {
                let is_remote = file.remote_device().is_some();
                let fingerprint =
                    elf.build_id.is_none().then(|| file.unless_stalled(|| fingerprint(file)));
                let fingerprint = fingerprint.flatten().flatten();
                Self { runtime, is_remote, stat, fingerprint, ..Self::new(path, Ok(elf)) }
            }
            Some((Err(Error::TooLarge), _)) => Self::unreadable(path, Unnamed::BinaryTooLarge),
            Some((Err(error), _)) => {
                tracing::debug!("{path:?} loses its names: {error}");
                Self::unreadable(path, Unnamed::BinaryDamaged)
            }
            None => Self::unreadable(path, Unnamed::BinaryStalled),
        }
    }

    pub(super) fn unreadable(path: PathBuf, reason: Unnamed) -> Self {
        Self::new(path, Err(reason))
    }

    fn new(path: PathBuf, elf: Result<Elf, Unnamed>) -> Self {
        let id = CodeId::unique();
        Self {
            id,
            path,
            elf,
            runtime: None,
            is_remote: false,
            stat: None,
            fingerprint: None,
            tables: OnceLock::new(),
            publisher: OnceLock::new(),
            open: Mutex::new(None),
        }
    }

    /// Whether its file system did not answer when it was mapped. Another try may succeed.
    pub(crate) fn was_stalled(&self) -> bool {
        matches!(self.elf, Err(Unnamed::BinaryStalled))
    }

    /// Whether it publishes requests. The watcher has looked before any mapping of it is used.
    pub(crate) fn is_publisher(&self) -> bool {
        self.publisher.get().is_some_and(Option::is_some)
    }

    pub(super) fn publisher(&self, reads_labels: bool) -> Option<Publisher> {
        if self.publisher.get().is_none() {
            let (elf, open) = (self.elf.as_ref().ok()?, self.open_file()?);
            let found =
                open.file.unless_stalled(|| Publisher::detect(elf, &open.file, reads_labels));
            let _ = self.publisher.set(found?);
        }
        *self.publisher.get()?
    }

    pub(super) fn is_inode(&self, device: u64, inode: u64) -> bool {
        self.stat.is_some_and(|stat| (stat.device, stat.inode) == (device, inode))
    }

    pub(crate) fn file_name(&self) -> &[u8] {
        self.path.file_name().unwrap_or_default().as_encoded_bytes()
    }

    pub(crate) fn is_vdso(&self) -> bool {
        self.path == Path::new(VDSO)
    }

    /// False if `file` has been overwritten: its names would be plausible and wrong. None while its
    /// file system is stalled.
    pub(crate) fn is_still(&self, file: &TargetFile) -> Option<bool> {
        file.unless_stalled(|| {
            let (Ok(elf), Some(then), Ok(now)) = (&self.elf, self.stat, file.stat()) else {
                return false;
            };
            then.size == now.size
                && match &elf.build_id {
                    Some(_) => Elf::parse(file).is_ok_and(|it| it.build_id == elf.build_id),
                    // `cp -p` keeps the time of a change, and `mv` and `chmod` leave the contents.
                    None if then.changed == now.changed => true,
                    None => then.modified == now.modified && fingerprint(file) == self.fingerprint,
                }
        })
    }

    /// Brings what lies at a linker's address into the page cache, and returns whether that worked
    /// in time. Reading it from a process would wait for a stalled file system without end.
    pub(crate) fn fetch(&self, address: u64, len: u64) -> bool {
        let Some(elf) = self.elf.as_ref().ok().filter(|elf| elf.has_bytes_at(address)) else {
            return true;
        };
        self.open_file().is_some_and(|open| {
            open.file.unless_stalled(|| elf.bytes_at(&open.file, address, len)).is_some()
        })
    }

    /// None if the file has been closed.
    pub(crate) fn open_file(&self) -> Option<Arc<OpenBinary>> {
        let mut open = self.open.lock();
        let (open, used) = open.as_mut()?;
        *used = clock::now();
        Some(open.clone())
    }

    pub(super) fn keep_open(&self, open: OpenBinary) {
        *self.open.lock() = Some((Arc::new(open), clock::now()));
    }

    pub(super) fn last_used(&self) -> u64 {
        self.open.lock().as_ref().map_or(0, |&(_, used)| used)
    }

    pub(super) fn close(&self) {
        *self.open.lock() = None;
    }

    /// `frame` holds an offset in the file. None while the file system is stalled.
    pub(crate) fn rule(&self, file: &TargetFile, frame: FrameAddress) -> Option<Rule> {
        let Ok(elf) = &self.elf else { return Some(Rule::Missing) };
        let Some(address) = elf.address_of(frame.for_lookup()) else { return Some(Rule::Missing) };
        let tables = self.tables(elf, file)?;
        file.unless_stalled(|| tables.rule(elf, file, frame.moved_to(address)))
    }

    /// What the call before a return address can lead to. As `rule` otherwise.
    pub(crate) fn callee(&self, file: &TargetFile, frame: FrameAddress) -> Option<Callee> {
        // No call, but the kernel or a fiber's maker, has put these on the stack.
        if matches!(self.rule(file, frame)?, Rule::Signal | Rule::FiberEntry) {
            return Some(Callee::Any);
        }
        let elf = self.elf.as_ref().ok()?;
        let address = frame.moved_to(elf.address_of(frame.for_lookup())?).resumes_at();
        file.unless_stalled(|| unwind::callee(elf, file, address))
    }

    /// Where the function around a linker's address starts, if an unwind table says.
    pub(crate) fn function_start(&self, file: &TargetFile, address: u64) -> Option<u64> {
        let elf = self.elf.as_ref().ok()?;
        self.tables(elf, file)?.function_start(elf, file, address)
    }

    fn tables(&self, elf: &Elf, file: &TargetFile) -> Option<&Tables> {
        if self.tables.get().is_none() {
            let mut tables = file.unless_stalled(|| Tables::load(elf, file))?;
            tables.infers = !self.runtime.as_ref().is_some_and(|runtime| runtime.has_builtins());
            let _ = self.tables.set(tables);
        }
        self.tables.get()
    }
}
