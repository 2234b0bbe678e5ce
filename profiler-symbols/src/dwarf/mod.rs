//! Reads from DWARF which functions, inlined calls and lines an address belongs to.
//!
//! A linker leaves the entries of the code that it removes, at address 0, where they can cover live
//! code. So whatever starts before the binary's first instruction is left out.

mod calls;
mod entry;
mod lines;
mod names;
mod outline;
mod ranges;
mod sections;
mod split;
mod units;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use gimli::Section;
pub(crate) use names::Declaration;
pub(crate) use sections::Sections;

use self::calls::Calls;
use self::entry::EntryId;
use self::lines::{Lines, Position};
use self::names::{Function, Names};
use self::ranges::Ranges;
use self::sections::{Bytes, Dwarf};
use self::split::SplitFiles;
use self::units::{Outlines, Sources, Units};
use crate::pages;
use crate::scratch::Scratch;

/// A function, or a call that is inlined into the frame before it.
#[derive(Default)]
pub(crate) struct Frame {
    /// Without a name where DWARF has only lines, or the name lies in a file that is missing.
    pub(crate) function: Rc<Function>,
    pub(crate) file: String,
    pub(crate) line: u32,
    /// Only in what clang has compiled, since nothing reads those of other compilers.
    pub(crate) discriminator: Option<u16>,
    /// On the outermost frame: the function that the instruction calls, if that was asked for.
    pub(crate) callee: Option<Rc<Function>>,
}

pub(crate) struct DebugInfo {
    own: Sections,
    /// The file into which `dwz` has moved what several binaries share.
    supplement: Option<Sections>,
    split: SplitFiles,
    first_instruction: u64,
    /// The addresses of each unit's code, with the unit's offset.
    coverage: Ranges,
    outlines: Outlines,
    lines: HashMap<usize, Lines>,
}

impl DebugInfo {
    pub(crate) fn new(
        own: Sections,
        supplement: Option<Sections>,
        package: Option<Sections>,
        first_instruction: u64,
        scratch: &Scratch,
    ) -> Self {
        let coverage = coverage(&own.dwarf(None), own.units());
        let coverage = Ranges::new(coverage, first_instruction, scratch);
        let (outlines, lines) = (Outlines::default(), HashMap::default());
        let mut split = SplitFiles::default();
        split.package = package;
        Self { own, supplement, split, first_instruction, coverage, outlines, lines }
    }

    /// The paths of the `.dwo` files that these addresses need, and that have not been looked for.
    pub(crate) fn missing_split_files(&mut self, addresses: &[u64]) -> Vec<String> {
        self.split.trim();
        let dwarf = self.own.dwarf(None);
        let skeletons = skeletons(&dwarf, &self.coverage, addresses);
        skeletons.filter_map(|(_, skeleton)| self.split.missing(&dwarf, &skeleton)).collect()
    }

    /// Whether the entries for any of these addresses lie in a file that was not found.
    pub(crate) fn lacks_split_files(&self, addresses: &[u64]) -> bool {
        let dwarf = self.own.dwarf(None);
        let mut skeletons = skeletons(&dwarf, &self.coverage, addresses);
        skeletons.any(|(_, skeleton)| self.split.unit(&dwarf, &skeleton).is_none())
    }

    pub(crate) fn add_split_files(&mut self, path: String, files: Vec<Sections>) {
        self.split.add(path, files);
    }

