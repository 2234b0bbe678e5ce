//! Where each version of PHP keeps what is read of it, and the recipe that follows from that.

use profiler_common::recipe::{Bits, Recipe, start, word};
use profiler_model::Language;

use crate::interpreter::{Column, offsets};
use crate::loads::Loads;

offsets! {
    globals_frame frame_instruction frame_function frame_flags frame_caller entry_flag
    function_name function_class function_length function_code function_file function_lines
    trampoline_flag class_name instruction_size instruction_line string_hash string_length string_text
}

/// The evaluator keeps the address of its instruction in r15 or x28. This is its word of `pt_regs`.
const INSTRUCTION_REGISTER: u32 = if cfg!(target_arch = "aarch64") { 28 } else { 0 };
/// The bit of a function's type that says it is written in C.
pub(super) const BUILTIN: u64 = 1;

pub(super) struct PhpLayout {
    pub(super) offsets: Offsets,
    pub(super) recipe: Recipe,
    /// The linker's address.
    pub(super) globals: u64,
    /// The words of the walker's buffer with the digests of the name and of the path, which PHP may
    /// not have hashed, and with the hash and the length of the class's name.
    pub(super) digests: [u32; 2],
    pub(super) class: [u32; 2],
}

impl PhpLayout {
    /// Without opcache, functions are freed after each request, and compiled again for the next.
    /// So a frame is sent with its line and with its strings, and its stamp has no addresses.
    pub(super) fn new(version: [u32; 3], globals: u64) -> Option<Self> {
        let (at, mut loads) = (Offsets::of(version)?, Loads::default());
        let [instruction, function, flags, caller] = loads.fields(
            word::FRAME,
            [at.frame_instruction, at.frame_function, at.frame_flags, at.frame_caller],
        );
        loads.instead(caller, 1, word::STATE, at.globals_frame);
        let [kind, name, class] = loads.fields(function, [0, at.function_name, at.function_class]);
        let [class] = loads.fields(class, [at.class_name]);
        let ([line], [length, code, file, lines]) = loads.when(kind, (BUILTIN, 0), |it| {
            let own = [at.function_length, at.function_code, at.function_file, at.function_lines];
            (it.fields(instruction, [at.instruction_line]), it.fields(function, own))
        });
        loads.instead(line, 1, word::REGISTER, at.instruction_line);
        let digests = [name, file].map(|string| loads.text(string, at.string_text).1);
        let heads = [class, file].map(|it| loads.fields(it, [at.string_hash, at.string_length]));
        let parts = [digests, heads[0], heads[1]].concat().into_iter().chain([lines]);
        loads.stamp(&parts.map(Bits::all).collect::<Vec<_>>());

        let recipe = Recipe {
            runtime: Language::Php as u32,
            start: start::GLOBAL,
            register: INSTRUCTION_REGISTER,
            link: caller,
            function: name,
            position: line,
            code: file,
            mark: flags,
            extra: [kind, class, lines, code, length, caller],
            ..loads.recipe
        };
        Some(Self { offsets: at, recipe, globals, digests, class: heads[0] })
    }
}
