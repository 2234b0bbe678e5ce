//! Why a question has no answer, each with its cause and its fix in one line.

use std::io;

use profiler_model::SampleType;
use profiler_model::format::ReadError;

use crate::syntax::LabelFilter;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// A `name` is that of a source, as reports give it. A `file` is a path as it was typed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Store(#[from] profiler_store::Error),
    #[error(transparent)]
    Remote(#[from] profiler_remote::Error),
    #[error(transparent)]
    Report(#[from] profiler_report::Error),

    #[error("{word:?} is no file, recording or time range; check the path, or see `profctl list`{}", unread.iter().map(|why| format!(" ({why})")).collect::<String>())]
    NoSuchSource { word: String, unread: Vec<profiler_store::Error> },
    #[error("there is no file {word:?}, and {cause}")]
    NoFileOrStore { word: String, cause: Box<Error> },
    #[error("{0} is a time range already; only a recording takes one in brackets")]
    RangeOfRange(String),
    #[error(
        "{0:?} is not one of the files that are served; run `profctl serve` without files to see the store"
    )]
    NotPreloaded(String),

    #[error(
        "{0} is a file, and has no history to search; name a recording or a time range, or compare two files with `profctl diff`"
    )]
    NoHistoryInFile(String),

    #[error("cannot read {file}: {cause}")]
    CannotRead { file: String, cause: io::Error },
    #[error("--symbols {path}: {cause}; give a binary, a debug file or a folder of them")]
    NoSymbolsAt { path: String, cause: io::Error },
    #[error("{}", describe_malformed(file, cause))]
    Malformed { file: String, cause: ReadError },
    #[error("{0}: it is over the limit of 4 GiB; split it")]
    FileTooLarge(String),
    #[error("`-` reads standard input, which is a terminal; pipe a profile in")]
    InputIsTerminal,
    #[error("{folder} is over the limit of {most} files")]
    TooManyFiles { folder: String, most: usize },
    #[error("{0} is a store; give it with --store")]
    FolderIsStore(String),
    #[error("the folder {0} has no files; it should have one for each run")]
    EmptyFolder(String),
    #[error("{0} has no samples; move it out of the folder")]
    EmptyFileInFolder(String),
    #[error("{0} has two counts a line, so it is not one run; move it out of the folder")]
    TwoCountsInFolder(String),
    #[error(
        "{} holds {} and {} holds {}; keep one kind in a folder",
        files[0], types[0], files[1], types[1]
    )]
    MixedFolder { files: [String; 2], types: Box<[SampleType; 2]> },

    #[error(
        "{0}: it does not say which time is waiting; leave --kind out, or record with `profilerd --off-cpu -o FILE.pb.gz`"
    )]
    NoWaitsInFile(String),
    #[error("{0}: it holds waits alone; leave --kind out")]
    OnlyWaitsInFile(String),
    #[error("{file}: it holds {held}, not CPU time; leave --kind out")]
    NoTimeInFile { file: String, held: SampleType },
    #[error(
        "{file}: it has no {kind} memory; record with `profilerd --memory -o FILE.pb.gz`, or choose one of its own types with --event"
    )]
    NoMemoryInFile { file: String, kind: &'static str },
    #[error("{0} has no allocations; record them with `sudo profilerd --memory --pid PID`")]
    NoAllocations(String),
    #[error(
        "{0} has no resident memory: an earlier release recorded it, or its processes ended before they were read"
    )]
    NoResident(String),
    #[error("{name} has no samples of {event}: it did not happen often enough")]
    NoEventSamples { name: String, event: String },
    #[error("{0} is a part of what --kind resident shows; use that")]
    PartOfResident(String),
    #[error("resident memory belongs to processes, not to code; {0}")]
    ResidentHasNoStacks(&'static str),
    #[error("--event {event} and --kind {kind} choose different samples; leave one out")]
    EventAgainstKind { event: String, kind: &'static str },
    #[error(
        "the scheduler's totals do not add up; `profctl speedup` and `profctl threads` read them"
    )]
    SchedulerTotals,

    #[error("{file}: no sample has {filter}: the format has no labels; try --focus")]
    NoLabels { file: String, filter: LabelFilter },
    #[error("{file}: no sample has the label {key}; there are {}", keys.join(", "))]
    NoSuchLabel { file: String, key: String, keys: Vec<String> },
    #[error("{file}: no sample has {filter}; {} is one of {}", filter.key, values.join(", "))]
    NoSuchValue { file: String, filter: LabelFilter, values: Vec<String> },
    #[error(
        "{file}: every run with {filter} failed (status {status}) and has no samples here; fix the failure, and record again"
    )]
    SelectedRunsFailed { file: String, filter: LabelFilter, status: i32 },
    #[error("{0} has no CPU samples, only waits; add --kind off-cpu")]
    OnlyWaits(String),
    #[error(
        "{0} has no samples: it is empty, or its program was idle; waits show with `profilerd --off-cpu` and --kind off-cpu"
    )]
    NoSamples(String),
    #[error("{0} has no samples: it is empty, or has no waits")]
    NoWaits(String),
    #[error(
        "--focus '{0}' matches no function, file or binary; `profctl top --all` lists the functions"
    )]
    FocusMatchesNothing(String),
    #[error("--focus or --ignore leaves no sample of {0}; loosen the pattern")]
    NothingKept(String),

    #[error("{0} is one side; give two sources, before and after")]
    OneSide(String),
    #[error("a diff takes two sources, before and after")]
    TooManySides,
    #[error("standard input can be only one of the sides")]
    InputTwice,
    #[error("{0} has two counts a line, so it is both sides; give it alone")]
    TwoCountsAsSide(String),
    #[error(
        "{name} does not say which variant came first; give both in your order: {name}{} {name}{}",
        variants[0], variants[1]
    )]
    UnorderedVariants { name: String, variants: [String; 2] },
    #[error("{mismatch} {name} has no samples; fix the failure, and record again.")]
    SideFailed { mismatch: String, name: String },

    #[error("telling a stall from routine takes all of a thread's waits; leave out {0}")]
    NeedsEveryWait(LabelFilter),
    #[error("{name}: {event} does not say when a thread ran; record cpu-clock or cycles too")]
    NotSampledByTime { name: String, event: String },
    #[error("no sample of {name} has the label {key:?}; try comm, pid or thread")]
    NoTimelineLabel { name: String, key: String },
    #[error("this report accounts for all of a program's time; leave out --focus and --ignore")]
    NeedsEveryStack,
    #[error(
        "{name}: {cause}. Record with `sudo profilerd --off-cpu --repeat 3 --vary threads=1,2,4 -- {command}`, with {{threads}} where the command takes its thread count"
    )]
    NotRecordedForScaling { name: String, cause: Box<profiler_report::Error>, command: String },
    #[error("{name}: {cause}")]
    NoScalingReport { name: String, cause: Box<profiler_report::Error> },
    #[error(
        "{0}: it does not have the time of each sample; give a recording, a time range, or up to 3 million samples of `perf script`"
    )]
    NoTimesInFile(String),
    #[error(
        "{file}: it has nothing in that range; give offsets within its {length:.3} s, as in [0..{length:.1}s]"
    )]
    OutsideFile { file: String, length: f64 },
    #[error(
        "{name} has only sums over windows{}; single samples are kept in recordings and in a host's own recent history",
        resolution.map(|it| format!(" of {}", profiler_report::time(it.as_nanos() as f64))).unwrap_or_default()
    )]
    NoEvents { name: String, resolution: Option<std::time::Duration> },
}

