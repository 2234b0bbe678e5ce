//! Summing the windows of a plan into profiles or a timeline.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::{
    Aggregation, Cost, Losses, MOST_EVENTS, Measure, Meta, Profile, Quality, SampleType, SeriesId,
    Table,
};

use super::counted::Counted;
use super::databases::Databases;
use super::entries::{FolderSums, Wanted};
use super::filter::{LabelSetMapper, NO_WAITS};
use super::outline;
use super::plan::Plan;
use super::shares::scaled;
use crate::deploys;
use crate::error::Result;
use crate::samples::{self, Combine, StoredEvent, Sum};
use crate::window::{Header, Part, PartReader, Watched, WindowRow};
use crate::{Loaded, Note, Outline, Point, Replicates, Selection, time};

/// How many windows are summed at once.
const BATCH: usize = 96;

pub(crate) struct Reader<'a> {
    pub(super) databases: &'a Databases<'a>,
    /// A reader for each folder.
    parts: Vec<PartReader<'a>>,
    pub(super) filter: LabelSetMapper<'a>,
    selection: &'a Selection,
    has_found_waits: bool,
    /// How many events have been read, and the start of the last window that gave any.
    events_read: (usize, i64),
    /// Whether some were passed over, since they are too many.
    has_more_events: bool,
}

/// A profile while the windows of one folder after another are added to it.
struct ProfileBuilder {
    profile: Profile,
    losses: Losses,
    /// For each series that a window had, its measure and how many readings count.
    measures: BTreeMap<SeriesId, (Measure, f64)>,
    /// Whether some waits were stored without their counts.
    lacks_wait_counts: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(databases: &'a Databases<'a>, selection: &'a Selection) -> Self {
        let parts = databases.folders().map(|folder| PartReader::new(databases.get(folder)));
        let filter = LabelSetMapper::new(databases, selection);
        Self {
            databases,
            parts: parts.collect(),
            filter,
            selection,
            has_found_waits: false,
            events_read: (0, 0),
            has_more_events: false,
        }
    }

