//! The calls of one function: those that are inlined, and the targets of the others.

use std::ops::Range;

use foldhash::HashMap;
use gimli::AttributeValue;

use super::entry::{EntryId, Unit, number};
use super::lines::Position;
use super::ranges;

const DW_AT_GNU_DISCRIMINATOR: gimli::DwAt = gimli::DwAt(0x2136);

#[derive(Clone, Copy)]
pub(super) struct Call {
    pub(super) entry: EntryId,
    /// Where it is made.
    pub(super) site: Option<Position>,
    /// Within how many other calls it lies.
    nesting: usize,
}

pub(super) struct Calls {
    /// Each comes after the call that it lies in.
    inlined: Vec<(Range<u64>, Call)>,
    /// By return address.
    targets: HashMap<u64, EntryId>,
}

impl Calls {
    pub(super) fn read(unit: &Unit, function: EntryId, wants_targets: bool) -> Self {
        let mut targets = HashMap::default();
        // The depths of the calls around the current entry, and of a function that is defined here.
        let (mut calls, mut around, mut nested) = (Vec::new(), Vec::new(), None);
        unit.walk(Some(function), |id, depth, kind| {
            while around.pop_if(|outer| *outer >= depth).is_some() {}
            nested.take_if(|outer| *outer >= depth);
            if kind.tag() == gimli::DW_TAG_subprogram {
                nested.get_or_insert(depth);
            }
            if wants_targets
                && [gimli::DW_TAG_call_site, gimli::DW_TAG_GNU_call_site].contains(&kind.tag())
            {
                targets.extend(target(unit, id));
            }
            if kind.tag() == gimli::DW_TAG_inlined_subroutine
                && nested.is_none()
                && let Some(entry) = unit.entry(id)
            {
                let [line, discriminator] = [gimli::DW_AT_call_line, DW_AT_GNU_DISCRIMINATOR]
                    .map(|attribute| number(&entry, attribute).unwrap_or(0));
                let site = match entry.attr_value(gimli::DW_AT_call_file) {
                    Some(AttributeValue::FileIndex(file)) => {
                        Some(Position { file: file as u32, line, discriminator })
                    }
                    _ => None,
                };
                let call = Call { entry: id, site, nesting: around.len() };
                calls
                    .extend(ranges::collect(unit.reader().die_ranges(&entry)).map(|it| (it, call)));
                around.push(depth);
            }
        });
        Self { inlined: calls, targets }
    }

    pub(super) fn target_before(&self, return_address: u64) -> Option<EntryId> {
        self.targets.get(&return_address).copied()
    }

    /// Outermost first.
    pub(super) fn at(&self, address: u64) -> Vec<Call> {
        let mut chain = Vec::new();
        for (range, call) in &self.inlined {
            if call.nesting == chain.len() && range.contains(&address) {
                chain.push(*call);
            }
        }
        chain
    }
}

fn target(unit: &Unit, call_site: EntryId) -> Option<(u64, EntryId)> {
    let entry = unit.entry(call_site)?;
    let after =
        entry.attr_value(gimli::DW_AT_call_return_pc).or(entry.attr_value(gimli::DW_AT_low_pc));
    Some((unit.reader().attr_address(after?).ok()??, unit.origin(&entry)?))
}
