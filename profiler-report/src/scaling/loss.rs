//! The ways in which a program loses the time of its threads.

use profiler_model::schedule::Wait;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SpeedupLoss {
    Serial,
    Imbalance,
    Lock,
    Io,
    Sleep,
    RunQueue,
    Inflation,
    /// Negative, where more threads ran at once than the program was given.
    ExtraThreads,
    Unaccounted,
}

impl SpeedupLoss {
    pub const ALL: [Self; 9] = [
        Self::Serial,
        Self::Imbalance,
        Self::Lock,
        Self::Io,
        Self::Sleep,
        Self::RunQueue,
        Self::Inflation,
        Self::ExtraThreads,
        Self::Unaccounted,
    ];

    pub(super) fn of(wait: Option<Wait>) -> Self {
        match wait {
            Some(Wait::Lock) => Self::Lock,
            Some(Wait::Io | Wait::Poll) => Self::Io,
            Some(Wait::Sleep) => Self::Sleep,
            Some(Wait::RunQueue) => Self::RunQueue,
            _ => Self::Unaccounted,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Serial => "serial",
            Self::Imbalance => "imbalance",
            Self::Lock => "lock",
            Self::Io => "I/O",
            Self::Sleep => "sleep",
            Self::RunQueue => "run queue",
            Self::Inflation => "inflation",
            Self::ExtraThreads => "extra threads",
            Self::Unaccounted => "unaccounted",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Serial => "code that only one thread runs",
            Self::Imbalance => "threads that run out of work before others",
            Self::Lock => "waiting for locks",
            Self::Io => "waiting for I/O",
            Self::Sleep => "sleeping",
            Self::RunQueue => "waiting for a CPU",
            Self::Inflation => "extra CPU time for the same work",
            Self::ExtraThreads => "more threads at once than were asked for",
            Self::Unaccounted => "time whose cause was not recorded",
        }
    }
}
