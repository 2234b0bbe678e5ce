//! Finds the code that a linker or a compiler has made one function of several that were alike.

use foldhash::HashMap;
use profiler_binary::{Symbol, SymbolTable};

use crate::demangle::{demangle, is_mangled};

/// What the name of such code ends with, where its caller does not tell which function was meant.
pub(crate) const MARK: &str = " [merged]";

#[derive(Default)]
pub(crate) struct Merged {
    /// The linker's names at each address that has several.
    names: HashMap<u64, Vec<String>>,
    starts: HashMap<String, u64>,
}

impl Merged {
    pub(crate) fn new(symbols: &SymbolTable) -> Self {
        let mut functions: Vec<_> = symbols.functions().filter(|it| it.size > 0).collect();
        functions.sort_by_key(|function| function.address);
        let mut merged = Self::default();
        for group in functions.chunk_by(|a, b| a.address == b.address).filter(|it| it.len() > 1) {
            let names: Vec<_> = group.iter().filter_map(own_name).collect();
            if names.len() > 1 {
                merged.starts.extend(names.iter().map(|name| (name.clone(), group[0].address)));
                merged.names.insert(group[0].address, names);
            }
        }
        merged
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// A constructor's two symbols, or `open` and `open64`, are names of one function.
    pub(crate) fn is_at(&self, start: u64) -> bool {
        let Some((first, others)) = self.names.get(&start).and_then(|it| it.split_first()) else {
            return false;
        };
        let stem = |name: &str| match is_mangled(name) {
            true => demangle(name),
            false => name.split('.').next().unwrap_or(name).replace("64", ""),
        };
        let own = stem(first);
        others.iter().any(|other| stem(other) != own)
    }

    /// Where the code of the function with this linker's name starts, if it may be shared.
    pub(crate) fn start_of(&self, name: &str) -> Option<u64> {
        self.starts.get(name).copied()
    }
}

/// None for what C libraries declare as an alias: a weak or a reserved name.
fn own_name(symbol: &Symbol) -> Option<String> {
    let name = String::from_utf8_lossy(symbol.name);
    let is_reserved = matches!(symbol.name, [b'_', b'_' | b'A'..=b'Z', ..]);
    let is_alias = symbol.is_weak || is_reserved || name.contains('@');
    (is_mangled(&name) || !is_alias).then(|| name.into_owned())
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
        let names = HashMap::from_iter([(7, names.map(String::from).into())]);
        assert_eq!(
            Merged { names: names.clone(), ..Merged::default() }.is_at(7),
            is_merged,
            "{names:?}"
        );
    }
}
