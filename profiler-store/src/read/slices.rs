//! Reading a plan one slice of time after another, over stacks that are read once.

use std::collections::BTreeMap;

use profiler_model::{Frame, Profile, Sample, SampleType, Slice, SliceCosts, Slices, Step, Table};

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
    /// By folder, in order of stack.
    keys: BTreeMap<usize, Vec<Key>>,
}

/// A stack and a label set as they are stored, and the index of their sample.
struct Key {
    stack: u64,
    labels: u64,
    sample: u32,
}

impl<'r, 'a> SliceReader<'r, 'a> {
    /// The inner error says why nothing is selected.
    pub(crate) fn new(
        reader: &'r mut Reader<'a>,
        plan: Plan,
    ) -> Result<Result<(Self, Slices), String>> {
        let (list, windows) = divide(&plan);
        let mut slices = Slices { list, ..Slices::default() };
        let (mut keys, mut distinct) = (BTreeMap::new(), Table::default());
        for (folder, sum) in reader.cpu_sums(&plan)? {
            let (mut wanted, mut label_sets) = (WantedStacks::default(), Table::<u64>::default());
            let (mut own, mut entries) = (Vec::new(), Vec::new());
            sum.for_each(&mut |labels| reader.filter.apply(folder, labels), |entry| {
                let labels = label_sets.intern(&entry.labels, Clone::clone);
                own.push(Key { stack: entry.stack, labels: entry.labels, sample: 0 });
                entries.push((wanted.want(entry.stack), labels, entry.cost));
                Ok(())
            })?;
            drop(sum);
            let (db, tables): (_, &mut Profile) =
                (reader.databases.get(folder), &mut slices.tables);
            // Real stacks differ mostly in their lines, which a search by function does not need.
            let without_line = |frame| Frame { line: 0, step: Step::Direct, ..frame };
            let stacks = wanted.read(db)?.add_edited(db, tables, without_line)?;
            let intern = |&id| tables.intern_labels(reader.filter.labels(folder, id));
            let label_sets: Vec<_> = label_sets.values().iter().map(intern).collect();
            for (key, (stack, labels, cost)) in own.iter_mut().zip(entries) {
                let (stack, labels) = (stacks[stack as usize], label_sets[labels as usize]);
                key.sample = distinct.intern(&(stack, labels), Clone::clone);
                match slices.samples.get_mut(key.sample as usize) {
                    Some(sample) => sample.cost += cost,
                    None => slices.samples.push(Sample { stack, labels, cost }),
                }
            }
            keys.insert(folder, own);
        }
        Ok(reader.filter.check(slices).map(|slices| (Self { reader, plan, windows, keys }, slices)))
    }

    pub(crate) fn read(&mut self, slice: usize, costs: &mut SliceCosts) -> Result<()> {
        for window in &self.windows[slice] {
            let Some(keys) = self.keys.get(&window.folder) else { continue };
            let Some(blob) = self.reader.samples_of(&self.plan, window, &SampleType::CPU)? else {
                continue;
            };
            // Both are in order of stack.
            let mut at = 0;
            let relabel = &mut |labels| self.reader.filter.apply(window.folder, labels);
            samples::for_each_relabelled(&blob, relabel, |entry| {
                at += skip_to(&keys[at..], entry.stack);
                let mut of_stack = keys[at..].iter().take_while(|key| key.stack == entry.stack);
                if let Some(key) = of_stack.find(|key| key.labels == entry.labels) {
                    costs.push((key.sample, entry.cost));
                }
            })?;
        }
        Ok(())
    }
}

/// How many keys have a lower stack. They are mostly few.
#[inline]
fn skip_to(keys: &[Key], stack: u64) -> usize {
    let (mut passed, mut stride) = (0, 1);
    while keys.get(passed + stride - 1).is_some_and(|key| key.stack < stack) {
        passed += stride;
        stride *= 2;
    }
    passed
        + keys[passed..keys.len().min(passed + stride - 1)].partition_point(|key| key.stack < stack)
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
