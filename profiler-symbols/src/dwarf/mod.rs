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
mod units;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
pub(crate) use names::Declaration;
pub(crate) use sections::Sections;

use self::calls::Calls;
use self::entry::EntryId;
use self::lines::Lines;
use self::names::{Function, Names};
use self::ranges::Ranges;
use self::sections::Dwarf;
use self::units::{Outlines, Units};

/// A function, or a call that is inlined into the frame before it.
#[derive(Default)]
pub(crate) struct Frame {
    /// Without a name where DWARF has only lines, or the name lies in a file that is missing.
    pub(crate) function: Rc<Function>,
    pub(crate) file: String,
    pub(crate) line: u32,
}

pub(crate) struct DebugInfo {
    own: Sections,
    /// The file into which `dwz` has moved what several binaries share.
    supplement: Option<Sections>,
    first_instruction: u64,
    /// The addresses of each unit's code, with the unit's offset.
    coverage: Ranges<usize>,
    outlines: Outlines,
    lines: HashMap<usize, Lines>,
}

impl DebugInfo {
    pub(crate) fn new(own: Sections, supplement: Option<Sections>, first_instruction: u64) -> Self {
        let coverage = Ranges::new(coverage(&own.dwarf(None), own.units()), first_instruction);
        let (outlines, lines) = (Outlines::default(), HashMap::default());
        Self { own, supplement, first_instruction, coverage, outlines, lines }
    }

    /// The frames at each address, outermost first. A damaged unit describes nothing.
    pub(crate) fn describe(&mut self, addresses: &[u64]) -> Vec<Vec<Frame>> {
        let Self { own, supplement, first_instruction, coverage, outlines, lines } = self;
        let dwarf = own.dwarf(supplement.as_ref());
        let starts = [own.units(), supplement.as_ref().map_or(&[], Sections::units)];
        let mut names = Names::new(Units::new(&dwarf, starts, outlines, *first_instruction));
        // Addresses come in order, so those of one function follow each other.
        let mut last_calls = None::<(EntryId, Calls)>;
        let mut in_unit = |address, offset| -> Option<Vec<Frame>> {
            let unit = names.units.around(EntryId::own(offset))?;
            let lines =
                lines.entry(offset).or_insert_with(|| Lines::read(&unit, *first_instruction));
            let innermost = lines.at(address);
            let outline = names.units.outline(&unit);
            let Some(&function) = outline.functions.containing(address).next() else {
                let (file, line) = innermost?;
                return Some(vec![Frame { file: lines.path(file), line, ..Frame::default() }]);
            };
            last_calls.take_if(|(last, _)| *last != function);
            let (_, calls) =
                last_calls.get_or_insert_with(|| (function, Calls::read(&unit, function)));
            let calls = calls.at(address);
            let functions = [function].into_iter().chain(calls.iter().map(|call| call.entry));
            let places = calls.iter().map(|call| call.site).chain([innermost]);
            let frame = |(entry, place): (EntryId, Option<(u32, u32)>)| {
                let (file, line) =
                    place.map(|(file, line)| (lines.path(file), line)).unwrap_or_default();
                Frame { function: names.of(entry), file, line }
            };
            Some(functions.zip(places).map(frame).collect())
        };
        let describe = |&address: &u64| {
            coverage
                .containing(address)
                .find_map(|&unit| in_unit(address, unit))
                .unwrap_or_default()
        };
        addresses.iter().map(describe).collect()
    }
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
        let header = dwarf.unit_header(gimli::DebugInfoOffset(offset));
        let ranges = header.and_then(|header| dwarf.unit_ranges(&dwarf.unit(header)?));
        coverage.extend(ranges::collect(ranges).map(|range| (range, offset)));
    }
    coverage
}
