//! Finds the runs in a profile, and what its samples count.

use std::collections::BTreeMap;

use profiler_model::schedule::{Account, Others, Wait};
use profiler_model::{LabelSetId, Profile, Sample, TimeKind, label};

use crate::Error;

/// The labels of a run: all that its samples have in common, but the host.
pub(super) type RunLabels<'a> = BTreeMap<&'a str, &'a str>;

/// What the labels of a sample say that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Cpu(Option<Others>),
    Total(Account, Option<Wait>),
    /// A wait, whose time is in the totals too, or something from a later version.
    Other,
}

pub(super) fn meaning(profile: &Profile, labels: LabelSetId) -> Meaning {
    let value = |key| profile.label(labels, key);
    match (value(label::ACCOUNT).map(Account::from_name), value(label::WAIT)) {
        (None, None) => Meaning::Cpu(value(label::OTHERS).and_then(Others::from_name)),
        (Some(Some(account)), wait) => {
            Meaning::Total(account, wait.map(|wait| Wait::from_name(wait).unwrap_or(Wait::Other)))
        }
        _ => Meaning::Other,
    }
}

/// The samples whose labels pass `keep`, each with its meaning.
pub(super) fn samples(
    profile: &Profile,
    keep: impl Fn(LabelSetId) -> bool,
) -> impl Iterator<Item = (Meaning, Sample)> {
    let meanings: Vec<_> =
        profile.label_set_ids().map(|set| keep(set).then(|| meaning(profile, set))).collect();
    profile.samples().filter_map(move |sample| Some((meanings[sample.labels.index()]?, sample)))
}

/// Each run with its wall time in nanoseconds.
pub(super) fn runs(profile: &Profile) -> Result<Vec<(RunLabels<'_>, f64)>, Error> {
    let is_wall = |set| meaning(profile, set) == Meaning::Total(Account::Wall, None);
    let run = |(_, sample): (_, Sample)| {
        let labels = profile.labels(sample.labels);
        let labels = labels.filter(|(key, _)| ![label::ACCOUNT, label::HOST].contains(key));
        (labels.collect(), sample.cost.value as f64)
    };
    let runs: Vec<_> = samples(profile, is_wall).map(run).collect();
    match profile.meta.kind {
        TimeKind::Everything if !runs.is_empty() => Ok(runs),
        TimeKind::Everything
            if profile.label_set_ids().any(|set| profile.label(set, label::TID).is_some()) =>
        {
            Err(Error::PartOfAProgram)
        }
        _ => Err(Error::NoSchedule),
    }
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
    telling.map(|(key, value)| format!("@{key}={value}")).collect()
}
