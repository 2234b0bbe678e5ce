//! Finds the code that a linker or a compiler has made one function of several that were alike.

use profiler_binary::{Symbol, SymbolTable};

use crate::demangle::{demangle, is_mangled};
use crate::scratch::Scratch;
use crate::texts::{Addresses, Texts};

/// What the name of such code ends with, where its caller does not tell which function was meant.
pub(crate) const MARK: &str = " [merged]";

pub(crate) struct Merged {
    /// The linker's names at each address that has several.
    names: Texts,
    starts: Addresses,
}

impl Merged {
    pub(crate) fn new(symbols: &SymbolTable, scratch: &Scratch) -> Self {
        let mut functions: Vec<_> = symbols.functions().filter(|it| it.size > 0).collect();
        functions.sort_by_key(|function| function.address);
        let mut names = Vec::new();
        for group in functions.chunk_by(|a, b| a.address == b.address).filter(|it| it.len() > 1) {
            let own: Vec<_> = group.iter().filter(|it| !is_alias(it)).collect();
            if own.len() > 1 {
                names.extend(own.iter().map(|it| (it.address, it.name)));
            }
        }
        let starts = Addresses::new(names.iter().map(|&(start, name)| (name, start)), scratch);
        Self { names: Texts::new(names, scratch), starts }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }

    pub(crate) fn is_at(&self, start: u64) -> bool {
        are_several(self.names.get(start))
    }

    /// Where the code of the function with this linker's name starts, if it may be shared.
    pub(crate) fn start_of(&self, name: &str) -> Option<u64> {
        self.starts.get(name).last()
    }
}

/// A constructor's two symbols, or `open` and `open64`, are names of one function.
fn are_several<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let mut stems = names.map(|name| match is_mangled(name) {
        true => demangle(name),
        false => name.split('.').next().unwrap_or(name).replace("64", ""),
    });
    stems.next().is_some_and(|first| stems.any(|other| other != first))
}

/// What C libraries declare as one: a weak or a reserved name.
fn is_alias(symbol: &Symbol) -> bool {
    let name = String::from_utf8_lossy(symbol.name);
    let is_reserved = matches!(symbol.name, [b'_', b'_' | b'A'..=b'Z', ..]);
    !is_mangled(&name) && (symbol.is_weak || is_reserved || name.contains('@'))
}

#[test]
fn only_names_of_different_functions_count_as_merged() {
    for (names, is_merged) in [
        (["hash", "rehash"], true),
        (["_ZN1a1fEv", "_ZN1a1gEv"], true),
        (["open", "open64"], false),
        (["sum", "sum.localalias"], false),
        (["_ZN4CartC1Ev", "_ZN4CartC2Ev"], false),
    ] {
        assert_eq!(are_several(names.into_iter()), is_merged, "{names:?}");
    }
}
