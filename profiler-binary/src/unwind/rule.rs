//! The vocabulary of unwinding: addresses, registers and rules.

use super::expression::Expression;
use crate::Arch;

/// The address of a frame's code, with what it takes to look it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameAddress {
    /// The instruction that a tick or a signal interrupted.
    Interrupted(u64),
    /// The instruction after a call. When the callee never returns, that is another function's.
    Return(u64),
}

impl FrameAddress {
    /// An address inside the instruction that the frame is executing.
    pub fn for_lookup(self) -> u64 {
        match self {
            Self::Interrupted(address) => address,
            Self::Return(address) => address.wrapping_sub(1),
        }
    }

    /// Where execution goes on.
    pub fn resumes_at(self) -> u64 {
        let (Self::Interrupted(address) | Self::Return(address)) = self;
        address
    }

    /// The same kind of frame, with `for_lookup` translated to another address space.
    pub fn moved_to(self, for_lookup: u64) -> Self {
        match self {
            Self::Interrupted(_) => Self::Interrupted(for_lookup),
            Self::Return(_) => Self::Return(for_lookup.wrapping_add(1)),
        }
    }
}

/// By its DWARF number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register(pub u8);

impl Arch {
    pub const fn stack_pointer(self) -> Register {
        Register(if matches!(self, Self::X86_64) { 7 } else { 31 })
    }

    pub const fn frame_pointer(self) -> Register {
        Register(if matches!(self, Self::X86_64) { 6 } else { 29 })
    }

    /// A bit for each register that a function must leave as it found it, but for the two above.
    pub(crate) const fn callee_saved(self) -> u32 {
        if matches!(self, Self::X86_64) { 1 << 3 | 0xf << 12 } else { 0x3ff << 19 }
    }

    /// What a call pushes.
    pub(crate) const fn call_bytes(self) -> i32 {
        if matches!(self, Self::X86_64) { 8 } else { 0 }
    }

    /// On x86-64 this is `rip`; on aarch64, the link register.
    pub const fn return_address(self) -> Register {
        Register(if matches!(self, Self::X86_64) { 16 } else { 30 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Table(TableRule),
    /// From the function's own instructions. What it finds must follow a call that can lead here.
    Inferred(TableRule),
    /// No table says so, but the frame pointer points at the caller's and the return address.
    FrameRecord,
    /// A Go function that has moved the stack pointer so far since its entry.
    Go {
        stack_size: u32,
    },
    /// A Go function that may have moved to another stack. Its frame record lies on the old one.
    GoSwitch,
    /// Go's `morestack`, which leaves no trace of the goroutine on the stack that it moves to.
    GoGrowth,
    /// The return from a signal handler: the interrupted registers lie on the stack.
    Signal,
    /// The first function of a thread.
    Outermost,
    /// No call, but `makecontext` or its like, has put this return address under a fiber's stack.
    FiberEntry,
    /// Neither a table nor a frame pointer.
    Missing,
    Unsupported,
}

/// Where a caller's registers are, as a row of an unwind table says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableRule {
    pub cfa: Cfa,
    pub return_address: Saved,
    pub frame_pointer: Saved,
    pub others: Others,
}

/// The canonical frame address, which is the caller's stack pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cfa {
    Offset(Register, i32),
    /// The word at register + offset, plus a constant: for functions that realign their stack.
    Stored(Register, i32, i32),
    Expression(Expression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Saved {
    Unchanged,
    AtCfa(i32),
    AtRegister(Register, i32),
    InRegister(Register),
    Lost,
}

/// Where a function keeps its caller's other registers. Assembly has its frame address in any.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Others {
    /// A bit for each register that may have changed.
    pub changed: u32,
    /// Those of them that lie in the frame.
    pub saved: u32,
    /// Their places, in the order of their numbers: in words from the frame address.
    slots: [i16; 10],
}

impl Others {
    pub const UNCHANGED: Self = Self { changed: 0, saved: 0, slots: [0; 10] };
    pub const LOST: Self = Self { changed: u32::MAX, ..Self::UNCHANGED };

    /// `saved` is asked about each general register but the frame pointer and the return address.
    pub fn collect(arch: Arch, mut saved: impl FnMut(Register) -> Saved) -> Self {
        let mut others = Self::UNCHANGED;
        let registers = (0..if arch == Arch::X86_64 { 16 } else { 29 }).map(Register);
        for register in registers.filter(|&register| register != arch.frame_pointer()) {
            let slot = match saved(register) {
                Saved::Unchanged => continue,
                Saved::AtCfa(offset) if offset % 8 == 0 => i16::try_from(offset / 8).ok(),
                _ => None,
            };
            others.changed |= 1 << register.0;
            let free = others.slots.get_mut(others.saved.count_ones() as usize);
            if let Some((free, slot)) = free.zip(slot) {
                *free = slot;
                others.saved |= 1 << register.0;
            }
        }
        others
    }

    /// Each saved register, with its offset from the frame address.
    #[inline]
    pub fn slots(&self) -> impl Iterator<Item = (Register, i32)> {
        let mut left = self.saved;
        self.slots.iter().map_while(move |&slot| {
            let number = (left != 0).then(|| left.trailing_zeros())?;
            left &= left - 1;
            Some((Register(number as u8), 8 * i32::from(slot)))
        })
    }
}

impl Rule {
    /// A function that has pushed `bytes` since its entry, and saved nothing that matters.
    pub const fn frameless(arch: Arch, bytes: i32) -> Self {
        let return_address = match arch {
            Arch::X86_64 => Saved::AtCfa(-8),
            Arch::Aarch64 => Saved::Unchanged,
        };
        Self::Table(TableRule {
            cfa: Cfa::Offset(arch.stack_pointer(), bytes + arch.call_bytes()),
            return_address,
            frame_pointer: Saved::Unchanged,
            others: Others::UNCHANGED,
        })
    }

    /// Whether a walk by frame pointers alone finds this frame's caller.
    pub fn has_frame_record(self, arch: Arch) -> bool {
        match (self, arch) {
            (Self::Table(rule) | Self::Inferred(rule), Arch::X86_64) => {
                matches!(rule.cfa, Cfa::Offset(base, 16) | Cfa::Stored(base, ..) if base == arch.frame_pointer())
            }
            (Self::Table(rule) | Self::Inferred(rule), Arch::Aarch64) => {
                matches!((rule.frame_pointer, rule.return_address), (Saved::AtCfa(fp), Saved::AtCfa(lr)) if lr.checked_sub(fp) == Some(8))
            }
            (Self::Go { stack_size }, _) => stack_size > 0,
            (rule, _) => matches!(rule, Self::FrameRecord | Self::GoSwitch),
        }
    }
}
