//! Choosing the windows that answer a selection.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, params};

use super::coverage::{self, extent};
use super::filter::no_match;
use super::overlap::Overlap;
use crate::catalog::{self, Listed};
use crate::error::Result;
use crate::time::{self, nanoseconds};
use crate::window::{self, FINE_LABELS, HOUR_TIER, Window};
use crate::{Kind, Labels, Note, Run, Selection, Source, TimeRange};

/// The windows that touch the time from ?1 to ?2, of services alone if ?3.
const TOUCHING: &str = "end > ?1 AND start < ?2
    AND recording IN (SELECT id FROM recording WHERE kind = 'service' OR NOT ?3)";

#[derive(Default)]
pub(crate) struct Plan {
    /// The finest that are stored, in order of start.
    pub(super) windows: Vec<Window>,
    /// By ID: windows that may stand in for all their children.
    summaries: HashMap<i64, Window>,
    pub(super) overlap: Overlap,
    /// Each with its row.
    pub(super) runs: Vec<(i64, Run)>,
    pub(crate) notes: Vec<Note>,
}

impl Plan {
    pub(crate) fn has_windows(db: &Connection, range: &TimeRange, services: bool) -> Result<bool> {
        let condition = format!("parent IS NULL AND {TOUCHING} LIMIT 1");
        Ok(!touching(db, &condition, range, services)?.is_empty())
    }

    /// The inner error says why nothing is selected.
    pub(crate) fn new(db: &Connection, selection: &Selection) -> Result<Result<Self, String>> {
        let (recordings, stored) = match &selection.source {
            Source::Recording(recording) => {
                let listed = catalog::list(db, "public_id = ?", [&recording.id])?;
                let row = listed.first().map(|listed| listed.row);
                (listed, Window::select(db, "recording = ?", [row])?)
            }
            Source::Range(range) => {
                let services_only = Self::has_windows(db, range, true)?;
                (catalog::list(db, "true", [])?, touching(db, TOUCHING, range, services_only)?)
            }
        };
        let (mut finest, summaries): (Vec<_>, Vec<_>) =
            stored.into_iter().partition(|window| window.children == 0);
        finest.sort_by_key(|window| (window.start, window.id));

        let mut plan = Self::default();
        match &selection.source {
            Source::Range(range) => {
                plan.windows = coverage::snap(&finest, range);
                plan.notes = coverage::notes(&finest, &plan.windows, range);
            }
            Source::Recording(_) if let Some(range) = &selection.within => {
                let [start, end] = [range.start, range.end].map(nanoseconds);
                finest.retain(|window| window.end > start && window.start < end);
                if finest.is_empty() {
                    return Ok(Err(format!("the recording has nothing from {range}")));
                }
                plan.windows = coverage::snap(&finest, range);
                plan.notes = coverage::notes(&finest, &plan.windows, range);
            }
            Source::Recording(_) => plan.take_recording(finest, &recordings),
        }
        if plan.windows.is_empty() {
            return Ok(Err("no window of it is stored yet; see `profctl list`".to_owned()));
        }
        let narrowed = plan.narrow(db, selection, &recordings)?;
        if let Err(why) = narrowed.and_then(|()| plan.mind_tiers(selection, summaries)) {
            return Ok(Err(why));
        }
        if let Source::Range(_) = selection.source {
            plan.overlap = Overlap::find(db, &plan.windows, &recordings)?;
            plan.notes.extend(plan.overlap.notes());
        }
        Ok(Ok(plan))
    }

    fn take_recording(&mut self, finest: Vec<Window>, recording: &[Listed]) {
        let (Some(listed), Some((start, end))) = (recording.first(), extent(finest.iter())) else {
            return;
        };
        if listed.recording.kind != Kind::Command {
            self.notes = coverage::notes(&finest, &finest, &time::span(start, end));
        }
        let expired = listed.recorded.saturating_sub(window::total_duration(&finest));
        self.notes.extend((expired > 0).then(|| Note::Expired(time::duration(expired))));
        self.windows = finest;
    }