impl Error {
    /// Whether the source is sound, and only has no sample that passes the filters.
    pub fn is_empty_selection(&self) -> bool {
        matches!(
            self,
            Self::FocusMatchesNothing(_)
                | Self::NothingKept(_)
                | Self::NoSamples(_)
                | Self::NoWaits(_)
                | Self::NoResident(_)
                | Self::NoEventSamples { .. }
                | Self::OnlyWaits(_)
                | Self::Store(profiler_store::Error::NothingSelected(_))
        )
    }

    pub(crate) fn is_unmatched_label(&self) -> bool {
        use profiler_store::Error::NothingSelected;
        matches!(
            self,
            Self::NoLabels { .. }
                | Self::NoSuchLabel { .. }
                | Self::NoSuchValue { .. }
                | Self::Store(NothingSelected(_))
        )
    }

    /// The store's own error, if that is the cause.
    pub fn of_store(&self) -> Option<&profiler_store::Error> {
        match self {
            Self::Store(error) => Some(error),
            Self::NoFileOrStore { cause, .. } => cause.of_store(),
            _ => None,
        }
    }
}

fn describe_malformed(file: &str, cause: &ReadError) -> String {
    match cause.line {
        Some(line) => format!("{file}:{line}: {cause}"),
        None => format!("{file}: {}", cause.to_string().replace("FILE", file)),
    }
}
