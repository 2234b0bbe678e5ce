//! Summing the windows of a plan into profiles or a timeline.

use std::collections::BTreeMap;

use profiler_model::{
    Aggregation, Cost, Event, Losses, Measure, Meta, Profile, Quality, SampleType, SeriesId, Table,
};

use super::databases::Databases;
use super::filter::{LabelFilter, NO_WAITS};
use super::outline;
use super::plan::Plan;
use super::shares::scaled;
use crate::dictionary::WantedStacks;
use crate::error::Result;
use crate::samples::{self, Combine, StoredEvent, Sum};
use crate::window::{PartReader, Watched, WindowRow};
use crate::{Loaded, Outline, Point, Replicates, Selection, time};

/// How many windows are summed at once.
const BATCH: usize = 96;

pub(crate) struct Reader<'a> {
    databases: &'a Databases<'a>,
    /// A reader for each folder.
    parts: Vec<PartReader<'a>>,
    filter: LabelFilter<'a>,
    selection: &'a Selection,
    has_found_waits: bool,
}

/// A profile while the windows of one folder after another are added to it.
struct Answer {
    profile: Profile,
    losses: Losses,
    /// For each series that a window had, its measure and how many readings count.
    measures: BTreeMap<SeriesId, (Measure, f64)>,
    /// Set if an outline cut the stacks.
    quality: Option<Quality>,
}

/// The windows of one folder, with stacks and label sets still as IDs.
#[derive(Default)]
struct FolderSums {
    samples: BTreeMap<SeriesId, Sum>,
    events: Vec<(SeriesId, StoredEvent)>,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(databases: &'a Databases<'a>, selection: &'a Selection) -> Self {
        let parts = databases.folders().map(|folder| PartReader::new(databases.get(folder)));
        let filter = LabelFilter::new(databases, selection);
        Self { databases, parts: parts.collect(), filter, selection, has_found_waits: false }
    }

