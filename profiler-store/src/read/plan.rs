//! Choosing the windows that answer a selection.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use profiler_model::{Labels, Run};
use rusqlite::Connection;

use super::Databases;
use super::coverage::{self, extent};
use super::filter::no_match;
use super::merged_pods::MergedPods;
use super::overlap::Overlap;
use super::services::prefer_services;
use crate::catalog::{self, RecordingRow};
use crate::error::Result;
use crate::time::{self, nanoseconds};
use crate::window::{self, FINE_LABELS, HOUR_TIER, RowKey, WindowRow};
use crate::{Kind, Note, Selection, Source, TimeRange};

/// The windows that touch the time from ?1 to ?2.
const TOUCHING: &str = "end > ?1 AND start < ?2";

#[derive(Default)]
pub(crate) struct Plan {
    /// The finest windows that are stored, in order of start.
    pub(super) windows: Vec<WindowRow>,
    /// Windows that may stand in for all their children.
    summaries: HashMap<RowKey, WindowRow>,
    pub(super) overlap: Overlap,
    /// Whether only a part of some window counts.
    pub(super) is_cut: bool,
    /// The runs that count, each with its row.
    pub(super) runs: Vec<(RowKey, Run)>,
    pub(crate) notes: Vec<Note>,
}

impl Plan {
    pub(crate) fn has_windows(db: &Connection, range: &TimeRange) -> Result<bool> {
        let condition = format!("parent IS NULL AND {TOUCHING} LIMIT 1");
        Ok(!WindowRow::select(db, &condition, bounds(range))?.is_empty())
    }

    /// The inner error says why nothing is selected.
    pub(crate) fn new(
        databases: &Databases,
        selection: &Selection,
    ) -> Result<Result<Self, String>> {
        let (recordings, stored) = read(databases, &selection.source)?;
        let (mut finest, summaries): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|window| window.children == 0);
        if selection.whole_windows || selection.is_of_memory() {
            finest.iter_mut().for_each(|window| window.has_events = false);
        }
        finest.sort_by_key(|window| (window.start, window.key()));

