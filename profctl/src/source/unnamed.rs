//! Explains rows such as `[libfoo.so]`, which look like one function and are not.

use std::collections::BTreeSet;

use profiler_model::{Profile, named_after_binary};
use profiler_report::By;

/// The names that stand for all of a binary's code without symbols.
pub(crate) struct Unnamed(BTreeSet<String>);

impl Unnamed {
    pub(crate) fn among<'a>(profiles: impl IntoIterator<Item = &'a Profile>, by: &By) -> Self {
        let mut names = BTreeSet::new();
        for profile in profiles.into_iter().filter(|_| matches!(by, By::Function | By::Line)) {
            for id in profile.frame_ids().filter(|&id| profile.function(id).starts_with('[')) {
                let binary = profile.module_name(profile.frame(id).module);
                // `[kernel]` and its like are no files.
                let is_file = !binary.is_empty() && !binary.starts_with('[');
                if is_file && profile.function(id) == named_after_binary(binary) {
                    names.insert(profile.function(id).to_owned());
                }
            }
        }
        Self(names)
    }

    /// On the first of the rows that is such a name.
    pub(crate) fn note<'a>(&self, rows: impl IntoIterator<Item = &'a String>) -> Option<String> {
        let name = rows.into_iter().find(|&name| self.0.contains(name))?;
        Some(format!(
            "{name} is all the code without symbols in that file; `profctl doctor --pid PID` says how to get them."
        ))
    }
}
