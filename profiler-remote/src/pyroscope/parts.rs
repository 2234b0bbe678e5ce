//! Cutting a window's CPU samples into requests that are within Pyroscope's default limits.

use std::collections::BTreeMap;

use jiff::Timestamp;
use profiler_model::format::pprof;
use profiler_model::{Importer, LabelSetId, Meta, Profile, Sample, SampleType};
use profiler_store::Labels;

use super::labels::series_labels;

const MAX_SAMPLES: usize = 16_000;
/// Half of the burst that its rate limit allows, uncompressed. More than that never gets through.
pub(super) const MAX_BYTES: usize = 1 << 20;
/// A tenant may have 5,000 series, and a build host runs any number of programs.
const MAX_SERIES: usize = 50;

pub(super) struct Part {
    pub(super) labels: Labels,
    /// Uncompressed. Its samples have no labels, of which Pyroscope would make more series.
    pub(super) pprof: Vec<u8>,
}

/// A window always gives the same parts in the same order, so sending can go on from any.
pub(super) struct Parts<'a> {
    window: &'a Profile,
    /// Series and their samples, which are sent from the last to the first.
    waiting: Vec<(Labels, Vec<Sample>)>,
    /// How many parts each series has had.
    given: BTreeMap<Labels, usize>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(window: &'a Profile) -> Self {
        let samples = window.series_of(&SampleType::CPU).into_iter().flat_map(|cpu| cpu.samples());
        let mut waiting = by_series(window, samples, false);
        waiting
            .sort_by_cached_key(|(_, samples)| samples.iter().map(|it| it.cost.value).sum::<u64>());
        let smallest = waiting.drain(..waiting.len().saturating_sub(MAX_SERIES));
        let others = by_series(window, smallest.flat_map(|(_, samples)| samples), true);
        waiting.splice(..0, others);
        Self { window, waiting, given: BTreeMap::new() }
    }

    fn encode(&self, samples: &[Sample], time: Timestamp) -> Vec<u8> {
        let meta = Meta { start: Some(time), ..self.window.meta.clone() };
        let cpu = self.window.series_of(&SampleType::CPU);
        let measure = cpu.map_or(SampleType::CPU.into(), |cpu| cpu.measure.clone());
        let mut profile = Profile::new(meta, measure);
        let mut importer = Importer::new(self.window);
        for sample in samples {
            let stack = importer.stack(&mut profile, sample.stack);
            profile.add(stack, LabelSetId::default(), sample.cost);
        }
        let mut bytes = Vec::new();
        // Writing to memory cannot fail.
        let _ = pprof::write_uncompressed(&profile, &mut bytes);
        bytes
    }

    /// How many parts of its series precede the next part; none if there is no next.
    pub(super) fn next_number(&self) -> Option<usize> {
        self.waiting.last().map(|(labels, _)| self.given.get(labels).copied().unwrap_or(0))
    }

    pub(super) fn next_at(&mut self, time: Timestamp) -> Option<Part> {
        let (labels, mut samples) = self.waiting.pop()?;
        *self.given.entry(labels.clone()).or_default() += 1;
        loop {
            if samples.len() <= MAX_SAMPLES {
                let pprof = self.encode(&samples, time);
                if pprof.len() <= MAX_BYTES || samples.len() == 1 {
                    return Some(Part { labels, pprof });
                }
            }
            self.waiting.push((labels.clone(), samples.split_off(samples.len() / 2)));
        }
    }
}

fn by_series(
    window: &Profile,
    samples: impl Iterator<Item = Sample>,
    as_others: bool,
) -> Vec<(Labels, Vec<Sample>)> {
    let mut by_set = BTreeMap::<usize, Vec<Sample>>::new();
    samples.for_each(|sample| by_set.entry(sample.labels.index()).or_default().push(sample));
    let mut all = BTreeMap::<Labels, Vec<Sample>>::new();
    for samples in by_set.into_values() {
        all.entry(series_labels(window.labels(samples[0].labels), as_others))
            .or_default()
            .extend(samples);
    }
    all.into_iter().collect()
}
