//! Names subs, sort blocks, files and the code of `eval`.
//!
//! A context has the statement that made it. So the line and the file of a frame come from the
//! context of the next inner one, or from the head.

use std::sync::Arc;

use profiler_common::recipe::WideFrame;
use profiler_model::Language;

use super::layout::{CONTEXT_TYPE, PerlLayout};
use super::subs::{self, ANONYMOUS};
use crate::context::Context;
use crate::function::{Function, LONGEST_PATH, Lines, SourceFrame};
use crate::interpreter::{List, Namer, Sample, digest_of, moved, remembered, shortened};
use crate::loads::half_of;
use crate::memory::Memory;

/// The bits of an op's word that tell its type.
const OP_TYPE: u64 = 0x1ff;
/// `eval` may call the evaluator again, with no more than so many native frames between the two.
const FRAMES_OF_EVAL: usize = 2;

pub(super) struct PerlNamer {
    pub(super) layout: Arc<PerlLayout>,
    pub(super) bias: u64,
}

#[derive(Clone, Copy)]
enum Code<'a> {
    Sub(&'a WideFrame),
    Sort,
    /// The top level of a file, or of a string that is evaluated.
    File,
}

fn statement(wide: &WideFrame) -> u64 {
    wide.extra[3]
}

impl PerlNamer {
    /// None for a loop or a block, also that of `eval`.
    fn code<'a>(&self, wide: &'a WideFrame) -> Option<Code<'a>> {
        let (at, mark) = (&self.layout.offsets, wide.frame.mark);
        match mark & CONTEXT_TYPE {
            kind if kind == at.sub_type => Some(Code::Sub(wide)),
            kind if kind == at.sort_type => Some(Code::Sort),
            kind if kind == at.eval_type && mark & at.eval_block_flag == 0 => Some(Code::File),
            _ => None,
        }
    }

    fn read(&self, memory: &dyn Memory, code: Code, place: &WideFrame) -> Option<Function> {
        let (at, [.., digest, _]) = (&self.layout.offsets, place.extra);
        let path = place.frame.code.checked_add(self.layout.file_text)?;
        let path = memory.c_bytes(path, 4 * LONGEST_PATH).filter(|it| digest_of(it) == digest)?;
        let file = shortened(&path, LONGEST_PATH);
        let sub = match code {
            Code::Sub(sub) => sub,
            Code::Sort => return Some(Function::in_file("<sort>", file, 0, Lines::default())),
            Code::File => return Some(Function::in_file("<main>", file, 0, Lines::default())),
        };
        let (mut name, [_, first, ..]) = (subs::name(memory, &self.layout, sub)?, sub.extra);
        let is_statement = first & OP_TYPE == at.statement_type;
        let start_line = if is_statement { half_of(first, at.statement_line) } else { 0 };
        // As Perl's debugger tells them apart.
        if name.ends_with(ANONYMOUS) {
            name += &format!("[{}:{start_line}]", file.rsplit('/').next()?);
        }
        Some(Function { name, file, start_line, ..Function::default() })
    }

    /// `place` has the statement that the frame is at.
    fn frame(&self, context: &mut Context, code: Code, place: &WideFrame) -> SourceFrame {
        let (at, [.., digest, file_start]) = (&self.layout.offsets, place.extra);
        // Each string that is evaluated has a number of its own, and is gone right after.
        let is_string =
            matches!(code, Code::File) && file_start.to_ne_bytes().starts_with(b"(eval ");
        let identity = match code {
            _ if is_string => (0, 0),
            Code::Sub(sub) => (digest, sub.frame.stamp),
            Code::Sort => (digest, 1),
            Code::File => (digest, 2),
        };
        let read = |context: &Context| match is_string {
            true => Some((Function { name: "<eval>".to_owned(), ..Function::default() }, 0)),
            false => Some((self.read(context.memory, code, place)?, 0)),
        };
        let line = half_of(place.frame.position, at.statement_line);
        match remembered(context, identity, read) {
            Some((function, _)) => SourceFrame::new(Language::Perl, function, line),
            None => context.unknown(Language::Perl),
        }
    }

    /// The main program has no context. Another thread, or a program that embeds Perl, has none.
    fn add_main(&self, context: &mut Context, sample: &Sample, place: &WideFrame, list: &mut List) {
        let [is_compiled, is_run] = self.layout.phases.each_ref().map(|phase| {
            let phase = moved(phase, self.bias);
            sample.native.iter().any(|frame| phase.contains(&frame.address.for_lookup()))
        });
        let is_running = is_run || !context.is_native_whole;
        if (is_running || is_compiled) && place.frame.code != 0 {
            list.push(self.frame(context, Code::File, place));
        }
        if is_running {
            list.end_group();
        }
    }
}

impl Namer for PerlNamer {
    fn name(&mut self, context: &mut Context, sample: &Sample, list: &mut List) {
        let at = &self.layout.offsets;
        let (mut place, mut innermost_repeats) = (sample.head, None);
        for wide in sample.frames {
            let Some(code) = self.code(wide) else { continue };
            let is_repeated = match code {
                Code::Sub(_) => wide.frame.mark & at.multicall_flag != 0,
                Code::Sort => true,
                Code::File => false,
            };
            let is_innermost = innermost_repeats.is_none();
            innermost_repeats.get_or_insert(is_repeated);
            // Before its first statement and after its last, the caller's is the current one.
            let is_idle = is_innermost && !is_repeated && statement(place) == statement(wide);
            let mut is_begin = false;
            if !is_idle {
                let frame = self.frame(context, code, place);
                is_begin = frame.function.as_ref().is_ok_and(|it| it.name.ends_with("::BEGIN"));
                list.push(frame);
            }
            let [_, _, return_to, ..] = wide.extra;
            if is_repeated || return_to == 0 {
                list.end_group();
            }
            // The compiler has one statement for all files, which is in the innermost. So the file
            // that has a `BEGIN` block is at that block's own line.
            if !is_begin {
                place = wide;
            }
        }
        if sample.is_list_whole {
            self.add_main(context, sample, place, list);
        }
        if !(sample.is_list_whole && context.is_native_whole) {
            return;
        }
        while list.calls.len() > list.groups
            && let Some(inner) =
                list.calls.windows(2).position(|it| it[1] - it[0] <= FRAMES_OF_EVAL + 1)
        {
            list.calls.remove(inner);
        }
        // A sort block keeps its context between the comparisons, which is the time of `sort` itself.
        if list.calls.len() < list.groups
            && innermost_repeats == Some(true)
            && !list.frames.is_empty()
        {
            list.frames.remove(0);
        }
    }
}
