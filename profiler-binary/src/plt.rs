//! Names the stubs through which a binary calls other binaries. They have no symbols.

use std::collections::HashMap;

use object::LittleEndian;
use object::elf::Rela64;

use crate::source::u32_at;
use crate::{Arch, Elf, Result, Section, Source, SymbolTable};

/// The targets of a binary's stubs.
pub struct Stubs {
    symbols: SymbolTable,
    /// By the address of the slot that a stub jumps through.
    slots: HashMap<u64, Rela64<LittleEndian>>,
}

impl Elf {
    /// The table of stubs that holds `address`.
    pub fn stub_table(&self, address: u64) -> Option<&Section> {
        let tables = [".plt", ".plt.sec", ".plt.got", ".iplt"]
            .into_iter()
            .filter_map(|name| self.section(name));
        tables.into_iter().find(|table| table.contains(address))
    }
}

impl Stubs {
    pub fn read(elf: &Elf, source: &impl Source) -> Result<Self> {
        let (mut slots, got) = (HashMap::new(), elf.section(".got"));
        for name in [".rela.plt", ".rela.dyn"] {
            let Some(table) = elf.section(name) else { continue };
            // `.rela.dyn` is mostly about pointers in data.
            let named = table.relocations(source)?.into_iter().filter(|it| {
                name == ".rela.plt"
                    || got.is_some_and(|got| got.contains(it.r_offset.get(LittleEndian)))
            });
            slots.extend(
                named.map(|relocation| (relocation.r_offset.get(LittleEndian), relocation)),
            );
        }
        Ok(Self { symbols: SymbolTable::read(elf, source, ".dynsym")?, slots })
    }

    /// The symbol that the stub at `address` calls.
    pub fn target(&self, elf: &Elf, source: &impl Source, address: u64) -> Option<&[u8]> {
        let table = elf.stub_table(address)?;
        let decode = if elf.arch? == Arch::X86_64 { slot_on_x86_64 } else { slot_on_aarch64 };
        // Stubs take 8 or 16 bytes, or 24 with branch protection.
        let slot = [8, 16, 24].into_iter().find_map(|size| {
            let start = address - (address - table.address) % size;
            decode(start, &elf.bytes_at(source, start, size).ok()?)
        })?;
        let relocation = self.slots.get(&slot)?;
        let symbol = match relocation.r_sym(LittleEndian, false) {
            0 => self.symbols.resolved_by(relocation.r_addend.get(LittleEndian) as u64),
            index => self.symbols.get(index as usize),
        };
        Some(symbol?.name)
    }

    /// The function that the stub calls, if the binary has it itself.
    pub(crate) fn own_target(&self, elf: &Elf, source: &impl Source, address: u64) -> Option<u64> {
        let name = self.target(elf, source, address)?;
        Some(self.symbols.functions().find(|function| function.name == name)?.address)
    }
}

/// Finds `jmp *slot(%rip)`.
fn slot_on_x86_64(start: u64, code: &[u8]) -> Option<u64> {
    let jump = memchr::memmem::find(code, &[0xff, 0x25])?;
    let distance = u32_at(code, jump + 2)? as i32;
    Some(start.wrapping_add(jump as u64 + 6).wrapping_add_signed(distance.into()))
}

/// Finds `adrp x16, page; ldr x17, [x16, offset]`.
fn slot_on_aarch64(start: u64, code: &[u8]) -> Option<u64> {
    let at = (0..code.len())
        .step_by(4)
        .find(|&at| u32_at(code, at).is_some_and(|op| op & 0x9f00_001f == 0x9000_0010))?;
    let (adrp, load) = (u32_at(code, at)?, u32_at(code, at + 4)?);
    let pages = (((adrp >> 5 & 0x7_ffff) << 2 | adrp >> 29 & 3) as i32) << 11 >> 11;
    let page = (start.wrapping_add(at as u64) & !0xfff).wrapping_add_signed(i64::from(pages) << 12);
    page.checked_add(u64::from(load >> 10 & 0xfff) * 8)
        .filter(|_| load & 0xffc0_03ff == 0xf940_0211)
}