    /// Drops the windows of recordings and runs that a filter rules out, so that their time does
    /// not count either; and from a recording, its failed runs.
    fn narrow(
        &mut self,
        db: &Connection,
        selection: &Selection,
        recordings: &[Listed],
    ) -> Result<Result<(), String>> {
        let rows: HashSet<i64> = self.windows.iter().map(|window| window.recording).collect();
        let mut rejected = Rejected { selection, first: None, seen: BTreeSet::new() };
        let (mut kept, mut runs) = (HashSet::default(), Vec::new());
        for listed in recordings.iter().filter(|listed| rows.contains(&listed.row)) {
            if rejected.allows(&listed.recording.labels) {
                kept.insert(listed.row);
                runs.extend(catalog::runs(db, listed.row)?);
            }
        }
        let with_windows: HashSet<_> = self.windows.iter().filter_map(|one| one.run).collect();
        runs.retain(|(row, run)| with_windows.contains(row) && rejected.allows(&run.labels));
        if let Source::Recording(_) = selection.source {
            self.notes.extend(leave_out_failed(&mut runs));
            self.runs = runs.clone();
        }
        let runs: HashSet<i64> = runs.iter().map(|&(row, _)| row).collect();
        self.windows.retain(|window| {
            kept.contains(&window.recording) && window.run.is_none_or(|run| runs.contains(&run))
        });
        Ok(match rejected.first {
            Some((key, value)) if self.windows.is_empty() => {
                Err(no_match(key, value, &rejected.seen))
            }
            _ => Ok(()),
        })
    }

    /// Deals with the tiers that lack `pid` and `thread`.
    fn mind_tiers(&mut self, selection: &Selection, summaries: Vec<Window>) -> Result<(), String> {
        let filtered = selection.filters.iter().any(|(key, _)| FINE_LABELS.contains(&key.as_str()));
        let needed = filtered || FINE_LABELS.into_iter().any(|key| selection.needs(key));
        let is_coarse = |window: &Window| window.tier >= HOUR_TIER;
        let usable = summaries.into_iter().filter(|summary| !(needed && is_coarse(summary)));
        self.summaries = usable.map(|summary| (summary.id, summary)).collect();

        let coarse = extent(self.windows.iter().filter(|window| is_coarse(window)));
        let Some((start, end)) = coarse.filter(|_| needed) else { return Ok(()) };
        let span = time::span(start, end);
        self.notes.push(Note::LabelsDropped { span, left_out: filtered });
        self.windows.retain(|window| !(filtered && is_coarse(window)));
        if self.windows.is_empty() {
            return Err(format!(
                "history from {span} no longer has the labels pid, thread and cmdline; filter by comm, unit or cgroup"
            ));
        }
        Ok(())
    }

    /// Puts summaries in the place of all their children, tier by tier, until there are at most
    /// `enough` windows. The sum stays the same.
    pub(super) fn coarsen(&self, windows: &[Window], enough: usize) -> Vec<Window> {
        let mut windows = windows.to_vec();
        for tier in 0..=HOUR_TIER {
            if windows.len() <= enough {
                break;
            }
            let mut present = HashMap::<i64, usize>::default();
            for window in
                windows.iter().filter(|one| one.tier == tier && !self.overlap.touches(one))
            {
                *present.entry(window.parent.unwrap_or(0)).or_default() += 1;
            }
            present.retain(|id, found| {
                self.summaries.get(id).is_some_and(|one| one.children == *found)
            });
            windows.retain(|window| !window.parent.is_some_and(|id| present.contains_key(&id)));
            windows.extend(present.keys().map(|id| self.summaries[id]));
        }
        windows.sort_by_key(|window| (window.start, window.id));
        windows
    }

    pub(super) fn by_run(&self) -> Vec<Vec<Window>> {
        let of_run = |row| self.windows.iter().filter(move |window| window.run == Some(row));
        self.runs.iter().map(|&(row, _)| of_run(row).copied().collect()).collect()
    }

    /// At most `count` groups of consecutive windows, of about equal duration.
    pub(super) fn blocks(&self, count: usize) -> Vec<Vec<Window>> {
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

pub(crate) fn leave_out_failed<Key>(runs: &mut Vec<(Key, Run)>) -> Option<Note> {
    let failed: Vec<Run> =
        runs.iter().filter(|(_, run)| run.failed).map(|(_, run)| run.clone()).collect();
    let left_out = failed.len() < runs.len();
    runs.retain(|(_, run)| !(run.failed && left_out));
    (!failed.is_empty()).then_some(Note::FailedRuns { runs: failed, left_out })
}

/// Tests the labels of recordings and runs, and remembers a filter that ruled one out.
struct Rejected<'a> {
    selection: &'a Selection,
    first: Option<&'a (String, String)>,
    seen: BTreeSet<String>,
}

impl Rejected<'_> {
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

fn touching(db: &Connection, sql: &str, range: &TimeRange, services: bool) -> Result<Vec<Window>> {
    Window::select(db, sql, params![nanoseconds(range.start), nanoseconds(range.end), services])
}
