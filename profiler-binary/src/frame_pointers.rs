//! How many of a binary's functions keep a frame pointer.

use crate::source::u32_at;
use crate::unwind::{Cfa, FrameAddress, Rule, Tables, code};
use crate::{Arch, Elf, Result, Source, SymbolTable, go};

/// Counts the functions that have a frame. Compilers give small leaves none, whatever they are told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Survey {
    pub kept: usize,
    pub omitted: usize,
    /// Whether `main` omits its frame pointer. It shows the flags of the program's own code where
    /// a runtime that was built with frame pointers outnumbers it, as Rust's does.
    pub main_omits: bool,
}

impl Survey {
    pub fn of(elf: &Elf, source: &impl Source) -> Result<Self> {
        let mut survey = Self::default();
        let Some(arch) = elf.arch else { return Ok(survey) };
        if let Some(go) = go::Table::find(elf, source)? {
            // Go has no flag to omit them. What C it links in is outside the user's hands.
            return Ok(Self { kept: go.function_count(), ..survey });
        }
        let symbols = SymbolTable::read(elf, source, ".symtab")?;
        let main =
            symbols.functions().find(|symbol| symbol.name == b"main").map(|symbol| symbol.address);
        let main = main.or_else(|| main_as_entry_code_loads_it(elf, source));
        let mut count = |function, keeps: bool| {
            *if keeps { &mut survey.kept } else { &mut survey.omitted } += 1;
            survey.main_omits |= !keeps && Some(function) == main;
        };
        let tables = Tables::load(elf, source);
        let mut covered = 0;
        for entries in &tables.dwarf {
            for function in
                entries.functions().filter(|&function| elf.stub_table(function).is_none())
            {
                // Hand-written assembly has a few entries that break the standard.
                let Ok(Some(rules)) = entries.with_entry(source, arch, function, |it| it.rules())
                else {
                    continue;
                };
                covered += usize::from(!rules.contains(&Rule::Outermost));
                if rules.iter().any(|&rule| has_frame(arch, rule))
                    && !rules.contains(&Rule::Outermost)
                {
                    count(function, rules.iter().any(|rule| rule.has_frame_record(arch)));
                }
            }
        }
        if covered == 0 {
            // Then only the code can tell. Short functions are mostly leaves.
            for function in symbols.functions().filter(|function| function.size > 48) {
                let body = FrameAddress::Return(function.address.saturating_add(function.size));
                count(
                    function.address,
                    code::assumed(elf, source, body, function.address) == Rule::FrameRecord,
                );
            }
        }
        Ok(survey)
    }

    /// A few functions of assembly or start-up code do not count.
    pub fn omits_frame_pointers(&self) -> bool {
        self.main_omits || (self.omitted > self.kept.min(2) && self.omitted * 19 > self.kept)
    }
}

/// For stripped programs: on x86-64, `lea main(%rip), %rdi` comes just before the first call.
fn main_as_entry_code_loads_it(elf: &Elf, source: &impl Source) -> Option<u64> {
    let code = elf
        .bytes_at(source, elf.entry, 48)
        .ok()
        .filter(|_| elf.is_program && elf.arch == Some(Arch::X86_64))?;
    let at = memchr::memmem::find(&code, &[0x48, 0x8d, 0x3d])?;
    Some(
        elf.entry
            .wrapping_add(at as u64 + 7)
            .wrapping_add_signed((u32_at(&code, at + 3)? as i32).into()),
    )
}

fn has_frame(arch: Arch, rule: Rule) -> bool {
    let at_entry = Cfa::Offset(arch.stack_pointer(), if arch == Arch::X86_64 { 8 } else { 0 });
    matches!(rule, Rule::Table(rule) if rule.cfa != at_entry)
}
