//! How to get from a frame to its caller, for each address of a binary.

pub(crate) mod code;
pub(crate) mod dwarf;
pub(crate) mod entries;
mod expression;
mod infer;
mod rule;

pub use code::rule_for_return_into;
pub use expression::{Expression, Operand};
pub(crate) use infer::first_field;
pub use infer::{Callee, callee, infer_generated, infer_rule, reach, return_instructions};
pub use rule::{Cfa, FrameAddress, Others, Register, Rule, Saved, TableRule};

use self::entries::{Entries, Row};
use crate::{Elf, Source, go};

/// The indexes of a binary's unwind tables. An entry is read from the file when it is needed, so
/// a large library costs 8 bytes a function.
pub struct Tables {
    go: Option<go::Table>,
    /// Of `.eh_frame`, then of `.debug_frame`.
    pub(crate) dwarf: Vec<Entries>,
    /// Whether code without a table is analysed. A runtime's reader knows its builtins better.
    pub infers: bool,
}

impl Tables {
    /// A damaged table is left out, and its addresses then have no rule.
    pub fn load(elf: &Elf, source: &impl Source) -> Self {
        let go = go::Table::find(elf, source).ok().flatten();
        let mut dwarf = Vec::from_iter(Entries::of_eh_frame(elf, source).ok().flatten());
        if go.is_none() {
            dwarf.extend(Entries::of_debug_frame(elf, source).ok().flatten());
        }
        Self { go, dwarf, infers: true }
    }

    /// `frame` holds an address as the linker gave it.
    pub fn rule(&self, elf: &Elf, source: &impl Source, frame: FrameAddress) -> Rule {
        let Some(arch) = elf.arch else { return Rule::Missing };
        let address = frame.for_lookup();
        if let Some(rule) = self.go.as_ref().and_then(|go| go_rule(go, source, address)) {
            return rule;
        }
        if let FrameAddress::Return(to) = frame {
            let starts_function = self.dwarf.iter().any(|entries| entries.starts_at(to));
            if let Some(rule) = starts_function.then(|| code::planted(elf, source, to)).flatten() {
                return rule;
            }
        }
        let inferred = || self.infers.then(|| infer_rule(elf, source, frame)).flatten();
        // The gap between the nearest function that has an entry and this address.
        let mut gap_start = 0;
        for entries in &self.dwarf {
            match entries.rule(source, arch, address) {
                // Assemblers' macros open and close an entry, whatever the code between them does.
                Ok(Ok(Row { rule: Rule::Table(claimed), without_frame: Some(function) }))
                    if code::may_have_frame(elf, source, &function) =>
                {
                    let differs = |rule: &TableRule| {
                        (rule.cfa, rule.return_address) != (claimed.cfa, claimed.return_address)
                    };
                    return inferred().filter(differs).map_or(Rule::Table(claimed), Rule::Inferred);
                }
                Ok(Ok(row)) => return row.rule,
                Ok(Err(covered_until)) => gap_start = gap_start.max(covered_until),
                Err(_) => return Rule::Unsupported,
            }
        }
        code::special(elf, source, frame, gap_start)
            .or_else(|| inferred().map(Rule::Inferred))
            .unwrap_or_else(|| code::assumed(elf, source, frame, gap_start))
    }

    /// Where the function around `address` starts, if a table covers it.
    pub fn function_start(&self, elf: &Elf, source: &impl Source, address: u64) -> Option<u64> {
        let arch = elf.arch?;
        self.dwarf.iter().find_map(|entries| entries.start_of(source, arch, address))
    }
}

fn go_rule(go: &go::Table, source: &impl Source, address: u64) -> Option<Rule> {
    let function = go.function(source, address)?;
    if function.is_outermost {
        return Some(Rule::Outermost);
    }
    let stack_size = go.stack_size(source, &function, address)?;
    if !function.switches_stack {
        return Some(Rule::Go { stack_size });
    }
    Some(match go.name(source, &function)?.as_str() {
        // The goroutine has stopped, and what runs is the scheduler.
        "runtime.mcall" | "runtime.clone" => Rule::Outermost,
        "runtime.morestack" => Rule::GoGrowth,
        // Before Go 1.21 these have no frame, so the frame pointer skips their caller.
        _ if stack_size == 0 => Rule::FrameRecord,
        _ => Rule::GoSwitch,
    })
}