    /// The inner error says why nothing is selected.
    pub(crate) fn load(&mut self, mut plan: Plan) -> Result<Result<Loaded, String>> {
        let outline = self.selection.outline.filter(|_| !self.selection.events);
        let (profile, quality) = self.sum(&plan, &plan.windows, outline)?;
        if let Some(last) = plan.windows.last().filter(|_| self.has_more_events) {
            plan.notes.push(Note::TooManyEvents(time::span(self.events_read.1, last.end)));
        }
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.check(Loaded { profile, quality, runs, notes: plan.notes }))
    }

    pub(crate) fn replicates(
        &mut self,
        plan: Plan,
        blocks: usize,
    ) -> Result<Result<Replicates, String>> {
        let are_blocks = plan.runs.len() < 2;
        let profiles = if are_blocks {
            self.sum_each(&plan, &plan.blocks(blocks), None)?.0
        } else {
            // Runs can be thousands, and each would pay for the stacks of all if they were siblings.
            let sum = |windows: Vec<_>| Ok(self.sum(&plan, &windows, None)?.0);
            plan.by_run().into_iter().map(sum).collect::<Result<_>>()?
        };
        let runs = plan.runs.into_iter().map(|(_, run)| run).collect();
        Ok(self.check(Replicates { profiles, are_blocks, runs, notes: plan.notes }))
    }

    /// One window as it was recorded, with its coverage.
    pub(crate) fn window(&mut self, window: WindowRow) -> Result<Profile> {
        let (mut profile, _) = self.sum(&Plan::default(), &[window], None)?;
        let watched = self.parts[window.folder].header(&window)?.watched;
        profile.coverage = watched.and_then(Watched::into_coverage);
        profile.deploys = deploys::of_window(self.databases.get(window.folder), &window)?;
        Ok(profile)
    }

    /// The CPU time of each folder, with stacks and label sets still as IDs.
    pub(super) fn cpu_sums(&mut self, plan: &Plan) -> Result<BTreeMap<usize, Sum>> {
        let mut sums = BTreeMap::new();
        for window in plan.coarsen(&plan.windows, 0) {
            if let Some(blob) = self.samples_of(plan, &window, &SampleType::CPU)? {
                let sum =
                    sums.entry(window.folder).or_insert_with(|| Sum::new(BATCH, Combine::Add));
                sum.add(blob, &mut |labels| self.filter.apply(window.folder, labels))?;
            }
        }
        Ok(sums)
    }

    /// What counts of one series of a window, as a blob.
    pub(super) fn samples_of(
        &mut self,
        plan: &Plan,
        window: &WindowRow,
        sample_type: &SampleType,
    ) -> Result<Option<Vec<u8>>> {
        self.databases.note_use(window.folder);
        let header = self.parts[window.folder].header(window)?;
        let counted = |series| Ok(self.counted(plan, window, &header, series, false)?.samples);
        header.index_of(sample_type).map(counted).transpose()
    }

    pub(crate) fn sample_types(&mut self, plan: &Plan) -> Result<Vec<SampleType>> {
        let mut types = Table::<SampleType>::default();
        for window in plan.coarsen(&plan.windows, 0) {
            self.databases.note_use(window.folder);
            for measure in self.parts[window.folder].header(&window)?.series {
                types.intern(&measure.sample_type, Clone::clone);
            }
        }
        Ok(types.values().to_vec())
    }

    pub(crate) fn timeline(&mut self, plan: Plan, key: &str, points: usize) -> Result<Vec<Point>> {
        let (mut timeline, combine) = (Vec::new(), Combine::of(&self.selection.first_type()));
        for window in plan.coarsen(&plan.windows, points) {
            let mut totals = BTreeMap::<String, Cost>::new();
            let found = self.totals(&plan, &window)?;
            // Where memory was not read, it is not known to be 0.
            if found.is_none() && self.selection.is_of_memory() {
                continue;
            }
            for (labels, cost) in found.unwrap_or_default() {
                if let Some(kept) = self.filter.apply(window.folder, labels)? {
                    let mut labels = self.filter.labels(window.folder, kept);
                    let value = labels.find(|&(name, _)| name == key).unwrap_or_default().1;
                    combine.apply(totals.entry(value.to_owned()).or_default(), cost);
                }
            }
            let span = time::span(window.start, window.end);
            let totals = totals.into_iter().collect();
            timeline.push(Point { span, totals, has_events: window.has_events });
        }
        Ok(timeline)
    }

    /// What counts of each label set in each wanted series of a window. A level is its mean.
    /// None if it has no such series.
    fn totals(&mut self, plan: &Plan, window: &WindowRow) -> Result<Option<Vec<(u64, Cost)>>> {
        self.databases.note_use(window.folder);
        let header = self.parts[window.folder].header(window)?;
        let mut all = None::<Vec<_>>;
        for (series, measure) in header.series.iter().enumerate() {
            if !self.wants(plan, &measure.sample_type) {
                continue;
            }
            let shares = plan.overlap.shares(window, &measure.sample_type);
            let mut totals = if shares.is_some() || self.regroups(window) {
                samples::totals(&self.counted(plan, window, &header, series, false)?.samples)?
            } else {
                self.parts[window.folder].totals(window, &header, series)?
            };
            if measure.sample_type.aggregation == Aggregation::Level {
                let readings = measure.readings as f64 * shares.map_or(1.0, |shares| shares.others);
                for (_, cost) in &mut totals {
                    cost.value = scaled(cost.value, 1.0 / readings.max(1.0));
                }
            }
            all.get_or_insert_default().append(&mut totals);
        }
        Ok(all)
    }

    fn wants(&self, plan: &Plan, sample_type: &SampleType) -> bool {
        self.selection.wants(sample_type) && !(plan.is_cut && *sample_type == SampleType::SCHEDULER)
    }

    /// Whether the sums that are wanted of a window are not those that are stored.
    fn regroups(&self, window: &WindowRow) -> bool {
        window.uncut.is_some() || window.has_events && self.selection.needs_events()
    }

    fn counted(
        &mut self,
        plan: &Plan,
        window: &WindowRow,
        header: &Header,
        series: usize,
        with_events: bool,
    ) -> Result<Counted> {
        let sample_type = &header.series[series].sample_type;
        let (shares, regroups) = (plan.overlap.shares(window, sample_type), self.regroups(window));
        let (db, parts) = (self.databases.get(window.folder), &mut self.parts[window.folder]);
        let samples = parts.samples(window, header, series)?;
        let events = match window.has_events && (with_events || regroups) {
            true => parts.events(window, series, &samples)?,
            false => None,
        };
        let wait_counts = match *sample_type == SampleType::OFF_CPU {
            true => window.part(db, &Part::wait_counts(series))?,
            false => None,
        };
        let mut counted = Counted { samples, wait_counts, events: Vec::new() };
        let Some(events) = events else {
            shares.map_or(Ok(()), |shares| counted.deduct(shares))?;
            return Ok(counted);
        };
        counted.events = events;
        counted.cut_events(window);
        if let Some(shares) = shares {
            shares.thin_out(&mut counted.events);
        }
        if self.selection.needs_events() {
            for event in &mut counted.events {
                event.labels = self.filter.of_event(window.folder, event);
            }
        }
        if regroups || shares.is_some() {
            counted.sum_events()?;
        }
        Ok(counted)
    }

    fn check<T>(&self, answer: T) -> Result<T, String> {
        if self.selection.needs_waits() && !self.has_found_waits {
            return Err(NO_WAITS.to_owned());
        }
        let checked = self.filter.check(answer);
        if self.selection.types == [SampleType::OFF_CPU] {
            return checked.map_err(|why| format!("among the recorded waits, {why}"));
        }
        checked
    }

    /// With an outline that was applied, also the quality of the uncut stacks.
    fn sum(
        &mut self,
        plan: &Plan,
        windows: &[WindowRow],
        outline: Option<Outline>,
    ) -> Result<(Profile, Option<Quality>)> {
        let (mut profiles, quality) = self.sum_each(plan, &[windows], outline)?;
        Ok((profiles.pop().unwrap_or_default(), quality))
    }

    /// A profile for each group of windows. They are siblings, so each stack is read once.
    fn sum_each(
        &mut self,
        plan: &Plan,
        groups: &[impl AsRef<[WindowRow]>],
        outline: Option<Outline>,
    ) -> Result<(Vec<Profile>, Option<Quality>)> {
        let groups: Vec<_> = groups.iter().map(|it| plan.coarsen(it.as_ref(), 0)).collect();
        let mut answers: Vec<_> = groups
            .iter()
            .map(|windows| ProfileBuilder::new(self.selection, plan, windows))
            .collect();
        let folders: BTreeSet<_> = groups.iter().flatten().map(|window| window.folder).collect();
        // A path that is too narrow in each store may be wide enough in their sum.
        let outline = outline.filter(|_| folders.len() == 1);
        let (mut tables, mut quality) = (Profile::default(), None);
        for folder in folders {
            let (db, mut wanted, mut all) =
                (self.databases.get(folder), Wanted::default(), Vec::new());
            for (windows, answer) in groups.iter().zip(&mut answers) {
                let mut sums = FolderSums::default();
                // The newest first, which keep their events if there are too many.
                for window in windows.iter().rev().filter(|window| window.folder == folder) {
                    self.add_window(plan, window, &mut sums, answer)?;
                }
                all.push(wanted.entries_of(sums, &mut |labels| self.filter.apply(folder, labels))?);
            }
            let mut rows = wanted.stacks.read(db)?;
            if let (Some(outline), [entries], [answer]) = (outline, &all[..], &answers[..]) {
                let losses = answer.losses.clone();
                quality = Some(outline::cut(db, &mut rows, &outline, entries.costs(), losses)?);
            }
            let stacks = rows.add_to(db, &mut tables)?;
            let intern = |&id| tables.intern_labels(self.filter.labels(folder, id));
            let label_sets: Vec<_> = wanted.label_sets.values().iter().map(intern).collect();
            for (entries, answer) in all.into_iter().zip(&mut answers) {
                entries.add_to(&mut answer.profile, &stacks, &label_sets);
            }
        }
        let mut profiles: Vec<_> = answers.into_iter().map(ProfileBuilder::finish).collect();
        tables.share_tables(&mut profiles);
        Ok((profiles, quality))
    }

    fn add_window(
        &mut self,
        plan: &Plan,
        window: &WindowRow,
        sums: &mut FolderSums,
        answer: &mut ProfileBuilder,
    ) -> Result<()> {
        self.databases.note_use(window.folder);
        let header = self.parts[window.folder].header(window)?;
        answer.losses.merge(&header.losses);
        let wants_events = self.selection.events && window.has_events;
        let with_events = wants_events && self.events_read.0 < MOST_EVENTS;
        self.has_more_events |= wants_events && !with_events;
        for (index, measure) in header.series.iter().enumerate() {
            if !self.wants(plan, &measure.sample_type) {
                continue;
            }
            let shares = plan.overlap.shares(window, &measure.sample_type);
            let readings = shares.map_or(measure.readings as f64, |shares| shares.readings);
            let series = answer.add_series(measure, readings);
            let counted = self.counted(plan, window, &header, index, with_events)?;
            let relabel = &mut |labels| self.filter.apply(window.folder, labels);
            for event in counted.events.into_iter().filter(|_| with_events) {
                if let Some(labels) = relabel(event.labels)? {
                    sums.events.push((series, StoredEvent { labels, ..event }));
                    self.events_read = (self.events_read.0 + 1, window.start);
                }
            }
            let combine = Combine::of(&measure.sample_type);
            let sum = sums.samples.entry(series).or_insert_with(|| Sum::new(BATCH, combine));
            sum.add(counted.samples, relabel)?;
            let is_of_waits = measure.sample_type == SampleType::OFF_CPU;
            self.has_found_waits |= is_of_waits;
            answer.lacks_wait_counts |= is_of_waits && counted.wait_counts.is_none();
            if let Some(blob) = counted.wait_counts {
                let sum = sums.wait_counts.get_or_insert_with(|| Sum::new(BATCH, Combine::Max));
                sum.add(blob, relabel)?;
            }
        }
        Ok(())
    }
}

impl ProfileBuilder {
    fn new(selection: &Selection, plan: &Plan, windows: &[WindowRow]) -> Self {
        let meta = Meta {
            start: windows.iter().map(|window| window.start).min().map(time::timestamp),
            duration: time::duration(plan.overlap.duration(windows)),
            ..selection.meta()
        };
        Self {
            profile: Profile::new(meta, selection.first_type()),
            losses: Losses::default(),
            measures: BTreeMap::new(),
            lacks_wait_counts: false,
        }
    }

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

    fn finish(mut self) -> Profile {
        for (series, (mut measure, readings)) in self.measures {
            if measure.sample_type.aggregation == Aggregation::Level {
                measure.readings = readings.round() as u64;
            }
            self.profile.all_series_mut()[series.index()].measure = measure;
        }
        if self.lacks_wait_counts {
            self.profile.wait_counts.clear();
        }
        self.profile.losses = Some(self.losses);
        self.profile
    }
}
