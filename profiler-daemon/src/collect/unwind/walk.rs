//! The unwinder: a pure function from a sample's registers and memory to its frames.
//!
//! Every step follows the rule that the binary gives for the frame's address. Where a function
//! has its frame set up, the words that the rule asks for are those of the kernel's chain, so the
//! walk needs no stack bytes there, and finds back to the chain by itself after bridging a gap.

mod budget;
mod memory;
mod step;
#[cfg(test)]
mod tests;

use profiler_binary::Arch;
use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_common::MAX_USER_FRAMES;
use profiler_model::quality::Cut;

pub(crate) use self::budget::Budget;
pub(crate) use self::memory::{Copied, StackMemory, StackReader};
use self::step::Walker;

/// Walks from the leaf, and succeeds if it reaches the thread's first function.
///
/// `visit` takes each frame and gives its rule, or none, taking nothing, if no code lies there.
pub(crate) fn unwind(
    arch: Arch,
    registers: &Registers,
    stack: &mut StackReader,
    mut visit: impl FnMut(FrameAddress) -> Option<Rule>,
) -> Result<(), Cut> {
    let mut walker = Walker::new(arch, registers, stack);
    let mut frame = FrameAddress::Interrupted(registers.pc);
    for _ in 0..MAX_USER_FRAMES {
        match walker.caller(&visit(frame).ok_or(Cut::BrokenChain)?)? {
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
