//! Rules for code that no table covers, from the few instruction sequences that leave no doubt.

use std::ops::Range;

use super::infer;
use super::rule::{FrameAddress, Rule};
use crate::source::u32_at;
use crate::{Arch, Elf, Source};

/// The entry code of musl and of the dynamic linker has no table, and is shorter than this.
const ENTRY_CODE_BYTES: u64 = 96;
/// How far back a prologue is looked for. V8's bytecode handlers share one far before them.
const PROLOGUE_REACH: u64 = 1 << 20;
const LONGEST_SEARCHED: u64 = 16 << 10;

/// For a return address that follows no call: whoever set up the stack has put it there.
pub(super) fn planted(elf: &Elf, source: &impl Source, address: u64) -> Option<Rule> {
    if is_signal_return(elf, source, address) {
        return Some(Rule::Signal);
    }
    // Most often a call that never returns has ended the function before. That needs no decoder.
    let is_after_direct_call = elf.arch == Some(Arch::X86_64)
        && elf.bytes_at(source, address.wrapping_sub(5), 1).is_ok_and(|it| it == [0xe8]);
    (!is_after_direct_call && !infer::follows_call(elf, source, address))
        .then_some(Rule::FiberEntry)
}

/// For code that is no ordinary function. `gap_start` is where the last table entry ends.
pub(super) fn special(
    elf: &Elf,
    source: &impl Source,
    frame: FrameAddress,
    gap_start: u64,
) -> Option<Rule> {
    let (arch, address) = (elf.arch?, frame.resumes_at());
    let next = elf.bytes_at(source, address, 16).unwrap_or_default();
    let is_stub = elf.stub_table(frame.for_lookup()).is_some();
    match (arch, frame, &next[..]) {
        _ if is_signal_return(elf, source, address) => Some(Rule::Signal),
        _ if is_entry_code(elf, frame, gap_start) => Some(Rule::Outermost),
        // lld and mold write no tables for their stubs. Only lazy binding pushes, once, and jumps on.
        (Arch::X86_64, _, [0xe9, ..]) if is_stub => Some(Rule::frameless(arch, 8)),
        _ if is_stub => Some(Rule::frameless(arch, 0)),
        // glibc's `clone` just after its system call, in either thread
        (
            Arch::X86_64,
            FrameAddress::Interrupted(_),
            [0x48, 0x85, 0xc0, 0x7c, _, 0x74, 0x01, 0xc3, ..],
        ) => Some(Rule::frameless(arch, 0)),
        // Boost's fibers return to `_exit(0)`.
        (Arch::X86_64, FrameAddress::Return(_), [0x48, 0x31, 0xff, 0xe8, ..])
        | (Arch::Aarch64, FrameAddress::Return(_), [0, 0, 0x80, 0xd2, _, _, _, 0x94..=0x97, ..]) => {
            planted(elf, source, address)
        }
        (_, FrameAddress::Return(_), _) if infer::ends_thread(elf, source, address) => {
            Some(Rule::Outermost)
        }
        _ => None,
    }
}

/// The last resort, for a function whose instructions do not tell its frame.
pub(crate) fn assumed(
    elf: &Elf,
    source: &impl Source,
    frame: FrameAddress,
    gap_start: u64,
) -> Rule {
    const MOV_X29_SP: u32 = 0x9100_03fd;
    let Some(arch) = elf.arch else { return Rule::Missing };
    let prologues: &[&[u8]] = match arch {
        // mov %rsp, %rbp
        Arch::X86_64 => &[&[0x48, 0x89, 0xe5], &[0x48, 0x8b, 0xec]],
        Arch::Aarch64 => &[&MOV_X29_SP.to_le_bytes()],
    };
    let next = match frame {
        FrameAddress::Interrupted(address) => elf.bytes_at(source, address, 4).unwrap_or_default(),
        FrameAddress::Return(_) => Vec::new(),
    };
    match (arch, &next[..]) {
        // ret; endbr64; push %rbp, if the frame pointer is set next
        (
            Arch::X86_64,
            [0xc3, ..] | [0xf3, 0x0f, 0x1e, 0xfa] | [0x55, 0x48, 0x89 | 0x8b, 0xe5 | 0xec],
        )
        | (Arch::Aarch64, [0xc0, 0x03, 0x5f, 0xd6]) => Rule::frameless(arch, 0),
        (Arch::X86_64, next) if prologues.iter().any(|it| next.starts_with(it)) => {
            Rule::frameless(arch, 8)
        }
        _ => assume_frame_record(elf, source, frame, gap_start, prologues),
    }
}

