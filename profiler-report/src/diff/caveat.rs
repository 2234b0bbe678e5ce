//! What a reader must know to trust the verdicts of a diff.

use std::fmt;

use profiler_model::SampleType;
use serde::{Serialize, Serializer};

use super::statuses::ExitStatuses;

/// In JSON, it is its text.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Caveat {
    /// Each side is one recording, whose noise was measured over its stretches of time.
    OneRecordingEach,
    /// Each side is one run, so its noise is assumed.
    OneRunEach,
    /// There are too few runs to measure their noise.
    FewRuns,
    /// Both sides use all the CPU time that they can get.
    Saturated,
    /// Elapsed time rose by more than CPU time did.
    WaitsLonger,
    /// Shares of two types were compared.
    DifferentTypes {
        before: SampleType,
        after: SampleType,
    },
    /// Only one side is runs of a command, so both are costs a second.
    CommandAndInterval,
    /// Files that were taken for whole runs have these lengths, in seconds.
    DifferentLengths {
        before: f64,
        after: f64,
    },
    BothFail(ExitStatuses),
    NoElapsedTime {
        side: String,
    },
    OutlastedRecording {
        side: String,
    },
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OneRecordingEach => {
                f.write_str("One recording of each: repeat them to rule out chance.")
            }
            Self::OneRunEach => f.write_str(
                "One recording of each, so runs are assumed to differ by 5%. To rule out chance, record with --repeat or give folders of runs.",
            ),
            Self::FewRuns => f.write_str(
                "Runs are assumed to differ by 5% or more. To measure that, record at least three of each.",
            ),
            Self::Saturated => f.write_str(
                "Both sides keep their cores equally busy, as a saturated server does, so one regression makes all else look faster. Compare the cost of an operation with --per N,M.",
            ),
            Self::WaitsLonger => f.write_str(
                "Elapsed time rose by more than CPU time explains. To see the waits, record with `profilerd --off-cpu` and compare with --kind off-cpu.",
            ),
            Self::DifferentTypes { before, after } => {
                write!(f, "The sides measure different things: {before} before, and {after} after.")
            }
            Self::CommandAndInterval => {
                f.write_str("One side is a command and the other is not, so both are costs a second.")
            }
            Self::DifferentLengths { before, after } => write!(
                f,
                "The files span {before:.1} s and {after:.1} s. If they are not whole runs of a command, use --per second."
            ),
            Self::BothFail(statuses) => write!(f, "Both sides fail alike: {}.", statuses.failures()),
            Self::NoElapsedTime { side } => {
                write!(f, "Elapsed time is not compared, since {side} does not hold it.")
            }
            Self::OutlastedRecording { side } => {
                write!(f, "Runs of {side} outlasted the recording, so they took longer than is shown.")
            }
        }
    }
}

impl Serialize for Caveat {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
