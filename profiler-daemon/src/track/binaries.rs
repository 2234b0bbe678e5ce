//! Opens each mapped binary once, and keeps a bounded number of them open for a bounded time.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use rustix::fs::{MemfdFlags, memfd_create};

use super::binary::{Binary, Handle};
use super::mappings::{Backing, Mapping};
use super::procfs;
use super::records::MappedFile;
use crate::clock::{self, SECOND};
use crate::root::{self, Root};

const MOST_OPEN: usize = 256;
const LONGEST_IDLE: u64 = 20 * SECOND;
const MOST_FORKS: usize = 256;
const VDSO: &str = "[vdso]";

/// Device, inode, size and time of change: a file that is rebuilt in place is another binary.
type Key = (u64, u64, u64, i64, i64);

pub(super) struct Binaries {
    known: HashMap<Key, Arc<Binary>>,
    open: Vec<Arc<Binary>>,
    vdso: Arc<Binary>,
    own_root: Option<Root>,
    /// (child, parent), newest last.
    forks: VecDeque<(u32, u32)>,
}

impl Binaries {
    pub(super) fn new() -> Self {
        let file = own_vdso();
        let vdso = Binary::new(VDSO.into(), file.as_ref());
        if let Some(file) = file {
            vdso.keep(Handle { file, root: None });
        }
        Self {
            known: HashMap::default(),
            open: Vec::new(),
            vdso: Arc::new(vdso),
            own_root: Root::own(),
            forks: VecDeque::new(),
        }
    }

    pub(super) fn note_fork(&mut self, child: u32, parent: u32) {
        self.forks.drain(..usize::from(self.forks.len() == MOST_FORKS));
        self.forks.push_back((child, parent));
    }

    /// The process, then those of its ancestors whose forks are remembered.
    pub(super) fn lineage(&self, pid: u32) -> impl Iterator<Item = u32> {
        let mut earlier = self.forks.iter().rev();
        std::iter::successors(Some(pid), move |&pid| {
            earlier.find(|&&(child, _)| child == pid).map(|&(_, parent)| parent)
        })
    }

    /// A process that has ended already most likely had the root of its nearest living ancestor.
    fn root_of(&self, tid: u32) -> Option<Root> {
        self.lineage(tid).find_map(Root::of)
    }

    pub(super) fn mapping(&mut self, mapped: MappedFile) -> Mapping {
        let path = mapped.path.as_os_str().as_bytes();
        let backing = if path == VDSO.as_bytes() {
            // A 32-bit process has another one, which is not ours to copy.
            let is_ours = mapped.addresses.start > u32::MAX.into();
            Backing::Binary(if is_ours {
                self.vdso.clone()
            } else {
                Arc::new(Binary::new(VDSO.into(), None))
            })
        } else if mapped.inode == 0
            || path.starts_with(b"/dev/zero")
            || path.starts_with(b"/anon_hugepage")
        {
            Backing::Generated
        } else {
            match self.binary(&mapped) {
                // .NET maps the code that it generates from a memory file.
                binary if path.starts_with(b"/memfd:") && binary.elf.is_err() => Backing::Generated,
                binary => Backing::Binary(binary),
            }
        };
        // Anonymous memory has no offset; some records give its address there.
        let offset = if mapped.inode == 0 { 0 } else { mapped.offset };
        Mapping { addresses: mapped.addresses, offset, inode: mapped.inode, backing }
    }

    /// Opens the file of a mapping again after it was let go, unless it has changed.
    pub(super) fn reopen(&mut self, tid: u32, mapping: &Mapping, binary: &Arc<Binary>) {
        let Mapping { ref addresses, offset, inode, .. } = *mapping;
        let mapped = MappedFile {
            tid,
            addresses: addresses.clone(),
            offset,
            inode,
            device: None,
            path: binary.path.clone(),
        };
        if let Some((file, _)) = self.find(&mapped).filter(|(file, _)| binary.is_still(file)) {
            self.keep_open(tid, binary, file);
        }
    }

