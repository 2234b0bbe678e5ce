//! Names the frames that the walker has captured, and finds the native frame that runs each.
//!
//! One call of the evaluator runs a group of frames: the one that it was called for, and from 3.11
//! on the Python functions that those call. Each call leaves a structure on the native stack, and
//! the native frame that spans it owns the group.

use std::ops::Range;
use std::sync::Arc;

use profiler_common::recipe::{MAX_RUNTIME_FRAMES, RuntimeFrame};
use profiler_model::Language;
use profiler_model::reasons::{Cut, Unnamed};

use super::code::Objects;
use super::layout::Layout;
use crate::cache::Key;
use crate::context::{Captured, Context, Walked};
use crate::frame_list::cut_to_whole;
use crate::function::{Function, SourceFrame};
use crate::memory::Memory;
use crate::runtime::Reader;

/// A frame with this owner or a higher one runs no function, and lies on the native stack.
const OWNED_BY_EVALUATOR: u8 = 3;
/// From 3.13 on, a call of a class has such a frame between the caller and `__init__`.
const INIT_SHIM: &str = "__init__ (__init__)";

pub(super) struct PythonReader {
    layout: Option<Arc<Layout>>,
    evaluator: Range<u64>,
    bias: u64,
    types: [u64; 3],
}

/// The frames of one call of the evaluator.
struct Group {
    /// The place in the list of frames after its last.
    end: usize,
    /// An address in the evaluator's native frame, if one is known.
    on_stack: Option<u64>,
}

impl PythonReader {
    pub(super) fn new(layout: Option<Arc<Layout>>, evaluator: Range<u64>, bias: u64) -> Self {
        Self { layout, evaluator, bias, types: [0; 3] }
    }

    fn is_evaluator(&self, frame: &Walked) -> bool {
        self.evaluator.contains(&frame.address.for_lookup().wrapping_sub(self.bias))
    }

    /// Puts a frame without a name into each call of the evaluator that no trampoline names.
    fn stand_in(
        &self,
        why: Unnamed,
        native: &[Walked],
        from: usize,
        frames: &mut Vec<(usize, SourceFrame)>,
    ) {
        let has_trampoline = |at: usize| native.get(at + 1).is_some_and(|it| it.is_generated);
        let calls = (from..native.len())
            .filter(|&at| self.is_evaluator(&native[at]) && !has_trampoline(at));
        frames.extend(calls.map(|at| (at, SourceFrame::unknown(Language::Python, why))));
    }

    /// None for a frame that is the interpreter's own.
    fn name(
        &mut self,
        context: &mut Context,
        layout: &Layout,
        frame: &RuntimeFrame,
    ) -> Option<SourceFrame> {
        // From 3.14 on, the lowest bits say how the reference is counted.
        let code = frame.function & !3;
        let key = Key { process: context.process, address: code, stamp: frame.stamp };
        let function = context.cache.get::<Arc<Function>>(key).cloned().or_else(|| {
            let mut objects = Objects { layout, memory: context.memory, types: &mut self.types };
            let function = context.cache.intern(objects.function(code, frame.stamp)?);
            context.cache.put(key, function.clone(), 0);
            Some(function)
        });
        let Some(function) = function else { return Some(context.unknown(Language::Python)) };
        let offset = match layout.version.minor {
            9 => frame.position as i32,
            10 => (frame.position as i32).wrapping_mul(2),
            _ if frame.code != 0 => frame.position.wrapping_sub(frame.code) as i32,
            _ => frame.position.wrapping_sub(code).wrapping_sub(layout.code.bytecode) as i32,
        };
        // A frame that has not begun points before its first instruction.
        (function.name != INIT_SHIM)
            .then(|| SourceFrame::at(Language::Python, function, offset.max(0) as u32))
    }

    /// Adds the frames with the number 0, and returns their groups.
    fn name_groups(
        &mut self,
        context: &mut Context,
        layout: &Layout,
        Captured { anchor, frames: captured, .. }: Captured,
        frames: &mut Vec<(usize, SourceFrame)>,
    ) -> Vec<Group> {
        let minor = layout.version.minor;
        // In 3.10 and 3.11 the structures on the native stack form a list of their own.
        let mut next_on_stack = (minor == 10 || minor == 11).then_some(anchor);
        let mut groups = Vec::new();
        for frame in captured {
            let mark = frame.mark.to_ne_bytes()[layout.mark_byte as usize];
            if minor >= 12 && mark >= OWNED_BY_EVALUATOR {
                groups.push(Group { end: frames.len(), on_stack: Some(frame.address) });
                continue;
            }
            frames.extend(self.name(context, layout, frame).map(|frame| (0, frame)));
            if minor < 11 || minor == 11 && mark != 0 {
                groups.push(Group { end: frames.len(), on_stack: next_on_stack });
                let link = if minor == 10 { 8 } else { 16 };
                next_on_stack =
                    next_on_stack.and_then(|at| context.stack.word(at.wrapping_add(link)));
            }
        }
        groups
    }

