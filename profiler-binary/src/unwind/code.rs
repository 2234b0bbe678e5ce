//! Rules for code that no table covers, from the few instruction sequences that leave no doubt.

use super::{FrameAddress, Rule};
use crate::source::u32_at;
use crate::{Arch, Elf, Source};

/// The entry code of musl and of the dynamic linker has no table, and is shorter than this.
const ENTRY_CODE_BYTES: u64 = 96;
/// How far back a prologue is looked for. V8's bytecode handlers share one far before them.
const PROLOGUE_REACH: u64 = 1 << 20;

/// `gap_start` is where the last function with a table entry ends.
pub(crate) fn rule(elf: &Elf, source: &impl Source, frame: FrameAddress, gap_start: u64) -> Rule {
    match elf.arch {
        Some(Arch::X86_64) => rule_on_x86_64(elf, source, frame, gap_start),
        Some(Arch::Aarch64) => rule_on_aarch64(elf, source, frame, gap_start),
        None => Rule::Missing,
    }
}

fn rule_on_x86_64(elf: &Elf, source: &impl Source, frame: FrameAddress, gap_start: u64) -> Rule {
    let frameless = |pushed| Rule::frameless(Arch::X86_64, pushed);
    let next = elf.bytes_at(source, frame.resumes_at(), 9).unwrap_or_default();
    let interrupted = matches!(frame, FrameAddress::Interrupted(_));
    match next[..] {
        // mov $SYS_rt_sigreturn, %rax; syscall
        [0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05] => Rule::Signal,
        _ if is_entry_code(elf, frame, gap_start) => Rule::Outermost,
        // lld and mold write no tables for their stubs. Only lazy binding pushes, once, and jumps on.
        [0xe9, ..] if elf.stub_table(frame.for_lookup()).is_some() => frameless(8),
        _ if elf.stub_table(frame.for_lookup()).is_some() => frameless(0),
        // ret; push %rbp; endbr64; and glibc's `clone` just after its system call
        [0xc3, ..]
        | [0x55, ..]
        | [0xf3, 0x0f, 0x1e, 0xfa, ..]
        | [0x48, 0x85, 0xc0, 0x7c, _, 0x74, 0x01, 0xc3, ..]
            if interrupted =>
        {
            frameless(0)
        }
        // mov %rsp, %rbp
        [0x48, 0x89, 0xe5, ..] | [0x48, 0x8b, 0xec, ..] if interrupted => frameless(8),
        _ => assume_frame_record(
            elf,
            source,
            frame,
            gap_start,
            &[&[0x48, 0x89, 0xe5], &[0x48, 0x8b, 0xec]],
        ),
    }
}

fn rule_on_aarch64(elf: &Elf, source: &impl Source, frame: FrameAddress, gap_start: u64) -> Rule {
    const RET: u32 = 0xd65f_03c0;
    const MOV_X8_SIGRETURN: u32 = 0xd280_1168;
    const MOV_X29_SP: u32 = 0x9100_03fd;
    let next = elf.bytes_at(source, frame.resumes_at(), 4).unwrap_or_default();
    match (u32_at(&next, 0), frame) {
        (Some(MOV_X8_SIGRETURN), _) => Rule::Signal,
        _ if is_entry_code(elf, frame, gap_start) => Rule::Outermost,
        _ if elf.stub_table(frame.for_lookup()).is_some() => Rule::frameless(Arch::Aarch64, 0),
        (Some(RET), FrameAddress::Interrupted(_)) => Rule::frameless(Arch::Aarch64, 0),
        _ => assume_frame_record(elf, source, frame, gap_start, &[&MOV_X29_SP.to_le_bytes()]),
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
