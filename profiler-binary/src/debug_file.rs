//! Finds the separate debug file of a binary, by build ID and by debuglink.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::source::{text_at, u32_at};
use crate::{Elf, Source};

const DEBUG_DIR: &str = "/usr/lib/debug";

impl Elf {
    /// The first file in the usual places that belongs to this binary, which lies at `path`.
    /// `open` gives the files at one path: there may be one in each of several roots.
    pub fn find_debug_file<File: Source, Files: IntoIterator<Item = File>>(
        &self,
        source: &impl Source,
        path: &Path,
        open: impl Fn(&Path) -> Files,
    ) -> Option<File> {
        let link = self.debug_link(source);
        let mut candidates: Vec<PathBuf> = Vec::new();
        if let Some((head, tail)) = self.build_id.as_deref().and_then(|id| id.split_at_checked(2)) {
            candidates.push(format!("{DEBUG_DIR}/.build-id/{head}/{tail}.debug").into());
        }
        if let (Some((name, _)), Some(folder)) = (&link, path.parent()) {
            let mirrored = Path::new(DEBUG_DIR).join(folder.strip_prefix("/").unwrap_or(folder));
            candidates.extend([
                folder.join(name),
                folder.join(".debug").join(name),
                mirrored.join(name),
            ]);
        }
        let checksum = link.map(|(_, checksum)| checksum);
        let mut files = candidates
            .iter()
            .filter(|&candidate| candidate != path)
            .flat_map(|candidate| open(candidate));
        files.find(|file| self.is_described_by(file, checksum))
    }

    /// Names from the debug file of another build would be plausible and wrong.
    fn is_described_by(&self, file: &impl Source, checksum: Option<u32>) -> bool {
        match (Elf::parse(file), &self.build_id) {
            (Err(_), _) => false,
            (Ok(debug), Some(id)) => debug.build_id.as_ref() == Some(id),
            (Ok(_), None) => checksum.is_some() && crc32(file) == checksum,
        }
    }

    fn debug_link(&self, source: &impl Source) -> Option<(PathBuf, u32)> {
        let section = self.section(".gnu_debuglink")?;
        let link = source.bytes(section.offset, section.size.min(4096)).ok()?;
        let name = text_at(&link, 0);
        let checksum = u32_at(&link, (name.len() + 1).next_multiple_of(4))?;
        Some((Path::new(OsStr::from_bytes(name)).file_name()?.into(), checksum))
    }
}

fn crc32(file: &impl Source) -> Option<u32> {
    let mut reader = flate2::CrcReader::new(file.reader(file.size().ok()?));
    std::io::copy(&mut reader, &mut std::io::sink()).ok()?;
    Some(reader.crc().sum())
}
