//! The DWARF sections of one file, mapped or inflated.

use std::convert::Infallible;
use std::fs::File;
use std::ops::Range;

use anyhow::{Result, ensure};
use gimli::{DwarfPackage, EndianSlice, LittleEndian, SectionId};
use memmap2::Mmap;
use profiler_binary::Elf;

use crate::pages;
use crate::scratch::{Scratch, Stored};

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Dwarf<'a> = gimli::Dwarf<Bytes<'a>>;

const NEEDED: [SectionId; 12] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugCuIndex,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
    SectionId::DebugTypes,
];
/// A package's index counts on these being there too.
const INDEXED: [SectionId; 4] =
    [SectionId::DebugLoc, SectionId::DebugLocLists, SectionId::DebugMacinfo, SectionId::DebugMacro];
/// Half of what the symbolizer may use in all.
const LARGEST_INFLATED: u64 = 2 << 30;

pub(crate) struct Sections {
    file: Mmap,
    contents: Vec<(SectionId, Contents)>,
    /// Every unit's offset, in order.
    units: Vec<usize>,
}

enum Contents {
    Mapped(Range<usize>),
    Inflated(Stored<u8>),
}

impl Sections {
    pub(crate) fn read(elf: &Elf, source: &File, scratch: &Scratch) -> Result<Self> {
        let mut sections =
            Self::read_named(elf, source, scratch, |id| NEEDED.contains(&id).then(|| id.name()))?;
        sections.units = unit_offsets(&sections.dwarf(None)).collect();
        Ok(sections)
    }

    /// Of a `.dwo` or a `.dwp` file.
    pub(crate) fn read_split(elf: &Elf, source: &File, scratch: &Scratch) -> Result<Self> {
        Self::read_named(elf, source, scratch, SectionId::dwo_name)
    }

    fn read_named(
        elf: &Elf,
        source: &File,
        scratch: &Scratch,
        name: impl Fn(SectionId) -> Option<&'static str>,
    ) -> Result<Self> {
        // SAFETY: if the file shrinks, this process dies of SIGBUS, which the daemon expects.
        let file = unsafe { Mmap::map(source)? };
        let mut contents = Vec::new();
        for id in NEEDED.into_iter().chain(INDEXED) {
            let Some(section) = name(id).and_then(|name| elf.section(name)) else { continue };
            let place =
                section.offset as usize..section.offset.saturating_add(section.size) as usize;
            ensure!(place.end <= file.len(), "a section lies outside the file");
            if section.is_compressed {
                let len = section.inflated_size(source)?;
                ensure!(len <= LARGEST_INFLATED, "a section is too large");
                let stored = scratch.store_stream(|| section.inflater(source), len)?;
                contents.push((id, Contents::Inflated(stored)));
            } else {
                contents.push((id, Contents::Mapped(place)));
            }
        }
        Ok(Self { file, contents, units: Vec::new() })
    }

    pub(super) fn units(&self) -> &[usize] {
        &self.units
    }

    pub(super) fn bytes(&self, id: SectionId) -> Bytes<'_> {
        let bytes = match self.contents.iter().find(|(own, _)| *own == id) {
            Some((_, Contents::Mapped(place))) => &self.file[place.clone()],
            Some((_, Contents::Inflated(bytes))) => &bytes[..],
            None => &[],
        };
        Bytes::new(bytes, LittleEndian)
    }

    pub(super) fn dwarf<'a>(&'a self, supplement: Option<&'a Self>) -> Dwarf<'a> {
        let Ok(mut dwarf) = Dwarf::load(|id| Ok::<_, Infallible>(self.bytes(id)));
        if let Some(supplement) = supplement {
            dwarf.set_sup(supplement.dwarf(None));
        }
        dwarf
    }

    pub(super) fn package(&self) -> Option<DwarfPackage<Bytes<'_>>> {
        let empty = Bytes::new(&[], LittleEndian);
        DwarfPackage::load(|id| Ok::<_, gimli::Error>(self.bytes(id)), empty).ok()
    }
}

pub(super) fn unit_offsets(dwarf: &Dwarf) -> impl Iterator<Item = usize> {
    let mut headers = dwarf.units();
    std::iter::from_fn(move || Some(headers.next().ok()??.debug_info_offset()?.0))
        .inspect(|_| pages::limit())
}
