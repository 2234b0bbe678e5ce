//! How far some samples can be trusted: how many were cut, guessed or unnamed, and why.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::losses::{Losses, add_counts, sum};
use crate::reasons::{Cut, Guess, Unnamed};

/// The serialized names of the fields are part of heartbeats and of the web API.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quality {
    pub samples: u64,
    /// Frames of code in those samples, inlined ones aside.
    pub frames: u64,
    /// Samples whose stack starts with `[truncated]`.
    pub cut: BTreeMap<Cut, u64>,
    /// Samples whose stack is not cut, and has a guessed step.
    pub guessed: u64,
    /// The guessed samples, by their innermost guess.
    pub guesses: BTreeMap<Guess, u64>,
    /// Frames without a name.
    pub unnamed: BTreeMap<Unnamed, u64>,
    /// Samples whose running function has no name.
    pub unnamed_samples: BTreeMap<Unnamed, u64>,
    /// The counts of each binary, by its file name.
    pub binaries: BTreeMap<String, BinaryCounts>,
    /// The losses of the whole stretches of time that the samples are from.
    #[serde(flatten)]
    pub losses: Losses,
}

/// Counts of the samples that have a frame in one binary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct BinaryCounts {
    pub samples: u64,
    /// Samples that reach their root without a guess.
    pub whole: u64,
    /// Samples that needed the binary's unwind tables.
    pub bridged: u64,
    /// Samples that end in the binary, short of their root.
    pub cut: u64,
    /// Samples with a guessed step in the binary.
    pub guessed: u64,
    /// Samples with a frame in the binary that has no name.
    pub unnamed: u64,
    /// Samples whose running function is in the binary, and has no name.
    pub running_unnamed: u64,
    /// The most frequent reasons here, so that a hint names a binary that its advice is true of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_cut: Option<Cut>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_guessed: Option<Guess>,
    /// The reason of the running frames, or else that of the callers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why_unnamed: Option<Unnamed>,
}

impl AddAssign for BinaryCounts {
    fn add_assign(&mut self, other: Self) {
        if other.cut > self.cut {
            self.why_cut = other.why_cut;
        }
        if other.guessed > self.guessed {
            self.why_guessed = other.why_guessed;
        }
        if (other.running_unnamed, other.unnamed) > (self.running_unnamed, self.unnamed) {
            self.why_unnamed = other.why_unnamed;
        }
        self.samples = self.samples.saturating_add(other.samples);
        self.whole = self.whole.saturating_add(other.whole);
        self.bridged = self.bridged.saturating_add(other.bridged);
        self.cut = self.cut.saturating_add(other.cut);
        self.guessed = self.guessed.saturating_add(other.guessed);
        self.unnamed = self.unnamed.saturating_add(other.unnamed);
        self.running_unnamed = self.running_unnamed.saturating_add(other.running_unnamed);
    }
}

impl Quality {
    pub fn merge(&mut self, other: &Quality) {
        self.samples = self.samples.saturating_add(other.samples);
        self.frames = self.frames.saturating_add(other.frames);
        self.guessed = self.guessed.saturating_add(other.guessed);
        add_counts(&mut self.cut, &other.cut);
        add_counts(&mut self.guesses, &other.guesses);
        add_counts(&mut self.unnamed, &other.unnamed);
        add_counts(&mut self.unnamed_samples, &other.unnamed_samples);
        for (name, &counts) in &other.binaries {
            *self.binaries.entry(name.clone()).or_default() += counts;
        }
        self.losses.merge(&other.losses);
    }

    /// Forgets the counts of all binaries but the `most` that have the most samples.
    pub fn keep_busiest_binaries(&mut self, most: usize) {
        if self.binaries.len() > most {
            let mut binaries = Vec::from_iter(std::mem::take(&mut self.binaries));
            binaries.sort_by_key(|(_, counts)| Reverse(counts.samples));
            self.binaries.extend(binaries.into_iter().take(most));
        }
    }

    /// The samples whose stack is neither cut nor guessed.
    pub fn whole(&self) -> u64 {
        self.samples.saturating_sub(sum(&self.cut)).saturating_sub(self.guessed)
    }

    /// The samples whose running function has a name.
    pub fn named(&self) -> u64 {
        self.samples.saturating_sub(sum(&self.unnamed_samples))
    }
}
