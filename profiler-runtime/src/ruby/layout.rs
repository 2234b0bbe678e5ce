//! Where each version of Ruby keeps what is read of it, and the recipe that follows from that.

use std::ops::Range;

use profiler_common::recipe::{Arrays, Bits, Load, LocalSearch, Recipe, start, word};
use profiler_model::Language;

use crate::interpreter::{Column, offsets};
use crate::loads::{Loads, half};

offsets! {
    context_stack context_stack_words context_frame context_tag context_thread thread_context
    frame_size frame_pc frame_iseq frame_environment
    iseq_body body_length body_code body_path body_label body_first_line first_line_is_tagged
    body_lines body_line_count body_line_index line_size
    entry_type wrapper_type entry_definition entry_owner definition_id definition_serial
    last_operator_id string_heap_flag string_pointer string_embedded string_length_mask
    array_embedded_flag array_length_mask array_pointer
    singleton_flag class_extension extension_variables table_end table_entries
    class_values vm_shapes shape_size shape_name shape_count shape_parent class_path class_attached
}

/// The flags of a frame, which are the same in all versions.
pub(super) mod flags {
    pub(crate) const KIND: u64 = 0x7fff_0001;
    pub(crate) const C_METHOD: u64 = 0x5555_0001;
    pub(crate) const DUMMY: u64 = 0x7999_0001;
    /// A mask and a value that only methods have, in Ruby or in C.
    pub(crate) const METHOD: (u64, u64) = (0x3333_0000, 0x1111_0000);
    /// The evaluator was called for this frame.
    pub(crate) const ENTRY: u64 = 0x20;
    pub(crate) const NO_BYTECODE: u64 = 0x80;
}

/// The bits of an object's flags that tell its type, and the kind of an internal one.
const INTERNAL_TYPE: u64 = 0xf01f;

pub(super) struct RubyLayout {
    pub(super) offsets: Offsets,
    pub(super) recipe: Recipe,
    pub(super) words: Words,
    /// The linker's addresses of its variables, and of the pointer to the VM if that is exported.
    pub(super) data: Range<u64>,
    pub(super) machine: u64,
}

/// Of the walker's buffer.
pub(super) struct Words {
    pub(super) length: u32,
    pub(super) code: u32,
    pub(super) path: u32,
    pub(super) label: u32,
    pub(super) first_line: u32,
    pub(super) owner: u32,
    pub(super) id: u32,
}

impl RubyLayout {
    /// A frame is sent with its body, which the collector never moves, its pc, its method entry
    /// and its flags. The head has the innermost jump buffer in place of a pc.
    pub(super) fn new(version: [u32; 3], data: Range<u64>, machine: u64) -> Option<Self> {
        let (at, mut loads) = (Offsets::of(version)?, Loads::default());
        let [pc, iseq, environment] =
            loads.fields(word::FRAME, [at.frame_pc, at.frame_iseq, at.frame_environment]);
        loads.instead(pc, 1, word::STATE, at.context_tag);
        let entry = loads.add(Load { pointer: environment, offset: -16, ..Load::default() }, 3);
        let mark = entry + 2;
        let [body] =
            loads.when(mark, (flags::NO_BYTECODE, 0), |it| it.fields(iseq, [at.iseq_body]));

        let [length, code, path, label, first_line] = loads.fields(
            body,
            [at.body_length, at.body_code, at.body_path, at.body_label, at.body_first_line],
        );
        // A short label lies in its object.
        let text = loads.fields(label, [16, 24, 32]);
        // A method that has matched a regular expression has its entry inside another object.
        let [kind, wrapped] = loads.when(mark, flags::METHOD, |it| it.fields(entry, [0, 8]));
        let [definition, owner] = loads.when(kind, (INTERNAL_TYPE, at.entry_type), |it| {
            it.fields(entry, [at.entry_definition, at.entry_owner])
        });
        loads.when(kind, (INTERNAL_TYPE, at.wrapper_type), |it| {
            it.instead(definition, owner - definition + 1, wrapped, at.entry_definition);
        });
        let [id, serial] = loads.fields(definition, [at.definition_id, at.definition_serial]);
        let whole = [code, path, text[0], text[1], text[2], owner, id, serial].map(Bits::all);
        let halves = [half(length, at.body_length), half(first_line, at.body_first_line)];
        loads.stamp(&[&whole[..], &halves].concat());

        let recipe = Recipe {
            runtime: Language::Ruby as u32,
            start: start::THREAD_LOCAL,
            local: LocalSearch { field: at.context_thread as u32, back: at.thread_context as u32 },
            arrays: Arrays {
                stride: at.frame_size as i32,
                base: at.context_stack as u32,
                index: at.context_stack_words as u32,
                scale: 8,
                innermost: at.context_frame as u32,
                outer: 0,
            },
            link: word::STATE,
            function: body,
            position: pc,
            code: entry,
            mark,
            ..loads.recipe
        };
        let words = Words { length, code, path, label, first_line, owner, id };
        Some(Self { offsets: at, recipe, words, data, machine })
    }
}
