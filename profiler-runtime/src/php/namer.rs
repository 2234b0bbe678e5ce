//! Names functions, methods, closures and files.

use std::sync::Arc;

use profiler_common::recipe::{WideFrame, word_of};
use profiler_model::Language;

use super::layout::{BUILTIN, PhpLayout};
use crate::context::{Context, Stack};
use crate::function::{Function, LONGEST_NAME, LONGEST_PATH, Lines, SourceFrame};
use crate::interpreter::{List, Namer, Sample, digest_of, remembered, shortened};
use crate::loads::half_of;
use crate::memory::Memory;

/// In bytes.
const LONGEST_STRING: u64 = 16 << 10;

pub(super) struct PhpNamer(pub(super) Arc<PhpLayout>);

impl PhpNamer {
    /// A string is known by its hash or its digest, so it may have been freed.
    fn read(&self, memory: &dyn Memory, wide: &WideFrame) -> Option<Function> {
        let (layout, [kind, class, lines, ..]) = (&*self.0, wide.extra);
        let buffer = memory.confirm(&layout.recipe, layout.recipe.function, wide)?;
        let text_of = |string: u64| string.checked_add(layout.offsets.string_text);
        let text = |string, digest, limit| {
            let text = memory.c_bytes(text_of(string)?, LONGEST_STRING)?;
            (digest_of(&text) == word_of(&buffer, digest)).then(|| shortened(&text, limit))
        };
        let first_line = lines as u32;
        let mut name = match wide.frame.function {
            0 => "<main>".to_owned(),
            name => text(name, layout.digests[0], LONGEST_NAME)?,
        };
        // From 8.4 on it says what encloses it, which may be a whole path.
        if name.contains("{closure") {
            name = format!("{{closure:{first_line}}}");
        }
        // A file that a method includes has that method's class.
        if class != 0 && wide.frame.function != 0 {
            let [hash, len] = layout.class.map(|word| word_of(&buffer, word));
            let class = memory.bytes(text_of(class)?, len.min(LONGEST_STRING));
            let class = class.filter(|class| hash_of(class) == hash)?;
            // After a NUL, a class without a name has its file, its line and a number.
            let class = class.split(|&byte| byte == 0).next()?;
            name = format!("{}::{name}", shortened(class, LONGEST_NAME));
        }
        if kind & BUILTIN != 0 {
            return Some(Function::builtin(&name));
        }
        let path = text(wide.frame.code, layout.digests[1], LONGEST_PATH)?;
        Some(Function::in_file(&name, path, first_line, Lines::default()))
    }

    /// `head` is given for the innermost frame, which stores its instruction only before a call.
    fn line(&self, wide: &WideFrame, head: Option<&WideFrame>) -> u32 {
        let (at, [_, _, lines, code, length, _]) = (&self.0.offsets, wide.extra);
        let bytes = u64::from(half_of(length, at.function_length)) * at.instruction_size;
        let is_in_code = |head: &&WideFrame| {
            let offset = head.frame.address.wrapping_sub(code);
            offset < bytes && offset.is_multiple_of(at.instruction_size)
        };
        let source = head.filter(is_in_code).unwrap_or(wide);
        let line = half_of(source.frame.position, at.instruction_line);
        // A frame that has not begun has the instruction of an earlier one.
        if (lines as u32..=(lines >> 32) as u32).contains(&line) { line } else { 0 }
    }
}

impl Namer for PhpNamer {
    fn name(&mut self, context: &mut Context, sample: &Sample, list: &mut List) {
        let at = &self.0.offsets;
        for (depth, wide) in sample.frames.iter().enumerate() {
            let [kind, ..] = wide.extra;
            let is_builtin = kind & BUILTIN != 0;
            // A fiber starts with such a frame. Those above it belong to another native stack.
            if is_builtin && wide.frame.function == 0 && depth > 0 {
                break;
            }
            // Generators and `__call` have frames that run nothing.
            let is_empty = kind == 0 || is_builtin && wide.frame.function == 0;
            if is_empty || kind >> 32 & at.trampoline_flag != 0 {
                continue;
            }
            let read = |context: &Context| Some((self.read(context.memory, wide)?, 0));
            list.push(match remembered(context, (0, wide.frame.stamp), read) {
                Some((function, _)) => {
                    let line = self.line(wide, (depth == 0).then_some(sample.head));
                    SourceFrame::new(Language::Php, function, if is_builtin { 0 } else { line })
                }
                None => context.unknown(Language::Php),
            });
            let flags = half_of(wide.frame.mark, at.frame_flags);
            if !is_builtin && u64::from(flags) & at.entry_flag != 0 {
                list.end_group();
            }
        }
    }

    /// Opcache shares its code among the workers, and PCRE does not.
    fn runs_in_evaluator(&self, stack: &dyn Stack, address: u64) -> bool {
        stack.is_shared_code(address)
    }
}

/// Bernstein's, over C's `char`, and with the highest bit set.
fn hash_of(text: &[u8]) -> u64 {
    let add =
        |sum: u64, &byte: &u8| sum.wrapping_mul(33).wrapping_add(byte as std::ffi::c_char as u64);
    text.iter().fold(5381, add) | 1 << 63
}
