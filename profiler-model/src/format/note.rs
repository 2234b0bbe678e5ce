//! What was chosen, estimated or left out while a file was read.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ImportNote {
    /// The file has several events, and `--event` chose none.
    DefaultEvent {
        shown: String,
        others: Vec<String>,
    },
    /// A pprof sample type with negative values, which is left out.
    NegativeType {
        name: String,
    },
    /// A pprof file's `drop_frames` matched.
    FramesDropped,
    InvalidDropFrames,
    /// Folded numbers that are all multiples of `period`, which has `decimals` decimals.
    FoldedMultiples {
        period: u64,
        decimals: u8,
    },
    /// Folded numbers that are too large to be counts of samples.
    FoldedWeights {
        period: u64,
        decimals: u8,
    },
    /// `perf script` text that ends in a sample, which is left out.
    CutShort,
    MaybeCutShort,
    PerfLostRecords(u64),
    /// callgrind's lines count less than its `summary:`.
    BelowSummary {
        total: u64,
        summary: u64,
    },
    /// callgrind's last line is missing.
    NoTotals,
    /// callgrind's stacks are estimated from its calls.
    EstimatedStacks,
}

impl ImportNote {
    /// None if the file has no other event.
    pub(super) fn default_event(shown: &str, all: &[impl AsRef<str>]) -> Option<Self> {
        let others = all.iter().map(AsRef::as_ref).filter(|&event| event != shown);
        let others: Vec<_> = others.map(str::to_owned).collect();
        (!others.is_empty()).then(|| Self::DefaultEvent { shown: shown.to_owned(), others })
    }
}

impl fmt::Display for ImportNote {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let number = |value: u64, decimals: u8| value as f64 / 10f64.powi(decimals.into());
        match self {
            Self::DefaultEvent { shown, others } => {
                write!(f, "The event is {shown}; --event also takes {}.", others.join(", "))
            }
            Self::NegativeType { name } => {
                write!(f, "The sample type {name} has negative values, and is left out.")
            }
            Self::FramesDropped => f.write_str(
                "Frames that the file's drop_frames names are charged to their callers.",
            ),
            Self::InvalidDropFrames => f.write_str(
                "The file's drop_frames or keep_frames is not a valid pattern, so every frame is shown.",
            ),
            &Self::FoldedMultiples { period, decimals } => write!(
                f,
                "The folded numbers are multiples of {}, which is taken as one sample.",
                number(period, decimals)
            ),
            &Self::FoldedWeights { period, decimals } => write!(
                f,
                "The folded numbers are no less than about {}, which is taken as one sample.",
                number(period, decimals)
            ),
            Self::CutShort => f.write_str(
                "The file ends in the middle of a sample, which is left out: it is cut short.",
            ),
            Self::MaybeCutShort => f.write_str(
                "The file seems to end in the middle of a sample: it may be cut short, and its last stack may lack callers.",
            ),
            Self::PerfLostRecords(lost) => {
                write!(f, "perf lost {lost} of its records; `perf record -m` gives it more room.")
            }
            Self::BelowSummary { total, summary } => {
                write!(f, "The file's lines hold {total} of the {summary} in its summary.")
            }
            Self::NoTotals => f.write_str(
                "The file lacks callgrind's closing `totals:` line, so it may be cut short.",
            ),
            Self::EstimatedStacks => f.write_str(
                "callgrind keeps calls, not stacks: self costs are exact, totals and paths are estimated.",
            ),
        }
    }
}
