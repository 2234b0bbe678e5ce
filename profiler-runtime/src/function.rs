//! The functions of a language, and frames in them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use profiler_model::Language;
use profiler_model::reasons::Unnamed;

/// In characters. What is longer is cut, and ends in `…`.
pub(crate) const LONGEST_NAME: u64 = 512;
pub(crate) const LONGEST_PATH: u64 = 4096;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: String,
    pub file: String,
    /// 0 when not known.
    pub start_line: u32,
    /// Whether it is machine code of the runtime's own, and no function of the language.
    pub is_stub: bool,
    /// By the offset of a bytecode.
    pub(crate) lines: Lines,
}

/// The line that holds from each position on.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Lines(Box<[(u32, u32)]>);

/// Two are equal if they share their function's allocation, as equal functions mostly do.
#[derive(Clone, Debug)]
pub struct SourceFrame {
    pub language: Language,
    pub function: Result<Arc<Function>, Unnamed>,
    /// 0 when not known.
    pub line: u32,
    pub is_inlined: bool,
}

impl Function {
    /// As scripting languages have it: `Cart.total (shop.py)`.
    pub(crate) fn in_file(name: &str, file: String, start_line: u32, lines: Lines) -> Self {
        let mut parts = file.rsplit('/');
        let name = match (parts.next().unwrap_or_default(), parts.next()) {
            // Node's own modules are known by their whole names, such as `node:internal/fs/utils`.
            _ if file.starts_with("node:") => format!("{name} ({file})"),
            // Every package has one.
            (last, Some(folder)) if last == "__init__.py" || last.starts_with("index.") => {
                format!("{name} ({folder}/{last})")
            }
            (last, _) => format!("{name} ({last})"),
        };
        Self { name, file, start_line, is_stub: false, lines }
    }

    /// One that a runtime has built in.
    pub(crate) fn builtin(name: &str) -> Self {
        Self { name: format!("{name} (builtin)"), ..Self::default() }
    }

    pub(crate) fn stub(name: &str) -> Self {
        Self { name: name.to_owned(), is_stub: true, ..Self::default() }
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.file.len() + self.lines.bytes()
    }
}

impl Lines {
    /// Of two entries for one position, the later holds.
    pub(crate) fn new(mut entries: Vec<(u32, u32)>) -> Self {
        entries.sort_by_key(|&(position, _)| position);
        entries.dedup_by_key(|&mut (_, line)| line);
        Self(entries.into())
    }

    /// 0 before the first position.
    pub(crate) fn at(&self, position: u32) -> u32 {
        let after = self.0.partition_point(|&(start, _)| start <= position);
        after.checked_sub(1).map_or(0, |at| self.0[at].1)
    }

    pub(crate) fn lowest(&self) -> u32 {
        self.0.iter().map(|&(_, line)| line).min().unwrap_or(0)
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

impl SourceFrame {
    pub(crate) fn new(language: Language, function: Arc<Function>, line: u32) -> Self {
        Self { language, function: Ok(function), line, is_inlined: false }
    }

    /// At the bytecode with this offset.
    pub(crate) fn at(language: Language, function: Arc<Function>, offset: u32) -> Self {
        let line = function.lines.at(offset);
        Self::new(language, function, line)
    }

    pub(crate) fn unknown(language: Language, reason: Unnamed) -> Self {
        Self { language, function: Err(reason), line: 0, is_inlined: false }
    }

    pub fn is_stub(&self) -> bool {
        self.function.as_ref().is_ok_and(|function| function.is_stub)
    }

    fn identity(&self) -> impl Hash + Eq {
        let function = self.function.as_ref().map(Arc::as_ptr).map_err(|&reason| reason);
        (function, self.line, self.is_inlined, self.language)
    }
}

impl PartialEq for SourceFrame {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for SourceFrame {}

impl Hash for SourceFrame {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.identity().hash(hasher);
    }
}

/// Marks all but the last of the frames of one machine frame as inlined.
pub(crate) fn mark_inlined(from_innermost: &mut [SourceFrame]) {
    from_innermost.iter_mut().rev().skip(1).for_each(|frame| frame.is_inlined = true);
}

#[test]
fn a_name_has_as_much_of_its_path_as_says_something() {
    for (file, shown) in [
        ("/srv/shop.py", "f (shop.py)"),
        ("/usr/lib/python3.11/re/__init__.py", "f (re/__init__.py)"),
        ("/srv/node_modules/qs/index.js", "f (qs/index.js)"),
        ("node:internal/fs/utils", "f (node:internal/fs/utils)"),
        ("<string>", "f (<string>)"),
    ] {
        assert_eq!(Function::in_file("f", file.to_owned(), 1, Lines::default()).name, shown);
    }
}
