//! The walk of a process that has language runtimes. Their readers name the frames that they know,
//! and add those that lie apart from the machine's stack.

use std::cell::Cell;

use profiler_binary::unwind::{FrameAddress, Rule};
use profiler_model::reasons::{Cut, Guess};
use profiler_model::{Language, Step};
use profiler_runtime::{Cache, Context, MachineFrame, SourceFrame, Unwound, Walked};

use super::runtimes::SampleStack;
use super::walk::{Visitor, Walk};
use crate::capture::{HOST_ARCH, UserState};
use crate::system::clock::SECOND;
use crate::track::Mapping;

/// Once a reader has come too late, the samples of its process are urgent for this long.
const URGENT_FOR: u64 = 4 * SECOND;

#[derive(Default)]
pub(super) struct RuntimeWalker {
    cache: Cache,
    lists: Lists,
}

/// Of the sample at hand. They are kept for their room.
#[derive(Default)]
struct Lists {
    native: Vec<Walked>,
    /// By native frame, where its sites start in the stack.
    starts: Vec<usize>,
    /// The functions of one machine frame.
    functions: Vec<SourceFrame>,
    /// An interpreter's frames, each with the index of the native frame that runs it.
    listed: Vec<(usize, SourceFrame)>,
    merged: Vec<u32>,
}

struct RuntimeVisitor<'a> {
    context: Context<'a>,
    stack: &'a SampleStack<'a>,
    registers: &'a [u64; 32],
    lists: &'a mut Lists,
    /// Whether the last frame runs a function of a language.
    last_is_function: bool,
    /// How the stack ends, if a reader knows better than the unwinder.
    end: Option<Result<(), Cut>>,
}

impl RuntimeWalker {
    pub(super) fn run(&mut self, mut walk: Walk, user: &UserState) -> Result<(), Cut> {
        let (pid, time) = (walk.sample.who.pid, walk.sample.time);
        let mappings = walk.process.mappings.clone();
        let stack = &SampleStack { memory: &user.memory, mappings, wanted: Cell::new(0) };
        let context = Context {
            arch: HOST_ARCH,
            memory: &walk.process.runtimes.memory(walk.host, walk.sample.who),
            stack,
            captured: user.runtime,
            cache: &mut self.cache,
            process: walk.process.runtimes.number,
            time,
            horizon: walk.horizon,
            is_native_whole: false,
            was_late: false,
            wanted_root: None,
        };
        let (lists, registers) = (&mut self.lists, &user.registers.by_number);
        lists.native.clear();
        lists.starts.clear();
        let mut visitor =
            RuntimeVisitor { context, stack, registers, lists, last_is_function: false, end: None };
        let end = walk.run(user, &mut visitor);

        if let Some(root) = visitor.context.wanted_root {
            walk.watcher.tell(move |watcher| watcher.set_root(pid, root));
        }
        let urgent_until = &mut walk.process.runtimes.urgent_until;
        if visitor.context.was_late && *urgent_until < time + URGENT_FOR / 2 {
            *urgent_until = time + URGENT_FOR;
            walk.watcher.tell(move |watcher| watcher.set_urgent(pid, time + URGENT_FOR));
        }
        visitor.end.unwrap_or(end)
    }
}

