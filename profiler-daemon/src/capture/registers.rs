//! The order in which this machine's kernel saves user registers.

use profiler_binary::Arch;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Registers {
    pub(crate) pc: u64,
    /// By DWARF number.
    pub(crate) by_number: [u64; 32],
}

pub(crate) const HOST_ARCH: Arch =
    if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

/// Places in `struct pt_regs`, in words.
pub(super) struct Layout {
    pub(super) words: u32,
    pub(super) sp: u32,
    pub(super) fp: u32,
    pub(super) pc: u32,
    pub(super) syscall: u32,
    pub(super) arguments: [u32; 3],
    /// Tells a 32-bit program.
    pub(super) mode: u32,
    /// A function's first three arguments, and its result.
    pub(super) call: [u32; 4],
    pub(super) goroutine: u32,
    /// The first of six registers that a function keeps for its caller.
    pub(super) first_kept: u32,
}

pub(super) const LAYOUT: Layout = match HOST_ARCH {
    Arch::X86_64 => Layout {
        words: 21,
        sp: 19,
        fp: 4,
        pc: 16,
        syscall: 15,
        arguments: [14, 13, 12],
        mode: 17,
        call: [14, 13, 12, 10],
        goroutine: 1,
        first_kept: 0,
    },
    Arch::Aarch64 => Layout {
        words: 34,
        sp: 31,
        fp: 29,
        pc: 32,
        syscall: 35,
        arguments: [34, 1, 2],
        mode: 33,
        call: [0, 1, 2, 0],
        goroutine: 28,
        first_kept: 19,
    },
};

/// The registers that a perf sample is asked for: all but the flags and the segments.
pub(super) const PERF_MASK: u64 = match HOST_ARCH {
    Arch::X86_64 => 0xff_01ff,
    Arch::Aarch64 => (1 << 33) - 1,
};

/// The registers, and whether they are a 32-bit program's.
pub(super) fn from_pt_regs(words: &[u64; profiler_common::REGISTER_WORDS]) -> (Registers, bool) {
    let order = [10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16];
    (by_dwarf_number(words, order), is_32_bit(words[LAYOUT.mode as usize]))
}

/// None if the sample has none.
pub(super) fn from_perf(words: &[u64]) -> Option<Registers> {
    let order = [0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8];
    (words.len() == PERF_MASK.count_ones() as usize).then(|| by_dwarf_number(words, order))
}

/// `x86_order` gives the words of rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15, and rip.
fn by_dwarf_number(words: &[u64], x86_order: [usize; 17]) -> Registers {
    let mut by_number = [0; 32];
    let pc = match HOST_ARCH {
        Arch::X86_64 => {
            let [general @ .., pc] = x86_order.map(|word| words[word]);
            by_number[..16].copy_from_slice(&general);
            pc
        }
        Arch::Aarch64 => {
            by_number.copy_from_slice(&words[..32]);
            words[32]
        }
    };
    Registers { pc, by_number }
}

pub(super) fn is_32_bit(mode: u64) -> bool {
    const USER32_CS: u8 = 0x23;
    const PSR_MODE32: u64 = 0x10;
    match HOST_ARCH {
        Arch::X86_64 => mode as u8 == USER32_CS,
        Arch::Aarch64 => mode & PSR_MODE32 != 0,
    }
}
