//! A unit that is open, and the entries in it.

use std::borrow::Cow;

use gimli::{Abbreviation, AttributeValue, DwAt, UnitOffset, UnitRef};

use super::sections::{Bytes, Dwarf};

pub(super) type Entry<'a> = gimli::DebuggingInformationEntry<Bytes<'a>>;

pub(super) fn number(entry: &Entry, attribute: DwAt) -> Option<u32> {
    entry.attr(attribute)?.udata_value()?.try_into().ok()
}

/// Where an entry lies: in which file, and where in its `.debug_info`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EntryId {
    pub(super) place: Place,
    pub(super) offset: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Own,
    Supplement,
    /// The file's own `.debug_types`, where DWARF 4 keeps type units.
    Types,
    Split {
        skeleton: usize,
    },
}

impl EntryId {
    pub(super) fn own(offset: usize) -> Self {
        Self { place: Place::Own, offset }
    }
}

pub(super) struct Unit<'a> {
    pub(super) start: EntryId,
    pub(super) dwarf: &'a Dwarf<'a>,
    pub(super) parsed: gimli::Unit<Bytes<'a>>,
}

impl<'a> Unit<'a> {
    pub(super) fn reader(&self) -> UnitRef<'_, Bytes<'a>> {
        self.parsed.unit_ref(self.dwarf)
    }

    pub(super) fn entry(&self, id: EntryId) -> Option<Entry<'a>> {
        self.parsed.entry(UnitOffset(id.offset.checked_sub(self.start.offset)?)).ok()
    }

    pub(super) fn text(&self, entry: &Entry<'a>, attribute: DwAt) -> Option<Cow<'a, str>> {
        Some(self.reader().attr_string(entry.attr_value(attribute)?).ok()?.to_string_lossy())
    }

    /// The more abstract entry that describes the same function; for a call, its target.
    pub(super) fn origin(&self, entry: &Entry<'a>) -> Option<EntryId> {
        let links =
            [gimli::DW_AT_abstract_origin, gimli::DW_AT_specification, gimli::DW_AT_call_origin];
        match links.into_iter().find_map(|link| entry.attr_value(link))? {
            AttributeValue::UnitRef(offset) => {
                Some(EntryId { offset: self.start.offset.checked_add(offset.0)?, ..self.start })
            }
            AttributeValue::DebugInfoRef(offset) => {
                Some(EntryId { offset: offset.0, ..self.start })
            }
            AttributeValue::DebugInfoRefSup(offset) => {
                Some(EntryId { place: Place::Supplement, offset: offset.0 })
            }
            _ => None,
        }
    }

    /// Visits the entries below `root`, or below the unit's own, with their depth from 1, for as far
    /// as they can be read.
    pub(super) fn walk(
        &self,
        root: Option<EntryId>,
        mut visit: impl FnMut(EntryId, usize, &Abbreviation),
    ) -> Option<()> {
        let root = root.map(|root| UnitOffset(root.offset - self.start.offset));
        let mut entries = self.parsed.entries_raw(root).ok()?;
        loop {
            let (offset, depth) = (entries.next_offset().0, entries.next_depth());
            if let Some(kind) = entries.read_abbreviation().ok()? {
                if depth > 0 {
                    let id = EntryId { offset: self.start.offset + offset, ..self.start };
                    visit(id, depth as usize, kind);
                }
                entries.skip_attributes(kind.attributes()).ok()?;
            }
            if entries.next_depth() <= 0 {
                return Some(());
            }
        }
    }
}
