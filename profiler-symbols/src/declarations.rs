//! Finds in DWARF where a closure is declared, which blazesym does not tell.

use std::borrow::Cow;
use std::fs::File;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use foldhash::HashMap;
use gimli::{
    AttributeValue, DebugInfoOffset, DebuggingInformationEntry, DwarfSections, EndianSlice,
    LittleEndian, UnitRef,
};
use memmap2::Mmap;
use profiler_binary::Elf;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;
type Entry<'a> = DebuggingInformationEntry<Bytes<'a>>;

const NEEDED: [&str; 9] = [
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str",
    ".debug_str_offsets",
];

#[derive(Clone)]
pub(crate) struct Declaration {
    /// `closure`, `async_block`, `async_fn` or `lambda`.
    pub(crate) kind: String,
    /// Without its folder.
    pub(crate) file: String,
    pub(crate) line: u64,
    /// The function or namespace around it, perhaps mangled.
    pub(crate) scope: String,
}

pub(crate) struct Declarations {
    file: Mmap,
    sections: DwarfSections<Contents>,
    /// Every unit's offset, in order.
    units: Vec<usize>,
    /// The addresses of units' code, sorted, with the unit's offset.
    coverage: Vec<(Range<u64>, usize)>,
    scanned: HashMap<usize, Rc<Scan>>,
}

enum Contents {
    Mapped(Range<usize>),
    Inflated(Vec<u8>),
}

/// What one unit says of closures. Entries go by their offsets in `.debug_info`.
#[derive(Default)]
struct Scan {
    declared: HashMap<usize, Declaration>,
    /// From a function's entry to the more abstract one that describes it.
    origins: HashMap<usize, usize>,
    /// The addresses of a function's code, how many inlined calls deep it lies, and its entry.
    instances: Vec<(Range<u64>, usize, usize)>,
}

impl Declarations {
    pub(crate) fn new(elf: &Elf, source: &File) -> Result<Self> {
        let sections = DwarfSections::load(|id| -> Result<Contents> {
            Ok(match elf.section(id.name()).filter(|_| NEEDED.contains(&id.name())) {
                Some(section) if section.is_compressed => Contents::Inflated(section.read(source)?),
                Some(section) => Contents::Mapped(
                    section.offset as usize..section.offset.saturating_add(section.size) as usize,
                ),
                None => Contents::Mapped(0..0),
            })
        })?;
        // SAFETY: if the file shrinks, this process dies of SIGBUS, which the daemon expects.
        let file = unsafe { Mmap::map(source)? };
        let mut all = Self {
            file,
            sections,
            units: Vec::new(),
            coverage: Vec::new(),
            scanned: HashMap::default(),
        };
        let (dwarf, mut units, mut coverage) = (all.dwarf(), Vec::new(), Vec::new());
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            let Some(DebugInfoOffset(offset)) = header.debug_info_offset() else { continue };
            units.push(offset);
            let mut ranges = dwarf.unit_ranges(&dwarf.unit(header)?)?;
            while let Some(range) = ranges.next()? {
                coverage.push((range.begin..range.end, offset));
            }
        }
        coverage.sort_unstable_by_key(|(range, _)| range.start);
        (all.units, all.coverage) = (units, coverage);
        Ok(all)
    }

    fn dwarf(&self) -> gimli::Dwarf<Bytes<'_>> {
        self.sections.borrow(|contents| match contents {
            Contents::Mapped(range) => {
                Bytes::new(self.file.get(range.clone()).unwrap_or_default(), LittleEndian)
            }
            Contents::Inflated(bytes) => Bytes::new(bytes, LittleEndian),
        })
    }

    /// Of the function at `address` if `depth` is 0, else of the one that many inlined calls deep.
    pub(crate) fn find(&mut self, address: u64, depth: usize) -> Option<Declaration> {
        let after = self.coverage.partition_point(|(range, _)| range.start <= address);
        let scan = self.scan_around(self.coverage[..after].last()?.1)?;
        let &(.., mut entry) = scan
            .instances
            .iter()
            .find(|(range, at, _)| *at == depth && range.contains(&address))?;
        for _ in 0..4 {
            let scan = self.scan_around(entry)?;
            if let Some(declaration) = scan.declared.get(&entry) {
                return Some(declaration.clone());
            }
            entry = *scan.origins.get(&entry)?;
        }
        None
    }

    fn scan_around(&mut self, entry: usize) -> Option<Rc<Scan>> {
        let offset = *self.units[..self.units.partition_point(|&unit| unit <= entry)].last()?;
        if !self.scanned.contains_key(&offset) {
            let dwarf = self.dwarf();
            let unit =
                dwarf.unit_header(DebugInfoOffset(offset)).and_then(|header| dwarf.unit(header));
            let scan =
                unit.and_then(|unit| scan(unit.unit_ref(&dwarf), offset)).unwrap_or_default();
            self.scanned.insert(offset, Rc::new(scan));
        }
        self.scanned.get(&offset).cloned()
    }
}

