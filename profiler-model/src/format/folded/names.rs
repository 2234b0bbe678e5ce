//! How a frame is spelled in folded stacks.

use crate::FrameKind;
use crate::format::printable;

/// What ends the name of a frame of this kind.
pub fn suffix(kind: FrameKind) -> &'static str {
    match kind {
        FrameKind::Native => "",
        FrameKind::Inlined => "_[i]",
        FrameKind::Kernel => "_[k]",
        FrameKind::Jit => "_[j]",
    }
}

/// A name that stays one frame in any reader of folded stacks.
pub fn escape(name: &str) -> String {
    let mut name = printable(name.trim()).replace(';', ":");
    // Readers take the end of `worker 1` for a count, and a line that starts `# ` for a comment.
    if let Some((head, tail)) = name.rsplit_once(' ')
        && tail.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        name = format!("{head}\u{a0}{tail}");
    }
    match name.as_str() {
        "" => crate::UNKNOWN.to_owned(),
        "#" => "[#]".to_owned(),
        _ if name.starts_with("# ") => name.replacen(' ', "\u{a0}", 1),
        _ => name,
    }
}