        let mut plan = Self::default();
        match (&selection.source, &selection.within) {
            (Source::Range(range), _) => {
                finest = prefer_services(databases, selection, &recordings, finest)?;
                plan.take_range(&finest, range);
            }
            (Source::Recording(_), Some(range)) => {
                // A part that is open at its end has no gap after the recording.
                let last = extent(finest.iter()).map(|(_, end)| time::timestamp(end));
                let last =
                    last.filter(|&last| last > range.start && bounds(range)[1] > time::horizon());
                plan.take_range(
                    &finest,
                    &TimeRange { end: last.map_or(range.end, |it| it.min(range.end)), ..*range },
                );
                if plan.windows.is_empty() {
                    let own = extent(finest.iter()).map(|(start, end)| time::span(start, end));
                    let own = own
                        .map(|own| {
                            format!("; it lasts from {own}, and [2s..end] counts from its start")
                        })
                        .unwrap_or_default();
                    return Ok(Err(format!("the recording has nothing from {range}{own}")));
                }
            }
            (Source::Recording(_), None) => {
                plan.take_recording(&finest, recordings.values().next())
            }
        }
        if plan.windows.is_empty() {
            return Ok(Err("no window of it is stored yet; see `profctl list`".to_owned()));
        }
        let narrowed = plan.narrow(databases, selection, &recordings)?;
        let pods = MergedPods::among(databases, selection, plan.windows.iter().chain(&summaries))?;
        if let Err(why) =
            narrowed.and_then(|()| plan.apply_tier_limits(selection, summaries, &pods))
        {
            return Ok(Err(why));
        }
        if let Source::Range(range) = &selection.source {
            let around = plan.with_neighbours(finest, range);
            plan.overlap = Overlap::find(databases, &plan.windows, &around, &recordings)?;
            plan.notes.extend(plan.overlap.notes());
        }
        if let Some(range) = selection.range() {
            plan.windows.iter_mut().for_each(|window| *window = window.cut_to(bounds(&range)));
        }
        plan.is_cut = plan.windows.iter().any(|window| window.uncut.is_some());
        if !selection.whole_windows && (selection.events || selection.needs_events()) {
            plan.summaries.retain(|_, summary| summary.tier > 1);
            let sums = plan.windows.iter().filter(|window| !window.has_events && window.count > 0);
            plan.notes.extend(coverage::note_on_sums(sums));
        }
        Ok(Ok(plan))
    }

    fn take_range(&mut self, finest: &[WindowRow], range: &TimeRange) {
        let [start, end] = bounds(range);
        let touching: Vec<_> = finest
            .iter()
            .filter(|window| window.end > start && window.start < end)
            .copied()
            .collect();
        self.windows = coverage::snap(&touching, range);
        self.notes = coverage::notes(&touching, &self.windows, range);
    }

    /// Of `finest`, the chosen windows, and those of the same recordings that belong to the
    /// ranges before and after.
    fn with_neighbours(&self, mut finest: Vec<WindowRow>, range: &TimeRange) -> Vec<WindowRow> {
        let [start, end] = bounds(range);
        let chosen: HashSet<RowKey> = self.windows.iter().map(WindowRow::key).collect();
        let recordings: HashSet<RowKey> =
            self.windows.iter().map(WindowRow::recording_key).collect();
        finest.retain(|window| {
            let is_outside = !(start..end).contains(&window.middle());
            chosen.contains(&window.key())
                || is_outside && recordings.contains(&window.recording_key())
        });
        finest
    }

    fn take_recording(&mut self, finest: &[WindowRow], listed: Option<&RecordingRow>) {
        let (Some(listed), Some((start, end))) = (listed, extent(finest.iter())) else {
            return;
        };
        if listed.recording.kind != Kind::Command {
            self.notes = coverage::notes(finest, finest, &time::span(start, end));
        }
        let expired = listed.recorded.saturating_sub(window::total_duration(finest));
        if expired > 0 {
            self.notes.push(Note::Expired(time::duration(expired)));
        }
        self.windows = finest.to_vec();
    }

    /// Drops the windows of recordings and runs that a filter rules out, so that their time does
    /// not count either; and from a recording, its failed runs.
    fn narrow(
        &mut self,
        databases: &Databases,
        selection: &Selection,
        recordings: &HashMap<RowKey, RecordingRow>,
    ) -> Result<Result<(), String>> {
        let keys: BTreeSet<RowKey> = self.windows.iter().map(WindowRow::recording_key).collect();
        let mut filter = RecordingFilter { selection, first: None, seen: BTreeSet::new() };
        let (mut kept, mut runs) = (HashSet::default(), Vec::new());
        for key @ (folder, row) in keys {
            if filter.allows(&recordings[&key].recording.labels) {
                kept.insert(key);
                let own = catalog::runs(databases.get(folder), row)?;
                runs.extend(own.into_iter().map(|(row, run)| ((folder, row), run)));
            }
        }
        let with_windows: HashSet<RowKey> = self.windows.iter().filter_map(run_key).collect();
        runs.retain(|(row, run)| with_windows.contains(row) && filter.allows(&run.labels));
        if let Source::Recording(_) = selection.source {
            self.notes.extend(leave_out_failed(&mut runs));
            self.runs = runs.clone();
        }
        let runs: HashSet<RowKey> = runs.iter().map(|&(row, _)| row).collect();
        self.windows.retain(|window| {
            kept.contains(&window.recording_key())
                && run_key(window).is_none_or(|run| runs.contains(&run))
        });
        Ok(match filter.first {
            Some((key, value)) if self.windows.is_empty() => {
                Err(no_match(key, value, &filter.seen))
            }
            _ => Ok(()),
        })
    }

    /// Deals with the tiers that lack `pid` and `thread`.
    fn apply_tier_limits(
        &mut self,
        selection: &Selection,
        summaries: Vec<WindowRow>,
        pods: &MergedPods,
    ) -> Result<(), String> {
        let filtered = selection.filters.iter().any(|(key, _)| FINE_LABELS.contains(&key.as_str()));
        let needed = filtered || FINE_LABELS.into_iter().any(|key| selection.needs(key));
        let is_coarse = |window: &WindowRow| window.tier >= HOUR_TIER;
        let lacks = |window: &WindowRow| needed && is_coarse(window) || pods.lacks(window);
        let usable = summaries.into_iter().filter(|summary| !lacks(summary));
        self.summaries = usable.map(|summary| (summary.key(), summary)).collect();

        let coarse = extent(self.windows.iter().filter(|window| lacks(window)));
        let Some((start, end)) = coarse else { return Ok(()) };
        let (span, count) = (time::span(start, end), self.windows.len());
        self.windows.retain(|window| !(filtered && is_coarse(window) || pods.rules_out(window)));
        self.notes.push(Note::LabelsDropped { span, left_out: self.windows.len() < count });
        if self.windows.is_empty() {
            return Err(format!(
                "history from {span} no longer has the labels pid, thread and cmdline, or those of single pods; filter by comm, unit, cgroup, namespace or container_name"
            ));
        }
        Ok(())
    }

    /// Replaces windows with their summaries, tier by tier, until there are at most
    /// `enough` windows. The sum stays the same.
    pub(super) fn coarsen(&self, windows: &[WindowRow], enough: usize) -> Vec<WindowRow> {
        let mut windows = windows.to_vec();
        for tier in 0..=HOUR_TIER {
            if windows.len() <= enough {
                break;
            }
            let mut present = HashMap::<RowKey, usize>::default();
            let is_whole = |one: &WindowRow| one.uncut.is_none() && !self.overlap.touches(one);
            for window in windows.iter().filter(|one| one.tier == tier && is_whole(one)) {
                *present.entry(parent_key(window)).or_default() += 1;
            }
            present.retain(|id, found| {
                self.summaries.get(id).is_some_and(|one| one.children == *found)
            });
            windows.retain(|window| !present.contains_key(&parent_key(window)));
            windows.extend(present.keys().map(|id| self.summaries[id]));
        }
        windows.sort_by_key(|window| (window.start, window.key()));
        windows
    }

    pub(super) fn by_run(&self) -> Vec<Vec<WindowRow>> {
        let of_run = |row| self.windows.iter().filter(move |window| run_key(window) == Some(row));
        self.runs.iter().map(|&(row, _)| of_run(row).copied().collect()).collect()
    }

    /// At most `count` groups of consecutive windows, of about equal duration.
    pub(super) fn blocks(&self, count: usize) -> Vec<Vec<WindowRow>> {
        let count = count.clamp(1, self.windows.len().max(1));
        let total = i128::from(window::total_duration(&self.windows)).max(1);
        let mut blocks = vec![Vec::new(); count];
        let mut before = 0;
        for window in &self.windows {
            let middle = before + i128::from(window.duration / 2);
            blocks[((middle * count as i128 / total) as usize).min(count - 1)].push(*window);
            before += i128::from(window.duration);
        }
        blocks.retain(|block| !block.is_empty());
        blocks
    }
}

