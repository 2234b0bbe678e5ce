//! Where a Go program keeps the pprof labels of its goroutines. Its own code says so, whatever its
//! version and however it was stripped.

use crate::source::u32_at;
use crate::{Arch, Elf, Source, go, unwind};

/// Only a program that can set labels has it.
const SETS_LABELS: &str = "runtime/pprof.runtime_setProfLabel";
/// Its first instructions fetch the goroutine from thread-local storage.
const LOADS_GOROUTINE: &str = "runtime.stackcheck";
const FIRST_WITH_LIST: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GoLabels {
    /// Of the pointer to the labels, in a goroutine.
    pub offset: u32,
    /// Whether they are a list, or a map.
    pub is_list: bool,
    /// Where the running goroutine is kept, from the thread pointer. None if only its register tells.
    pub goroutine: Option<i64>,
}

impl GoLabels {
    /// None for a program that has none.
    pub fn find(elf: &Elf, source: &impl Source) -> Option<Self> {
        let is_list = minor_version(elf, source)? >= FIRST_WITH_LIST;
        let table = go::Table::find(elf, source).ok()??;
        let [setter, loader] = table.starts_of(source, [SETS_LABELS, LOADS_GOROUTINE])?;
        // The setter touches one more field: the limit of the stack, at the goroutine's start.
        let offset = unwind::first_field(elf, source, setter?, 128..2048)?;
        let code = loader.filter(|_| elf.arch == Some(Arch::X86_64));
        let code = code.and_then(|start| elf.bytes_at(source, start, 16).ok());
        Some(Self { offset, is_list, goroutine: code.and_then(|code| thread_local_offset(&code)) })
    }
}

/// The build information has a header of 32 bytes, a length, and then `go1.24.1` or `devel go1.27-...`.
fn minor_version(elf: &Elf, source: &impl Source) -> Option<u32> {
    let section = elf.section(".go.buildinfo")?;
    let bytes = source.bytes(section.offset, section.size.min(96)).ok()?;
    let text = String::from_utf8_lossy(bytes.get(33..)?);
    text.split_once("go1.")?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}

fn thread_local_offset(code: &[u8]) -> Option<i64> {
    let at = match code {
        // mov REGISTER, fs:[OFFSET]
        [0x64, 0x48, 0x8b, _, 0x25, ..] => 5,
        // mov REGISTER, OFFSET; mov REGISTER, fs:[REGISTER]
        [0x48, 0xc7, _, _, _, _, _, 0x64, ..] => 3,
        _ => return None,
    };
    Some((u32_at(code, at)? as i32).into())
}
