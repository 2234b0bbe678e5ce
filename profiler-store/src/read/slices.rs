//! Reading a plan one slice of time after another, over stacks that are read once.

use std::collections::BTreeMap;

use foldhash::HashMap;
use profiler_model::{Frame, Sample, SampleType, Slice, SliceCosts, Slices, Step, Table};

use super::plan::Plan;
use super::reader::Reader;
use crate::dictionary::WantedStacks;
use crate::error::Result;
use crate::samples;
use crate::slicing::slice_length;
use crate::time::{self, SECOND};
use crate::window::{WindowRow, total_duration};

pub(crate) struct SliceReader<'r, 'a> {
    reader: &'r mut Reader<'a>,
    plan: Plan,
    windows: Vec<Vec<WindowRow>>,
    /// By folder.
    indexes: BTreeMap<usize, SampleIndex>,
}

/// Finds the sample of a stack and a label set, as they are stored.
#[derive(Default)]
struct SampleIndex {
    /// By page of stack IDs, where it begins in `first`.
    pages: HashMap<u64, usize>,
    /// The first label set of each stack, and its sample. Most have just one.
    first: Vec<Option<(u32, u32)>>,
    others: HashMap<(u64, u32), u32>,
    label_sets: Table<u64>,
}

const PAGE: u64 = 64;

impl SampleIndex {
    fn insert(&mut self, stack: u64, labels: u32, sample: u32) {
        let page = *self.pages.entry(stack / PAGE).or_insert(self.first.len());
        self.first.resize(self.first.len().max(page + PAGE as usize), None);
        if *self.first[page + (stack % PAGE) as usize].get_or_insert((labels, sample))
            != (labels, sample)
        {
            self.others.insert((stack, labels), sample);
        }
    }

    /// `page` remembers the last one that was asked for.
    #[inline]
    fn find(&self, stack: u64, labels: u32, page: &mut (u64, Option<usize>)) -> Option<u32> {
        if page.0 != stack / PAGE {
            *page = (stack / PAGE, self.pages.get(&(stack / PAGE)).copied());
        }
        let (first_labels, sample) = self.first[page.1? + (stack % PAGE) as usize]?;
        if first_labels == labels {
            Some(sample)
        } else {
            self.others.get(&(stack, labels)).copied()
        }
    }
}

impl<'r, 'a> SliceReader<'r, 'a> {
    /// The inner error says why nothing is selected.
    pub(crate) fn new(
        reader: &'r mut Reader<'a>,
        plan: Plan,
    ) -> Result<Result<(Self, Slices), String>> {
        let (list, windows) = divide(&plan);
        let mut slices = Slices { list, ..Slices::default() };
        let (mut indexes, mut distinct) = (BTreeMap::new(), Table::default());
        for (folder, sum) in reader.cpu_sums(&plan)? {
            let (mut wanted, mut index) = (WantedStacks::default(), SampleIndex::default());
            let mut entries = Vec::new();
            sum.for_each(&mut |labels| reader.filter.apply(folder, labels), |entry| {
                let labels = index.label_sets.intern(&entry.labels, Clone::clone);
                entries.push((entry.stack, wanted.want(entry.stack), labels, entry.cost));
                Ok(())
            })?;
            drop(sum);
            let (db, tables) = (reader.databases.get(folder), &mut slices.tables);
            // Real stacks differ mostly in their lines, which a search by function does not need.
            let without_line = |frame| Frame { line: 0, step: Step::Direct, ..frame };
            let stacks = wanted.read(db)?.add_edited(db, tables, without_line)?;
            let intern = |&id| tables.intern_labels(reader.filter.labels(folder, id));
            let label_sets: Vec<_> = index.label_sets.values().iter().map(intern).collect();
            for (id, slot, label_set, cost) in entries {
                let (stack, labels) = (stacks[slot as usize], label_sets[label_set as usize]);
                let sample = distinct.intern(&(stack, labels), Clone::clone);
                index.insert(id, label_set, sample);
                match slices.samples.get_mut(sample as usize) {
                    Some(sample) => sample.cost += cost,
                    None => slices.samples.push(Sample { stack, labels, cost }),
                }
            }
            indexes.insert(folder, index);
        }
        Ok(reader
            .filter
            .check(slices)
            .map(|slices| (Self { reader, plan, windows, indexes }, slices)))
    }

    pub(crate) fn read(&mut self, slice: usize, costs: &mut SliceCosts) -> Result<()> {
        for window in &self.windows[slice] {
            let Some(index) = self.indexes.get(&window.folder) else { continue };
            let Some(blob) = self.reader.samples_of(&self.plan, window, &SampleType::CPU)? else {
                continue;
            };
            let number = &mut |labels| {
                let kept = self.reader.filter.apply(window.folder, labels)?;
                Ok(kept.and_then(|id| index.label_sets.find(&id)).map(u64::from))
            };
            let mut page = (u64::MAX, None);
            samples::for_each_relabelled(&blob, number, |entry| {
                if let Some(sample) = index.find(entry.stack, entry.labels as u32, &mut page) {
                    costs.push((sample, entry.cost));
                }
            })?;
        }
        Ok(())
    }
}

/// The slices, and the windows or parts of windows that each is made of.
fn divide(plan: &Plan) -> (Vec<Slice>, Vec<Vec<WindowRow>>) {
    let start = plan.windows.iter().map(|window| window.start).min().unwrap_or(0);
    let end = plan.windows.iter().map(|window| window.end).max().unwrap_or(0);
    let sums = plan.windows.iter().filter(|window| !window.has_events);
    let resolution = sums.map(|window| window.duration).max().unwrap_or(0);
    // Time without windows does not count, or one old recording would coarsen all.
    let length = slice_length(total_duration(&plan.windows).min(end - start), resolution);

    let mut members = BTreeMap::<i64, Vec<WindowRow>>::new();
    for window in &plan.windows {
        if window.has_events && window.duration > length + length / 10 {
            for at in window.start.div_euclid(length)..=(window.end - 1).div_euclid(length) {
                let part = window.cut_to([at * length, (at + 1) * length]);
                members.entry(at).or_default().push(part);
            }
        } else {
            members.entry(window.middle().div_euclid(length)).or_default().push(*window);
        }
    }
    let slice = |(at, windows): (i64, Vec<WindowRow>)| {
        // A day is one window where the size limit has left no more of it.
        let long = windows.iter().filter(|window| window.duration > 2 * length);
        let own = (at * length).max(start - start % SECOND)
            ..((at + 1) * length).min(end - 1 - (end - 1) % SECOND + SECOND);
        let span = long.fold(own, |span, it| span.start.min(it.start)..span.end.max(it.end));
        let recorded = time::covered(windows.iter().map(|window| (window.start, window.end)));
        (Slice { span, recorded }, plan.coarsen(&windows, 0))
    };
    members.into_iter().map(slice).unzip()
}
