//! Reads the name of a sub, with its package.

use profiler_common::recipe::WideFrame;

use super::layout::{KEY_TEXT, Offsets, PerlLayout};
use crate::function::LONGEST_NAME;
use crate::interpreter::shortened;
use crate::memory::Memory;

pub(super) const ANONYMOUS: &str = "__ANON__";
/// A flag in the byte after a key's NUL. Without it, the key is in Latin-1.
const IS_UTF_8: u8 = 1;
/// In bytes. Perl refuses longer identifiers, though a program can give a sub any name.
const LONGEST_KEY: u64 = 64 << 10;

/// None unless the sub of this context still has the name that the sample saw.
pub(super) fn name(memory: &dyn Memory, layout: &PerlLayout, wide: &WideFrame) -> Option<String> {
    let [stash, ..] = wide.extra;
    let (package, own) =
        (package(memory, &layout.offsets, stash)?, key(memory, wide.frame.function)?);
    memory.confirm(&layout.recipe, layout.recipe.function, wide)?;
    Some(format!("{package}::{own}"))
}

fn package(memory: &dyn Memory, at: &Offsets, stash: u64) -> Option<String> {
    // Its package has been deleted.
    if stash == 0 {
        return Some(ANONYMOUS.to_owned());
    }
    let head = memory.block(stash, 24)?;
    let (body, references, flags) = (head.word(0), head.u32(8), u64::from(head.u32(12)));
    if references == 0 || flags & 0xff != at.hash_type || flags & at.has_names_flag == 0 {
        return None;
    }
    let names = match at.hash_names {
        0 => {
            let buckets = memory.word(body, at.hash_last_bucket)?.checked_add(1)?;
            head.word(16).checked_add(buckets.checked_mul(8)?)?
        }
        offset => body.checked_add(offset)?,
    };
    // A package with aliases has an array of names.
    let first = match (memory.word(names, 0)?, memory.u32(names, at.names_count)?) {
        (name, 0) => name,
        (array, _) => memory.word(array, 0)?,
    };
    if first == 0 { Some(ANONYMOUS.to_owned()) } else { key(memory, first) }
}

fn key(memory: &dyn Memory, address: u64) -> Option<String> {
    let len = Some(u64::from(memory.u32(address, 4)?)).filter(|&len| len <= LONGEST_KEY)?;
    let bytes = memory.bytes(address.checked_add(KEY_TEXT)?, len + 2)?;
    let [text @ .., 0, flags] = &bytes[..] else { return None };
    if flags & IS_UTF_8 != 0 {
        return Some(shortened(text, LONGEST_NAME));
    }
    let text: String = text.iter().copied().map(char::from).collect();
    Some(shortened(text.as_bytes(), LONGEST_NAME))
}