/// Takes failed and unfinished runs out, unless no other is left. A run whose end was never stored
/// may have failed, and has only a part of its cost.
pub fn leave_out_failed<Id>(runs: &mut Vec<(Id, Run)>) -> impl Iterator<Item = Note> + use<Id> {
    let has_ended = |run: &Run| run.wall.is_some() || run.failed;
    let all = runs.len();
    if runs.iter().any(|(_, run)| has_ended(run)) {
        runs.retain(|(_, run)| has_ended(run));
    }
    let unfinished = (runs.len() < all).then_some(Note::UnfinishedRuns(all - runs.len()));
    let failed: Vec<Run> =
        runs.iter().filter(|(_, run)| run.failed).map(|(_, run)| run.clone()).collect();
    let left_out = failed.len() < runs.len();
    runs.retain(|(_, run)| !(run.failed && left_out));
    let failed = (!failed.is_empty()).then_some(Note::FailedRuns { runs: failed, left_out });
    failed.into_iter().chain(unfinished)
}

/// Tests the labels of recordings and runs, and remembers a filter that ruled one out.
struct RecordingFilter<'a> {
    selection: &'a Selection,
    /// The first label filter that ruled one out, and the values that it met.
    first: Option<&'a (String, String)>,
    seen: BTreeSet<String>,
}

impl RecordingFilter<'_> {
    fn allows(&mut self, labels: &Labels) -> bool {
        let differs =
            |(key, value): &&(String, String)| labels.get(key).is_some_and(|own| own != value);
        let Some(filter) = self.selection.filters.iter().find(differs) else { return true };
        if *self.first.get_or_insert(filter) == filter {
            self.seen.insert(labels[&filter.0].clone());
        }
        false
    }
}

/// The recordings and windows that may bear on `source`. For a range, that includes what touches
/// the windows at its edges.
fn read(
    databases: &Databases,
    source: &Source,
) -> Result<(HashMap<RowKey, RecordingRow>, Vec<WindowRow>)> {
    let mut reach = [i64::MAX, i64::MIN];
    if let Source::Range(range) = source {
        let sql = format!(
            "SELECT min(?1, coalesce(min(start), ?1)), max(?2, coalesce(max(end), ?2))
             FROM window WHERE children = 0 AND {TOUCHING}"
        );
        for folder in databases.folders() {
            let (start, end): (i64, i64) =
                databases.get(folder).query_row(&sql, bounds(range), |row| row.try_into())?;
            reach = [reach[0].min(start), reach[1].max(end)];
        }
    }
    let (mut recordings, mut windows) = (HashMap::default(), Vec::new());
    for folder in databases.folders() {
        let db = databases.get(folder);
        let (listed, stored) = match source {
            Source::Recording(recording) => {
                let listed = catalog::list(db, "public_id = ?", [&recording.id])?;
                let row = listed.first().map(|listed| listed.row);
                (listed, WindowRow::select(db, "recording = ?", [row])?)
            }
            Source::Range(_) => {
                let condition = format!("{TOUCHING} AND +recording IN (SELECT id FROM recording)");
                (catalog::list(db, "true", [])?, WindowRow::select(db, &condition, reach)?)
            }
        };
        recordings.extend(listed.into_iter().map(|listed| ((folder, listed.row), listed)));
        windows.extend(stored.into_iter().map(|window| WindowRow { folder, ..window }));
    }
    Ok((recordings, windows))
}

fn bounds(range: &TimeRange) -> [i64; 2] {
    [range.start, range.end].map(nanoseconds)
}

fn run_key(window: &WindowRow) -> Option<RowKey> {
    window.run.map(|run| (window.folder, run))
}

/// No window has the row 0.
fn parent_key(window: &WindowRow) -> RowKey {
    (window.folder, window.parent.unwrap_or(0))
}
