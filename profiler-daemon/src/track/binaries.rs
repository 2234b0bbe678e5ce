//! Opens each mapped binary once, and keeps a bounded number of them open for a bounded time.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use profiler_model::reasons::Unnamed;
use rustix::fs::{MemfdFlags, memfd_create};

use super::binary::{Binary, OpenBinary, VDSO};
use super::debug_files::DebugFiles;
use super::lineage::Lineage;
use super::mappings::{Backing, Mapping};
use crate::system::clock::{self, SECOND};
use crate::system::files::{FileStat, MappedFile, TargetFile, release_idle_servers};
use crate::system::host::Host;
use crate::system::linux::LINUX;

const MOST_OPEN: usize = 256;
const LONGEST_IDLE: u64 = 20 * SECOND;

/// A file that is rebuilt in place is another binary.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct FileVersion {
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl From<FileStat> for FileVersion {
    fn from(FileStat { device, inode, size, changed, .. }: FileStat) -> Self {
        Self { device, inode, size, changed }
    }
}

pub(super) struct Binaries {
    host: &'static dyn Host,
    known: HashMap<FileVersion, Arc<Binary>>,
    /// Each with the device of its mapping, if that is local.
    open: Vec<(Arc<Binary>, Option<u64>)>,
    vdso: Arc<Binary>,
}

impl Binaries {
    pub(super) fn new(host: &'static dyn Host) -> Self {
        let vdso = match own_vdso() {
            Some(file) => {
                let vdso = Binary::parse(VDSO.into(), &file);
                vdso.keep_open(OpenBinary {
                    file,
                    root: None,
                    in_container: DebugFiles::default(),
                });
                vdso
            }
            None => Binary::unreadable(VDSO.into(), Unnamed::BinaryGone),
        };
        Self { host, known: HashMap::default(), open: Vec::new(), vdso: Arc::new(vdso) }
    }

    pub(super) fn mapping(&mut self, mapped: MappedFile, lineage: &Lineage) -> Mapping {
        let backing = self.backing(&mapped, lineage);
        let MappedFile { addresses, offset, inode, device, .. } = mapped;
        // Anonymous memory has no offset; some records give its address there.
        let offset = if inode == 0 { 0 } else { offset };
        Mapping { addresses, offset, inode, device, backing }
    }

    fn backing(&mut self, mapped: &MappedFile, lineage: &Lineage) -> Backing {
        let path = mapped.path.as_os_str().as_bytes();
        if path == VDSO.as_bytes() {
            // A 32-bit process has another vDSO, which is not ours to copy.
            return Backing::Binary(if mapped.addresses.start > u32::MAX.into() {
                self.vdso.clone()
            } else {
                Arc::new(Binary::unreadable(VDSO.into(), Unnamed::BinaryGone))
            });
        }
        if path.starts_with(b"[uprobes") {
            return Backing::Probes;
        }
        if mapped.inode == 0
            || path.starts_with(b"/dev/zero")
            || path.starts_with(b"/anon_hugepage")
        {
            return Backing::Generated;
        }
        match self.binary(mapped, lineage) {
            // .NET maps the code that it generates from a memory file.
            binary if mapped.is_memory_file() && binary.elf.is_err() => Backing::Generated,
            binary => Backing::Binary(binary),
        }
    }

    /// Opens the file of a mapping again after it was closed, unless it has changed.
    pub(super) fn reopen(
        &mut self,
        tid: u32,
        mapping: &Mapping,
        lineage: &Lineage,
    ) -> Result<Arc<OpenBinary>, Unnamed> {
        let &Mapping { ref addresses, offset, inode, device, backing: Backing::Binary(ref binary) } =
            mapping
        else {
            return Err(Unnamed::BinaryGone);
        };
        let (addresses, path) = (addresses.clone(), binary.path.clone());
        let mapped = MappedFile { tid, addresses, offset, inode, device, path };
        let (open, _) = self.open_file(&mapped, lineage).map_err(reason_for)?;
        match binary.is_still(&open.file) {
            Some(true) => self.keep_open(binary, open, device),
            Some(false) => return Err(Unnamed::BinaryGone),
            None => return Err(Unnamed::BinaryStalled),
        }
        binary.open_file().ok_or(Unnamed::BinaryGone)
    }