/// False for nearly every compiled leaf, so that most programs never need the decoder and its tables.
pub(super) fn may_have_frame(elf: &Elf, source: &impl Source, function: &Range<u64>) -> bool {
    let len = function.end.saturating_sub(function.start).min(LONGEST_SEARCHED);
    let code = elf.bytes_at(source, function.start, len).unwrap_or_default();
    // sub or and with %rsp; a pop or `leave` before a return, or before `vzeroupper`
    let is_telling = |bytes: &[u8]| {
        matches!(
            bytes,
            [0x48, 0x81 | 0x83, 0xec | 0xe4]
                | [0x5b | 0x5d, 0xc5, 0xf8]
                | [_, 0x58..=0x5f | 0xc9, 0xc3]
        )
    };
    elf.arch != Some(Arch::X86_64) || code.windows(3).any(is_telling)
}

fn is_signal_return(elf: &Elf, source: &impl Source, address: u64) -> bool {
    const MOV_X8_SIGRETURN: u32 = 0xd280_1168;
    let next = elf.bytes_at(source, address, 9).unwrap_or_default();
    match elf.arch {
        // mov $SYS_rt_sigreturn, %rax; syscall
        Some(Arch::X86_64) => next == [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05],
        _ => u32_at(&next, 0) == Some(MOV_X8_SIGRETURN),
    }
}

/// The rule for generated code that does nothing after its call but drop its frame and return,
/// as Python's perf trampolines do. `code` is what lies at the return address.
pub fn rule_for_return_into(arch: Arch, code: &[u8]) -> Option<Rule> {
    match (arch, code) {
        // add $n, %rsp; ret
        (Arch::X86_64, &[0x48, 0x83, 0xc4, bytes @ 0..0x80, 0xc3, ..]) => {
            Some(Rule::frameless(arch, bytes.into()))
        }
        // pop %rbp; ret
        (Arch::X86_64, &[0x5d, 0xc3, ..]) => Some(Rule::FrameRecord),
        _ => None,
    }
}

fn is_entry_code(elf: &Elf, frame: FrameAddress, gap_start: u64) -> bool {
    let from_entry = frame.for_lookup().checked_sub(elf.entry);
    elf.entry != 0
        && gap_start <= elf.entry
        && from_entry.is_some_and(|bytes| bytes < ENTRY_CODE_BYTES)
}

/// Code that never sets the frame pointer leaves an ancestor's in place. Following that one would
/// drop frames without a sign, so the stack is cut instead.
fn assume_frame_record(
    elf: &Elf,
    source: &impl Source,
    frame: FrameAddress,
    gap_start: u64,
    prologues: &[&[u8]],
) -> Rule {
    let address = frame.for_lookup();
    let floor = gap_start.max(elf.section(".text").map_or(0, |text| text.address)).min(address);
    let sets_frame_pointer = |reach: u64| {
        let start = floor.max(address.saturating_sub(reach));
        let code = elf.bytes_at(source, start, address - start).unwrap_or_default();
        prologues.iter().any(|prologue| memchr::memmem::find(&code, prologue).is_some())
    };
    if sets_frame_pointer(4096) || sets_frame_pointer(PROLOGUE_REACH) {
        Rule::FrameRecord
    } else {
        Rule::Missing
    }
}
