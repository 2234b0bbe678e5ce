//! How to get from a frame to its caller, for each address of a binary.

pub(crate) mod code;
pub(crate) mod dwarf;
pub(crate) mod entries;
mod rule;

pub use code::rule_for_return_into;
pub use rule::{Cfa, FrameAddress, Register, Rule, Saved, TableRule};

use self::entries::Entries;
use crate::{Elf, Source, go};

/// The indexes of a binary's unwind tables. An entry is read from the file when it is needed, so
/// a large library costs 8 bytes a function.
pub struct Tables {
    go: Option<go::Table>,
    /// Of `.eh_frame`, then of `.debug_frame`.
    pub(crate) dwarf: Vec<Entries>,
}

impl Tables {
    /// A damaged table is left out, and its addresses then have no rule.
    pub fn load(elf: &Elf, source: &impl Source) -> Self {
        let go = go::Table::find(elf, source).ok().flatten();
        let mut dwarf = Vec::from_iter(Entries::of_eh_frame(elf, source).ok().flatten());
        if go.is_none() {
            dwarf.extend(Entries::of_debug_frame(elf, source).ok().flatten());
        }
        Self { go, dwarf }
    }

    /// `frame` holds an address as the linker gave it.
    pub fn rule(&self, elf: &Elf, source: &impl Source, frame: FrameAddress) -> Rule {
        let Some(arch) = elf.arch else { return Rule::Missing };
        let address = frame.for_lookup();
        if let Some(rule) = self.go.as_ref().and_then(|go| go_rule(go, source, address)) {
            return rule;
        }
        // The gap between the nearest function that has an entry and this address.
        let mut gap_start = 0;
        for entries in &self.dwarf {
            match entries.rule(source, arch, address) {
                Ok(Ok(rule)) => return rule,
                Ok(Err(covered_until)) => gap_start = gap_start.max(covered_until),
                Err(_) => return Rule::Unsupported,
            }
        }
        code::rule(elf, source, frame, gap_start)
    }

    /// The offset in the file at which the function around `address` starts, if a table covers it.
    pub fn function_offset(&self, elf: &Elf, source: &impl Source, address: u64) -> Option<u64> {
        let arch = elf.arch?;
        let start =
            self.dwarf.iter().find_map(|entries| entries.start_of(source, arch, address))?;
        Some(elf.offsets_from(start)?.start)
    }
}

fn go_rule(go: &go::Table, source: &impl Source, address: u64) -> Option<Rule> {
    let function = go.function(source, address)?;
    if function.is_outermost {
        return Some(Rule::Outermost);
    }
    Some(match (go.stack_size(source, &function, address)?, function.switches_stack) {
        (stack_size, false) => Rule::Go { stack_size },
        // `mcall`, `morestack` and their like start afresh on the thread's own stack.
        (0, true) => Rule::Outermost,
        (_, true) => Rule::FrameRecord,
    })
}
