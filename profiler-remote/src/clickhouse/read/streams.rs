//! Choosing the recorders and runs that answer a selection.

use std::collections::BTreeSet;

use foldhash::HashSet;
use profiler_model::TimeKind;

use super::overlap::Overlap;
use super::scope::{self, Scope};
use super::{Question, nothing};
use crate::fleet::catalog::Catalog;
use crate::fleet::rows::text;
use crate::fleet::{Client, Result, recorder_key, stream_key};
use crate::read::filter::{MAX_EXAMPLES, NO_WAITS, NONE_PASSES_ALL, no_match};
use crate::read::plan::leave_out_failed;
use crate::{Error, Labels, Selection, Source};

/// Picks the rows that only a recorder of waits has.
pub(super) const HAS_WAITS: &str = "kind IN ('scheduler', 'wait')";

/// The selected windows of one run, or of a recording that has no runs.
pub(super) struct Stream {
    pub(super) key: u64,
    pub(super) recorder: u64,
    pub(super) host: String,
    pub(super) is_service: bool,
    /// Those that all its samples have.
    labels: Labels,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) windows: u64,
    pub(super) usual_window: i64,
    pub(super) period: Option<u64>,
}

/// The streams that have windows in the selection's time, and the scope of those windows.
pub(super) fn survey(client: &Client, selection: &Selection) -> Result<(Scope, Vec<Stream>)> {
    let range = scope::range_of(selection);
    let touching = range.map(|range| Scope::touching(selection, range));
    for scope in [Scope::new(selection)].into_iter().chain(touching) {
        let streams = streams_in(client, &scope)?;
        if !streams.is_empty() {
            return Ok((scope, streams));
        }
    }
    Err(match (range, Catalog(client).span("1")?) {
        (_, None) => Catalog(client).nothing_pushed(),
        (None, _) => nothing("no window of it is stored; it has not arrived yet, or has expired"),
        (Some(range), Some(span)) => Error::nothing_in(range, span),
    })
}

fn streams_in(client: &Client, scope: &Scope) -> Result<Vec<Stream>> {
    type Row =
        ((u64, u64, String, u8), (Vec<String>, Vec<String>), (i64, i64, u64, i64), (u64, u64));
    let rows: Vec<Row> = client.select(&format!(
        "SELECT stream, any(recorder), any(host), any(is_service), any(label_keys), any(label_values),
                min(start), max(start + duration), uniqExact(window_id), toInt64(median(duration)), min(period), max(period)
         FROM samples WHERE {} GROUP BY stream ORDER BY min(start), stream",
        scope.windows()
    ))?;
    let stream = |((key, recorder, host, is_service), (keys, values), times, periods): Row| {
        let (start, end, windows, usual_window) = times;
        let period = Some(periods.0).filter(|&period| period > 0 && period == periods.1);
        let (labels, is_service) = (keys.into_iter().zip(values).collect(), is_service != 0);
        Stream {
            key,
            recorder,
            host,
            is_service,
            labels,
            start,
            end,
            windows,
            usual_window,
            period,
        }
    };
    Ok(rows.into_iter().map(stream).collect())
}

impl Question<'_> {
    /// Drops the streams that do not count, so that their time does not count either.
    pub(super) fn narrow(&mut self) -> Result<()> {
        let (start, end) = self.extent();
        self.scope.keep_times(start, end);
        if matches!(self.selection.kind, TimeKind::OffCpu | TimeKind::Wall) {
            self.keep_recorders_with(HAS_WAITS)?;
            if self.streams.is_empty() {
                return Err(nothing(NO_WAITS));
            }
        }
        let overlap = match self.selection.source {
            Source::Range(_) => self.resolve_overlap()?,
            Source::Recording(_) => Overlap::default(),
        };
        if !self.selection.filters.is_empty() {
            self.apply_filters()?;
        }
        self.take_runs();
        self.count_shared_time_once(&overlap);
        self.fit_scope_to_streams();
        Ok(())
    }

    /// A host that never ran the selected program is no replicate of it.
    fn apply_filters(&mut self) -> Result<()> {
        let filters = &self.selection.filters;
        self.streams.retain(|stream| {
            filters.iter().all(|(key, value)| stream.labels.get(key).is_none_or(|own| own == value))
        });
        self.keep_recorders_with(&scope::passes(self.selection))?;
        if self.streams.is_empty() { Err(self.explain_filters()?) } else { Ok(()) }
    }

    pub(super) fn recorders_with(&self, rows: &str) -> Result<HashSet<u64>> {
        let sql = format!("SELECT DISTINCT recorder FROM samples WHERE {}", self.scope.and(rows));
        Ok(self.client.select(&sql)?.into_iter().collect())
    }

    fn keep_recorders_with(&mut self, rows: &str) -> Result<()> {
        let recorders = self.recorders_with(rows)?;
        self.streams.retain(|stream| recorders.contains(&stream.recorder));
        Ok(())
    }

    fn explain_filters(&self) -> Result<Error> {
        for (key, wanted) in &self.selection.filters {
            // The wanted value comes first, if any sample has it.
            let values: Vec<String> = self.client.select(&format!(
                "SELECT {} AS found FROM samples WHERE {} GROUP BY found
                 ORDER BY found = {} DESC, found LIMIT {}",
                scope::label(key),
                self.scope.and(&scope::is_of_kind(self.selection)),
                text(wanted),
                MAX_EXAMPLES + 2
            ))?;
            if !values.contains(wanted) {
                let seen: BTreeSet<_> = values.into_iter().filter(|it| !it.is_empty()).collect();
                return Ok(nothing(no_match(key, wanted, &seen)));
            }
        }
        Ok(nothing(NONE_PASSES_ALL))
    }

    fn take_runs(&mut self) {
        let Source::Recording(recording) = &self.selection.source else { return };
        let recorder = recorder_key(recording);
        let runs =
            recording.runs.iter().map(|run| (stream_key(recorder, &run.labels), run.clone()));
        let present: HashSet<_> = self.streams.iter().map(|stream| stream.key).collect();
        self.runs = runs.filter(|(key, _)| present.contains(key)).collect();
        self.notes.extend(leave_out_failed(&mut self.runs));
        if !self.runs.is_empty() {
            let kept: HashSet<_> = self.runs.iter().map(|(key, _)| key).collect();
            self.streams.retain(|stream| kept.contains(&stream.key));
        }
    }
}
