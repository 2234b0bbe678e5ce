//! The changes of a history, in the form that JSON has.

use std::collections::BTreeMap;

use jiff::Timestamp;
use profiler_model::{Deploy, Service};
use serde::Serialize;

use crate::diff::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Step,
    Drift,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The function to blame.
    pub name: String,
    /// Set if only its calls to this function changed.
    pub calling: Option<String>,
    pub verdict: Verdict,
    pub shape: Shape,
    /// For a drift, when it began.
    pub time: Timestamp,
    /// Those that select the service.
    pub labels: BTreeMap<String, String>,
    /// The function's share of the service, in percent.
    pub before: f64,
    pub after: f64,
    /// What it adds to the service, at the load that followed.
    pub cores: f64,
    /// That, as a part of what the service would use without it.
    pub relative: f64,
    /// When most of it was undone.
    pub mended: Option<Timestamp>,
    pub deploys: Vec<Deploy>,
    /// The deploys in words.
    pub at_that_time: String,
    /// The two sources that `command` compares, and whether it compares shares.
    pub sources: [String; 2],
    pub compares_shares: bool,
    pub command: String,
    /// The times of the sources.
    #[serde(skip)]
    pub sides: [std::ops::Range<i64>; 2],
    /// The function whose share shows the change, and that share in percent at the start of each
    /// slice in which the service ran.
    #[serde(skip)]
    pub series: (String, Vec<(Timestamp, f64)>),
}

/// A service that uses more CPU time, with no function to blame.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoadRise {
    pub labels: BTreeMap<String, String>,
    pub shape: Shape,
    pub time: Timestamp,
    /// In cores.
    pub before: f64,
    pub after: f64,
    pub at_that_time: String,
    #[serde(skip)]
    pub sides: [std::ops::Range<i64>; 2],
}

/// A service that has more memory than it had, and keeps it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Growth {
    pub labels: BTreeMap<String, String>,
    pub shape: Shape,
    /// For a drift, when it began.
    pub time: Timestamp,
    /// Its resident bytes at the start and at the end.
    pub before: u64,
    pub after: u64,
    /// For a drift that goes on.
    pub bytes_an_hour: Option<u64>,
    /// For a drift that has levelled off, when it did.
    pub until: Option<Timestamp>,
}

/// The least changes that would show in a service, in percent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Limits {
    pub service: String,
    /// The share of a new function.
    pub new: f64,
    /// The growth of a function that has a quarter of the service.
    pub growth: f64,
}

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Changes {
    /// What was asked about, as far as it was recorded.
    pub start: Timestamp,
    pub end: Timestamp,
    /// Whether there was enough history to search.
    pub searched: bool,
    pub slices: usize,
    /// In nanoseconds: the length of a slice; how much was recorded, with the time before `start`
    /// that shows what is usual; and for how long a change that goes on must have held.
    pub step: i64,
    pub recorded: i64,
    pub held: i64,
    /// Of the busiest service.
    pub limits: Option<Limits>,
    pub services: usize,
    /// How many of them have too few samples to show a change of a tenth.
    pub too_quiet: usize,
    /// Open regressions first, then mended ones, then improvements; each by their cores.
    pub rows: Vec<Change>,
    /// Regressions that began too recently to be told from a spike.
    pub recent: Vec<Change>,
    pub load: Vec<LoadRise>,
    /// The largest first.
    pub memory: Vec<Growth>,
    pub kills: Vec<Deploy>,
    /// Candidates that were not handed to the diff, since larger ones took the time.
    pub left_out: usize,
}

impl Change {
    pub fn service(&self) -> String {
        service_in(&self.labels)
    }

    pub fn is_open(&self) -> bool {
        self.verdict == Verdict::Slower && self.mended.is_none()
    }
}

pub(super) fn service_in(labels: &BTreeMap<String, String>) -> String {
    Service::of(|key| labels.get(key).map(String::as_str)).map(|it| it.title()).unwrap_or_default()
}

impl Changes {
    /// The service to which open regressions add most, and that as a part of its CPU time without them.
    pub fn worst(&self) -> Option<(String, f64)> {
        let mut added = BTreeMap::<_, f64>::new();
        for row in self.rows.iter().filter(|row| row.is_open()) {
            *added.entry((&row.labels, row.time)).or_default() += row.relative;
        }
        let mut factors = BTreeMap::<_, f64>::new();
        for ((labels, _), added) in added {
            *factors.entry(labels).or_insert(1.0) *= 1.0 + added;
        }
        let (labels, factor) = factors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((service_in(labels), factor - 1.0))
    }
}