    fn binary(&mut self, mapped: &MappedFile, lineage: &Lineage) -> Arc<Binary> {
        if let Some(binary) = self.open_by_inode(mapped).or_else(|| self.open_by_stat(mapped)) {
            return binary;
        }
        let (open, version) = match self.open_file(mapped, lineage) {
            Ok(opened) => opened,
            Err(error) => {
                return Arc::new(Binary::unreadable(mapped.path.clone(), reason_for(error)));
            }
        };
        let known = self.known.get(&version).cloned();
        let binary =
            known.unwrap_or_else(|| Arc::new(Binary::parse(mapped.path.clone(), &open.file)));
        if !binary.was_stalled() {
            self.known.insert(version, binary.clone());
            self.keep_open(&binary, open, mapped.device);
        }
        binary
    }

    /// Most mappings are of a library that is open, and then need nothing from `/proc`. While we
    /// hold a file open, no other can get its inode.
    fn open_by_inode(&self, mapped: &MappedFile) -> Option<Arc<Binary>> {
        let mut open = self.open.iter().map(|(binary, _)| binary);
        let binary = open.find(|binary| binary.is_inode(mapped.device, mapped.inode))?;
        let now = binary.open_file()?.file.stat().ok()?;
        self.known.get(&now.into()).filter(|known| known.open_file().is_some()).cloned()
    }

    /// On btrfs and overlays, a record and `stat` disagree about the device. An open file keeps its
    /// device's number from passing to a file system that could stall.
    fn open_by_stat(&self, mapped: &MappedFile) -> Option<Arc<Binary>> {
        self.open.iter().find(|(_, local_device)| *local_device == Some(mapped.device))?;
        let stat = self.host.stat_mapped(mapped).filter(|stat| stat.inode == mapped.inode)?;
        self.known.get(&stat.into()).filter(|binary| binary.open_file().is_some()).cloned()
    }

    fn open_file(
        &self,
        mapped: &MappedFile,
        lineage: &Lineage,
    ) -> io::Result<(OpenBinary, FileVersion)> {
        let root = lineage.of(mapped.tid).find_map(|pid| self.host.root_of(pid));
        let file = self.host.open_mapped(mapped, root.as_ref())?;
        let version = file.stat()?.into();
        Ok((OpenBinary { file, root, in_container: DebugFiles::default() }, version))
    }

    fn keep_open(&mut self, binary: &Arc<Binary>, mut open: OpenBinary, device: u64) {
        let (Ok(elf), None) = (&binary.elf, binary.open_file()) else { return };
        // Without a build ID, a debug file is read whole to be checked, which the namer can wait for.
        if let Some(root) = open.root.as_ref().filter(|it| it.is_foreign && elf.build_id.is_some())
        {
            open.in_container = DebugFiles::find(elf, &open.file, &binary.path, Some(root));
        }
        if self.open.len() >= MOST_OPEN {
            self.open.sort_by_cached_key(|(binary, _)| binary.last_used());
            self.open.drain(..MOST_OPEN / 8).for_each(|(binary, _)| binary.close());
        }
        self.open.push((binary.clone(), open.file.remote_device().is_none().then_some(device)));
        binary.keep_open(open);
    }

    pub(super) fn release_idle(&mut self) {
        let oldest = clock::now().saturating_sub(LONGEST_IDLE);
        for (binary, _) in self.open.extract_if(.., |(binary, _)| binary.last_used() < oldest) {
            binary.close();
        }
        self.known.retain(|_, binary| Arc::strong_count(binary) > 1);
        release_idle_servers();
    }
}

fn reason_for(error: io::Error) -> Unnamed {
    if error.kind() == ErrorKind::TimedOut { Unnamed::BinaryStalled } else { Unnamed::BinaryGone }
}

/// A copy of the daemon's own vDSO. Every 64-bit process has the same one.
fn own_vdso() -> Option<TargetFile> {
    let mappings = LINUX.executable_mappings(std::process::id());
    let vdso = mappings.into_iter().find(|mapping| mapping.path == Path::new(VDSO))?.addresses;
    // SAFETY: the kernel keeps the vDSO mapped, readable and unchanged for the life of the process.
    let image = unsafe {
        std::slice::from_raw_parts(vdso.start as *const u8, (vdso.end - vdso.start) as usize)
    };
    let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(image).ok()?;
    Some(TargetFile::Local(file))
}
