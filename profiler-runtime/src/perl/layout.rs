//! Where each version of Perl keeps what is read of it, and the recipe that follows from that.

use std::ops::Range;

use profiler_common::recipe::{Arrays, Bits, LocalSearch, Recipe, start, word};
use profiler_model::Language;

use crate::interpreter::{Column, offsets};
use crate::loads::Loads;

offsets! {
    state_statement state_stack state_true_text stack_contexts stack_top stack_outer
    context_size context_statement context_return context_sub
    sort_type sub_type eval_type eval_block_flag multicall_flag
    statement_line statement_file statement_type
    sub_stash sub_start sub_glob sub_flags named_flag glob_name
    hash_type has_names_flag hash_last_bucket hash_names names_count
}

/// The bits of a context's first word that tell its type.
pub(super) const CONTEXT_TYPE: u64 = 0xf;
/// Where the text of a hash key starts, after its hash and its length.
pub(super) const KEY_TEXT: u64 = 8;

/// Where the interpreter's variables lie. The addresses are the linker's.
#[derive(Clone, Copy)]
pub(super) enum State {
    /// In a structure for each thread, which is known by pointing to the text of `true`.
    PerThread {
        true_text: u64,
    },
    Global {
        stack: u64,
        statement: u64,
    },
}

pub(super) struct PerlLayout {
    pub(super) offsets: Offsets,
    pub(super) recipe: Recipe,
    pub(super) root: u64,
    /// From what a frame has for its file to the path.
    pub(super) file_text: u64,
    /// The functions that compile the main program and run it.
    pub(super) phases: [Range<u64>; 2],
}

impl PerlLayout {
    /// A context is sent with the line and the file of the statement that made it, and the head
    /// with those of the current one. A closure is soon freed, so a sub is sent as its name and
    /// its package.
    pub(super) fn new(version: [u32; 3], state: State, phases: [Range<u64>; 2]) -> Option<Self> {
        let (at, mut loads) = (Offsets::of(version)?, Loads::default());
        let (start, root, stack, current) = match state {
            State::PerThread { true_text } => {
                (start::THREAD_LOCAL, true_text, at.state_stack, at.state_statement)
            }
            State::Global { stack, statement } => {
                (start::GLOBAL, stack, 0, statement.wrapping_sub(stack))
            }
        };
        let [link] = loads.fields(word::STATE, [stack]);
        let [kind, statement, return_to, sub] =
            loads.fields(word::FRAME, [0, at.context_statement, at.context_return, at.context_sub]);
        loads.instead(statement, 1, word::STATE, current);
        let [line, mut file] = loads.fields(statement, [at.statement_line, at.statement_file]);
        let mut file_text = 0;
        if start == start::GLOBAL {
            // Without threads it is a glob, whose name is `_<` and the path.
            let [glob] = loads.fields(file, [0]);
            ([file], file_text) = (loads.fields(glob, [at.glob_name]), KEY_TEXT + 2);
        }
        let (file_start, digest) = loads.text(file, file_text);

        let [body] = loads.when(kind, (CONTEXT_TYPE, at.sub_type), |it| it.fields(sub, [0]));
        let [_, first, glob, flags] =
            loads.fields(body, [at.sub_stash, at.sub_start, at.sub_glob, at.sub_flags]);
        let [first_line] = loads.fields(first, [at.statement_line]);
        // A sub has a glob that has its name, or else has its name in place of a glob.
        let named = at.named_flag << (at.sub_flags % 8 * 8);
        let [glob] = loads.when(flags, (named, 0), |it| it.fields(glob, [0]));
        let [name, stash] = loads.fields(glob, [at.glob_name, at.glob_name + 8]);
        loads.when(flags, (named, named), |it| {
            it.instead(name, 1, body, at.sub_glob);
            it.instead(stash, 1, body, at.sub_stash);
        });
        let [hash_and_length] = loads.fields(name, [0]);
        loads.stamp(&[hash_and_length, name, stash, first_line].map(Bits::all));

        let recipe = Recipe {
            runtime: Language::Perl as u32,
            start,
            local: LocalSearch { field: at.state_true_text as u32, back: 0 },
            arrays: Arrays {
                stride: -(at.context_size as i32),
                base: at.stack_contexts as u32,
                index: at.stack_top as u32,
                scale: at.context_size as u32,
                innermost: 0,
                outer: at.stack_outer as u32,
            },
            link,
            function: name,
            position: line,
            code: file,
            mark: kind,
            extra: [stash, first_line, return_to, statement, digest, file_start],
            ..loads.recipe
        };
        Some(Self { offsets: at, recipe, root, file_text, phases })
    }
}
