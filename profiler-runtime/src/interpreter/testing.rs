//! Runs a recipe and its namer on made-up memory.

use std::sync::Arc;

use profiler_binary::Arch;
use profiler_binary::unwind::FrameAddress;
use profiler_common::recipe::{
    BUFFER_WORDS, Buffer, MAX_LOAD_BYTES, RuntimeFrame, WideFrame, word, word_of,
};
use profiler_model::Language;

use super::{Interpreter, Layout};
use crate::testing::Garbage;
use crate::{Cache, Captured, Context, Memory, Runtime, Stack, Walked};

const EVALUATOR: u64 = 0x4000;

/// What the walker sends for the frame at this address.
pub(crate) fn capture(layout: &dyn Layout, memory: &dyn Memory, address: u64) -> WideFrame {
    let ((recipe, _), mut buffer): (_, Buffer) = (layout.recipe(), [0; _]);
    for load in &recipe.loads {
        assert!(
            load.bytes <= MAX_LOAD_BYTES && (load.to + load.bytes / 8) as usize <= BUFFER_WORDS
        );
    }
    buffer[word::FRAME as usize] = address;
    memory.repeat_loads(recipe, word::FRAME, &mut buffer);
    let [function, position, code, mark] =
        [recipe.function, recipe.position, recipe.code, recipe.mark].map(|it| word_of(&buffer, it));
    let frame =
        RuntimeFrame { address, function, position, code, mark, stamp: recipe.stamp(&buffer) };
    WideFrame { frame, extra: recipe.extra.map(|it| word_of(&buffer, it)) }
}

/// The frames after the head, as `name:line` or as the reason why there is no name.
pub(crate) fn names<M: Memory + Stack>(
    layout: Arc<dyn Layout>,
    memory: &M,
    frames: &[WideFrame],
) -> Vec<String> {
    names_at(EVALUATOR, layout, memory, frames)
}

/// The same, for a thread whose one native frame is at `pc`.
pub(crate) fn names_at<M: Memory + Stack>(
    pc: u64,
    layout: Arc<dyn Layout>,
    memory: &M,
    frames: &[WideFrame],
) -> Vec<String> {
    let (language, layout) = (Language::Jit, Some(layout));
    let (code, evaluator) = (EVALUATOR..2 * EVALUATOR, EVALUATOR..EVALUATOR + 1);
    let interpreter = Interpreter { name: String::new(), language, code, evaluator, layout };
    let frames = bytemuck::cast_slice(frames);
    let mut context = Context {
        captured: Some(Captured { runtime: language as u32, anchor: 0, frames }),
        arch: Arch::X86_64,
        cache: &mut Cache::default(),
        is_native_whole: true,
        memory,
        stack: memory,
        horizon: 1,
        process: 1,
        time: 1,
        wanted_root: None,
        was_late: false,
    };
    let call = Walked { address: FrameAddress::Interrupted(pc), sp: 0, is_generated: false };
    let mut found = Vec::new();
    let _ = Arc::new(interpreter).reader(0).interleave(&mut context, &[call], &mut found);
    let shown = found.iter().map(|(_, frame)| match &frame.function {
        Ok(function) => format!("{}:{}", function.name, frame.line),
        Err(reason) => format!("{reason:?}"),
    });
    shown.collect()
}

/// Frames that are captured from one heap of garbage get no name from another, and reading that
/// very heap comes to an end.
pub(crate) fn check_garbage(layout: Arc<dyn Layout>, then: Vec<u64>, now: Vec<u64>) {
    let (then, now) = (Garbage::new(then), Garbage::new(now));
    let frames: Vec<_> = (0..40).map(|at| capture(&*layout, &then, 0x10_0000 + 8 * at)).collect();
    names(layout.clone(), &then, &frames);
    assert!(then.reads.get() < 1_000_000, "{}", then.reads.get());
    let mut frames = frames;
    for wide in &mut frames {
        // Two heaps of a few words may well have some of the same.
        wide.frame.stamp ^= 1;
        wide.extra[4] ^= 1;
    }
    let found = names(layout, &now, &frames);
    assert!(found.iter().all(|name| name == "CodeGone"), "{found:?}");
}
