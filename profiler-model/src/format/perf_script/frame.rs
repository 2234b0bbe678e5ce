//! A frame as `perf script` prints it, and the source line that may follow it.

use crate::{FrameKind, Function, FunctionKind, Module, Profile, UNKNOWN, named_after_binary};

/// What starts the fields that perf prints after a sample's last frame.
const LATER_FIELDS: [&str; 5] = [" ABI:", " ilen: ", " insn:", " IPC: ", " 0x"];

/// `12faf1 lpFind+0x71 (/usr/bin/redis-server)`, of which only the address is always there.
pub(super) struct FrameLine<'a> {
    pub(super) address: u64,
    symbol: &'a str,
    pub(super) binary: &'a str,
}

/// A frame that its source line and its caller may still change.
#[derive(Clone, Copy, Default)]
pub(super) struct PendingFrame {
    pub(super) address: u64,
    pub(super) function: Function,
    pub(super) line: u32,
    pub(super) is_inlined: bool,
}

impl<'a> FrameLine<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let line = line.trim();
        let (address, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
        let address = u64::from_str_radix(address, 16).ok()?;
        let (symbol, binary) = split_binary(rest).unwrap_or((rest, ""));
        let binary = without_offset(binary.strip_suffix(" (deleted)").unwrap_or(binary));
        Some(Self { address, symbol: without_offset(symbol.trim()), binary })
    }

    /// The frame in a sample's own line, where registers and the like may follow it.
    pub(super) fn parse_in_header(text: &'a str) -> Option<Self> {
        let text = without_later_fields(text);
        let has_binary = text.contains(" (/") || text.contains(" ([");
        let end = text.rfind(')').filter(|_| has_binary).map_or(text.len(), |at| at + 1);
        Self::parse(&text[..end])
    }

    pub(super) fn intern(&self, profile: &mut Profile) -> PendingFrame {
        let file = self.binary.rsplit('/').next().unwrap_or_default();
        let kind = if self.binary == "inlined" {
            FrameKind::Inlined
        } else if self.address >> 56 == 0xff
            || ["[kernel.", "vmlinux"].iter().any(|start| file.starts_with(start))
            || file.ends_with(".ko")
            || file.contains(".ko.")
        {
            FrameKind::Kernel
        } else if file.starts_with("perf-") && file.ends_with(".map") || file.starts_with("jitted-")
        {
            FrameKind::Jit
        } else {
            FrameKind::Native
        };
        let path =
            if kind == FrameKind::Inlined || self.binary == UNKNOWN { "" } else { self.binary };
        let name = match self.symbol {
            "" | UNKNOWN if path.is_empty() => profile.intern_string(UNKNOWN),
            "" | UNKNOWN => profile.intern_string(&named_after_binary(file)),
            name => profile.intern_string(name),
        };
        let path = profile.intern_string(path);
        let module = profile.intern_module(Module { path, ..Module::default() });
        let function = Function {
            name,
            module,
            language: kind.language(),
            kind: FunctionKind::from_name(profile.string(name), file),
            ..Function::default()
        };
        let is_inlined = kind == FrameKind::Inlined;
        PendingFrame { address: self.address, function, line: 0, is_inlined }
    }
}

/// Both a symbol and a path can hold parentheses, so the binary's are matched from the end.
fn split_binary(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_suffix(')')?;
    let mut depth = 1;
    let matching = text.bytes().rposition(|byte| {
        depth += i32::from(byte == b')') - i32::from(byte == b'(');
        depth == 0
    });
    let matching = matching.filter(|&at| at == 0 || text[..at].ends_with([' ', '\t']));
    let is_sure = |&at: &usize| text[at + 1..].starts_with(['/', '[']) || &text[at..] == "(inlined";
    // A path with a lone parenthesis still starts with a slash.
    let open = matching.filter(is_sure).or_else(|| Some(text.rfind(" (/")? + 1)).or(matching)?;
    Some((&text[..open], &text[open + 1..]))
}

fn without_offset(name: &str) -> &str {
    let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    name.rsplit_once("+0x").filter(|(_, offset)| is_hex(offset)).map_or(name, |(name, _)| name)
}

fn without_later_fields(text: &str) -> &str {
    let starts = LATER_FIELDS.iter().filter_map(|&mark| {
        // A symbol can hold a number too, but only a branch record has a slash in the same word.
        let is_field = |&(at, _): &(usize, &str)| {
            mark != " 0x" || text[at + 1..].split(' ').next().is_some_and(|it| it.contains("/0x"))
        };
        text.match_indices(mark).find(is_field).map(|(at, _)| at)
    });
    text[..starts.min().unwrap_or(text.len())].trim_end()
}

/// With `-F +srcline`, a line such as `dict.c:120` or `libc.so.6[29d90]` follows each frame.
pub(super) struct SourceLine<'a> {
    pub(super) file: &'a str,
    pub(super) line: u32,
    pub(super) is_inlined: bool,
}

impl<'a> SourceLine<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let text = without_later_fields(line).strip_prefix(' ')?.trim();
        let inlined = text.strip_suffix(" (inlined)");
        let location = inlined.unwrap_or(text);
        let (file, line) = match location.rsplit_once(':') {
            _ if location.ends_with(']') => ("", 0),
            found => found.and_then(|(file, line)| Some((file, line.parse().ok()?)))?,
        };
        Some(Self { file: file.trim_start_matches('?'), line, is_inlined: inlined.is_some() })
    }
}
