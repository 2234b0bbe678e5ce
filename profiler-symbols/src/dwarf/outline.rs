//! What one pass over a unit tells: where its functions lie, and what is declared in what.

use gimli::{
    DW_TAG_class_type, DW_TAG_namespace, DW_TAG_structure_type, DW_TAG_subprogram,
    DW_TAG_union_type, DwTag,
};

use super::entry::{EntryId, Unit};
use super::ranges::{self, Ranges};
use crate::pages;
use crate::scratch::{Scratch, Stored};

const SCOPES: [DwTag; 5] = [
    DW_TAG_subprogram,
    DW_TAG_namespace,
    DW_TAG_class_type,
    DW_TAG_structure_type,
    DW_TAG_union_type,
];

pub(super) struct Outline {
    /// Each with the offset of its entry.
    pub(super) functions: Ranges,
    pub(super) is_from_clang: bool,
    /// The offsets of each scope that lies in another, in order, and of that other.
    parents: Stored<[usize; 2]>,
}

impl Outline {
    pub(super) fn read(unit: &Unit, first_instruction: u64, scratch: &Scratch) -> Self {
        let (mut functions, mut parents) = (Vec::new(), Vec::new());
        // The scopes around the current entry, each with its depth.
        let mut around = Vec::<(usize, usize)>::new();
        unit.walk(None, |id, depth, kind| {
            while around.pop_if(|(outer, _)| *outer >= depth).is_some() {}
            if !SCOPES.contains(&kind.tag()) {
                return;
            }
            parents.extend(around.last().map(|&(_, parent)| [id.offset, parent]));
            around.push((depth, id.offset));
            let mut names = kind.attributes().iter().map(|attribute| attribute.name());
            if kind.tag() == DW_TAG_subprogram
                && names.any(|name| name == gimli::DW_AT_low_pc || name == gimli::DW_AT_ranges)
                && let Some(entry) = unit.entry(id)
            {
                let ranges = ranges::collect(unit.reader().die_ranges(&entry));
                functions.extend(ranges.map(|range| (range, id.offset)));
                pages::limit();
            }
        });
        let root = unit.parsed.entry(unit.parsed.header.root_offset()).ok();
        let producer = root.and_then(|root| unit.text(&root, gimli::DW_AT_producer));
        // rustc calls itself `clang LLVM (rustc version ...)`.
        let is_from_clang =
            producer.is_some_and(|it| it.contains("clang") && !it.contains("rustc"));
        let functions = Ranges::new(functions, first_instruction, scratch);
        Self { functions, is_from_clang, parents: scratch.store(parents) }
    }

    /// The scopes around an entry, innermost first.
    pub(super) fn scopes(&self, entry: EntryId) -> impl Iterator<Item = EntryId> {
        let parent = |entry: &EntryId| {
            let at = self.parents.binary_search_by_key(&entry.offset, |pair| pair[0]).ok()?;
            Some(EntryId { offset: self.parents[at][1], ..*entry })
        };
        std::iter::successors(parent(&entry), parent)
    }
}
