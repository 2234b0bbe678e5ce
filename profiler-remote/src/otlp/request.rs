//! Cutting a window into requests that a Collector and Pyroscope take with their default limits.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use profiler_model::{Cost, FrameId, Labels, Profile, SampleType};
use profiler_proto::otlp as wire;
use twox_hash::XxHash3_64;

use super::attributes::{Attributes, Described, SCHEMA_URL};
use super::dictionary::Dictionary;
use super::rows::{Group, Row, groups, is_ticks};
use crate::conventions::MAX_REQUEST_BYTES;
use crate::error::Result;

/// About what Pyroscope makes of a sample beside its stack. It also keeps a request below its
/// limit of 16,000 samples.
const ROW_BYTES: usize = 160;
/// Of a location and its function, beside their strings.
const FRAME_BYTES: usize = 48;

/// A window always gives the same requests, so one that is sent again can be recognized.
pub(super) struct Requests<'a> {
    window: &'a Profile,
    /// Tells the window from all others.
    identity: String,
    /// By label set.
    described: Vec<Described>,
    waiting: VecDeque<Group<'a>>,
    /// How many steps the requests so far have held; see [`super::rows`].
    pub(super) steps: u64,
    /// Whether an earlier request had a part of the first group that waits.
    is_continued: bool,
}

impl<'a> Requests<'a> {
    /// Leaves out the first `steps`. `own` are the labels that the user gave to every sample.
    pub(super) fn new(window: &'a Profile, identity: String, own: &Labels, steps: u64) -> Self {
        let described: Vec<_> =
            window.label_set_ids().map(|set| Described::new(window, set, own)).collect();
        let (mut waiting, mut left, mut is_continued) = (VecDeque::new(), steps, false);
        for mut group in groups(window, &described) {
            let skipped = group.skip(left);
            left -= skipped;
            if !group.rows.is_empty() {
                is_continued |= skipped > 0;
                waiting.push_back(group);
            }
        }
        Self { window, identity, described, waiting, steps, is_continued }
    }

    /// `time_of` gives a time of its own to each number. Of the profiles that share their
    /// attributes and a millisecond, Pyroscope keeps one.
    pub(super) fn next(
        &mut self,
        time_of: impl Fn(usize) -> Result<Timestamp>,
    ) -> Result<Option<wire::Request>> {
        if self.waiting.is_empty() {
            return Ok(None);
        }
        let (start, mut dictionary) = (time_of(0)?, Dictionary::new(self.window));
        let (mut resources, mut bytes) = (Vec::<(&Attributes, Vec<wire::Profile>)>::new(), 0);
        while bytes < MAX_REQUEST_BYTES
            && let Some(mut group) = self.waiting.pop_front()
        {
            let resource = &self.described[group.labels.index()].resource;
            bytes += size(resource);
            let count = self.count_that_fits(&group.rows, &mut bytes);
            let rows: Vec<_> = group.rows.drain(..count).collect();
            let time = if self.is_continued { time_of(self.steps as usize)? } else { start };
            let profile = self.profile(&group, &rows, time, &mut dictionary);
            match resources.last_mut().filter(|(last, _)| *last == resource) {
                Some((_, profiles)) => profiles.push(profile),
                None => resources.push((resource, vec![profile])),
            }
            self.steps += rows.iter().map(|row| row.steps).sum::<u64>();
            self.is_continued = !group.rows.is_empty();
            if self.is_continued {
                self.waiting.push_front(group);
            }
        }
        let resource_profiles = resources.into_iter().map(resource_profiles).collect();
        Ok(Some(wire::Request { resource_profiles, dictionary: Some(dictionary.finish()) }))
    }

    /// How many rows it takes to fill the request, which ends with a step. Pyroscope copies the
    /// names into each profile, so they count for each.
    fn count_that_fits(&self, rows: &[Row], bytes: &mut usize) -> usize {
        let (window, mut seen) = (self.window, HashSet::<FrameId>::default());
        let is_last = |row: &Row| {
            *bytes += ROW_BYTES + size(&self.described[row.labels.index()].sample);
            *bytes += size_of_val(row.times.as_slice());
            for frame in window.frames_from_leaf(row.stack) {
                *bytes += size_of::<u16>();
                if seen.insert(frame) {
                    let file = window.string(window.function(frame).file);
                    *bytes += FRAME_BYTES + window.function_name(frame).len() + file.len();
                }
            }
            *bytes >= MAX_REQUEST_BYTES && row.steps > 0
        };
        rows.iter().position(is_last).map_or(rows.len(), |last| last + 1)
    }