    /// The calls of the evaluator among the native frames, for groups that have no address.
    fn calls(&self, native: &[Walked], groups: usize) -> Vec<usize> {
        let size = |at: usize| Some(native.get(at + 1)?.sp.wrapping_sub(native[at].sp));
        let mut calls: Vec<_> =
            (0..native.len()).filter(|&at| self.is_evaluator(&native[at])).collect();
        // Compilers move its rare paths elsewhere. There it is known by the size of its frame.
        if calls.len() < groups
            && let Some(usual) = calls.iter().rev().find_map(|&at| size(at))
        {
            let is_call = |&at: &usize| self.is_evaluator(&native[at]) || size(at) == Some(usual);
            calls = (0..native.len()).filter(is_call).collect();
        }
        // The innermost call may not have linked its frame yet.
        calls.drain(..calls.len().saturating_sub(groups));
        calls
    }

    fn assign(&self, groups: &[Group], native: &[Walked], frames: &mut [(usize, SourceFrame)]) {
        let (mut start, mut owner, mut calls) = (0, 0, None);
        for (number, group) in groups.iter().enumerate().filter(|(_, group)| group.end > 0) {
            let found = match group.on_stack {
                Some(address) => (owner..native.len()).find(|&at| match native.get(at + 1) {
                    Some(caller) => (native[at].sp..caller.sp).contains(&address),
                    None => native[at].sp <= address && self.is_evaluator(&native[at]),
                }),
                None => {
                    let calls = calls.get_or_insert_with(|| self.calls(native, groups.len()));
                    calls.get(number).copied()
                }
            };
            owner = found.unwrap_or(native.len()).max(owner);
            frames[start..group.end].iter_mut().for_each(|(at, _)| *at = owner);
            start = group.end;
        }
        // A list that was cut, or is just being linked, ends in the middle of a group.
        let next = (owner + usize::from(start > 0)..native.len())
            .find(|&at| self.is_evaluator(&native[at]));
        frames[start..].iter_mut().for_each(|(at, _)| *at = next.unwrap_or(native.len()));
    }
}

impl Reader for PythonReader {
    fn check(&mut self, memory: &dyn Memory) -> Result<Option<String>, Unnamed> {
        let layout = self.layout.as_ref().ok_or(Unnamed::UnknownVersion)?;
        memory.word(layout.root.wrapping_add(self.bias), 0).ok_or(Unnamed::MemoryForbidden)?;
        Ok(None)
    }

    fn interleave(
        &mut self,
        context: &mut Context,
        native: &[Walked],
        frames: &mut Vec<(usize, SourceFrame)>,
    ) -> Result<Option<usize>, Cut> {
        let (Some(layout), Some(mut captured)) =
            (self.layout.clone(), context.captured_for(Language::Python))
        else {
            let why =
                if self.layout.is_some() { Unnamed::NotWalked } else { Unnamed::UnknownVersion };
            self.stand_in(why, native, 0, frames);
            return Ok(None);
        };
        let end = cut_to_whole(&mut captured.frames, MAX_RUNTIME_FRAMES, |frame| (frame, &[]));
        let groups = self.name_groups(context, &layout, captured, frames);
        self.assign(&groups, native, frames);
        end?;
        let beyond = frames.last().map_or(0, |&(owner, _)| owner + 1);
        let real = start_of_greenlet(context, native, beyond).filter(|_| !frames.is_empty());
        if real.is_none() {
            // Those calls run the frames of another interpreter, or none were found at all.
            self.stand_in(Unnamed::NoThreadState, native, beyond, frames);
        }
        Ok(real)
    }
}

/// A greenlet has a list of its own. The stack above its first frames has long been overwritten.
fn start_of_greenlet(context: &Context, native: &[Walked], from: usize) -> Option<usize> {
    /// Between the outermost evaluator and the library that has called it.
    const MOST_HELPERS: usize = 12;
    let is_greenlet = |&at: &usize| {
        let binary = context.stack.binary(native[at].address.for_lookup());
        binary.is_some_and(|name| name.starts_with(b"_greenlet."))
    };
    Some((from..native.len()).take(MOST_HELPERS).find(is_greenlet)? + 1)
}
