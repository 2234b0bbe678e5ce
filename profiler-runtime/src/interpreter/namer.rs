//! What is asked of each interpreter.

use std::ops::Range;
use std::sync::Arc;

use profiler_common::recipe::WideFrame;

use crate::cache::Key;
use crate::context::{Context, MachineFrame, Stack, Walked};
use crate::function::{Function, SourceFrame};
use crate::runtime::Unwound;

/// Names the frames of one process.
pub(crate) trait Namer: Send {
    /// `list` comes with the calls that the evaluator's symbol covers.
    fn name(&mut self, context: &mut Context, sample: &Sample, list: &mut List);

    /// For generated code that is the interpreter's own. `code` is that of its binary.
    fn unwind(&self, _: &Context, _: &MachineFrame, _code: &Range<u64>) -> Option<Unwound> {
        None
    }

    /// Whether the generated code at this address runs in the evaluator's native frame.
    fn runs_in_evaluator(&self, _: &dyn Stack, _address: u64) -> bool {
        false
    }
}

pub(crate) struct Sample<'a> {
    pub(crate) head: &'a WideFrame,
    /// Both from the innermost.
    pub(crate) frames: &'a [WideFrame],
    pub(crate) native: &'a [Walked],
    /// Whether `frames` reach the outermost.
    pub(crate) is_list_whole: bool,
}

/// The named frames of a sample, in groups. One call of the evaluator runs each group.
#[derive(Default)]
pub(crate) struct List {
    /// From the innermost, each with the number of its group.
    pub(crate) frames: Vec<(usize, SourceFrame)>,
    /// How many have been ended. The frames after them have no evaluator.
    pub(crate) groups: usize,
    /// The native frames that are calls of the evaluator, from the innermost.
    pub(crate) calls: Vec<usize>,
}

impl List {
    pub(crate) fn push(&mut self, frame: SourceFrame) {
        self.frames.push((self.groups, frame));
    }

    pub(crate) fn end_group(&mut self) {
        self.groups += 1;
    }
}

/// The function with this identity, and a word that goes with it. `read` is asked the first time.
pub(crate) fn remembered(
    context: &mut Context,
    (address, stamp): (u64, u64),
    read: impl FnOnce(&Context) -> Option<(Function, u64)>,
) -> Option<(Arc<Function>, u64)> {
    let key = Key { process: context.process, address, stamp };
    context.cache.get::<(Arc<Function>, u64)>(key).cloned().or_else(|| {
        let (function, word) = read(context)?;
        let known = (context.cache.intern(function), word);
        context.cache.put(key, known.clone(), 0);
        Some(known)
    })
}
