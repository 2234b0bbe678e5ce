//! Split DWARF: a binary keeps only the skeleton of each unit, and a `.dwo` or `.dwp` file the rest.

use std::path::Path;

use foldhash::HashMap;
use gimli::{DebugInfoOffset, DwoId};

use super::sections::{Bytes, Dwarf, Sections, unit_offsets};

/// Each is a mapping, of which a process may have 65,530.
const MOST_OBJECTS: usize = 512;

#[derive(Default)]
pub(super) struct SplitFiles {
    pub(super) package: Option<Sections>,
    /// By the paths that skeletons give, each with the files that were found for it.
    objects: HashMap<String, Vec<Sections>>,
}

/// The part of one unit that lies in another file.
pub(super) struct SplitUnit<'a> {
    pub(super) dwarf: Dwarf<'a>,
    pub(super) offset: usize,
}

impl SplitFiles {
    pub(super) fn add(&mut self, path: String, files: Vec<Sections>) {
        self.objects.insert(path, files);
    }

    /// Call it between batches. A file that is needed again is asked for again.
    pub(super) fn trim(&mut self) {
        if self.objects.len() > MOST_OBJECTS {
            self.objects.clear();
        }
    }

    /// The file that a skeleton names, unless it has been looked for or the package replaces it.
    pub(super) fn missing(&self, own: &Dwarf, skeleton: &gimli::Unit<Bytes>) -> Option<String> {
        let path = object_path(own, skeleton)?;
        (!self.objects.contains_key(&path) && self.unit(own, skeleton).is_none()).then_some(path)
    }

    pub(super) fn unit<'a>(
        &'a self,
        own: &Dwarf<'a>,
        skeleton: &gimli::Unit<Bytes<'a>>,
    ) -> Option<SplitUnit<'a>> {
        let id = skeleton.dwo_id?;
        let packaged = self.package.as_ref().and_then(|it| it.package()?.find_cu(id, own).ok()?);
        let objects = object_path(own, skeleton).and_then(|path| self.objects.get(&path));
        let apart = objects.into_iter().flatten().map(|sections| {
            let mut dwarf = sections.dwarf(None);
            dwarf.make_dwo(own);
            dwarf
        });
        packaged.into_iter().chain(apart).find_map(|mut dwarf| {
            // Files and lines stay in the skeleton's table.
            dwarf.debug_line_str = own.debug_line_str;
            let offset = unit_offsets(&dwarf).find(|&at| id_at(&dwarf, at) == Some(id))?;
            Some(SplitUnit { dwarf, offset })
        })
    }
}

/// It tells a file that has been rebuilt since.
fn id_at(dwarf: &Dwarf, offset: usize) -> Option<DwoId> {
    dwarf.unit(dwarf.unit_header(DebugInfoOffset(offset)).ok()?).ok()?.dwo_id
}

fn object_path(own: &Dwarf, skeleton: &gimli::Unit<Bytes>) -> Option<String> {
    skeleton.dwo_id?;
    let name = own.attr_string(skeleton, skeleton.dwo_name().ok()??).ok()?.to_string_lossy();
    let folder = skeleton.comp_dir.map(|folder| folder.to_string_lossy()).unwrap_or_default();
    Some(Path::new(&*folder).join(&*name).to_string_lossy().into_owned())
}