    /// The frames at each address, outermost first. A damaged unit describes nothing.
    pub(crate) fn describe(
        &mut self,
        addresses: &[u64],
        wants_callees: bool,
        scratch: &Scratch,
    ) -> Vec<Vec<Frame>> {
        let Self { own, supplement, split, first_instruction, coverage, outlines, lines } = self;
        let dwarf = &own.dwarf(supplement.as_ref());
        let starts = [own.units(), supplement.as_ref().map_or(&[], Sections::units)];
        let split = &skeletons(dwarf, coverage, addresses)
            .filter_map(|(offset, skeleton)| Some((offset, split.unit(dwarf, &skeleton)?)))
            .collect();
        let sources =
            Sources { dwarf, starts, split, first_instruction: *first_instruction, scratch };
        let mut names = Names::new(Units::new(sources, outlines));
        // Addresses come in order, so those of one function follow each other.
        let mut last_calls = None::<(EntryId, Calls)>;
        let mut in_unit = |address: u64, offset| -> Option<Vec<Frame>> {
            pages::limit();
            let with_lines = names.units.around(EntryId::own(offset))?;
            let read = || Lines::read(&with_lines, *first_instruction, scratch);
            let innermost = lines.entry(offset).or_insert_with(read).at(address);
            let path = |place: Position| lines::path(&with_lines, place.file.into());
            let unit = names.units.with_entries(with_lines.clone());
            let outline = names.units.outline(&unit);
            let Some(offset) = outline.functions.containing(address).next() else {
                let (file, line) = (path(innermost?).unwrap_or_default(), innermost?.line);
                return Some(vec![Frame { file, line, ..Frame::default() }]);
            };
            let function = EntryId { offset, ..unit.start };
            last_calls.take_if(|(last, _)| *last != function);
            let (_, calls) = last_calls
                .get_or_insert_with(|| (function, Calls::read(&unit, function, wants_callees)));
            let mut callee = calls.target_before(address.wrapping_add(1)).map(|it| names.of(it));
            let calls = calls.at(address);
            let functions = [function].into_iter().chain(calls.iter().map(|call| call.entry));
            let places = calls.iter().map(|call| call.site).chain([innermost]);
            let frame = |(entry, place): (EntryId, Option<Position>)| Frame {
                function: names.of(entry),
                file: place.and_then(path).unwrap_or_default(),
                line: place.map_or(0, |place| place.line),
                discriminator: (outline.is_from_clang)
                    .then(|| place.map_or(0, Position::base_discriminator)),
                callee: callee.take(),
            };
            Some(functions.zip(places).map(frame).collect())
        };
        let describe = |&address: &u64| {
            coverage.containing(address).find_map(|unit| in_unit(address, unit)).unwrap_or_default()
        };
        addresses.iter().map(describe).collect()
    }
}

/// The units at these addresses whose entries lie in other files, each with its offset.
fn skeletons<'a>(
    dwarf: &Dwarf<'a>,
    coverage: &Ranges,
    addresses: &[u64],
) -> impl Iterator<Item = (usize, gimli::Unit<Bytes<'a>>)> {
    // A split unit finds its addresses in that section.
    let addresses = if dwarf.debug_addr.reader().is_empty() { &[] } else { addresses };
    let offsets = addresses.iter().flat_map(|&address| coverage.containing(address));
    offsets.collect::<HashSet<_>>().into_iter().filter_map(|offset| {
        pages::limit();
        let unit = dwarf.unit(dwarf.unit_header(gimli::DebugInfoOffset(offset)).ok()?).ok()?;
        unit.dwo_id.is_some().then_some((offset, unit))
    })
}

/// From the index of addresses, which is quick to read, and from the units that it lacks.
fn coverage(dwarf: &Dwarf, units: &[usize]) -> Vec<(std::ops::Range<u64>, usize)> {
    let (mut coverage, mut indexed) = (Vec::new(), HashSet::default());
    let mut headers = dwarf.debug_aranges.headers();
    while let Ok(Some(header)) = headers.next() {
        let (unit, mut entries) = (header.debug_info_offset().0, header.entries());
        while let Ok(Some(entry)) = entries.next() {
            coverage.push((entry.range().begin..entry.range().end, unit));
            indexed.insert(unit);
        }
    }
    for &offset in units.iter().filter(|offset| !indexed.contains(offset)) {
        pages::limit();
        let header = dwarf.unit_header(gimli::DebugInfoOffset(offset));
        let ranges = header.and_then(|header| dwarf.unit_ranges(&dwarf.unit(header)?));
        coverage.extend(ranges::collect(ranges).map(|range| (range, offset)));
    }
    coverage
}
