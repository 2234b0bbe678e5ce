//! The DWARF sections of one file, mapped or inflated.

use std::fs::File;
use std::ops::Range;

use anyhow::{Context, Result};
use gimli::{DwarfSections, EndianSlice, LittleEndian, SectionId};
use memmap2::Mmap;
use profiler_binary::{Elf, inflate};

pub(super) type Bytes<'a> = EndianSlice<'a, LittleEndian>;
pub(super) type Dwarf<'a> = gimli::Dwarf<Bytes<'a>>;

const NEEDED: [SectionId; 10] = [
    SectionId::DebugAbbrev,
    SectionId::DebugAddr,
    SectionId::DebugAranges,
    SectionId::DebugInfo,
    SectionId::DebugLine,
    SectionId::DebugLineStr,
    SectionId::DebugRanges,
    SectionId::DebugRngLists,
    SectionId::DebugStr,
    SectionId::DebugStrOffsets,
];
/// Half of what the symbolizer may use in all.
const LARGEST_INFLATED: u64 = 2 << 30;

pub(crate) struct Sections {
    file: Mmap,
    contents: DwarfSections<Contents>,
    /// Every unit's offset, in order.
    units: Vec<usize>,
}

enum Contents {
    Mapped(Range<usize>),
    Inflated(Vec<u8>),
}

impl Sections {
    pub(crate) fn read(elf: &Elf, source: &File) -> Result<Self> {
        // SAFETY: if the file shrinks, this process dies of SIGBUS, which the daemon expects.
        let file = unsafe { Mmap::map(source)? };
        let contents = DwarfSections::load(|id| -> Result<Contents> {
            let Some(section) = elf.section(id.name()).filter(|_| NEEDED.contains(&id)) else {
                return Ok(Contents::Mapped(0..0));
            };
            let place =
                section.offset as usize..section.offset.saturating_add(section.size) as usize;
            let stored = file.get(place.clone()).context("a section lies outside the file")?;
            Ok(match section.is_compressed {
                true => Contents::Inflated(inflate(stored, LARGEST_INFLATED)?),
                false => Contents::Mapped(place),
            })
        })?;
        let mut sections = Self { file, contents, units: Vec::new() };
        let mut headers = sections.dwarf(None).units();
        let offsets = std::iter::from_fn(|| headers.next().ok()??.debug_info_offset());
        sections.units = offsets.map(|offset| offset.0).collect();
        Ok(sections)
    }

    pub(super) fn units(&self) -> &[usize] {
        &self.units
    }

    pub(super) fn dwarf<'a>(&'a self, supplement: Option<&'a Self>) -> Dwarf<'a> {
        let mut dwarf = self.contents.borrow(|contents| match contents {
            Contents::Mapped(place) => Bytes::new(&self.file[place.clone()], LittleEndian),
            Contents::Inflated(bytes) => Bytes::new(bytes, LittleEndian),
        });
        if let Some(supplement) = supplement {
            dwarf.set_sup(supplement.dwarf(None));
        }
        dwarf
    }
}
