//! Reads what the heap watcher needs of a process: how large it is, and digests of its blocks.

use std::fs::File;
use std::os::unix::fs::FileExt;

use profiler_common::heap::DIGEST_WORDS;

use super::blocks::Contents;
use super::digest::Digest;
use super::epoch::{Block, Origin};
use crate::system::linux::LINUX;
use crate::system::resident::{MemoryStatus, own_memory};

/// Bits of an entry of `/proc/PID/pagemap`.
const EXCLUSIVE: u64 = 1 << 56;
const FILE_OR_SHARED: u64 = 1 << 61;
const SWAPPED: u64 = 1 << 62;

/// Its anonymous and swapped bytes. None once it has ended.
pub(super) fn footprint(pid: u32) -> Option<u64> {
    Some(own_memory(MemoryStatus::of(LINUX, pid)?.parts))
}

pub(super) fn reader(pid: u32, is_glibc: bool) -> impl Fn(u64, &Block) -> Contents {
    let pagemap = std::cell::LazyCell::new(move || File::open(format!("/proc/{pid}/pagemap")).ok());
    move |address, block| {
        // Loops also run through files, and read pages that stay the kernel's one page of zeros.
        let is_new_page = block.origin == Origin::Fault && block.age() == 0;
        if is_new_page && pagemap.as_ref().and_then(|it| is_private(it, address)) == Some(false) {
            return Contents::Absent;
        }
        let mut words = [0_u64; DIGEST_WORDS];
        let len = size_of_val(&words).min(block.size as usize);
        match LINUX.read_memory(pid, address, &mut bytemuck::bytes_of_mut(&mut words)[..len]) {
            Ok(()) => Contents::Digest(Digest::of(&words, address, is_glibc)),
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => Contents::Unknown,
            Err(_) => Contents::Absent,
        }
    }
}

fn is_private(pagemap: &File, address: u64) -> Option<bool> {
    let mut entry = [0; 8];
    pagemap.read_exact_at(&mut entry, address / rustix::param::page_size() as u64 * 8).ok()?;
    let entry = u64::from_ne_bytes(entry);
    Some(entry & FILE_OR_SHARED == 0 && entry & (EXCLUSIVE | SWAPPED) != 0)
}
