//! How far a profile can be trusted: what was lost, cut or left unnamed, and why.
//!
//! The serialized names of these fields and reasons are part of the store and pprof formats.

mod reasons;
mod words;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub use reasons::{ChainEnd, Cut, Limit, Loss, Unnamed};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quality {
    /// Samples that are in the profile. Zero in profiles of other tools.
    pub samples: u64,
    /// Frames in those samples, inlined ones aside.
    pub frames: u64,
    /// Samples that were due and are not in the profile.
    pub lost: BTreeMap<Loss, u64>,
    /// Samples whose stack starts with `[truncated]`.
    pub cut: BTreeMap<Cut, u64>,
    /// Frames without a name.
    pub unnamed: BTreeMap<Unnamed, u64>,
    /// Samples that pass through compiled code without unwind rules, where a frame pointer was
    /// taken on trust.
    pub guessed: u64,
    /// Where the kernel's walk stopped, before any repair.
    pub chain_ends: BTreeMap<ChainEnd, u64>,
    /// Records of mappings and processes that the kernel dropped.
    pub lost_mappings: u64,
    /// By file name.
    pub binaries: BTreeMap<String, BinaryCounts>,
    /// Switches and wake-ups that the kernel dropped.
    #[serde(skip_serializing_if = "is_zero")]
    pub lost_switches: u64,
    /// What the sampler could not do.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub limits: BTreeSet<Limit>,
}

/// Of the samples with a frame in one binary, how many...
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BinaryCounts {
    /// ...there are.
    pub samples: u64,
    /// ...reach their root.
    pub whole: u64,
    /// ...needed its unwind tables where frame pointers would have lost a frame.
    pub bridged: u64,
    /// ...end in it, short of their root.
    pub cut: u64,
    /// ...have a frame in it without a name.
    pub unnamed: u64,
}

impl AddAssign for BinaryCounts {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.whole = self.whole.saturating_add(other.whole);
        self.bridged = self.bridged.saturating_add(other.bridged);
        self.cut = self.cut.saturating_add(other.cut);
        self.unnamed = self.unnamed.saturating_add(other.unnamed);
    }
}

impl Quality {
    pub fn merge(&mut self, other: &Quality) {
        self.samples = self.samples.saturating_add(other.samples);
        self.frames = self.frames.saturating_add(other.frames);
        self.guessed = self.guessed.saturating_add(other.guessed);
        self.lost_mappings = self.lost_mappings.saturating_add(other.lost_mappings);
        self.lost_switches = self.lost_switches.saturating_add(other.lost_switches);
        self.limits.extend(&other.limits);
        add_counts(&mut self.lost, &other.lost);
        add_counts(&mut self.cut, &other.cut);
        add_counts(&mut self.unnamed, &other.unnamed);
        add_counts(&mut self.chain_ends, &other.chain_ends);
        for (name, &counts) in &other.binaries {
            *self.binaries.entry(name.clone()).or_default() += counts;
        }
    }

    /// Forgets the counts of all binaries but the `most` that have the most samples.
    pub fn keep_busiest_binaries(&mut self, most: usize) {
        if self.binaries.len() > most {
            let mut binaries = Vec::from_iter(std::mem::take(&mut self.binaries));
            binaries.sort_by_key(|(_, counts)| Reverse(counts.samples));
            self.binaries.extend(binaries.into_iter().take(most));
        }
    }

    pub fn add_lost(&mut self, reason: Loss, samples: u64) {
        if samples > 0 {
            add_counts(&mut self.lost, &[(reason, samples)].into());
        }
    }

    pub fn lost_samples(&self) -> u64 {
        sum(&self.lost)
    }
}

fn add_counts<K: Ord + Copy>(sums: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
    for (&reason, &count) in more {
        let sum = sums.entry(reason).or_default();
        *sum = sum.saturating_add(count);
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

fn sum<K>(counts: &BTreeMap<K, u64>) -> u64 {
    counts.values().fold(0, |sum, &count| sum.saturating_add(count))
}