impl Visitor for RuntimeVisitor<'_> {
    fn visit(
        &mut self,
        walk: &mut Walk,
        address: FrameAddress,
        sp: u64,
        frame_pointer: impl FnOnce() -> Option<u64>,
    ) -> Option<Rule> {
        let start = walk.stack.len();
        let is_generated = walk.is_generated(address)?;
        let host = is_generated.then(|| self.host_of(walk, address)).flatten();
        let address = host.unwrap_or(address);
        let (mut rule, mut is_builtin) = (None, false);
        if !is_generated || host.is_some() {
            let unwinding = walk.add(address)?;
            (rule, is_builtin) = (Some(unwinding.rule), unwinding.is_builtin);
        }
        let calls_function = std::mem::take(&mut self.last_is_function);
        if rule.is_none() || is_builtin {
            let registers = self.lists.native.is_empty().then_some(self.registers);
            let fp = frame_pointer();
            let frame = MachineFrame { address, sp, fp, registers, is_builtin, calls_function };
            rule = self.ask_readers(walk, &frame).or(rule);
        }
        self.lists.native.push(Walked { address, sp, is_generated });
        self.lists.starts.push(start);
        rule.or_else(|| Some(walk.add(address)?.rule))
    }

    fn finish(&mut self, walk: &mut Walk, is_whole: bool) -> u64 {
        self.context.is_native_whole = is_whole;
        let Lists { native, starts, listed, .. } = self.lists;
        for attached in &mut walk.process.runtimes.list {
            match attached.reader.interleave(&mut self.context, native, listed) {
                Ok(None) => {}
                Ok(Some(real)) => {
                    walk.stack.truncate(starts.get(real).copied().unwrap_or(usize::MAX));
                    native.truncate(real);
                    starts.truncate(real);
                    self.end = Some(Ok(()));
                }
                Err(cut) => self.end = self.end.or(Some(Err(cut))),
            }
        }
        if !listed.is_empty() {
            self.merge(walk);
        }
        self.stack.wanted.get()
    }
}

impl RuntimeVisitor<'_> {
    fn host_of(&self, walk: &Walk, generated: FrameAddress) -> Option<FrameAddress> {
        let mut readers = walk.process.runtimes.list.iter();
        let host = readers.find_map(|it| it.reader.host_of(self.stack, generated.for_lookup()));
        host.map(FrameAddress::Interrupted)
    }

    /// Adds the functions that run in the frame. None if no reader knows its code.
    fn ask_readers(&mut self, walk: &mut Walk, frame: &MachineFrame) -> Option<Rule> {
        let functions = &mut self.lists.functions;
        let binary =
            frame.is_builtin.then(|| walk.process.mappings.find(frame.address.for_lookup()));
        let owner = binary.flatten().and_then(Mapping::runtime).map(|(it, _)| it.language());
        let readers = walk.process.runtimes.list.iter_mut();
        let mut readers =
            readers.filter(|it| owner.is_none_or(|owner| owner == it.runtime.language()));
        let unwound: Unwound =
            readers.find_map(|it| it.reader.visit(&mut self.context, frame, functions))?;
        let (rule, mut step) = unwound.unwrap_or_else(|cut| {
            self.end = Some(Err(cut));
            (Rule::Missing, Step::Direct)
        });
        if step == Step::Bridged && !walk.rules.are_followed {
            step = Step::Guessed(Guess::FramePointersOnly);
        }
        // Compiled code is replaced, and processes end. Both call for a prompt collector.
        *walk.calm_since = walk.sample.time;
        self.last_is_function = functions.last().is_some_and(|last| !last.is_stub());
        for function in functions.drain(..) {
            let step = if function.is_inlined { Step::Direct } else { step };
            walk.stack.push(walk.window.source_site(function, step));
        }
        Some(rule)
    }

    /// Puts the listed frames into the stack, each on the leaf's side of its native frame.
    fn merge(&mut self, walk: &mut Walk) {
        let Lists { native, starts, listed, merged, .. } = self.lists;
        let start_of = |index: usize| starts.get(index).copied().unwrap_or(walk.stack.len());
        merged.clear();
        merged.extend_from_slice(&walk.stack[..start_of(0)]);
        let mut listed = listed.drain(..).peekable();
        let mut callee_is_evaluator = false;
        for index in 0..=native.len() {
            // With `-X perf`, a trampoline that names the same function has called the evaluator.
            let is_trampoline = std::mem::take(&mut callee_is_evaluator)
                && native.get(index).is_some_and(|frame| frame.is_generated);
            while let Some((_, frame)) = listed.next_if(|&(owner, _)| owner <= index) {
                callee_is_evaluator = frame.language == Language::Python;
                merged.push(walk.window.source_site(frame, Step::Direct));
            }
            if !is_trampoline {
                merged.extend_from_slice(&walk.stack[start_of(index)..start_of(index + 1)]);
            }
        }
        std::mem::swap(walk.stack, merged);
    }
}
