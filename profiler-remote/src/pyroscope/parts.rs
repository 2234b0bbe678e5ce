//! Cutting a window into requests that are within Pyroscope's default limits.

use std::collections::BTreeMap;

use jiff::Timestamp;
use profiler_model::format::pprof;
use profiler_model::schedule::NO_STACK;
use profiler_model::{
    Cost, FunctionKind, Importer, LabelSetId, Labels, Meta, Profile, Sample, SampleType, Series,
    StackId,
};
use profiler_proto::pprof as wire;
use prost::Message;

use super::labels::{Detail, series_labels};
use crate::conventions::{MAX_REQUEST_BYTES, MEMORY, TypeNames};

const MAX_SAMPLES: usize = 16_000;
/// Of each sample type. A tenant may have 5,000 series, and a build host runs any number of programs.
const MAX_PROCESSES: usize = 50;
/// The rest of the requests stay with their process, so that the total of a service is true.
const MAX_REQUESTS: usize = 100;

pub(super) struct Part {
    pub(super) labels: Labels,
    /// Uncompressed. Its samples have no labels, of which Pyroscope would make more series.
    pub(super) pprof: Vec<u8>,
}

/// A window always gives the same parts in the same order, so sending can go on from any.
pub(super) struct Parts<'a> {
    window: &'a Profile,
    /// They are sent from the last to the first.
    waiting: Vec<(Destination<'a>, Vec<Sample>)>,
    /// How many parts each of Pyroscope's series has had.
    given: BTreeMap<(&'a SampleType, Labels), usize>,
}

/// One of Pyroscope's series: our own, and the labels.
type Destination<'a> = (&'a Series, Labels);
type Groups = Vec<(Labels, Vec<Sample>)>;

impl<'a> Parts<'a> {
    /// `own` are the labels that the user gave to every sample.
    pub(super) fn new(window: &'a Profile, own: &Labels) -> Self {
        let mut waiting = Vec::new();
        for series in window.all_series().iter().rev() {
            let Some(names) = TypeNames::of(series) else { continue };
            let split = |samples: Vec<Sample>, detail, most| {
                let labels = |set| series_labels(&names.family, window.labels(set), own, detail);
                largest(by_labels(samples, labels), most)
            };
            let (processes, rest) =
                split(series.samples().collect(), Detail::Process, MAX_PROCESSES);
            let (others, _) = split(rest, Detail::Others, usize::MAX);
            let samples = processes.into_iter().flat_map(|(_, samples)| samples).collect();
            let (requests, rest) = split(samples, Detail::Request, MAX_REQUESTS);
            let (processes, _) = split(rest, Detail::Process, usize::MAX);
            let all = [others, processes, requests].into_iter().flatten();
            waiting.extend(all.map(|(labels, samples)| ((series, labels), samples)));
        }
        Self { window, waiting, given: BTreeMap::new() }
    }

    fn encode(&self, series: &Series, samples: &[Sample], time: Timestamp) -> Vec<u8> {
        let meta = Meta { start: Some(time), ..self.window.meta.clone() };
        let mut profile = Profile::new(meta, series.measure.clone());
        let mut importer = Importer::new(self.window);
        for sample in samples {
            let mut stack = importer.stack(&mut profile, sample.stack);
            // A flame graph would leave it out.
            if stack == StackId::default() {
                let frame = profile.intern_stand_in(NO_STACK, FunctionKind::Marker);
                stack = profile.push_frame(stack, frame);
            }
            profile.add(stack, LabelSetId::default(), sample.cost);
        }
        // Only its comment could fail to be made, and that is plain data.
        let mut message = pprof::message(&profile).unwrap_or_default();
        if let Some(names) =
            TypeNames::of(series).filter(|_| *series.sample_type() != SampleType::CPU)
        {
            rename(&mut message, &names, series.sample_type());
        }
        message.encode_to_vec()
    }

    /// How many parts of its series precede the next part; none if there is no next.
    pub(super) fn next_number(&self) -> Option<usize> {
        let ((series, labels), _) = self.waiting.last()?;
        Some(self.given.get(&(series.sample_type(), labels.clone())).copied().unwrap_or(0))
    }

    pub(super) fn next_at(&mut self, time: Timestamp) -> Option<Part> {
        let ((series, labels), mut samples) = self.waiting.pop()?;
        *self.given.entry((series.sample_type(), labels.clone())).or_default() += 1;
        loop {
            if samples.len() <= MAX_SAMPLES {
                let pprof = self.encode(series, &samples, time);
                if pprof.len() <= MAX_REQUEST_BYTES || samples.len() == 1 {
                    return Some(Part { labels, pprof });
                }
            }
            self.waiting.push(((series, labels.clone()), samples.split_off(samples.len() / 2)));
        }
    }
}

fn by_labels(samples: Vec<Sample>, labels_of: impl Fn(LabelSetId) -> Labels) -> Groups {
    let mut by_set = BTreeMap::<LabelSetId, Vec<Sample>>::new();
    samples.into_iter().for_each(|sample| by_set.entry(sample.labels).or_default().push(sample));
    let mut all = BTreeMap::<Labels, Vec<Sample>>::new();
    for (set, samples) in by_set {
        all.entry(labels_of(set)).or_default().extend(samples);
    }
    all.into_iter().collect()
}

/// The `most` largest groups, the smallest of them first, and the samples of the rest.
fn largest(mut groups: Groups, most: usize) -> (Groups, Vec<Sample>) {
    groups.sort_by_cached_key(|(_, samples)| samples.iter().map(|it| it.cost).sum::<Cost>().value);
    let kept = groups.split_off(groups.len().saturating_sub(most));
    (kept, groups.into_iter().flat_map(|(_, samples)| samples).collect())
}

/// Gives it Pyroscope's names, and drops the column that counts its samples: each column becomes a
/// profile type, as in `memory:alloc_space:bytes:space:bytes`.
fn rename(profile: &mut wire::Profile, names: &TypeNames, own: &SampleType) {
    let mut value_type = |name: &str, unit: &str| {
        let at = profile.string_table.len() as i64;
        profile.string_table.extend([name, unit].map(Vec::from));
        wire::ValueType { r#type: at, unit: at + 1 }
    };
    let sample_type = value_type(&names.sample_type, &names.unit);
    profile.period_type = Some(match &*names.family {
        MEMORY => value_type("space", &names.unit),
        // As it names the waits that come by OTLP.
        _ if *own == SampleType::OFF_CPU => wire::ValueType::default(),
        _ => sample_type,
    });
    profile.default_sample_type = sample_type.r#type;
    profile.sample_type = vec![sample_type];
    for sample in &mut profile.sample {
        sample.value = Vec::from_iter(sample.value.pop());
    }
}
