//! blazesym opens a file by its path, and the kernel checks our rights again even on the way through
//! `/proc`. So of a file that only its owner may read, it gets a copy.

use std::fs::File;
use std::os::fd::AsRawFd;

use anyhow::Result;
use profiler_binary::Elf;

pub(crate) fn descriptor_path(file: &File) -> String {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    format!("{folder}/{}", file.as_raw_fd())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn copy_if_private(_: &Elf, _: &File) -> Result<Option<File>> {
    Ok(None)
}

/// The copy takes memory, so it has holes in place of code, data and DWARF.
#[cfg(target_os = "linux")]
pub(crate) fn copy_if_private(elf: &Elf, file: &File) -> Result<Option<File>> {
    use std::io::{self, Seek, SeekFrom};

    use profiler_binary::Source;
    use rustix::fs::{MemfdFlags, memfd_create};

    const NEEDED: [&str; 6] =
        [".symtab", ".strtab", ".dynsym", ".dynstr", ".shstrtab", ".gnu_debugdata"];
    const LEAST_HOLE: u64 = 64 << 10;
    const MOST_BYTES: u64 = 256 << 20;

    if File::open(descriptor_path(file)).is_ok() {
        return Ok(None);
    }
    let len = file.metadata()?.len();
    anyhow::ensure!(len <= crate::scratch::MOST_BYTES, "it is private, and too large to copy");
    let needed: Vec<_> = NEEDED.iter().filter_map(|name| elf.section(name)).collect();
    let mut holes: Vec<_> = (elf.sections.iter().filter(|it| it.size >= LEAST_HOLE))
        .filter(|it| needed.iter().all(|needed| needed.offset != it.offset))
        .map(|it| (it.offset.min(len), it.offset.saturating_add(it.size).min(len)))
        .collect();
    holes.sort_unstable();
    let mut copy = File::from(memfd_create("binary", MemfdFlags::CLOEXEC)?);
    copy.set_len(len)?;
    let (mut position, mut copied) = (0, 0);
    for (start, end) in holes.into_iter().chain([(len, len)]) {
        copied += start.saturating_sub(position);
        anyhow::ensure!(copied <= MOST_BYTES, "it is private, and too large to copy");
        copy.seek(SeekFrom::Start(position))?;
        io::copy(&mut file.reader(position..start.max(position)), &mut copy)?;
        position = position.max(end);
    }
    Ok(Some(copy))
}
