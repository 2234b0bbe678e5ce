//! How resident memory is kept in a profile. Its samples have the count 0, and a stack of one frame.
//!
//! - `RESIDENT` has a sample for each process and each of [`PARTS`]: its mean over the window.
//! - `RESIDENT_GAINED` and `RESIDENT_LOST` have the net change of a process's own memory, which is
//!   anonymous or swapped. They are sums, so the growth over any range is exact in every tier.
//! - `RESIDENT_PEAK` has the highest total of each process that changed. Since peaks do not add up,
//!   it also has that of each program without the label `pid`, and of each cgroup without `comm`.

use crate::profile::Profile;
use crate::sample_type::SampleType;
use crate::series::Series;

pub const PARTS: [&str; 4] = ["[anonymous]", "[file]", "[shared]", "[swapped]"];
/// The frames of what a new process had when it was first read, of what it gained or lost after
/// that, and of what it had when it ended.
pub const STARTED: &str = "[started]";
pub const CHANGED: &str = "[changed]";
pub const ENDED: &str = "[ended]";
/// The frame of what a command's worker had from its parent when it was first read, and of what
/// it gave up of that. Neither is growth of the run.
pub const INHERITED: &str = "[inherited]";
/// The frame of what it took along when it got other labels, under which it then starts.
pub const RENAMED: &str = "[renamed]";

/// All that adds up, and so all that a file can have.
pub static SUMS: [SampleType; 3] =
    [SampleType::RESIDENT, SampleType::RESIDENT_GAINED, SampleType::RESIDENT_LOST];

/// Of the types of a source, whether a file of all its samples has this one. Resident memory is
/// there only to check allocations against, and no format can say that a value is a peak.
pub fn is_saved(sample_type: &SampleType, all: &[SampleType]) -> bool {
    let is_needed =
        all.contains(&SampleType::ALLOCATED) && *sample_type != SampleType::RESIDENT_PEAK;
    is_needed || !sample_type.is_resident()
}

impl Profile {
    /// Without the series that a file leaves out.
    pub fn into_saved(self) -> Profile {
        let all: Vec<_> = self.all_series().iter().map(Series::sample_type).cloned().collect();
        self.into_types(&Vec::from_iter(all.iter().filter(|it| is_saved(it, &all)).cloned()))
    }
}
