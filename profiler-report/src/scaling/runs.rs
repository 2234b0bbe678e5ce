//! Finds the runs in a profile, and what its samples count.

use std::collections::BTreeMap;

use profiler_model::schedule::{Account, Others, Wait};
use profiler_model::{LabelSetId, Profile, Sample, SampleType, Series, label};

use crate::Error;

/// The labels of a run: all that its samples have in common, but the host.
pub(super) type RunLabels<'a> = BTreeMap<&'a str, &'a str>;

/// What a sample counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Cpu(Option<Others>),
    Total(Account, Option<Wait>),
}

/// None for an account that a later version added.
fn total(profile: &Profile, labels: LabelSetId) -> Option<Meaning> {
    let account = Account::from_name(profile.label(labels, label::ACCOUNT)?)?;
    let wait = profile.label(labels, label::WAIT);
    Some(Meaning::Total(account, wait.map(|wait| Wait::from_name(wait).unwrap_or(Wait::Other))))
}

fn cpu(profile: &Profile, labels: LabelSetId) -> Option<Meaning> {
    Some(Meaning::Cpu(profile.label(labels, label::OTHERS).and_then(Others::from_name)))
}

/// The CPU samples and scheduler totals whose labels pass `keep`. The waits are in those totals.
pub(super) fn samples(
    profile: &Profile,
    keep: impl Fn(LabelSetId) -> bool,
) -> impl Iterator<Item = (Meaning, Sample)> {
    let of_type = |sample_type, meaning: fn(&Profile, LabelSetId) -> Option<Meaning>| {
        let meanings: Vec<_> = profile
            .label_set_ids()
            .map(|set| meaning(profile, set).filter(|_| keep(set)))
            .collect();
        let samples = profile.series_of(&sample_type).into_iter().flat_map(Series::samples);
        samples.filter_map(move |sample| Some((meanings[sample.labels.index()]?, sample)))
    };
    of_type(SampleType::CPU, cpu).chain(of_type(SampleType::SCHEDULER, total))
}

/// Each run with its wall time in nanoseconds.
pub(super) fn runs(profile: &Profile) -> Result<Vec<(RunLabels<'_>, f64)>, Error> {
    let is_wall = |set| total(profile, set) == Some(Meaning::Total(Account::Wall, None));
    let run = |(_, sample): (_, Sample)| {
        let labels = profile.labels(sample.labels);
        let labels = labels.filter(|(key, _)| ![label::ACCOUNT, label::HOST].contains(key));
        (labels.collect(), sample.cost.value as f64)
    };
    let runs: Vec<_> = samples(profile, is_wall).map(run).collect();
    if !runs.is_empty() {
        return Ok(runs);
    }
    let has_totals = profile.series_of(&SampleType::SCHEDULER).is_some_and(|it| !it.is_empty());
    Err(if has_totals { Error::PartOfAProgram } else { Error::NoSchedule })
}

pub(super) fn thread_count(labels: &RunLabels) -> Option<u32> {
    labels.get(label::THREADS).and_then(label::thread_count)
}

/// `@run=1@threads=4`, for the labels in which it differs from any of the others.
pub(super) fn selector<'a>(
    run: &RunLabels,
    others: impl Iterator<Item = &'a RunLabels<'a>> + Clone,
    ignored: &[&str],
) -> String {
    let differs = |key, value| others.clone().any(|other| other.get(key) != Some(value));
    let telling =
        run.iter().filter(|(key, value)| !ignored.contains(key) && differs(**key, *value));
    label::as_filters(telling)
}
