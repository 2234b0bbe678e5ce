//! Answering a selection from the shared store. Filters and sums run in the database.

mod overlap;
mod scope;
mod streams;
mod sums;
mod timeline;

use std::collections::BTreeSet;

use profiler_model::Profile;
use scope::Scope;
use streams::Stream;

use super::{Client, Result};
use crate::read::coverage;
use crate::time::{self, SECOND};
use crate::window::Window;
use crate::{Error, Loaded, Note, Replicates, Run, Selection};

/// Of more hosts, this many are drawn, since each replicate is a whole profile in memory. Pools of
/// hosts would vary less than hosts do, and make any single canary look changed.
const MAX_HOST_REPLICATES: usize = 32;
/// Gaps are looked for among this many stretches of the range.
const MAX_STRETCHES: i64 = 20_000;

/// A selection, with the streams that answer it.
pub(super) struct Question<'a> {
    client: &'a Client,
    selection: &'a Selection,
    scope: Scope,
    /// In order of start.
    streams: Vec<Stream>,
    /// The keys of the streams that have windows in the selection's time, chosen or not.
    surveyed: BTreeSet<u64>,
    /// Each with the key of its stream.
    runs: Vec<(u64, Run)>,
    notes: Vec<Note>,
}

impl<'a> Question<'a> {
    pub(super) fn new(client: &'a Client, selection: &'a Selection) -> Result<Self> {
        let (scope, streams) = streams::survey(client, selection)?;
        let surveyed = streams.iter().map(|stream| stream.key).collect();
        let mut question = Self {
            client,
            selection,
            scope,
            streams,
            surveyed,
            runs: Vec::new(),
            notes: Vec::new(),
        };
        question.narrow()?;
        Ok(question)
    }

    /// The sum over all hosts. Its duration is the time during which any of them recorded.
    pub(super) fn load(mut self) -> Result<Loaded> {
        let covered = self.check_coverage()?;
        let mut profile = self.profiles(None)?.pop().map(|(_, it)| it).unwrap_or_default();
        if !self.selection.source.is_command() {
            profile.meta.duration = profile.meta.duration.min(time::duration(covered));
        }
        self.notes.extend((self.hosts() > 1).then(|| Note::Hosts(self.hosts())));
        let runs = self.runs.into_iter().map(|(_, run)| run).collect();
        Ok(Loaded { profile, runs, notes: self.notes })
    }

    /// One profile for each run; else for each host; and of a single host, for each block of time.
    pub(super) fn replicates(mut self, blocks: usize) -> Result<Replicates> {
        self.check_coverage()?;
        let (hosts, (start, end)) = (self.hosts(), self.extent());
        if hosts > MAX_HOST_REPLICATES {
            self.draw_hosts();
        }
        let replicate = match hosts {
            _ if self.runs.len() > 1 => "stream".to_owned(),
            ..=1 => {
                let length = end.saturating_sub(start) / blocks.clamp(1, 1 << 20) as i64 + 1;
                format!("toUInt64(intDiv(time - {start}, {length}))")
            }
            _ => "cityHash64(host)".to_owned(),
        };
        let mut profiles = self.profiles(Some(&replicate))?;
        if hosts < 2 && self.runs.len() < 2 {
            join_timeless_blocks(&mut profiles);
        }
        profiles.sort_by_key(|(key, _)| self.runs.iter().position(|(stream, _)| stream == key));
        self.notes.extend((hosts > 1).then_some(Note::HostsAsRuns { hosts, runs: profiles.len() }));
        Ok(Replicates {
            are_blocks: hosts < 2 && self.runs.len() < 2,
            profiles: profiles.into_iter().map(|(_, profile)| profile).collect(),
            runs: self.runs.into_iter().map(|(_, run)| run).collect(),
            notes: self.notes,
        })
    }

    /// By their names' hashes, so that both sides of a diff, and each asking, draw alike.
    fn draw_hosts(&mut self) {
        let lot = |stream: &Stream| twox_hash::XxHash3_64::oneshot(stream.host.as_bytes());
        let lots: BTreeSet<u64> = self.streams.iter().map(lot).collect();
        let first_out = lots.into_iter().nth(MAX_HOST_REPLICATES).unwrap_or(u64::MAX);
        self.streams.retain(|stream| lot(stream) < first_out);
        self.fit_scope_to_streams();
    }

    fn fit_scope_to_streams(&mut self) {
        let kept = self.streams.iter().map(|stream| stream.key).collect();
        self.scope.keep_streams(&kept, &self.surveyed);
    }

    fn hosts(&self) -> usize {
        self.streams.iter().map(|stream| &stream.host).collect::<foldhash::HashSet<_>>().len()
    }

    fn extent(&self) -> (i64, i64) {
        let end = self.streams.iter().map(|stream| stream.end).max();
        (self.streams.first().map_or(0, |first| first.start), end.unwrap_or(0))
    }

    /// The length of most windows.
    fn usual_window(&self) -> i64 {
        let busiest = self.streams.iter().max_by_key(|stream| stream.windows);
        busiest.map_or(SECOND, |stream| stream.usual_window).max(1)
    }

    /// Notes where no host recorded, and returns for how long any did.
    fn check_coverage(&mut self) -> Result<i64> {
        let (start, end) = self.extent();
        let stretch =
            (end.saturating_sub(start) / MAX_STRETCHES).max(self.usual_window() / 2).max(1);
        let spans: Vec<(i64, i64)> = self.client.select(&format!(
            "SELECT min(start), max(start + duration) FROM samples WHERE {}
             GROUP BY intDiv(time, {stretch}) ORDER BY min(start)",
            self.scope.windows()
        ))?;
        let duration = self.usual_window();
        let as_window = |&(start, end)| Window { start, end, duration, ..Window::default() };
        let windows: Vec<_> = spans.iter().map(as_window).collect();
        if !self.selection.source.is_command() {
            let range = scope::range_of(self.selection).unwrap_or(time::span(start, end));
            self.notes.splice(..0, coverage::notes(&windows, &windows, &range));
        }
        let covered = time::covered(spans);
        // Hosts start their windows at different moments, so at each end half of them are missing.
        let longest =
            self.streams.iter().map(|it| it.usual_window.saturating_mul(it.windows as i64)).max();
        let ragged = if self.hosts() > 1 { duration } else { 0 };
        Ok(covered.min(longest.unwrap_or(0).max(covered - ragged)))
    }
}

/// A block can hold only windows whose time counts with a higher recorder's, in the block beside it.
fn join_timeless_blocks(blocks: &mut Vec<(u64, Profile)>) {
    blocks.dedup_by(|(_, later), (_, earlier)| {
        let joins = later.meta.duration.is_zero() || earlier.meta.duration.is_zero();
        if joins {
            earlier.merge(later);
        }
        joins
    });
}

fn nothing(why: impl Into<String>) -> Error {
    Error::NothingSelected(why.into())
}
