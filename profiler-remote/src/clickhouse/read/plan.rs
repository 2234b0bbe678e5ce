//! Choosing the recorders, runs and rows that answer a selection.

use std::collections::BTreeSet;

use foldhash::HashSet;
use profiler_model::{Measure, Run, SampleType};
use profiler_store::time::SECOND;
use profiler_store::{MAX_EXAMPLES, NO_WAITS, NONE_PASSES_ALL, leave_out_failed, no_match};
use profiler_store::{Note, Selection, Source};
use twox_hash::XxHash3_64;

use super::overlap::Overlap;
use super::scope::Scope;
use super::series;
use super::streams::{self, Stream};
use crate::clickhouse::client::Client;
use crate::clickhouse::keys::{recorder_key, stream_key};
use crate::clickhouse::kinds::{holds_samples_of, tells_of, type_of};
use crate::clickhouse::sql::{label_value, text};
use crate::error::{Error, Result};

/// A selection, with the streams that answer it.
pub(super) struct Plan<'a> {
    pub(super) client: &'a Client,
    pub(super) selection: &'a Selection,
    pub(super) scope: Scope,
    /// The streams to read, in order of start.
    pub(super) streams: Vec<Stream>,
    /// The keys of the streams that have windows in the selection's time, chosen or not.
    found_streams: BTreeSet<u64>,
    /// The measure of each series of the answer, in order.
    pub(super) measures: Vec<Measure>,
    /// Each with the key of its stream.
    pub(super) runs: Vec<(u64, Run)>,
    pub(super) notes: Vec<Note>,
}

impl<'a> Plan<'a> {
    pub(super) fn new(client: &'a Client, selection: &'a Selection) -> Result<Self> {
        let (scope, streams) = streams::find(client, selection)?;
        let mut plan = Self {
            client,
            selection,
            scope,
            found_streams: streams.iter().map(|stream| stream.key).collect(),
            streams,
            measures: Vec::new(),
            runs: Vec::new(),
            notes: Vec::new(),
        };
        plan.narrow()?;
        Ok(plan)
    }

    /// Drops the streams that do not count, so that their time does not count either.
    fn narrow(&mut self) -> Result<()> {
        let (start, end) = self.extent();
        self.scope.keep_times(start, end);
        self.keep_recorders_of_wanted_types()?;
        self.read_measures()?;
        let mut overlap = Overlap::default();
        if let Source::Range(_) = self.selection.source {
            let types = Vec::from_iter(self.measures.iter().map(|it| it.sample_type.clone()));
            overlap = Overlap::find(self.client, &self.scope, &mut self.streams, &types)?;
            self.note_overlap(overlap.hidden_rows())?;
            overlap.leave_out_hidden(&mut self.scope, &mut self.streams);
        }
        if !self.selection.filters.is_empty() {
            self.apply_filters()?;
        }
        self.take_runs();
        self.notes.extend(overlap.notes(&self.streams));
        overlap.count_shared_time_once(&mut self.scope, &self.streams);
        self.fit_to_streams()
    }

    /// Every recorder has CPU time. One that lacks the other types must not stand in for one that
    /// has them.
    fn keep_recorders_of_wanted_types(&mut self) -> Result<()> {
        let types = &self.selection.types;
        let needed = if self.selection.needs_waits() {
            &[SampleType::OFF_CPU, SampleType::SCHEDULER]
        } else if self.selection.wants(&SampleType::CPU) {
            return Ok(());
        } else {
            types.as_slice()
        };
        let recorders = self.recorders_with(&tells_of(needed))?;
        if !recorders.is_empty() {
            self.streams.retain(|stream| recorders.contains(&stream.recorder));
        } else if self.selection.needs_waits() {
            return Err(Error::nothing_selected(NO_WAITS));
        }
        Ok(())
    }

    /// The keys of the recorders that have a row in the scope which passes `condition`.
    fn recorders_with(&self, condition: &str) -> Result<HashSet<u64>> {
        let rows = self.scope.and(condition);
        let sql = format!("SELECT DISTINCT recorder FROM samples WHERE {rows}");
        Ok(self.client.select(&sql)?.into_iter().collect())
    }

    fn read_measures(&mut self) -> Result<()> {
        self.measures = series::measures(self.client, self.selection, &self.scope, &self.streams)?;
        Ok(())
    }