    fn profile(
        &self,
        Group { series, names, .. }: &Group,
        rows: &[Row],
        time: Timestamp,
        dictionary: &mut Dictionary,
    ) -> wire::Profile {
        let (measure, is_ticks) = (&series.measure, is_ticks(series));
        let sample = |row: &Row| {
            let value = if is_ticks { row.cost.count } else { measure.mean(row.cost.value) };
            wire::Sample {
                stack_index: dictionary.stack(row.stack),
                attribute_indices: dictionary
                    .attributes(&self.described[row.labels.index()].sample),
                link_index: dictionary.link(row.span),
                // Without a value, each time counts as 1. Pyroscope takes no more than one value.
                values: if row.times.is_empty() { vec![signed(value)] } else { Vec::new() },
                timestamps_unix_nano: row.times.clone(),
            }
        };
        let samples = merged(rows.iter().map(sample));
        // Pyroscope knows CPU time and waits by these types, and names the rest after the period's.
        let (sample_type, period_type, period) = if is_ticks {
            // Periods vary a little. With their mean, the time is as true as the count.
            let Cost { count, value } = rows.iter().map(|row| row.cost).sum();
            (
                ("samples", "count"),
                ("cpu", "nanoseconds"),
                value.saturating_add(count / 2) / count.max(1),
            )
        } else if measure.sample_type == SampleType::OFF_CPU {
            ((&*names.sample_type, &*names.unit), ("", ""), 0)
        } else {
            let period = measure.period.unwrap_or(1).max(1);
            ((&*names.sample_type, &*names.unit), (&*names.family, &*names.unit), period)
        };
        let start = self.window.meta.start.unwrap_or(time);
        // Its time is a whole millisecond, and may lie just before the window.
        let early = Duration::try_from(start.duration_since(time)).unwrap_or_default();
        let id = format!("{} {}", self.identity, self.steps);
        let id =
            [0, 1].map(|seed| XxHash3_64::oneshot_with_seed(seed, id.as_bytes()).to_le_bytes());
        wire::Profile {
            sample_type: Some(dictionary.value_type(sample_type.0, sample_type.1)),
            samples,
            time_unix_nano: time.as_nanosecond().try_into().unwrap_or(0),
            duration_nano: (self.window.meta.duration + early).as_nanos() as u64,
            period_type: Some(dictionary.value_type(period_type.0, period_type.1)),
            period: signed(period),
            profile_id: id.concat(),
        }
    }
}

/// OTLP wants each stack, set of attributes and link once, and tells fewer frames apart than we do.
fn merged(samples: impl Iterator<Item = wire::Sample>) -> Vec<wire::Sample> {
    let (mut places, mut all) = (HashMap::default(), Vec::<wire::Sample>::new());
    for sample in samples {
        let identity = (sample.stack_index, sample.attribute_indices.clone(), sample.link_index);
        let place = *places.entry(identity).or_insert(all.len());
        let Some(first) = all.get_mut(place) else {
            all.push(sample);
            continue;
        };
        first
            .values
            .iter_mut()
            .zip(sample.values)
            .for_each(|(sum, more)| *sum = sum.saturating_add(more));
        first.timestamps_unix_nano.extend(sample.timestamps_unix_nano);
        first.timestamps_unix_nano.sort();
    }
    all
}

fn resource_profiles(
    (attributes, profiles): (&Attributes, Vec<wire::Profile>),
) -> wire::ResourceProfiles {
    let attributes = (attributes.clone().into_iter())
        .map(|(key, value)| wire::KeyValue { key, value: Some(value.into()) })
        .collect();
    let scope = wire::Scope { name: "profilerd".into(), version: env!("CARGO_PKG_VERSION").into() };
    let scope = wire::ScopeProfiles { scope: Some(scope), profiles, schema_url: SCHEMA_URL.into() };
    wire::ResourceProfiles {
        resource: Some(wire::Resource { attributes }),
        scope_profiles: vec![scope],
        schema_url: SCHEMA_URL.into(),
    }
}

fn size(attributes: &Attributes) -> usize {
    attributes.iter().map(|(key, value)| key.len() + value.bytes() + size_of::<u64>()).sum()
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

#[test]
fn a_window_that_loses_its_events_while_half_sent_still_counts_once() {
    use profiler_model::{Event, Span};

    let mut window = Profile::default();
    let labels = window.intern_labels([("comm", "a")]);
    for number in 1..=9000_u64 {
        let span = Some(Span { trace_id: [1; 16], span_id: number.to_be_bytes() });
        window.add_event(Event { time: 1, labels, weight: 10, span, ..Event::default() });
    }
    let send = |window: &Profile, steps| {
        let mut requests = Requests::new(window, String::new(), &Labels::new(), steps);
        let request = requests.next(|_| Ok(Timestamp::UNIX_EPOCH)).unwrap().unwrap();
        (request.resource_profiles[0].scope_profiles[0].profiles[0].clone(), requests.steps)
    };
    let (first, steps) = send(&window, 0);
    window.events = Default::default();
    let (rest, _) = send(&window, steps);
    assert!(first.samples.iter().all(|it| it.timestamps_unix_nano.len() == 1));
    assert_eq!(rest.samples[0].values, [9000 - first.samples.len() as i64]);
    assert_eq!([first.period, rest.period], [10, 10]);
}
