//! Names methods, blocks and C methods.

use std::ops::Range;
use std::sync::Arc;

use profiler_common::recipe::{WideFrame, word_of};
use profiler_model::Language;

use super::classes::Classes;
use super::layout::{RubyLayout, flags};
use super::objects::Objects;
use super::{lines, yjit};
use crate::context::{Context, MachineFrame, Walked};
use crate::function::{Function, LONGEST_NAME, SourceFrame};
use crate::interpreter::{List, Namer, Sample, moved, remembered};
use crate::loads::half_of;
use crate::runtime::Unwound;

/// After a vain search for the table of symbols, in nanoseconds. Ruby makes it as it starts.
const SEARCH_PAUSE: u64 = 20_000_000;
/// The evaluator has no call that is farther than this from any other.
const EVALUATOR_BYTES: u64 = 4096;

pub(super) struct RubyNamer {
    layout: Arc<RubyLayout>,
    bias: u64,
    /// Where the pointer to the table of symbols lies, or when to search for it next.
    symbols: Result<u64, u64>,
    /// For an evaluator without a symbol: an address in it, and the size of its frame.
    evaluator: Option<(u64, u64)>,
}

impl RubyNamer {
    pub(super) fn new(layout: Arc<RubyLayout>, bias: u64) -> Self {
        Self { layout, bias, symbols: Err(0), evaluator: None }
    }

    fn symbols(&mut self, context: &Context) -> Option<u64> {
        if self.symbols.is_err_and(|next| context.time >= next) {
            let objects = Objects { at: &self.layout.offsets, memory: context.memory, symbols: 0 };
            let found = objects.find_symbols(moved(&self.layout.data, self.bias));
            self.symbols = found.ok_or(context.time.saturating_add(SEARCH_PAUSE));
        }
        self.symbols.ok()
    }

    /// With the address of its bytecode.
    fn read(&mut self, context: &Context, wide: &WideFrame) -> Option<(Function, u64)> {
        let (symbols, memory) = (self.symbols(context)?, context.memory);
        let RubyLayout { offsets: at, recipe, words, machine, .. } = &*self.layout;
        let buffer = memory.confirm(recipe, recipe.function, wide)?;
        let (objects, word) = (Objects { at, memory, symbols }, |word| word_of(&buffer, word));
        let classes = Classes { objects, machine: machine.wrapping_add(self.bias) };
        let class = match word(words.owner) {
            0 => String::new(),
            owner => classes.prefix(owner)?,
        };
        let function = if wide.frame.mark & flags::NO_BYTECODE != 0 {
            Function::builtin(&(class + &objects.name_of(word(words.id))?))
        } else {
            let name = class + &objects.string(word(words.label), LONGEST_NAME)?;
            // If the path that the file was loaded by is not its real one, this is a pair of both.
            let paths = word(words.path);
            let mut paths =
                [1, 0].into_iter().filter_map(|at| objects.element(paths, at)).chain([paths]);
            let path = paths.find_map(|path| objects.path(path))?;
            let first_line = half_of(word(words.first_line), at.body_first_line) as i32;
            let first_line = (first_line >> at.first_line_is_tagged).max(0) as u32;
            let length = half_of(word(words.length), at.body_length).into();
            let lines = lines::read(memory, at, wide.frame.function, length).unwrap_or_default();
            // With YJIT, some C methods are replaced by such ones in Ruby.
            match path.starts_with("<internal:") && !path.contains('/') {
                true => Function::builtin(&name),
                false => Function::in_file(&name, path, first_line, lines),
            }
        };
        // Had anything been freed or moved meanwhile, the strings could be any others.
        memory.confirm(recipe, recipe.function, wide)?;
        Some((function, word(words.code)))
    }

    fn frame(&mut self, context: &mut Context, wide: &WideFrame) -> SourceFrame {
        let identity = (wide.frame.function, wide.frame.stamp);
        let Some((function, code)) = remembered(context, identity, |it| self.read(it, wide)) else {
            return context.unknown(Language::Ruby);
        };
        // The pc has passed the instruction that runs. YJIT leaves that of an earlier frame in a new one.
        match u32::try_from(wide.frame.position.wrapping_sub(code) / 8) {
            Ok(next) => SourceFrame::at(Language::Ruby, function, next.saturating_sub(1)),
            Err(_) => SourceFrame::new(Language::Ruby, function, 0),
        }
    }

    /// From 3.3 on, a stripped Ruby has no symbol for its evaluator. That puts a jump buffer on the
    /// stack, as few other functions do, and is called once for each group.
    fn find_calls(&mut self, sample: &Sample, groups: usize, is_whole: bool) -> Vec<usize> {
        let frames = || sample.native.windows(2);
        let traits = |frame: &[Walked]| {
            (frame[0].address.for_lookup(), frame[1].sp.wrapping_sub(frame[0].sp))
        };
        let calls_of = |evaluator: Option<(u64, u64)>| -> Vec<usize> {
            let is_like = |(address, size): (u64, u64)| {
                evaluator.is_some_and(|it| it.1 == size && it.0.abs_diff(address) < EVALUATOR_BYTES)
            };
            frames().enumerate().filter(|(_, it)| is_like(traits(it))).map(|(at, _)| at).collect()
        };
        let known = calls_of(self.evaluator);
        if known.len() == groups || !is_whole {
            return known;
        }
        let buffer = sample.head.frame.position;
        let holder =
            frames().find(|frame| (frame[0].sp..frame[1].sp).contains(&buffer)).map(traits);
        let found = calls_of(holder);
        if found.len() != groups {
            return known;
        }
        self.evaluator = holder.or(self.evaluator);
        found
    }
}

impl Namer for RubyNamer {
    fn name(&mut self, context: &mut Context, sample: &Sample, list: &mut List) {
        for wide in sample.frames {
            let (mark, kind) = (wide.frame.mark, wide.frame.mark & flags::KIND);
            let has_bytecode = mark & flags::NO_BYTECODE == 0 && kind != flags::DUMMY;
            if has_bytecode || kind == flags::C_METHOD {
                list.push(self.frame(context, wide));
            }
            if has_bytecode && mark & flags::ENTRY != 0 {
                list.end_group();
            }
        }
        if list.calls.is_empty() && list.groups > 0 {
            let is_whole = sample.is_list_whole && context.is_native_whole;
            list.calls = self.find_calls(sample, list.groups, is_whole);
        }
    }

    fn unwind(
        &self,
        context: &Context,
        frame: &MachineFrame,
        code: &Range<u64>,
    ) -> Option<Unwound> {
        yjit::unwind(context, frame, code)
    }
}