    /// The inner error says why nothing is selected.
    pub(crate) fn load(&mut self, plan: Plan) -> Result<Result<Loaded, String>> {
        let outline = self.selection.outline.filter(|_| !self.selection.events);
        let (profile, quality) = self.sum(&plan, &plan.windows, outline)?;
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.check(Loaded { profile, quality, runs, notes: plan.notes }))
    }

    pub(crate) fn replicates(
        &mut self,
        plan: Plan,
        blocks: usize,
    ) -> Result<Result<Replicates, String>> {
        let groups = if plan.runs.len() > 1 { plan.by_run() } else { plan.blocks(blocks) };
        let profiles = groups.iter().map(|windows| Ok(self.sum(&plan, windows, None)?.0));
        let profiles = profiles.collect::<Result<_>>()?;
        let are_blocks = plan.runs.len() < 2;
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.check(Replicates { profiles, are_blocks, runs, notes: plan.notes }))
    }

    /// One window as it was recorded, with its coverage.
    pub(crate) fn window(&mut self, window: WindowRow) -> Result<Profile> {
        let (mut profile, _) = self.sum(&Plan::default(), &[window], None)?;
        let watched = self.parts[window.folder].header(&window)?.watched;
        profile.coverage = watched.and_then(Watched::into_coverage);
        Ok(profile)
    }

    pub(crate) fn timeline(&mut self, plan: Plan, key: &str, points: usize) -> Result<Vec<Point>> {
        let mut timeline = Vec::new();
        for window in plan.coarsen(&plan.windows, points) {
            let mut totals = BTreeMap::<String, Cost>::new();
            for (labels, cost) in self.totals(&plan, &window)? {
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

    /// What counts of each label set in each wanted series of a window. A level is its mean.
    fn totals(&mut self, plan: &Plan, window: &WindowRow) -> Result<Vec<(u64, Cost)>> {
        self.databases.note_use(window.folder);
        let parts = &mut self.parts[window.folder];
        let header = parts.header(window)?;
        let mut all = Vec::new();
        for (series, measure) in header.series.iter().enumerate() {
            if !self.selection.wants(&measure.sample_type) {
                continue;
            }
            let shares = plan.overlap.shares(window, &measure.sample_type);
            let mut totals = match shares {
                Some(shares) => {
                    samples::totals(&shares.apply(&parts.samples(window, &header, series)?)?)?
                }
                None => parts.totals(window, &header, series)?,
            };
            if measure.sample_type.aggregation == Aggregation::Level {
                let readings = measure.readings as f64 * shares.map_or(1.0, |shares| shares.others);
                for (_, cost) in &mut totals {
                    cost.value = scaled(cost.value, 1.0 / readings.max(1.0));
                }
            }
            all.append(&mut totals);
        }
        Ok(all)
    }

    fn check<T>(&self, answer: T) -> Result<T, String> {
        if self.selection.needs_waits() && !self.has_found_waits {
            return Err(NO_WAITS.to_owned());
        }
        self.filter.check(answer)
    }

    /// With an outline that was applied, also the quality of the uncut stacks.
    fn sum(
        &mut self,
        plan: &Plan,
        windows: &[WindowRow],
        outline: Option<Outline>,
    ) -> Result<(Profile, Option<Quality>)> {
        // Summaries have no events.
        let mut windows = plan.coarsen(windows, if self.selection.events { usize::MAX } else { 0 });
        let meta = Meta {
            start: windows.iter().map(|window| window.start).min().map(time::timestamp),
            duration: time::duration(plan.overlap.duration(&windows)),
            ..self.selection.meta()
        };
        let mut answer = Answer {
            profile: Profile::new(meta, self.selection.first_type()),
            losses: Losses::default(),
            measures: BTreeMap::new(),
            quality: None,
        };
        windows.sort_by_key(|window| window.folder);
        let by_folder: Vec<_> = windows.chunk_by(|a, b| a.folder == b.folder).collect();
        // A path that is too narrow in each store may be wide enough in their sum.
        let outline = outline.filter(|_| by_folder.len() == 1);
        for windows in by_folder {
            let mut sums = FolderSums::default();
            for window in windows {
                self.add_window(plan, window, &mut sums, &mut answer)?;
            }
            self.add_folder(windows[0].folder, sums, outline, &mut answer)?;
        }
        Ok(answer.finish())
    }

    fn add_window(
        &mut self,
        plan: &Plan,
        window: &WindowRow,
        sums: &mut FolderSums,
        answer: &mut Answer,
    ) -> Result<()> {
        self.databases.note_use(window.folder);
        let parts = &mut self.parts[window.folder];
        let relabel = &mut |labels| self.filter.apply(window.folder, labels);
        let header = parts.header(window)?;
        answer.losses.merge(&header.losses);
        for (index, measure) in header.series.iter().enumerate() {
            if !self.selection.wants(&measure.sample_type) {
                continue;
            }
            self.has_found_waits |= measure.sample_type == SampleType::OFF_CPU;
            let shares = plan.overlap.shares(window, &measure.sample_type);
            let readings = shares.map_or(measure.readings as f64, |shares| shares.readings);
            let series = answer.add_series(measure, readings);
            let mut blob = parts.samples(window, &header, index)?;
            if self.selection.events {
                for event in parts.events(window, index, &blob)? {
                    // Of a process that counts only in part, no event is known to count.
                    if shares.is_none_or(|shares| !shares.covered.contains_key(&event.labels))
                        && let Some(labels) = relabel(event.labels)?
                    {
                        sums.events.push((series, StoredEvent { labels, ..event }));
                    }
                }
            }
            if let Some(shares) = shares {
                blob = shares.apply(&blob)?;
            }
            let sum = sums.samples.entry(series).or_insert_with(|| Sum::new(BATCH, Combine::Add));
            sum.add(blob, relabel)?;
        }
        Ok(())
    }

    /// Reads the stacks and label sets of `sums`, and adds it all to the answer.
    fn add_folder(
        &mut self,
        folder: usize,
        mut sums: FolderSums,
        outline: Option<Outline>,
        answer: &mut Answer,
    ) -> Result<()> {
        let db = self.databases.get(folder);
        let (mut wanted, mut label_sets) = (WantedStacks::default(), Table::<u64>::default());
        let mut all_series = Vec::new();
        for (series, sum) in sums.samples {
            let mut entries = Vec::new();
            sum.for_each(&mut |labels| self.filter.apply(folder, labels), |entry| {
                let labels = label_sets.intern(&entry.labels, Clone::clone);
                entries.push((wanted.want(entry.stack), labels, entry.cost));
                Ok(())
            })?;
            all_series.push((series, entries));
        }
        sums.events.sort_by_key(|(_, event)| event.time);
        let event_slots: Vec<_> = (sums.events.iter())
            .map(|(_, event)| {
                (wanted.want(event.stack), label_sets.intern(&event.labels, Clone::clone))
            })
            .collect();

        let mut rows = wanted.read(db)?;
        if let Some(outline) = outline {
            let entries = all_series.iter().flat_map(|(_, entries)| entries);
            let costs = entries.map(|&(stack, _, cost)| (stack as usize, cost));
            let losses = answer.losses.clone();
            answer.quality = Some(outline::cut(db, &mut rows, &outline, costs, losses)?);
        }
        let profile = &mut answer.profile;
        let stacks = rows.add_to(db, profile)?;
        let intern = |&id| profile.intern_labels(self.filter.labels(folder, id));
        let label_sets: Vec<_> = label_sets.values().iter().map(intern).collect();
        for (series, entries) in all_series {
            for (stack, labels, cost) in entries {
                profile.add_to(series, stacks[stack as usize], label_sets[labels as usize], cost);
            }
        }
        for ((series, event), (stack, labels)) in sums.events.into_iter().zip(event_slots) {
            profile.events.push(Event {
                time: time::timestamp(event.time),
                tid: event.tid,
                series,
                stack: stacks[stack as usize],
                labels: label_sets[labels as usize],
                weight: event.weight,
                span: event.span,
            });
        }
        Ok(())
    }
}

impl Answer {
    fn add_series(&mut self, measure: &Measure, readings: f64) -> SeriesId {
        let series = self.profile.intern_series(measure.clone());
        self.measures
            .entry(series)
            .and_modify(|(sum, sum_of_readings)| {
                sum.merge(measure);
                *sum_of_readings += readings;
            })
            .or_insert_with(|| (measure.clone(), readings));
        series
    }

    fn finish(mut self) -> (Profile, Option<Quality>) {
        for (series, (mut measure, readings)) in self.measures {
            if measure.sample_type.aggregation == Aggregation::Level {
                measure.readings = readings.round() as u64;
            }
            self.profile.all_series_mut()[series.index()].measure = measure;
        }
        self.profile.losses = Some(self.losses);
        (self.profile, self.quality)
    }
}
