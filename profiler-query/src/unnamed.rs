//! Explains rows such as `[libfoo.so]`, which look like one function and are not.

use std::collections::BTreeMap;

use profiler_model::reasons::Unnamed;
use profiler_model::{FunctionKind, Profile, named_after_binary};
use profiler_report::By;

use crate::note::Note;

/// The names that stand for all of a binary's unnamed code, and whether symbols would name it.
pub struct UnnamedRows(BTreeMap<String, bool>);

impl UnnamedRows {
    pub fn among<'a>(profiles: impl IntoIterator<Item = &'a Profile>, by: &By) -> Self {
        let mut rows = BTreeMap::new();
        if !matches!(by, By::Function | By::Line) {
            return Self(rows);
        }
        for profile in profiles {
            for function in profile.function_ids().map(|id| profile.function_by_id(id)) {
                let FunctionKind::Unnamed(reason) = function.kind else { continue };
                let name = profile.string(function.name);
                let binary = profile.module_name(function.module);
                // `[kernel]` and its like are no files.
                let is_file = !binary.is_empty() && !binary.starts_with('[');
                if is_file && name == named_after_binary(binary) {
                    let lacks_symbols = matches!(reason, Unnamed::NoSymbol | Unnamed::NotRecorded);
                    *rows.entry(name.to_owned()).or_default() |= lacks_symbols;
                }
            }
        }
        Self(rows)
    }

    /// The note on the first of `rows` that is such a name.
    pub fn note<'a>(&self, rows: impl IntoIterator<Item = &'a String>) -> Option<Note> {
        let (name, &lacks_symbols) = rows.into_iter().find_map(|row| self.0.get_key_value(row))?;
        Some(Note::UnnamedRow { name: name.clone(), lacks_symbols })
    }
}
