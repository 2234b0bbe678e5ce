//! Which hours and days cannot answer a selection, since they no longer tell pods apart.

use foldhash::HashSet;
use profiler_model::cgroup::ends_with_pod;
use profiler_model::label;

use super::Databases;
use crate::Selection;
use crate::error::Result;
use crate::window::{HOUR_TIER, PartReader, RowKey, WindowRow};

#[derive(Default)]
pub(super) struct MergedPods {
    windows: HashSet<RowKey>,
    /// Whether a filter names what these windows have lost.
    is_filtered: bool,
}

impl MergedPods {
    pub(super) fn among<'a>(
        databases: &Databases,
        selection: &Selection,
        windows: impl Iterator<Item = &'a WindowRow>,
    ) -> Result<Self> {
        // A container that is no pod's keeps its ID, and the ID does not say which kind it is.
        let is_container = |(key, id): &(String, String)| key == label::CONTAINER && !id.is_empty();
        let mut others = selection.filters.iter().filter(|filter| !is_container(filter));
        let is_filtered = others.any(|(key, value)| ends_with_pod(key, value));
        // Where a container has a name, its scope adds nothing: a search for changes needs both.
        let needs_scopes = selection.needs(label::UNIT) && !selection.needs(label::CONTAINER_NAME);
        let mut needed = [label::POD, label::CONTAINER, label::CGROUP].into_iter();
        let mut merged = Self { is_filtered, ..Self::default() };
        // An answer with all labels has no use for these windows anyway.
        let is_named = selection.labels.is_some() && needed.any(|key| selection.needs(key));
        if !(is_filtered || needs_scopes || is_named || selection.filters.iter().any(is_container))
        {
            return Ok(merged);
        }
        let mut readers: Vec<_> =
            databases.folders().map(|folder| PartReader::new(databases.get(folder))).collect();
        for window in windows.filter(|window| window.tier >= HOUR_TIER) {
            databases.note_use(window.folder);
            if readers[window.folder].header(window)?.merges_pods {
                merged.windows.insert(window.key());
            }
        }
        Ok(merged)
    }

    /// Whether the window lacks a label that is asked for.
    pub(super) fn lacks(&self, window: &WindowRow) -> bool {
        self.windows.contains(&window.key())
    }

    /// Whether a filter would wrongly pass over samples of the window.
    pub(super) fn rules_out(&self, window: &WindowRow) -> bool {
        self.is_filtered && self.lacks(window)
    }
}
