//! A source that has been read and narrowed by label, and whose stacks are not yet filtered.

use jiff::Timestamp;
use profiler_model::{Profile, Quality, Series};
use profiler_report::diff::Side;
use profiler_store::TimeRange;

use crate::note::Note;

#[derive(Default)]
pub(crate) struct Selected {
    pub(crate) side: Side,
    /// The label filters that the side's name does not show, as `@KEY=VALUE`.
    pub(crate) added_labels: String,
    /// The second column of folded stacks with two counts.
    pub(crate) second_count: Option<Profile>,
    /// What was run, if the source is a recording of a command.
    pub(crate) command: Option<String>,
    /// How many runs the store has summed.
    pub(crate) runs: usize,
    /// Whether CPU time was read and the source has waits too. Known at least where it is idle.
    pub(crate) has_waits: bool,
    /// The quality of the whole stacks, where the store has cut them to an outline.
    pub(crate) uncut_quality: Option<Quality>,
    pub(crate) whole: Whole,
    pub(crate) notes: Vec<Note>,
}

/// What it takes to name another part of a source.
#[derive(Clone, Default)]
pub(crate) struct Whole {
    /// The recording or the file; none for history.
    pub(crate) word: Option<String>,
    /// Every label filter, as `@KEY=VALUE`.
    pub(crate) labels: String,
    /// The time from which offsets count.
    pub(crate) origin: Option<Timestamp>,
    /// The part that was asked for. A file has one as soon as it has times.
    pub(crate) range: Option<TimeRange>,
}

impl Selected {
    /// A source that selects these samples with no other filter.
    pub(crate) fn full_name(&self) -> String {
        format!("{}{}", self.side.name, self.added_labels)
    }
}

/// Whether any series has a cost.
pub(crate) fn has_samples(profiles: &[Profile]) -> bool {
    let series = profiles.iter().flat_map(Profile::all_series);
    series.flat_map(Series::samples).any(|sample| sample.cost.value > 0)
}

/// Type by type. Levels stay sums of readings.
pub(crate) fn merged(profiles: Vec<Profile>) -> Profile {
    let mut profiles = profiles.into_iter();
    let mut sum = profiles.next().unwrap_or_default();
    profiles.for_each(|more| sum.merge(&more));
    sum
}
