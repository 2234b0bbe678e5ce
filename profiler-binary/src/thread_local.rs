//! How an exported thread-local variable is found from the thread pointer.

use object::LittleEndian;
use object::elf::{self, FileHeader64, ProgramHeader64, Rela64};

use crate::elf::read_array;
use crate::{Arch, Elf, Source, SymbolTable};

/// On aarch64, a program's storage follows this many bytes of the C library's.
const CONTROL_BLOCK: u64 = 16;

/// By the access model. All but the first have the address of words that the loader fills in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadLocal {
    LocalExec { from_thread_pointer: i64 },
    InitialExec { slot: u64 },
    Descriptor { slot: u64 },
    GeneralDynamic { slot: u64, in_module: u64 },
}

impl ThreadLocal {
    /// None if the file does not define it, or is a library that never uses it.
    pub fn find(elf: &Elf, source: &impl Source, name: &str) -> Option<Self> {
        if !elf.exports(source, name) {
            return None;
        }
        let symbols = SymbolTable::read(elf, source, ".dynsym").ok()?;
        let (arch, in_module) = (elf.arch?, symbols.named(name)?.address);
        let by_relocation = |relocation: &Rela64<LittleEndian>| {
            let (slot, symbol) =
                (relocation.r_offset.get(LittleEndian), relocation.r_sym(LittleEndian, false));
            // A library that binds to its own symbols names none.
            let is_named = symbols.get(symbol as usize)?.name == name.as_bytes();
            let is_meant = is_named
                || symbol == 0 && relocation.r_addend.get(LittleEndian) as u64 == in_module;
            match (arch, relocation.r_type(LittleEndian, false)) {
                (Arch::X86_64, elf::R_X86_64_TPOFF64)
                | (Arch::Aarch64, elf::R_AARCH64_TLS_TPREL) => {
                    is_meant.then_some(Self::InitialExec { slot })
                }
                (Arch::X86_64, elf::R_X86_64_TLSDESC) | (Arch::Aarch64, elf::R_AARCH64_TLSDESC) => {
                    is_meant.then_some(Self::Descriptor { slot })
                }
                (Arch::X86_64, elf::R_X86_64_DTPMOD64)
                | (Arch::Aarch64, elf::R_AARCH64_TLS_DTPMOD) => {
                    (is_named || symbol == 0).then_some(Self::GeneralDynamic { slot, in_module })
                }
                _ => None,
            }
        };
        if elf.is_program {
            let start = program_storage(arch, source)?;
            return Some(Self::LocalExec {
                from_thread_pointer: start.wrapping_add_unsigned(in_module),
            });
        }
        let tables = [".rela.plt", ".rela.dyn"].into_iter().filter_map(|name| elf.section(name));
        let mut relocations = tables.filter_map(|table| table.relocations(source).ok()).flatten();
        relocations.find_map(|relocation| by_relocation(&relocation))
    }
}

/// Where a program's own storage starts, from the thread pointer.
fn program_storage(arch: Arch, source: &impl Source) -> Option<i64> {
    let end = LittleEndian;
    let file = *read_array::<FileHeader64<LittleEndian>>(source, 0, 1).ok()?.first()?;
    let headers: Vec<ProgramHeader64<LittleEndian>> =
        read_array(source, file.e_phoff.get(end), file.e_phnum.get(end).into()).ok()?;
    let segment = headers.iter().find(|header| header.p_type.get(end) == elf::PT_TLS)?;
    let (address, size) = (segment.p_vaddr.get(end), segment.p_memsz.get(end));
    let padding = |before: u64| before & (segment.p_align.get(end).max(1) - 1);
    Some(match arch {
        Arch::X86_64 => {
            size.wrapping_add(padding(address.wrapping_add(size).wrapping_neg())).wrapping_neg()
        }
        Arch::Aarch64 => CONTROL_BLOCK.wrapping_add(padding(address.wrapping_sub(CONTROL_BLOCK))),
    } as i64)
}