fn scan<'a>(unit: UnitRef<'_, Bytes<'a>>, unit_offset: usize) -> gimli::Result<Scan> {
    let mut scan = Scan::default();
    // The entries around the current one, each with its inlining depth.
    let mut ancestors: Vec<(gimli::UnitOffset, usize)> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        ancestors.truncate(entry.depth().max(0) as usize);
        let outer_depth = ancestors.last().map_or(0, |&(_, depth)| depth);
        let depth = match entry.tag() {
            gimli::DW_TAG_subprogram => 0,
            gimli::DW_TAG_inlined_subroutine => outer_depth + 1,
            _ => outer_depth,
        };
        if matches!(entry.tag(), gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine) {
            let mut described_by = unit_offset + entry.offset().0;
            let origin = match entry
                .attr_value(gimli::DW_AT_abstract_origin)
                .or(entry.attr_value(gimli::DW_AT_specification))
            {
                Some(AttributeValue::UnitRef(offset)) => Some(unit_offset + offset.0),
                Some(AttributeValue::DebugInfoRef(offset)) => Some(offset.0),
                _ => None,
            };
            match origin {
                Some(origin) if depth > 0 => described_by = origin,
                Some(origin) => drop(scan.origins.insert(described_by, origin)),
                None => scan.declared.extend(
                    declaration(unit, entry, &ancestors).map(|found| (described_by, found)),
                ),
            }
            let mut ranges = unit.die_ranges(entry)?;
            while let Some(range) = ranges.next()? {
                scan.instances.push((range.begin..range.end, depth, described_by));
            }
        }
        ancestors.push((entry.offset(), depth));
    }
    // Most functions are no closures, and a look-up should not have to pass them.
    let in_unit = unit_offset..unit_offset + unit.header.length_including_self();
    let Scan { declared, origins, instances } = &mut scan;
    instances.retain(|&(.., entry)| {
        let mut chain =
            std::iter::successors(Some(entry), |entry| origins.get(entry).copied()).take(4);
        chain.any(|entry| declared.contains_key(&entry) || !in_unit.contains(&entry))
    });
    Ok(scan)
}

fn declaration<'a>(
    unit: UnitRef<'_, Bytes<'a>>,
    entry: &Entry<'a>,
    ancestors: &[(gimli::UnitOffset, usize)],
) -> Option<Declaration> {
    let text = |entry: &Entry<'a>, attribute| -> Option<Cow<'a, str>> {
        Some(unit.attr_string(entry.attr_value(attribute)?).ok()?.to_string_lossy())
    };
    let name = text(entry, gimli::DW_AT_name)?;
    let mut around = ancestors.iter().skip(1).rev().flat_map(|&(offset, _)| unit.entry(offset));
    let (kind, place, scope) = if name.starts_with("operator()") {
        // A lambda is the call operator of a class without a name, and GCC gives only that a line.
        let class = around.next().filter(|class| {
            text(class, gimli::DW_AT_name).is_none_or(|name| name.starts_with("<lambda"))
        })?;
        let function = around.find(|outer| outer.tag() == gimli::DW_TAG_subprogram);
        let scope = function
            .and_then(|it| text(&it, gimli::DW_AT_linkage_name).or(text(&it, gimli::DW_AT_name)));
        let place = if entry.has_attr(gimli::DW_AT_decl_line) { entry.clone() } else { class };
        ("lambda", place, scope.unwrap_or_default().into_owned())
    } else {
        let (kind, _) = name.strip_prefix('{')?.split_once('#')?;
        let mut namespaces: Vec<_> =
            around.filter_map(|outer| text(&outer, gimli::DW_AT_name)).collect();
        namespaces.reverse();
        (kind, entry.clone(), namespaces.join("::"))
    };
    let AttributeValue::FileIndex(file) = place.attr_value(gimli::DW_AT_decl_file)? else {
        return None;
    };
    let path = unit
        .attr_string(unit.line_program.as_ref()?.header().file(file)?.path_name())
        .ok()?
        .to_string_lossy();
    let file = path.rsplit('/').next()?.to_owned();
    Some(Declaration {
        kind: kind.to_owned(),
        file,
        line: place.attr(gimli::DW_AT_decl_line)?.udata_value()?,
        scope,
    })
}
