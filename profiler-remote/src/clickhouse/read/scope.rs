//! The SQL conditions that pick a selection's rows of the table `samples`.

use std::collections::BTreeSet;

use profiler_store::time::{HOUR, nanoseconds};
use profiler_store::{Selection, Source, TimeRange};

use crate::clickhouse::keys::{day_of, recorder_key};
use crate::clickhouse::kinds::WINDOW;
use crate::clickhouse::sql::{any_of, date, list};

/// How far from its middle a window is looked for. The longest lasts an hour.
const REACH: i64 = HOUR;

/// A longer list of streams makes a query that only some users may send.
const MANY_STREAMS: usize = 5000;

#[derive(Clone, Default)]
pub(super) struct Scope {
    /// Conditions that hold for all rows of a window or for none.
    windows: Vec<String>,
    streams: Option<String>,
    /// Rows of those windows that another recorder stands in for.
    rows_left_out: Vec<String>,
}

impl Scope {
    /// The windows whose middle is in the range, so that neighbouring ranges share none.
    pub(super) fn new(selection: &Selection) -> Self {
        let mut scope = Self::of_source(&selection.source);
        if let Some(range) = selection.range() {
            scope.keep_times(nanoseconds(range.start), nanoseconds(range.end).saturating_sub(1));
        }
        scope
    }

    /// For a range that is too short to hold any middle.
    pub(super) fn touching(selection: &Selection, range: TimeRange) -> Self {
        let mut scope = Self::of_source(&selection.source);
        let (start, end) = (nanoseconds(range.start), nanoseconds(range.end));
        scope.keep_times(start.saturating_sub(REACH), end.saturating_add(REACH));
        scope.windows.push(format!("start + duration > {start} AND start < {end}"));
        scope
    }

    fn of_source(source: &Source) -> Self {
        match source {
            Source::Recording(recording) => {
                let windows = vec![format!("recorder = {}", recorder_key(recording))];
                Self { windows, ..Self::default() }
            }
            Source::Range(_) => Self::default(),
        }
    }

    pub(super) fn keep_times(&mut self, first: i64, last: i64) {
        let [first_day, last_day] = [first, last].map(|time| date(day_of(time)));
        let [first, last] = [first, last].map(|time| time.max(0));
        self.windows.push(format!(
            "day BETWEEN {first_day} AND {last_day} AND time BETWEEN {first} AND {last}"
        ));
    }

    /// `all` has the keys of the streams that the other conditions let through.
    pub(super) fn keep_streams(&mut self, kept: &BTreeSet<u64>, all: &BTreeSet<u64>) {
        let dropped = all - kept;
        self.streams = if dropped.is_empty() {
            None
        } else if kept.len() > MANY_STREAMS.max(dropped.len()) {
            Some(format!("stream NOT IN ({})", list(dropped)))
        } else {
            Some(format!("stream IN ({})", list(kept)))
        };
    }

    pub(super) fn leave_out_windows(&mut self, conditions: Vec<String>) {
        self.windows.extend(conditions.iter().map(|condition| format!("NOT ({condition})")));
    }

    pub(super) fn leave_out_rows(&mut self, conditions: impl IntoIterator<Item = String>) {
        self.rows_left_out.extend(conditions);
    }

    pub(super) fn and(&self, condition: &str) -> String {
        let own = self.windows.iter().chain(&self.streams);
        own.fold(format!("({condition})"), |sql, next| sql + " AND " + next)
    }

    pub(super) fn windows(&self) -> String {
        self.and(&format!("kind = '{WINDOW}'"))
    }

    /// The windows, and those of their other rows that pass `condition`.
    pub(super) fn windows_and(&self, condition: &str) -> String {
        let rows = self.and(&format!("kind = '{WINDOW}' OR ({condition})"));
        match &self.rows_left_out[..] {
            [] => rows,
            left_out => format!("{rows} AND NOT {}", any_of(left_out)),
        }
    }
}
