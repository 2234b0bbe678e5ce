//! Steps over the native frame of compiled Ruby.
//!
//! Compiled methods jump to each other and keep their frames in the interpreter's array. All that
//! lies on the machine's stack is what their entry has saved.

use std::ops::Range;

use profiler_binary::Arch;
use profiler_binary::unwind::{Cfa, Others, Rule, Saved, TableRule};
use profiler_model::Step;
use profiler_model::reasons::Guess;

use crate::context::{Context, MachineFrame};
use crate::runtime::Unwound;

/// On x86-64 the entry pushes three registers, and sets up no frame pointer.
const SAVED_BYTES: i32 = 24;
/// Around a call it may push the registers that are in use.
const MOST_BYTES: i32 = 256;

/// None unless Ruby's own `code` has called the frame.
pub(super) fn unwind(
    context: &Context,
    frame: &MachineFrame,
    code: &Range<u64>,
) -> Option<Unwound> {
    let is_caller = |slot: u64| context.stack.word(slot).is_some_and(|it| code.contains(&it));
    if context.arch == Arch::Aarch64 {
        return is_caller(frame.fp?.checked_add(8)?)
            .then_some(Ok((Rule::FrameRecord, Step::Direct)));
    }
    let slot = |bytes: i32| frame.sp.wrapping_add(bytes as u64);
    let mut places = [SAVED_BYTES].into_iter().chain((0..MOST_BYTES).step_by(8));
    let bytes = places.find(|&bytes| is_caller(slot(bytes)))?;
    // ZJIT has frame pointers, and so has YJIT with `--yjit-perf`.
    if frame.fp == Some(slot(bytes - 8)) {
        return Some(Ok((Rule::FrameRecord, Step::Direct)));
    }
    let rule = Rule::Inferred(TableRule {
        cfa: Cfa::Offset(context.arch.stack_pointer(), bytes + 8),
        return_address: Saved::AtCfa(-8),
        frame_pointer: Saved::Unchanged,
        others: Others::LOST,
    });
    let is_usual = bytes == SAVED_BYTES;
    Some(Ok((rule, if is_usual { Step::Bridged } else { Step::Guessed(Guess::StackSearched) })))
}
