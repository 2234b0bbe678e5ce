//! Finds an allocator's functions in a binary, and where they can be probed.

use std::fs::File;

use foldhash::HashMap;
use profiler_binary::{Arch, Elf, SymbolTable, unwind};
use profiler_common::heap::signature::{
    CALLOC, FREE, FREE_WITH_HEADER, MALLOC, MEMALIGN, NEW, POSIX_MEMALIGN, REALLOC,
};

use crate::capture::Sites;
use crate::system::files::TargetFile;
use crate::track::Binary;

/// Of the C library, jemalloc (alone and in Rust), tcmalloc and mimalloc.
const PREFIXES: [&str; 5] = ["je_", "_rjem_", "tc_", "mi_", ""];
/// A library's symbol table of more is not read. Its exports still are.
const LARGEST_TABLE: u64 = 16 << 20;

pub(super) struct Allocator {
    pub(super) file: File,
    pub(super) is_glibc: bool,
    pub(super) calls: Sites,
    pub(super) frees: Sites,
    /// The functions whose return address may be replaced, and the return instructions of the others.
    pub(super) returns: (Sites, Sites),
    /// Those of all functions, for a process in which no return address may be replaced.
    pub(super) return_instructions: Sites,
}

impl Allocator {
    /// None for a file on a file system that may stall: the kernel reads it to set a probe.
    pub(super) fn find(binary: &Binary) -> Option<Self> {
        let (elf, open) = (binary.elf.as_ref().ok()?, binary.open_file()?);
        let TargetFile::Local(file) = &open.file else { return None };
        // The loader's own `malloc` is a stand-in for its first moments.
        if binary.file_name().starts_with(b"ld-linux") {
            return None;
        }
        let functions = functions(elf, file);
        let has = |wanted| functions.values().any(|&signature| signature == wanted);
        // An `operator new` alone calls `malloc`.
        if !(has(FREE) && (has(MALLOC) || has(REALLOC))) {
            return None;
        }
        let (calls, frees, returns, return_instructions) = Default::default();
        let file = file.try_clone().ok()?;
        let is_glibc = elf.exports(&file, "gnu_get_libc_version");
        let mut allocator = Self { file, is_glibc, calls, frees, returns, return_instructions };
        for (address, signature) in functions {
            let signature =
                if is_glibc && signature == FREE { FREE_WITH_HEADER } else { signature };
            allocator.add(elf, address, signature);
        }
        Some(allocator)
    }

    fn add(&mut self, elf: &Elf, address: u64, signature: u8) -> Option<()> {
        let start = elf.offset_of(address)?;
        if matches!(signature, FREE | FREE_WITH_HEADER) {
            self.frees.add(start + cheaper_start(elf, &self.file, address), signature);
            return None;
        }
        if signature == REALLOC {
            self.frees.add(start, REALLOC);
        }
        self.calls.add(start, signature);
        // An exception finds no way past a replaced return address, and would end the program.
        if signature != NEW {
            self.returns.0.add(start, signature);
        }
        for address in unwind::return_instructions(elf, &self.file, address) {
            let offset = elf.offset_of(address)?;
            self.return_instructions.add(offset, signature);
            if signature == NEW {
                self.returns.1.add(offset, signature);
            }
        }
        Some(())
    }
}

/// The signatures of its allocator's functions, by address.
fn functions(elf: &Elf, file: &File) -> HashMap<u64, u8> {
    let is_worth = |name: &&str| {
        elf.section(name).is_some_and(|it| elf.is_program || it.size <= LARGEST_TABLE)
    };
    let mut found = HashMap::default();
    for section in [".dynsym", ".symtab"].into_iter().filter(is_worth) {
        for symbol in SymbolTable::read(elf, file, section).unwrap_or_default().functions() {
            let Some(signature) = str::from_utf8(symbol.name).ok().and_then(signature_of) else {
                continue;
            };
            // A function that is also `operator new` may throw.
            let known = found.entry(symbol.address).or_insert(signature);
            *known = signature.max(*known);
        }
    }
    found
}

pub(crate) fn is_allocator(function: &str) -> bool {
    signature_of(function).is_some()
}

fn signature_of(symbol: &str) -> Option<u8> {
    // GCC splits the cold parts of a function off, under its name and a suffix.
    if symbol.contains('.') {
        return None;
    }
    // The global operators of C++, but for those that take a place.
    match symbol.get(..5) {
        Some("_Znwm" | "_Znam") => return (!symbol[5..].starts_with('P')).then_some(NEW),
        Some("_ZdlP" | "_ZdaP") => return (!symbol.contains("S_")).then_some(FREE),
        _ => {}
    }
    Some(match PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix))? {
        "malloc" | "valloc" | "mallocx" => MALLOC,
        "calloc" => CALLOC,
        "realloc" | "rallocx" => REALLOC,
        "memalign" | "aligned_alloc" => MEMALIGN,
        "posix_memalign" => POSIX_MEMALIGN,
        "free" | "free_sized" | "dallocx" | "sdallocx" => FREE,
        _ => match symbol.strip_prefix("mi_")? {
            "zalloc" | "malloc_aligned" | "zalloc_aligned" => MALLOC,
            "realloc_aligned" => REALLOC,
            _ => return None,
        },
    })
}

/// The kernel emulates a branch, but must step over most other instructions, at four times the cost.
/// `free` mostly begins by testing its argument, and so can be probed at the branch that follows.
fn cheaper_start(elf: &Elf, file: &File, address: u64) -> u64 {
    const ENDBR: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
    const TEST_ARGUMENT: [u8; 3] = [0x48, 0x85, 0xff];
    let code = elf.bytes_at(file, address, 16).unwrap_or_default();
    match code.strip_prefix(&ENDBR).unwrap_or(&code).strip_prefix(&TEST_ARGUMENT) {
        Some(branch @ ([0x74 | 0x75, ..] | [0x0f, 0x84 | 0x85, ..]))
            if elf.arch == Some(Arch::X86_64) =>
        {
            (code.len() - branch.len()) as u64
        }
        _ => 0,
    }
}
