//! Answering a selection: choosing its windows, and summing them into profiles or a timeline.

pub(crate) mod coverage;
mod databases;
pub(crate) mod filter;
mod outline;
mod overlap;
pub(crate) mod plan;
mod watchlist;

use std::collections::BTreeMap;

use profiler_model::{Cost, Meta, Profile, Table};

use crate::dictionary::WantedStacks;
use crate::error::Result;
use crate::samples::Sum;
use crate::window::{self, Window};
use crate::{Loaded, Outline, Point, Replicates, Selection, time};
pub(crate) use databases::Databases;
use filter::Filter;
pub(crate) use plan::Plan;

/// How many windows are summed at once.
const BATCH: usize = 96;

pub(crate) struct Reader<'a> {
    databases: &'a Databases<'a>,
    filter: Filter<'a>,
    selection: &'a Selection,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(databases: &'a Databases<'a>, selection: &'a Selection) -> Self {
        Self { databases, filter: Filter::new(databases, selection), selection }
    }

    /// The inner error says why the filters match nothing.
    pub(crate) fn load(&mut self, plan: Plan) -> Result<Result<Loaded, String>> {
        let profile = self.profile(&plan, &plan.windows)?;
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.filter.check(Loaded { profile, runs, notes: plan.notes }))
    }

    pub(crate) fn replicates(
        &mut self,
        plan: Plan,
        blocks: usize,
    ) -> Result<Result<Replicates, String>> {
        let groups = if plan.runs.len() > 1 { plan.by_run() } else { plan.blocks(blocks) };
        let profiles = groups.iter().map(|windows| self.profile(&plan, windows));
        let profiles = profiles.collect::<Result<_>>()?;
        let are_blocks = plan.runs.len() < 2;
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.filter.check(Replicates { profiles, are_blocks, runs, notes: plan.notes }))
    }

    pub(crate) fn timeline(&mut self, plan: Plan, key: &str, points: usize) -> Result<Vec<Point>> {
        let mut timeline = Vec::new();
        for window in plan.coarsen(&plan.windows, points) {
            let mut totals = BTreeMap::<String, Cost>::new();
            let db = self.databases.get(window.folder);
            let costs = if plan.overlap.touches(&window) {
                window::totals(&plan.overlap.visible_samples(db, &window)?)?
            } else {
                window.totals(db)?
            };
            for (labels, cost) in costs {
                if let Some(kept) = self.filter.apply(window.folder, labels)? {
                    let mut labels = self.filter.labels(window.folder, kept);
                    let value = labels.find(|&(name, _)| name == key).unwrap_or_default().1;
                    *totals.entry(value.to_owned()).or_default() += cost;
                }
            }
            let span = time::span(window.start, window.end);
            timeline.push(Point { span, totals: totals.into_iter().collect() });
        }
        Ok(timeline)
    }

    pub(crate) fn window(&mut self, window: Window) -> Result<Profile> {
        self.profile(&Plan::default(), &[window])
    }

    fn profile(&mut self, plan: &Plan, windows: &[Window]) -> Result<Profile> {
        let mut windows = plan.coarsen(windows, 0);
        let mut profile = Profile::new(Meta {
            start: windows.iter().map(|window| window.start).min().map(time::timestamp),
            duration: time::duration(plan.overlap.duration(&windows)),
            ..self.selection.meta(window::common_period(&windows))
        });
        windows.sort_by_key(|window| window.folder);
        let by_folder: Vec<_> = windows.chunk_by(|a, b| a.folder == b.folder).collect();
        // A path that is too narrow in each store may be wide enough in their sum.
        let outline = self.selection.outline.filter(|_| by_folder.len() == 1);
        for windows in by_folder {
            self.add(plan, windows, outline.as_ref(), &mut profile)?;
        }
        Ok(profile)
    }

    /// `windows` are all of one folder.
    fn add(
        &mut self,
        plan: &Plan,
        windows: &[Window],
        outline: Option<&Outline>,
        profile: &mut Profile,
    ) -> Result<()> {
        let folder = windows[0].folder;
        let db = self.databases.get(folder);
        let mut sum = Sum::new(BATCH, |labels| self.filter.apply(folder, labels));
        for window in windows {
            sum.add(plan.overlap.visible_samples(db, window)?)?;
            profile.quality.merge(&window.quality(db)?);
        }
        let (mut wanted, mut entries) = (WantedStacks::default(), Vec::new());
        let mut label_sets = Table::<u64>::default();
        sum.for_each(|entry| {
            let labels = label_sets.intern(&entry.labels, Clone::clone);
            entries.push((wanted.want(entry.stack), labels, entry.cost));
            Ok(())
        })?;
        drop(sum);

        let mut rows = wanted.read(db)?;
        if let Some(outline) = outline {
            let costs = entries.iter().map(|&(stack, _, cost)| (stack as usize, cost.value));
            outline::cut(db, &mut rows, outline, costs)?;
        }
        let stacks = rows.add_to(db, profile)?;
        let intern = |&id| profile.intern_labels(self.filter.labels(folder, id));
        let label_sets: Vec<_> = label_sets.values().iter().map(intern).collect();
        for (stack, labels, cost) in entries {
            profile.add(stacks[stack as usize], label_sets[labels as usize], cost);
        }
        Ok(())
    }
}
