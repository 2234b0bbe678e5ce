//! A whole walk, from the leaf to the root.

use profiler_binary::Arch;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_common::MAX_USER_FRAMES;
use profiler_model::reasons::Cut;

use super::memory::StackReader;
use super::step::{self, Walker};
use crate::capture::{Registers, StackMemory};

/// Walks from the leaf, and succeeds if it reaches the thread's first function.
///
/// `visit` takes each frame and gives its rule, or none, taking nothing, if no code lies there.
pub(crate) fn unwind(
    arch: Arch,
    registers: &Registers,
    stack: &mut StackReader,
    mut visit: impl FnMut(FrameAddress, &mut Walker) -> Option<Rule>,
) -> Result<(), Cut> {
    let mut walker = Walker::new(arch, registers, stack);
    let mut frame = FrameAddress::Interrupted(registers.pc);
    for _ in 0..MAX_USER_FRAMES {
        let rule = visit(frame, &mut walker).ok_or(Cut::BrokenChain)?;
        match walker.caller(&rule)? {
            Some(caller) => frame = caller,
            None => return Ok(()),
        }
    }
    Err(Cut::TooDeep)
}

/// Takes the kernel's chain as it is, for as long as it points at code. Returns the last rule.
pub(crate) fn follow_chain(
    arch: Arch,
    pc: u64,
    memory: &StackMemory,
    visit: impl FnMut(FrameAddress) -> Option<Rule>,
) -> Option<Rule> {
    let callers = memory.chain.iter().map(|record| step::return_to(arch, record.return_address));
    std::iter::once(FrameAddress::Interrupted(pc))
        .chain(callers)
        .take(MAX_USER_FRAMES)
        .map_while(visit)
        .last()
}
