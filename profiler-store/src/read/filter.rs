//! Applying a selection's filters to label sets, and dropping the labels that it does not need.

use std::collections::BTreeSet;
use std::rc::Rc;

use foldhash::HashMap;
use profiler_model::{Labels, Span, Table, label};

use super::Databases;
use crate::Selection;
use crate::dictionary::LabelSets;
use crate::error::Result;
use crate::samples::StoredEvent;

/// The error for label filters that each match some sample, and none together.
pub const NONE_PASSES_ALL: &str = "no sample passes all the label filters together; drop one";
/// The error for a selection that needs waits, and has none.
pub const NO_WAITS: &str = "waiting was not recorded; record again with `profilerd --off-cpu`";
/// How many of a label's values an error lists.
pub const MAX_EXAMPLES: usize = 8;

/// Beyond any ID that a store gives out.
const FIRST_OF_EVENTS: u64 = 1 << 62;

/// Label sets of one folder that are left equal are all known by the ID of the first.
pub(super) struct LabelSetMapper<'a> {
    selection: &'a Selection,
    needs_spans: bool,
    folders: Vec<FolderLabels<'a>>,
    /// For each filter, whether any label set passed it, and some values of those that did not.
    misses: Vec<(bool, BTreeSet<String>)>,
}

/// What has become of the label sets of one folder.
struct FolderLabels<'a> {
    label_sets: LabelSets<'a>,
    by_id: HashMap<u64, Option<u64>>,
    first_with: HashMap<Rc<Labels>, u64>,
    kept: HashMap<u64, Rc<Labels>>,
    /// Label sets with the thread and the span of an event added. Their IDs count from `FIRST_OF_EVENTS`.
    of_events: Table<(u64, u32, Option<Span>)>,
}

impl FolderLabels<'_> {
    fn get(&mut self, id: u64) -> Result<Labels> {
        let index = id.checked_sub(FIRST_OF_EVENTS);
        let Some(&(stored, tid, span)) =
            index.and_then(|at| self.of_events.values().get(at as usize))
        else {
            return self.label_sets.get(id);
        };
        let mut labels = self.label_sets.get(stored)?;
        labels.insert(label::TID.to_owned(), tid.to_string());
        let ids =
            span.into_iter().flat_map(|it| [hex::encode(it.trace_id), hex::encode(it.span_id)]);
        labels.extend(label::OF_SPANS.map(str::to_owned).into_iter().zip(ids));
        Ok(labels)
    }
}

impl<'a> LabelSetMapper<'a> {
    pub(super) fn new(databases: &Databases<'a>, selection: &'a Selection) -> Self {
        let of_folder = |folder| FolderLabels {
            label_sets: LabelSets::new(databases.get(folder)),
            by_id: HashMap::default(),
            first_with: HashMap::default(),
            kept: HashMap::default(),
            of_events: Table::default(),
        };
        Self {
            selection,
            needs_spans: selection.names_any(&label::OF_SPANS),
            folders: databases.folders().map(of_folder).collect(),
            misses: vec![Default::default(); selection.filters.len()],
        }
    }

    pub(super) fn apply(&mut self, folder: usize, id: u64) -> Result<Option<u64>> {
        if let Some(&kept_as) = self.folders[folder].by_id.get(&id) {
            return Ok(kept_as);
        }
        let mut labels = self.folders[folder].get(id)?;
        let kept_as = self.passes(&labels).then(|| {
            labels.retain(|key, _| self.selection.needs(key));
            let FolderLabels { first_with, kept, .. } = &mut self.folders[folder];
            *first_with.entry(Rc::new(labels)).or_insert_with_key(|labels| {
                kept.insert(id, labels.clone());
                id
            })
        });
        self.folders[folder].by_id.insert(id, kept_as);
        Ok(kept_as)
    }

    /// An ID for an event's label set with its thread and its span added, to give to [`Self::apply`].
    pub(super) fn of_event(&mut self, folder: usize, event: &StoredEvent) -> u64 {
        let span = event.span.filter(|_| self.needs_spans);
        let added = (event.labels, event.tid, span);
        FIRST_OF_EVENTS + u64::from(self.folders[folder].of_events.intern(&added, |&it| it))
    }

    /// What is left of a label set that `apply` returned.
    pub(super) fn labels(&self, folder: usize, id: u64) -> impl Iterator<Item = (&str, &str)> {
        self.folders[folder].kept[&id].iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Passes `answer` on, unless there were samples and the filters rejected them all.
    pub(super) fn check<T>(&self, answer: T) -> Result<T, String> {
        let has_samples = self.folders.iter().any(|folder| !folder.by_id.is_empty());
        if !has_samples || self.folders.iter().any(|folder| !folder.kept.is_empty()) {
            return Ok(answer);
        }
        let mut filters = self.selection.filters.iter().zip(&self.misses);
        Err(match filters.find(|(_, (passed, _))| !passed) {
            Some(((key, value), (_, seen))) => no_match(key, value, seen),
            None => NONE_PASSES_ALL.to_owned(),
        })
    }

    fn passes(&mut self, labels: &Labels) -> bool {
        let mut passes = true;
        for ((key, wanted), (passed, seen)) in self.selection.filters.iter().zip(&mut self.misses) {
            let value = labels.get(key).map_or("", String::as_str);
            let is_id = label::OF_SPANS.contains(&key.as_str());
            let is_wanted = value == wanted || is_id && value.eq_ignore_ascii_case(wanted.trim());
            *passed |= is_wanted;
            passes &= is_wanted;
            if !value.is_empty() && seen.len() <= MAX_EXAMPLES {
                seen.insert(value.to_owned());
            }
        }
        passes
    }
}

/// The error for a label filter that matches nothing. `seen` are values that the label has.
pub fn no_match(key: &str, value: &str, seen: &BTreeSet<String>) -> String {
    let (key, value) = (key.escape_debug(), value.escape_debug());
    if seen.is_empty() {
        return format!("{key}={value} matches nothing: no sample has the label {key}");
    }
    let examples: Vec<_> =
        seen.iter().take(MAX_EXAMPLES).map(|seen| seen.escape_debug().to_string()).collect();
    let more = if seen.len() > MAX_EXAMPLES { " and more" } else { "" };
    format!("{key}={value} matches nothing; the values of {key} are {}{more}", examples.join(", "))
}
