//! Writes the Firefox Profiler's processed format, compressed: a track for each thread.

use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use foldhash::HashMap;
use fxprof_processed_profile::{
    self as fx, CategoryColor, CategoryHandle, CpuDelta, FrameFlags, FrameInfo, MarkerTiming,
    ReferenceTimestamp, SamplingInterval, StackHandle, StaticSchemaMarker, StringHandle,
    ThreadHandle,
};

use crate::{
    Event, EventKind, FrameId, FunctionKind, Language, Profile, StackId, Track, Unit, label,
};

/// What a sample stands for where the source has no times, in nanoseconds.
const USUAL_INTERVAL: u64 = 1_000_000;

struct Writer<'a> {
    source: &'a Profile,
    out: fx::Profile,
    origin: i64,
    interval: u64,
    categories: HashMap<&'static str, CategoryHandle>,
    /// Those of the thread at hand.
    stacks: HashMap<StackId, StackHandle>,
}

struct WaitMarker(StringHandle, CategoryHandle);

/// A profile without times for all its samples gets made-up ones, a process after another.
pub fn write(profile: &Profile, title: &str, out: &mut dyn Write) -> io::Result<()> {
    let laid_out = (!profile.is_timed()).then(|| end_to_end(profile));
    let source = laid_out.as_ref().unwrap_or(profile);
    let origin = source.events.extent().map_or(0, |extent| extent.start);
    let interval = match laid_out {
        Some(_) => interval_of_sums(profile),
        None => source.sampling_interval().unwrap_or(USUAL_INTERVAL),
    };
    let start = ReferenceTimestamp::from_millis_since_unix_epoch(origin as f64 / 1e6);
    let mut document = fx::Profile::new(title, start, SamplingInterval::from_nanos(interval));
    document.set_symbolicated(true);
    let (categories, stacks) = Default::default();
    let mut writer = Writer { source, out: document, origin, interval, categories, stacks };
    let tracks = source.tracks();
    for threads in tracks.chunk_by(|a, b| a.pid == b.pid) {
        writer.add_process(threads, title);
    }
    let mut packed = BufWriter::new(GzEncoder::new(out, Compression::fast()));
    serde_json::to_writer(&mut packed, &writer.out)?;
    packed.into_inner()?.finish().map(drop)
}

fn interval_of_sums(profile: &Profile) -> u64 {
    let is_time = profile.measure().sample_type.unit == Unit::Nanoseconds;
    profile.measure().period.filter(|&period| is_time && period > 0).unwrap_or(USUAL_INTERVAL)
}

/// Each sum becomes a stretch that is as long as it has samples.
fn end_to_end(profile: &Profile) -> Profile {
    let (mut laid_out, interval) = (profile.clone(), interval_of_sums(profile));
    laid_out.events = Default::default();
    let measure = profile.measure();
    let mut threads = HashMap::<_, (u32, i64)>::default();
    for sample in profile.samples() {
        let key = [label::PID, label::COMM].map(|key| profile.label(sample.labels, key));
        let next = threads.len() as u32 + 1;
        let (tid, time) = threads.entry(key).or_insert((next, 0));
        let value = measure.rounded(measure.mean(sample.cost.value));
        let weight = match measure.sample_type.unit {
            Unit::Nanoseconds => value,
            _ if measure.exact || sample.cost.count == 0 => value.saturating_mul(interval),
            _ => sample.cost.count.saturating_mul(interval),
        };
        let (stack, labels, kind) = (sample.stack, sample.labels, EventKind::Wait);
        let event =
            Event { time: *time, tid: *tid, kind, stack, labels, weight, ..Event::default() };
        laid_out.events.push(event);
        *time = event.end();
    }
    laid_out
}

