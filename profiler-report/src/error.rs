//! Why a report cannot be made, with the fix.

use std::collections::BTreeSet;

use profiler_model::{SampleType, label};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no sampled function matches {0:?}; `profctl top --all` lists them")]
    NoSuchFunction(String),
    #[error(
        "the profile has no {0}; record a build with debug information, or group --by function"
    )]
    NoDetail(&'static str),
    #[error(
        "no sample has the label {key:?}{why}; --by takes function, line, file, module, file:function{known}"
    )]
    NoSuchLabel { key: String, why: &'static str, known: String },
    #[error(
        "{0:?} has no line numbers; if it is native code, build it with debug information or install its debug package, and record again"
    )]
    NoLines(String),
    #[error(
        "the profile has no line numbers, only names, as folded stacks do; give a recording or a .pb.gz file"
    )]
    OnlyNames,
    #[error("{0} has no samples, so there is nothing to compare")]
    EmptySide(String),
    #[error(
        "{} measures {} and {} measures {}; choose one type for both with --event or --kind, or compare shares with --share",
        sides[0], types[0], sides[1], types[1]
    )]
    DifferentTypes { sides: [String; 2], types: Box<[SampleType; 2]> },
    #[error(
        "{0} does not say how long it ran, so it has no cost a second; use --per N,M or --share"
    )]
    NoDuration(String),
    #[error("waiting was not recorded")]
    NoSchedule,
    #[error(
        "this report needs all of a recording's processes; leave out labels such as pid and comm, and %p in a file's name"
    )]
    PartOfAProgram,
    #[error("it has over {0} thread counts; narrow it with @threads=")]
    TooManyCounts(usize),
    #[error("its runs do not say how many threads they had")]
    NoThreadCount,
    #[error(
        "history this old no longer tells threads apart; choose a later range, or a recording with a --name"
    )]
    NoThreads,
    #[error("its runs differ in more than their threads; choose one variant, such as {0}")]
    SeveralVariants(String),
    #[error("{0}; write it as s/PATTERN/REPLACEMENT/, with g or i after it if you like")]
    BadSubstitution(String),
}

impl Error {
    /// The error for rows by the label `key`, where the samples have only the labels `known`.
    pub fn no_such_label(key: &str, known: BTreeSet<&str>) -> Self {
        let why = match key {
            _ if known.is_empty() => "",
            label::UNIT => ", which only processes in a systemd unit have",
            label::CONTAINER => ", which only processes in a container have",
            label::POD | label::NAMESPACE | label::CONTAINER_NAME => {
                ", which only processes in a Kubernetes pod have"
            }
            label::IMAGE => ", which `profilerd --pod-images` records",
            label::CMDLINE => ", which `profilerd --cmdline` records",
            _ => "",
        };
        let others = known.into_iter().filter(|&other| other != key).take(20);
        Self::NoSuchLabel {
            key: key.to_owned(),
            why,
            known: others.flat_map(|other| [", ", other]).collect(),
        }
    }
}