    fn note_overlap(&mut self, hidden_rows: Option<String>) -> Result<()> {
        let Some(hidden_rows) = hidden_rows else { return Ok(()) };
        let rows = self.scope.and(&format!("{} AND {hidden_rows}", self.passes()));
        let sql = format!("SELECT sum(total_count) FROM samples FINAL PREWHERE {rows}");
        if let Some(samples @ 1..) = self.client.select::<u64>(&sql)?.pop() {
            self.notes.push(Note::Overlap { samples });
        }
        Ok(())
    }

    /// A host that never ran the selected program is no replicate of it.
    fn apply_filters(&mut self) -> Result<()> {
        let recorders = self.recorders_with(&self.passes())?;
        let filters = &self.selection.filters;
        self.streams.retain(|stream| {
            let agrees =
                |(key, value): &(_, _)| stream.labels.get(key).is_none_or(|own| own == value);
            recorders.contains(&stream.recorder) && filters.iter().all(agrees)
        });
        if self.streams.is_empty() {
            return Err(Error::nothing_selected(self.why_nothing_passes()?));
        }
        Ok(())
    }

    fn why_nothing_passes(&self) -> Result<String> {
        for (key, wanted) in &self.selection.filters {
            // The wanted value comes first, if any sample has it.
            let values: Vec<String> = self.client.select(&format!(
                "SELECT {} AS found FROM samples WHERE {} GROUP BY found
                 ORDER BY found = {} DESC, found LIMIT {}",
                label_value(key),
                self.scope.and(&self.is_of_wanted_type()),
                text(wanted),
                MAX_EXAMPLES + 2
            ))?;
            if !values.contains(wanted) {
                let seen: BTreeSet<_> = values.into_iter().filter(|it| !it.is_empty()).collect();
                return Ok(no_match(key, wanted, &seen));
            }
        }
        Ok(NONE_PASSES_ALL.to_owned())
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

    /// Keeps the hosts whose names have the lowest hashes, so that both sides of a diff, and each
    /// asking, take the same.
    pub(super) fn sample_hosts(&mut self, hosts: usize) -> Result<()> {
        let hash = |stream: &Stream| XxHash3_64::oneshot(stream.host.as_bytes());
        let hashes: BTreeSet<u64> = self.streams.iter().map(hash).collect();
        let first_left_out = hashes.into_iter().nth(hosts).unwrap_or(u64::MAX);
        self.streams.retain(|stream| hash(stream) < first_left_out);
        self.fit_to_streams()
    }

    /// Takes the streams that were dropped out of the scope, and their series out of the measures.
    fn fit_to_streams(&mut self) -> Result<()> {
        if self.streams.len() == self.found_streams.len() {
            return Ok(());
        }
        let kept = self.streams.iter().map(|stream| stream.key).collect();
        self.scope.keep_streams(&kept, &self.found_streams);
        self.read_measures()
    }

    fn is_of_wanted_type(&self) -> String {
        holds_samples_of(self.measures.iter().map(|measure| &measure.sample_type))
    }

    /// The condition that a row holds samples that the selection keeps.
    fn passes(&self) -> String {
        let mut condition = self.is_of_wanted_type();
        for (key, value) in &self.selection.filters {
            condition += &format!(" AND {} = {}", label_value(key), text(value));
        }
        condition
    }

    /// The condition for the windows' own rows, and for the samples that the selection keeps.
    pub(super) fn windows_and_samples(&self) -> String {
        self.scope.windows_and(&self.passes())
    }

    /// Among the series of the answer, the index of the one whose rows have this kind.
    pub(super) fn series_index(&self, kind: &str) -> Option<usize> {
        let sample_type = type_of(kind)?;
        self.measures.iter().position(|measure| measure.sample_type == sample_type)
    }

    pub(super) fn hosts(&self) -> usize {
        self.streams.iter().map(|stream| &stream.host).collect::<HashSet<_>>().len()
    }

    /// The first start and the last end.
    pub(super) fn extent(&self) -> (i64, i64) {
        let end = self.streams.iter().map(|stream| stream.end).max();
        (self.streams.first().map_or(0, |first| first.start), end.unwrap_or(0))
    }

    /// The length of most windows.
    pub(super) fn usual_window(&self) -> i64 {
        let busiest = self.streams.iter().max_by_key(|stream| stream.windows);
        busiest.map_or(SECOND, |stream| stream.usual_window).max(1)
    }
}