impl Writer<'_> {
    fn time(&self, time: i64) -> fx::Timestamp {
        fx::Timestamp::from_nanos_since_reference(time.abs_diff(self.origin))
    }

    fn add_process(&mut self, threads: &[Track], title: &str) {
        let (first, start) = (&threads[0], self.time(self.origin));
        let name = if first.process.is_empty() { title } else { first.process };
        let pid = if first.pid == 0 { first.tid } else { first.pid };
        let process = self.out.add_process(name, pid, start);
        for track in threads {
            let thread = self.out.add_thread(process, track.tid, start, track.tid == pid);
            self.out
                .set_thread_name(thread, if track.thread.is_empty() { name } else { track.thread });
            self.add_events(thread, track);
        }
    }

    /// The format counts in samples. A wait gets as many as would have fallen into it, at its start
    /// and its end, so that charts over time show its whole length.
    fn add_events(&mut self, thread: ThreadHandle, track: &Track) {
        self.stacks.clear();
        let mut owed = HashMap::<StackId, u64>::default();
        for event in track.events().filter(|event| event.series == Default::default()) {
            let (stack, time) = (self.stack(thread, event.stack), self.time(event.time));
            let is_wait = self.source.label(event.labels, label::WAIT).is_some();
            let cpu = match self.source.measure().sample_type.unit {
                Unit::Nanoseconds if !is_wait => CpuDelta::from_nanos(event.weight),
                _ => CpuDelta::ZERO,
            };
            if !event.kind.is_wait() {
                self.out.add_sample(thread, time, stack, cpu, 1);
                continue;
            }
            let owed = owed.entry(event.stack).or_insert(self.interval / 2);
            let all = owed.saturating_add(event.weight);
            *owed = all % self.interval;
            let samples = i32::try_from(all / self.interval).unwrap_or(i32::MAX);
            if samples > 1 && event.kind.lasts() {
                let last = self.time(event.end().saturating_sub_unsigned(self.interval / 2));
                self.out.add_sample(thread, time, stack, CpuDelta::ZERO, 1);
                self.out.add_sample(thread, last, stack, cpu, samples - 1);
            } else if samples > 0 {
                self.out.add_sample(thread, time, stack, cpu, samples);
            }
            if is_wait && event.kind.lasts() && event.weight >= self.interval {
                self.mark_wait(thread, &event, stack);
            }
        }
    }

    fn mark_wait(&mut self, thread: ThreadHandle, wait: &Event, stack: Option<StackHandle>) {
        let reason = self.source.label(wait.labels, label::WAIT).unwrap_or_default();
        let name = self.out.intern_string(&format!("wait: {reason}"));
        let marker = WaitMarker(name, self.category("waiting", CategoryColor::Purple));
        let timing = MarkerTiming::Interval(self.time(wait.time), self.time(wait.end()));
        let marker = self.out.add_marker(thread, timing, marker);
        self.out.set_marker_stack(thread, marker, stack);
    }

    fn stack(&mut self, thread: ThreadHandle, mut id: StackId) -> Option<StackHandle> {
        let mut missing = Vec::new();
        while !self.stacks.contains_key(&id)
            && let Some((parent, frame)) = self.source.split_leaf(id)
        {
            missing.push((id, frame));
            id = parent;
        }
        let mut stack = self.stacks.get(&id).copied();
        for (id, frame) in missing.into_iter().rev() {
            let frame = self.frame(frame);
            let frame = self.out.intern_frame(thread, frame);
            let node = self.out.intern_stack(thread, stack, frame);
            self.stacks.insert(id, node);
            stack = Some(node);
        }
        stack
    }

    fn frame(&mut self, id: FrameId) -> FrameInfo {
        let function = self.source.function(id);
        let category = match function.language {
            _ if function.kind == FunctionKind::Marker => {
                self.category("waiting", CategoryColor::Purple)
            }
            Language::Native => self.category("native", CategoryColor::Yellow),
            Language::Kernel => self.category("kernel", CategoryColor::Orange),
            language => self.category(language.name(), CategoryColor::Green),
        };
        // The viewer's "script" filter then keeps the frames of any language.
        let flags =
            if function.language.is_managed() { FrameFlags::IS_JS } else { FrameFlags::empty() };
        let name = self.out.intern_string(self.source.function_name(id));
        FrameInfo { frame: fx::Frame::Label(name), category_pair: category.into(), flags }
    }

    fn category(&mut self, name: &'static str, color: CategoryColor) -> CategoryHandle {
        *self.categories.entry(name).or_insert_with(|| self.out.add_category(name, color))
    }
}

impl StaticSchemaMarker for WaitMarker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Wait";
    const FIELDS: &'static [fx::StaticSchemaMarkerField] = &[];

    fn name(&self, _: &mut fx::Profile) -> StringHandle {
        self.0
    }

    fn category(&self, _: &mut fx::Profile) -> CategoryHandle {
        self.1
    }

    // It has no fields, so nothing calls these two.
    fn string_field_value(&self, _: u32) -> StringHandle {
        self.0
    }

    fn number_field_value(&self, _: u32) -> f64 {
        0.0
    }
}