    fn binary(&mut self, mapped: &MappedFile) -> Arc<Binary> {
        if let Some(binary) = self.already_open(mapped) {
            return binary;
        }
        // On btrfs and overlays, a record and `stat` disagree about the device.
        let key = std::fs::metadata(mapped.link())
            .ok()
            .map(|stat| key_of(&stat))
            .filter(|key| key.1 == mapped.inode);
        if let Some(binary) =
            key.and_then(|key| self.known.get(&key)).filter(|binary| binary.handle().is_some())
        {
            return binary.clone();
        }
        let Some((file, key)) = self.find(mapped) else {
            return Arc::new(Binary::new(mapped.path.clone(), None));
        };
        let binary = self
            .known
            .entry(key)
            .or_insert_with(|| Arc::new(Binary::new(mapped.path.clone(), Some(&file))))
            .clone();
        self.keep_open(mapped.tid, &binary, file);
        binary
    }

    /// Most mappings are of such a library, and then need nothing from `/proc`. While we hold a file
    /// open, no other can get its inode.
    fn already_open(&self, mapped: &MappedFile) -> Option<Arc<Binary>> {
        let mut same = self
            .known
            .iter()
            .filter(|(key, _)| (Some(key.0), key.1) == (mapped.device, mapped.inode));
        same.find_map(|(key, binary)| {
            (key_of(&binary.handle()?.file.metadata().ok()?) == *key).then(|| binary.clone())
        })
    }

    fn keep_open(&mut self, tid: u32, binary: &Arc<Binary>, file: File) {
        if binary.elf.is_err() || binary.handle().is_some() {
            return;
        }
        if self.open.len() >= MOST_OPEN {
            self.open.sort_by_cached_key(|binary| binary.last_used());
            self.open.drain(..MOST_OPEN / 8).for_each(|binary| binary.close());
        }
        binary.keep(Handle { file, root: self.root_of(tid) });
        self.open.push(binary.clone());
    }

    /// Through the mapping itself, which reaches a deleted file and any container. Failing that,
    /// by path: the process may be gone, or the daemon may not be root.
    fn find(&self, mapped: &MappedFile) -> Option<(File, Key)> {
        let MappedFile { tid, addresses, inode, path, .. } = mapped;
        let with_key = |file: std::io::Result<File>| {
            let file = file.ok()?;
            let key = key_of(&file.metadata().ok()?);
            Some((file, key))
        };
        // Overlay filesystems may tag the top bits.
        let is_same = |(_, key): &(File, Key)| key.1 as u32 == *inode as u32;
        let is_still_mapped = || {
            procfs::executable_mappings(*tid)
                .iter()
                .any(|now| now.addresses == *addresses && now.inode == *inode)
        };

        with_key(root::open_proc_link(&mapped.link()))
            .filter(|found| is_same(found) || is_still_mapped())
            .or_else(|| with_key(self.root_of(*tid)?.open(path)).filter(is_same))
            .or_else(|| with_key(root::open_proc_link(&format!("/proc/{tid}/exe"))).filter(is_same))
            .or_else(|| with_key(self.own_root.as_ref()?.open(path)).filter(is_same))
    }

    pub(super) fn let_go_of_idle(&mut self) {
        let oldest = clock::now().saturating_sub(LONGEST_IDLE);
        self.open
            .extract_if(.., |binary| binary.last_used() < oldest)
            .for_each(|binary| binary.close());
        self.known.retain(|_, binary| Arc::strong_count(binary) > 1);
    }
}

fn key_of(stat: &Metadata) -> Key {
    (stat.dev(), stat.ino(), stat.size(), stat.ctime(), stat.ctime_nsec())
}

/// Every 64-bit process has the same one.
fn own_vdso() -> Option<File> {
    let mappings = procfs::executable_mappings(std::process::id());
    let vdso = mappings.into_iter().find(|mapping| mapping.path == Path::new(VDSO))?.addresses;
    // SAFETY: the kernel keeps the vDSO mapped, readable and unchanged for the life of the process.
    let image = unsafe {
        std::slice::from_raw_parts(vdso.start as *const u8, (vdso.end - vdso.start) as usize)
    };
    let mut file = File::from(memfd_create("vdso", MemfdFlags::CLOEXEC).ok()?);
    file.write_all(image).ok()?;
    Some(file)
}
