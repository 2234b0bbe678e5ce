//! Opens the units of a file, of its supplement and of its split files, each once.

use std::rc::Rc;

use foldhash::HashMap;
use gimli::{DebugInfoOffset, DebugTypeSignature, UnitHeader, UnitType};

use super::entry::{EntryId, Place, Unit};
use super::outline::Outline;
use super::sections::{Bytes, Dwarf};
use super::split::SplitUnit;
use crate::scratch::Scratch;

/// By the start of their unit. They borrow nothing, and so last from one batch to the next.
pub(super) type Outlines = HashMap<EntryId, Rc<Outline>>;

/// Where the units of one batch come from.
#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub(super) dwarf: &'a Dwarf<'a>,
    /// The offsets of the file's own units, and of its supplement's.
    pub(super) starts: [&'a [usize]; 2],
    /// By the offsets of their skeletons.
    pub(super) split: &'a HashMap<usize, SplitUnit<'a>>,
    pub(super) first_instruction: u64,
    pub(super) scratch: &'a Scratch,
}

pub(super) struct Units<'a> {
    sources: Sources<'a>,
    open: HashMap<EntryId, Option<Rc<Unit<'a>>>>,
    outlines: &'a mut Outlines,
    /// Listed when the first is needed, since few programs have any.
    types: Option<HashMap<DebugTypeSignature, TypeUnit<'a>>>,
}

#[derive(Clone, Copy)]
struct TypeUnit<'a> {
    header: UnitHeader<Bytes<'a>>,
    start: EntryId,
    definition: EntryId,
}

impl<'a> Units<'a> {
    pub(super) fn new(sources: Sources<'a>, outlines: &'a mut Outlines) -> Self {
        Self { sources, open: HashMap::default(), outlines, types: None }
    }

    pub(super) fn around(&mut self, entry: EntryId) -> Option<Rc<Unit<'a>>> {
        let Sources { dwarf, starts: [own, shared], split, .. } = self.sources;
        let last_start = |starts: &[usize]| {
            starts[..starts.partition_point(|&start| start <= entry.offset)].last().copied()
        };
        let (dwarf, offset) = match entry.place {
            Place::Own => (dwarf, last_start(own)?),
            Place::Supplement => (dwarf.sup()?, last_start(shared)?),
            Place::Types => return None,
            Place::Split { skeleton } => split.get(&skeleton).map(|it| (&it.dwarf, it.offset))?,
        };
        let start = EntryId { offset, ..entry };
        if !self.open.contains_key(&start) {
            let unit = self.parse(dwarf, start).map(Rc::new);
            self.open.insert(start, unit);
        }
        self.open.get(&start)?.clone()
    }

    /// The unit that has a skeleton's entries, or else the skeleton itself.
    pub(super) fn with_entries(&mut self, unit: Rc<Unit<'a>>) -> Rc<Unit<'a>> {
        let place = Place::Split { skeleton: unit.start.offset };
        self.around(EntryId { place, offset: 0 }).unwrap_or(unit)
    }

    /// The type for which a stub stands, with `-fdebug-types-section`.
    pub(super) fn type_with(
        &mut self,
        signature: DebugTypeSignature,
    ) -> Option<(Unit<'a>, EntryId)> {
        let dwarf = self.sources.dwarf;
        let TypeUnit { header, start, definition } =
            *self.types.get_or_insert_with(|| type_units(dwarf)).get(&signature)?;
        Some((Unit { start, dwarf, parsed: dwarf.unit(header).ok()? }, definition))
    }

    fn parse(&mut self, dwarf: &'a Dwarf<'a>, start: EntryId) -> Option<Unit<'a>> {
        let mut parsed = dwarf.unit(dwarf.unit_header(DebugInfoOffset(start.offset)).ok()?).ok()?;
        if let Place::Split { skeleton } = start.place {
            let skeleton = &self.around(EntryId::own(skeleton))?.parsed;
            parsed.copy_relocated_attributes(skeleton);
            parsed.line_program.clone_from(&skeleton.line_program);
            parsed.comp_dir = skeleton.comp_dir;
        }
        Some(Unit { start, dwarf, parsed })
    }

    pub(super) fn outline(&mut self, unit: &Unit) -> Rc<Outline> {
        let Sources { first_instruction, scratch, .. } = self.sources;
        let read = || Rc::new(Outline::read(unit, first_instruction, scratch));
        self.outlines.entry(unit.start).or_insert_with(read).clone()
    }
}

fn type_units<'a>(dwarf: &Dwarf<'a>) -> HashMap<DebugTypeSignature, TypeUnit<'a>> {
    let (mut in_info, mut in_types) = (dwarf.units(), dwarf.type_units());
    let own = std::iter::from_fn(|| Some((Place::Own, in_info.next().ok()??)));
    let apart = std::iter::from_fn(|| Some((Place::Types, in_types.next().ok()??)));
    own.chain(apart)
        .filter_map(|(place, header)| {
            let UnitType::Type { type_signature, type_offset } = header.type_() else {
                return None;
            };
            let start = EntryId { place, offset: header.offset().0 };
            let definition = EntryId { place, offset: start.offset.checked_add(type_offset.0)? };
            Some((type_signature, TypeUnit { header, start, definition }))
        })
        .collect()
}
