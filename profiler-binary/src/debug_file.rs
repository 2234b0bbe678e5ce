//! Finds the separate debug file of a binary, by build ID and by debuglink, and its other DWARF.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::source::{text_at, u32_at};
use crate::{Elf, Source};

const DEBUG_DIR: &str = "/usr/lib/debug";

/// Names the file into which `dwz` has moved the DWARF that several binaries share.
pub struct SupplementLink {
    path: PathBuf,
    pub build_id: String,
}

impl SupplementLink {
    /// As [`Elf::find_debug_file`], for the binary at `path`.
    fn find<File: Source, Files: IntoIterator<Item = File>>(
        &self,
        path: &Path,
        open: impl Fn(&Path) -> Files,
    ) -> Option<File> {
        // A package's link may be relative to where its debug file really lies.
        let in_package: PathBuf = self.path.iter().skip_while(|&part| part != ".dwz").collect();
        let candidates = [
            path.parent().map(|folder| folder.join(&self.path)),
            debug_file_path(&self.build_id),
            in_package.file_name().map(|_| Path::new(DEBUG_DIR).join(&in_package)),
        ];
        let mut files = candidates.iter().flatten().flat_map(|candidate| open(candidate));
        files.find(|file| {
            Elf::parse(file).is_ok_and(|it| it.build_id.as_ref() == Some(&self.build_id))
        })
    }
}

/// The `dwz` file and the `.dwp` file of the binary at `path`, where it has them. `described` is
/// its debug file, or else itself. `open` is as for [`Elf::find_debug_file`].
pub fn find_companions<File: Source, Files: IntoIterator<Item = File>>(
    described: &impl Source,
    path: &Path,
    open: impl Fn(&Path) -> Files,
) -> Vec<File> {
    let Some(elf) = Elf::parse(described).ok().filter(Elf::has_dwarf) else { return Vec::new() };
    let supplement = elf.supplement_link(described).and_then(|link| link.find(path, &open));
    let beside = path.with_added_extension("dwp");
    let in_package = Path::new(DEBUG_DIR).join(beside.strip_prefix("/").unwrap_or(&beside));
    let places = [beside, in_package].into_iter().filter(|_| elf.section(".debug_addr").is_some());
    let is_package =
        |file: &File| Elf::parse(file).is_ok_and(|it| it.section(".debug_cu_index").is_some());
    supplement.into_iter().chain(places.flat_map(|place| open(&place)).find(is_package)).collect()
}

/// Where the `.dwo` file may lie that the binary at `path` asks for: there, or beside the binary.
pub fn split_file_paths(wanted: &str, path: &Path) -> Vec<PathBuf> {
    let wanted = Path::new(wanted);
    // The binary chooses the path, and root opens it.
    let name = wanted
        .file_name()
        .filter(|_| wanted.extension().is_some_and(|it| it == "dwo" || it == "o"));
    name.map_or(Vec::new(), |name| vec![path.with_file_name(wanted), path.with_file_name(name)])
}

/// Where a package installs the debug file of a build.
pub fn debug_file_path(id: &str) -> Option<PathBuf> {
    let (head, tail) = id.split_at_checked(2)?;
    Some(format!("{DEBUG_DIR}/.build-id/{head}/{tail}.debug").into())
}

impl Elf {
    pub fn supplement_link(&self, source: &impl Source) -> Option<SupplementLink> {
        let section = self.section(".gnu_debugaltlink")?;
        let link = source.bytes(section.offset, section.size.min(4096)).ok()?;
        let path = text_at(&link, 0);
        let build_id = hex::encode(link.get(path.len() + 1..)?);
        Some(SupplementLink { path: OsStr::from_bytes(path).into(), build_id })
    }

    /// The first file in the usual places that belongs to this binary, which lies at `path`.
    /// `open` gives the files at one path: there may be one in each of several roots.
    pub fn find_debug_file<File: Source, Files: IntoIterator<Item = File>>(
        &self,
        source: &impl Source,
        path: &Path,
        open: impl Fn(&Path) -> Files,
    ) -> Option<File> {
        let link = self.debug_link(source);
        let mut candidates = Vec::from_iter(self.build_id.as_deref().and_then(debug_file_path));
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
    let mut reader = flate2::CrcReader::new(file.reader(0..file.size().ok()?));
    std::io::copy(&mut reader, &mut std::io::sink()).ok()?;
    Some(reader.crc().sum())
}
