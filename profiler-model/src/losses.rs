//! What is missing from a stretch of time, and so belongs to no sample of it.
//!
//! The serialized names of these fields are part of the store, fleet and pprof formats.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::reasons::{Cut, Limit, Loss, Unlabeled, Unnamed};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Losses {
    /// Samples that were due and are not in the profile.
    pub lost: BTreeMap<Loss, u64>,
    /// Records of mappings and processes that the kernel dropped.
    pub lost_mappings: u64,
    /// Switches and wake-ups that the kernel dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_switches: u64,
    /// With `--memory`, processes that were not probed because too many started at once.
    #[serde(skip_serializing_if = "is_default")]
    pub unprobed_processes: u64,
    /// Samples that are kept without one of their labels.
    #[serde(skip_serializing_if = "is_default")]
    pub unlabeled: BTreeMap<Unlabeled, u64>,
    /// What the sampler could not do.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: BTreeSet<Limit>,
    /// The options that were set, so that no hint asks for them.
    #[serde(skip_serializing_if = "is_default")]
    pub options: BTreeSet<RecordedWith>,
    #[serde(skip_serializing_if = "is_default")]
    pub unmarked: Unmarked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordedWith {
    /// `--unwind fp`
    FramePointersOnly,
    Debuginfod,
    #[serde(other)]
    Other,
}

/// The counts of whole windows whose frames do not say why they were cut, unnamed or guessed:
/// those of store format 1 and fleet schema 1, the pprof files of that time, and those
/// that another tool has rewritten.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Unmarked {
    pub samples: u64,
    pub guessed: u64,
    pub cut: BTreeMap<Cut, u64>,
    /// Frames without a name, by reason.
    pub unnamed: BTreeMap<Unnamed, u64>,
}

impl Losses {
    /// Reads the quality counts of such a window, which stand side by side in one JSON object.
    pub fn from_unmarked_counts(counts: &serde_json::Value) -> serde_json::Result<Self> {
        Ok(Self { unmarked: Unmarked::deserialize(counts)?, ..Self::deserialize(counts)? })
    }

    pub fn merge(&mut self, other: &Self) {
        add_counts(&mut self.lost, &other.lost);
        self.lost_mappings = self.lost_mappings.saturating_add(other.lost_mappings);
        self.lost_switches = self.lost_switches.saturating_add(other.lost_switches);
        self.unprobed_processes = self.unprobed_processes.saturating_add(other.unprobed_processes);
        add_counts(&mut self.unlabeled, &other.unlabeled);
        self.limits.extend(&other.limits);
        self.options.extend(&other.options);
        let (own, more) = (&mut self.unmarked, &other.unmarked);
        own.samples = own.samples.saturating_add(more.samples);
        own.guessed = own.guessed.saturating_add(more.guessed);
        add_counts(&mut own.cut, &more.cut);
        add_counts(&mut own.unnamed, &more.unnamed);
    }

    pub fn add_lost(&mut self, reason: Loss, samples: u64) {
        add_count(&mut self.lost, reason, samples);
    }

    pub fn add_unlabeled(&mut self, reason: Unlabeled) {
        add_count(&mut self.unlabeled, reason, 1);
    }

    pub fn lost_samples(&self) -> u64 {
        sum(&self.lost)
    }
}

pub(crate) fn add_count<K: Ord>(sums: &mut BTreeMap<K, u64>, reason: K, count: u64) {
    if count > 0 {
        let sum = sums.entry(reason).or_default();
        *sum = sum.saturating_add(count);
    }
}

pub(crate) fn add_counts<K: Ord + Copy>(sums: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
    for (&reason, &count) in more {
        add_count(sums, reason, count);
    }
}

pub(crate) fn sum<K>(counts: &BTreeMap<K, u64>) -> u64 {
    counts.values().fold(0, |sum, &count| sum.saturating_add(count))
}

pub(crate) fn most_frequent<K: Copy>(counts: &BTreeMap<K, u64>) -> Option<K> {
    counts.iter().max_by_key(|&(_, count)| count).map(|(&reason, _)| reason)
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
