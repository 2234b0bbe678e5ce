//! Opens the units of a file and of its supplement, each once.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::DebugInfoOffset;

use super::entry::{EntryId, Unit};
use super::outline::Outline;
use super::sections::Dwarf;

/// By the start of their unit. They borrow nothing, and so last from one batch to the next.
pub(super) type Outlines = HashMap<EntryId, Rc<Outline>>;

pub(super) struct Units<'a> {
    dwarf: &'a Dwarf<'a>,
    /// The offsets of the file's own units, and of its supplement's.
    starts: [&'a [usize]; 2],
    open: HashMap<EntryId, Option<Rc<Unit<'a>>>>,
    outlines: &'a mut Outlines,
    first_instruction: u64,
}

impl<'a> Units<'a> {
    pub(super) fn new(
        dwarf: &'a Dwarf<'a>,
        starts: [&'a [usize]; 2],
        outlines: &'a mut Outlines,
        first_instruction: u64,
    ) -> Self {
        Self { dwarf, starts, open: HashMap::default(), outlines, first_instruction }
    }

    pub(super) fn around(&mut self, entry: EntryId) -> Option<Rc<Unit<'a>>> {
        let starts = self.starts[usize::from(entry.is_in_supplement)];
        let offset = *starts[..starts.partition_point(|&start| start <= entry.offset)].last()?;
        let start = EntryId { offset, ..entry };
        let dwarf = if entry.is_in_supplement { self.dwarf.sup()? } else { self.dwarf };
        let open = || {
            let parsed = dwarf.unit(dwarf.unit_header(DebugInfoOffset(offset)).ok()?).ok()?;
            Some(Rc::new(Unit { start, dwarf, parsed }))
        };
        self.open.entry(start).or_insert_with(open).clone()
    }

    pub(super) fn outline(&mut self, unit: &Unit) -> Rc<Outline> {
        let read = || Rc::new(Outline::read(unit, self.first_instruction));
        self.outlines.entry(unit.start).or_insert_with(read).clone()
    }
}
