//! Splits a profile by the values of a label, in time that does not grow with their number.

use std::collections::BTreeMap;

use crate::events::{Event, WaitCount};
use crate::merge::Importer;
use crate::profile::Profile;
use crate::series::Sample;
use crate::table::{LabelSetId, SeriesId, StackId};

/// What has one value of the label, with the handles of the whole.
#[derive(Default)]
struct Part {
    samples: Vec<(SeriesId, Sample)>,
    events: Vec<Event>,
    wait_counts: Vec<(StackId, LabelSetId, WaitCount)>,
}

impl Profile {
    /// Each value of the label, in order, with all that has it. The profiles are made one at a time.
    pub fn split_by_label(&self, key: &str) -> impl Iterator<Item = (&str, Profile)> + use<'_> {
        let values: Vec<_> = self.label_set_ids().map(|set| self.label(set, key)).collect();
        let mut parts = BTreeMap::<Option<&str>, Part>::new();
        for &value in &values {
            parts.entry(value).or_default();
        }
        for (id, series) in self.series_ids().zip(self.all_series()) {
            for sample in series.samples() {
                parts.entry(values[sample.labels.index()]).or_default().samples.push((id, sample));
            }
        }
        for event in self.events.iter() {
            parts.entry(values[event.labels.index()]).or_default().events.push(event);
        }
        for (&(stack, labels), &count) in &self.wait_counts {
            let part = parts.entry(values[labels.index()]).or_default();
            part.wait_counts.push((stack, labels, count));
        }
        // One for all, since its tables are as large as the whole.
        let mut importer = Importer::new(self);
        parts.into_iter().filter_map(move |(value, part)| {
            value.map(|value| (value, self.copy_of(&part, &mut importer)))
        })
    }

    fn copy_of(&self, part: &Part, importer: &mut Importer) -> Profile {
        let mut copy = self.without_samples(self.measure().clone());
        for series in self.all_series() {
            copy.intern_series(series.measure.clone());
        }
        let mut translated = Vec::new();
        let mut translate = |copy: &mut Profile, stack, labels| {
            translated.push((stack, labels));
            (importer.stack(copy, stack), importer.labels(copy, labels))
        };
        for &(series, sample) in &part.samples {
            let (stack, labels) = translate(&mut copy, sample.stack, sample.labels);
            copy.add_to(series, stack, labels, sample.cost);
        }
        for &event in &part.events {
            let (stack, labels) = translate(&mut copy, event.stack, event.labels);
            copy.events.push(Event { stack, labels, ..event });
        }
        for &(stack, labels, count) in &part.wait_counts {
            let key = translate(&mut copy, stack, labels);
            copy.wait_counts.insert(key, count);
        }
        translated.into_iter().for_each(|(stack, labels)| importer.forget(stack, labels));
        copy
    }
}
