//! The two sides of a diff, and what their costs are the costs of.

use std::collections::BTreeSet;

use profiler_model::{Extent, Profile, RunOutcome, SampleType};

#[derive(Clone, Debug, Default)]
pub struct Side {
    /// What the user called it.
    pub name: String,
    /// The replicates.
    pub profiles: Vec<Profile>,
    /// Whether they are consecutive stretches of one recording, not separate runs.
    pub are_blocks: bool,
    /// Blocks of the time next to it, which show how much costs vary where it has too few itself.
    pub neighbours: Vec<Profile>,
}

/// What a cost is the cost of.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Basis {
    Run,
    Second,
    /// An operation, with how many a run of each side did. A recording in blocks is one run.
    Operation([f64; 2]),
    /// A hundredth of the side's total.
    Share,
}

impl Basis {
    /// Whether the sides may have done different amounts of work.
    pub(crate) fn has_load(self) -> bool {
        matches!(self, Self::Second | Self::Share)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Second => "second",
            Self::Operation(_) => "operation",
            Self::Share => "share",
        }
    }
}

impl Side {
    pub(super) fn runs(&self) -> usize {
        if self.are_blocks { 1 } else { self.profiles.len() }
    }

    pub(super) fn seconds(&self) -> f64 {
        self.profiles.iter().map(|profile| profile.meta.duration.as_secs_f64()).sum()
    }

    pub(super) fn is(&self, extent: Extent) -> bool {
        self.profiles.iter().any(|profile| profile.meta.extent == extent)
    }

    pub(super) fn is_timed(&self) -> bool {
        self.profiles.iter().all(|profile| !profile.meta.duration.is_zero())
    }

    /// Each run once, although the files that `-o %p` writes of its processes all name it.
    pub(super) fn outcomes(&self) -> Vec<RunOutcome> {
        let runs = self.profiles.iter().flat_map(|one| &one.meta.runs);
        let distinct: BTreeSet<_> = runs.filter(|run| !run.elapsed.is_zero()).collect();
        distinct.into_iter().cloned().collect()
    }

    /// The type of each profile that has any cost. To have kept no memory is a result too.
    pub(super) fn sample_types(&self) -> impl Iterator<Item = &SampleType> {
        let sampled = self.profiles.iter().filter(|one| {
            one.total().value > 0 || one.measure().sample_type == SampleType::RETAINED
        });
        sampled.map(|one| &one.measure().sample_type)
    }
}
