//! Adds up the readings of resident memory by a label.

use std::collections::BTreeMap;

use profiler_model::resident::{ENDED, INHERITED, PARTS, RENAMED, STARTED};
use profiler_model::{Deploy, Extent, LabelSetId, Profile, RunOutcome, SampleType, label};

use crate::changes::length;
use crate::{By, amount};

/// In bytes. Less than this comes and goes in any process.
pub const NOTABLE: f64 = (1 << 20) as f64;

/// All that a source has on resident memory.
pub struct Readings {
    /// With the series of the level, and of what was gained and lost.
    pub profile: Profile,
    /// The label whose values are the rows.
    pub key: String,
    /// By its value. None for a file.
    pub peaks: Option<BTreeMap<String, u64>>,
    pub kills: Vec<Deploy>,
    /// As `profile`, of the first and the last window of a stretch of history.
    pub ends: Option<[Profile; 2]>,
}

#[derive(Clone, Default)]
pub(super) struct Size {
    /// The means.
    pub(super) parts: [f64; 4],
    /// The net change of anonymous and swapped memory, while processes lived.
    pub(super) growth: f64,
    /// What processes had of it when they were new, and when they ended.
    pub(super) started: f64,
    pub(super) ended: f64,
    /// What the workers of a command had from their parents, beside `started`.
    inherited: f64,
}

impl Size {
    pub(super) fn mean(&self) -> f64 {
        self.parts.iter().sum()
    }

    fn change(&self) -> f64 {
        self.started + self.inherited + self.growth - self.ended
    }

    /// Its anonymous and swapped memory.
    fn own(&self) -> f64 {
        self.parts[0] + self.parts[3]
    }

    /// The changes that were seen miss those while nothing was recorded, as over a reboot. Where they do
    /// not lead from the size in the first window to that in the last, those sizes decide.
    fn reconcile(&mut self, first: &Self, last: &Self) {
        let by_sizes = last.own() - first.own() + (first.change() + last.change()) / 2.0;
        let moved = |it: &Self| it.started.abs() + it.inherited.abs() + it.growth.abs() + it.ended;
        // A spike inside either window raises its mean too.
        let slack = moved(first) + moved(last) + 0.05 * first.own().max(last.own()) + NOTABLE;
        if (by_sizes - self.change()).abs() > slack {
            self.growth += (by_sizes - self.change()).round();
        }
    }
}

pub(super) fn sizes<K: Ord>(profile: &Profile, key: impl Fn(LabelSetId) -> K) -> BTreeMap<K, Size> {
    let mut sizes = BTreeMap::<K, Size>::new();
    for series in profile.all_series().iter().filter(|it| it.sample_type().is_resident()) {
        for sample in series.samples() {
            let size = sizes.entry(key(sample.labels)).or_default();
            let bytes = sample.cost.value as f64 * series.measure.scale();
            let frame = profile.split_leaf(sample.stack).map(|(_, it)| profile.function_name(it));
            match series.sample_type() {
                it if *it == SampleType::RESIDENT => {
                    size.parts[PARTS.iter().position(|&part| frame == Some(part)).unwrap_or(0)] +=
                        bytes;
                }
                _ if frame == Some(STARTED) => size.started += bytes,
                it if frame == Some(INHERITED) => {
                    size.inherited += if *it == SampleType::RESIDENT_LOST { -bytes } else { bytes };
                }
                it if *it == SampleType::RESIDENT_GAINED => size.growth += bytes,
                it if *it != SampleType::RESIDENT_LOST => {}
                _ if frame == Some(RENAMED) => size.started -= bytes,
                _ if frame == Some(ENDED) => size.ended += bytes,
                _ => size.growth -= bytes,
            }
        }
    }
    sizes
}

/// ` in 5 minutes`; nothing if the length is not known.
pub(super) fn within(nanoseconds: u128) -> String {
    match nanoseconds {
        0 => String::new(),
        1..10_000_000_000 => format!(" in {}", amount::time(nanoseconds as f64)),
        _ => format!(" in {}", length(nanoseconds as i64)),
    }
}

impl Readings {
    pub(super) fn by_row(&self) -> BTreeMap<&str, Size> {
        let by = By::Label(self.key.clone());
        let by_row =
            |profile| sizes(profile, |set| by.row_of_labels(profile, set).unwrap_or_default());
        let mut rows = by_row(&self.profile);
        if let Some([first, last]) = self.ends.as_ref().map(|ends| ends.each_ref().map(by_row)) {
            for (name, size) in &mut rows {
                first
                    .get(name)
                    .zip(last.get(name))
                    .into_iter()
                    .for_each(|it| size.reconcile(it.0, it.1));
            }
        }
        rows
    }

    /// By the name of a row, how much more it has at the end than at the start. A command has
    /// nothing at either, so there it is what the processes of a run had grown to.
    pub fn growth(&self) -> BTreeMap<&str, f64> {
        self.by_row().into_iter().map(|(name, size)| (name, self.growth_of(&size))).collect()
    }

    pub(super) fn growth_of(&self, size: &Size) -> f64 {
        match self.profile.meta.extent {
            Extent::Runs => ((size.started + size.growth) / self.runs() as f64).round(),
            _ => size.change(),
        }
    }

    pub(super) fn runs(&self) -> usize {
        RunOutcome::counted(&self.profile.meta.runs).count().max(1)
    }

    /// Only what changed has a peak of its own.
    pub(super) fn peak_of(&self, row: &str, mean: f64) -> Option<u64> {
        let value = if row == "[none]" { "" } else { row };
        Some(self.peaks.as_ref()?.get(value).copied().unwrap_or(0).max(mean.round() as u64))
    }

    /// Where rows are processes, the program of each.
    pub(super) fn programs(&self) -> BTreeMap<&str, &str> {
        let profile = &self.profile;
        let mut all = Vec::from_iter(profile.samples().filter(|_| self.key == label::PID));
        all.sort_by_key(|sample| sample.cost.value);
        let pair = |set| profile.label(set, label::PID).zip(profile.label(set, label::COMM));
        all.into_iter().filter_map(|sample| pair(sample.labels)).collect()
    }
}

/// `1234 nginx`, for a process.
pub(super) fn title(name: &str, program: &Option<String>) -> String {
    program.as_ref().map_or_else(|| name.to_owned(), |program| format!("{name} {program}"))
}
