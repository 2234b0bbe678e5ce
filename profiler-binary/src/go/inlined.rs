//! The calls that Go has inlined, from the trees with which its runtime prints tracebacks.

use std::ops::RangeInclusive;

use object::LittleEndian;

use super::table::{Function, Table};
use crate::source::{u32_at, u64_at};
use crate::{Elf, Source};

/// The words of the runtime's `moduledata` among which is `gofunc`, the address of the trees. It
/// moves whenever Go adds a field, so each is tried.
const GOFUNC_WORDS: RangeInclusive<u64> = 38..=48;
/// How many trees must make sense at such an address, and among how many functions they are sought.
const CHECKED_TREES: usize = 16;
const MOST_CHECKED_FUNCTIONS: usize = 2000;
/// Only a damaged tree, whose calls lie in each other, is deeper.
const MOST_NESTED: usize = 256;

/// A function, or a call that is inlined into the frame before it.
#[derive(Debug, PartialEq, Eq)]
pub struct SourceFrame {
    pub function: String,
    /// 0 when not known, as before Go 1.20.
    pub start_line: u32,
    /// Empty for the C code that Go's linker has taken in.
    pub file: String,
    pub line: u32,
}

/// Without a base, it knows of no inlined calls.
#[derive(Clone, Copy, Default)]
pub struct InlineTrees {
    base: Option<u64>,
}

struct Call {
    name: u32,
    start_line: u32,
    /// An instruction that has the line of the call, from the start of the function.
    site: u32,
}

impl InlineTrees {
    pub fn find(table: &Table, elf: &Elf, source: &impl Source) -> Self {
        let Some(module) = module_address(table, elf, source) else { return Self::default() };
        let checked: Vec<_> = (0..MOST_CHECKED_FUNCTIONS)
            .map_while(|number| table.function_by_number(source, number))
            .filter_map(|function| Some((table.inlining(source, &function)?.1, function.size)))
            .take(CHECKED_TREES)
            .collect();
        let makes_sense = |trees: &Self| {
            let first_name = |&(tree, size): &(u32, u32)| {
                let call = trees.call(table, elf, source, tree, 0)?;
                (call.site < size && table.is_name_at(source, call.name)).then_some(call.name)
            };
            // Zeros would pass for calls of the first function.
            let names: Option<Vec<_>> = checked.iter().map(first_name).collect();
            names.is_some_and(|names| names.iter().any(|&name| name != 0))
        };
        let at = |word: u64| Self { base: elf.pointer_at(source, module.wrapping_add(8 * word)) };
        GOFUNC_WORDS.map(at).find(makes_sense).unwrap_or_default()
    }

    pub fn are_found(self) -> bool {
        self.base.is_some()
    }

    /// The function at an address and those inlined there, outermost first.
    pub fn frames(
        self,
        table: &Table,
        elf: &Elf,
        source: &impl Source,
        address: u64,
    ) -> Option<Vec<SourceFrame>> {
        let function = table.function(source, address)?;
        let frame = |name, start_line, at| {
            let (file, line) = table.file_and_line(source, &function, at).unwrap_or_default();
            Some(SourceFrame { function: table.name_at(source, name)?, start_line, file, line })
        };
        let mut inlining = table.inlining(source, &function);
        let Function { start, name, mut start_line, .. } = function;
        if inlining.take_if(|_| !self.are_found()).is_some() {
            // The line may be that of an inlined call, so a compiler must not count from the start.
            start_line = 0;
        }
        let (mut frames, mut at) = (Vec::new(), address);
        while let Some((indexes, tree)) = inlining
            && let Some(index) = table.value(source, &function, indexes, at)
        {
            let call = self.call(table, elf, source, tree, index);
            let call = call.filter(|it| it.site < function.size && frames.len() < MOST_NESTED)?;
            frames.push(frame(call.name, call.start_line, at)?);
            at = start.checked_add(call.site.into())?;
        }
        frames.push(frame(name, start_line, at)?);
        frames.reverse();
        Some(frames)
    }

    fn call(
        self,
        table: &Table,
        elf: &Elf,
        source: &impl Source,
        tree: u32,
        index: u32,
    ) -> Option<Call> {
        let (length, name_at) = if table.has_start_lines { (16, 4) } else { (20, 12) };
        let address = self.base?.checked_add(u64::from(tree) + length * u64::from(index))?;
        let entry = elf.bytes_at(source, address, length).ok()?;
        Some(Call {
            name: u32_at(&entry, name_at)?,
            site: u32_at(&entry, name_at + 4)?,
            start_line: if table.has_start_lines { u32_at(&entry, 12)? } else { 0 },
        })
    }
}

/// Before Go 1.26, `moduledata` has no section. It starts with pointers to the table and its names.
fn module_address(table: &Table, elf: &Elf, source: &impl Source) -> Option<u64> {
    if let Some(own) = elf.section(".go.module") {
        return Some(own.address);
    }
    let (header, names) = (elf.address_of(table.header)?, elf.address_of(table.names)?);
    let is_module = |at: &u64| elf.pointer_at(source, at.wrapping_add(8)) == Some(names);
    let section = elf.section(".noptrdata")?;
    let data = section.read(source).ok()?;
    let in_place = (0..data.len())
        .step_by(8)
        .find(|&at| u64_at(&data, at) == Some(header) && u64_at(&data, at + 8) == Some(names));
    in_place.map(|at| section.address.wrapping_add(at as u64)).or_else(|| {
        let relocations = elf.section(".rela.dyn")?.relocations(source).ok()?;
        let to_header =
            relocations.iter().filter(|it| it.r_addend.get(LittleEndian) as u64 == header);
        // The linker makes two or three such pointers.
        to_header.map(|it| it.r_offset.get(LittleEndian)).take(8).find(is_module)
    })
}
