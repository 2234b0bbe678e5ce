//! One entry of a stack, and the binary that it belongs to.

use crate::{ModuleId, StringId};

/// The root frame of a stack that lost its real root.
pub const TRUNCATED: &str = "[truncated]";
/// The name of a frame whose binary is not known either.
pub const UNKNOWN: &str = "[unknown]";

/// The name of a frame without a symbol, from the file name of its binary: `[libfoo.so]`.
pub fn named_after_binary(file_name: &str) -> String {
    match file_name.trim_matches(['[', ']']) {
        "" => UNKNOWN.to_owned(),
        name => format!("[{name}]"),
    }
}

/// A place in the code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Frame {
    pub function: StringId,
    pub file: StringId,
    /// 0 when not known.
    pub line: u32,
    pub module: ModuleId,
    pub kind: FrameKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FrameKind {
    #[default]
    Native,
    /// Compiled into the frame before it.
    Inlined,
    Kernel,
    Jit,
}

/// An executable, a library, or a stand-in such as `[kernel]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Module {
    pub path: StringId,
    /// In hexadecimal; empty when not known.
    pub build_id: StringId,
    /// Whether a process was started from it. A diff pairs these whatever their names.
    pub is_main: bool,
}
