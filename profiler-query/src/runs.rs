//! The runs of a command within the files that profilerd writes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use profiler_model::{Extent, LabelSetId, Losses, Profile, RunOutcome, label};

use crate::syntax::LabelFilter;

/// How many runs a folder or a file may be divided into.
pub(crate) const MOST_RUNS: usize = 10_000;

/// The values of the label `run`. A file that `profilerd --repeat` wrote has several.
pub(crate) fn runs_in(profile: &Profile) -> BTreeSet<&str> {
    profile.label_set_ids().filter_map(|set| profile.label(set, label::RUN)).collect()
}

/// A file that does not list its runs still says how long they took together. Their mean counts
/// as one measurement.
pub(crate) fn infer_from_duration(profile: &mut Profile) {
    let meta = &profile.meta;
    if meta.extent == Extent::Runs && meta.runs.is_empty() && !meta.duration.is_zero() {
        let elapsed = meta.duration / runs_in(profile).len().max(1) as u32;
        profile.meta.runs.push(RunOutcome { elapsed, ..RunOutcome::default() });
    }
}

/// How many distinct samples all series have together.
pub(crate) fn sample_count(profile: &Profile) -> usize {
    profile.all_series().iter().map(|series| series.samples().len()).sum()
}

/// Gives `part`, which has the samples of `whole` that pass `filter`, its own runs and duration.
pub(crate) fn narrow(whole: &Profile, part: &mut Profile, filter: &LabelFilter) {
    let (key, wanted) = (filter.key.as_str(), filter.value.as_str());
    let picks_runs = key == label::RUN || !label::BUILT_IN.contains(&key);
    if !picks_runs || whole.meta.extent != Extent::Runs {
        return;
    }
    if whole.meta.runs.iter().any(|run| run.labels.contains_key(key)) {
        part.meta.runs.retain(|run| run.labels.get(key).map_or("", String::as_str) == wanted);
        part.meta.duration = duration(&part.meta.runs);
    } else if sample_count(part) < sample_count(whole) {
        part.meta.duration = Duration::ZERO;
        part.meta.runs.retain(|run| !run.labels.is_empty());
    }
}

fn duration(runs: &[RunOutcome]) -> Duration {
    RunOutcome::counted(runs).fold(Duration::ZERO, |sum, run| sum.saturating_add(run.elapsed))
}

/// A profile for each run, even for one that took no sample. The first lists the runs of all.
pub(crate) fn split(mut profile: Profile) -> Vec<Profile> {
    let runs = std::mem::take(&mut profile.meta.runs);
    let mut parts = split_by_labels(&profile, &runs).unwrap_or_else(|| vec![profile]);
    parts[0].meta.runs = runs;
    parts
}

/// None unless there are several runs.
fn split_by_labels(profile: &Profile, runs: &[RunOutcome]) -> Option<Vec<Profile>> {
    let listed = runs.iter().flat_map(|run| run.labels.keys()).map(String::as_str);
    let keys: BTreeSet<&str> = listed.chain([label::RUN]).collect();
    let values_of = |set: LabelSetId| -> Vec<Option<&str>> {
        keys.iter().map(|key| profile.label(set, key)).collect()
    };
    let sampled = profile.label_set_ids().filter(|&set| profile.label(set, label::RUN).is_some());
    let mut elapsed: BTreeMap<_, _> = sampled.map(|set| (values_of(set), None)).collect();
    for run in RunOutcome::counted(runs).filter(|run| !run.labels.is_empty()) {
        let values = keys.iter().map(|&key| run.labels.get(key).map(String::as_str)).collect();
        let sum = elapsed.entry(values).or_default().get_or_insert(Duration::ZERO);
        *sum = sum.saturating_add(run.elapsed);
    }
    if !(2..=MOST_RUNS).contains(&elapsed.len()) || profile.meta.extent == Extent::Interval {
        return None;
    }
    let mean = profile.meta.duration / elapsed.len() as u32;
    let mut parts = Vec::new();
    for (values, elapsed) in elapsed {
        let mut part = profile.with_labels(|set| values_of(set) == values);
        part.meta.duration = elapsed.unwrap_or(mean);
        // The losses are those of the whole file, and must count once.
        if !parts.is_empty() && part.losses.is_some() {
            part.losses = Some(Losses::default());
        }
        parts.push(part);
    }
    Some(parts)
}

/// Drops the files of a folder whose runs failed, unless all did. Their outcomes stay listed.
pub(crate) fn leave_out_failed(profiles: &mut Vec<Profile>) {
    let has_failed =
        |one: &Profile| !one.meta.runs.is_empty() && one.meta.runs.iter().all(RunOutcome::failed);
    let has_succeeded = |one: &Profile| one.meta.runs.iter().any(|run| !run.failed());
    if profiles.iter().any(has_succeeded) {
        let failed = profiles.extract_if(.., |one| has_failed(one));
        let outcomes: Vec<_> = failed.flat_map(|one| one.meta.runs).collect();
        profiles[0].meta.runs.extend(outcomes);
    }
}
