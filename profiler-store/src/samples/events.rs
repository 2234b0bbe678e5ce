//! The events of one series as a blob. docs/history.md gives the layout.
//!
//! Events are sorted into tracks, one for each label set and thread, in which times are regular and
//! stacks are few. An event's stack is an index into the stacks that its label set has in the
//! series' samples. That takes half the room of an ID, and leaves a sweep nothing to look for.

use foldhash::HashMap;
use profiler_model::{EventKind, Span};

use super::columns::{self, differences, palette, running_sums};
use super::decode::for_each;
use super::entry::Entry;
use crate::error::{Problem, Result};
use crate::varint::{self, Numbers};

const SECTION_EVENTS: usize = 1 << 16;
/// The numbers below it that no kind has are left for later releases, and read as samples.
const FIRST_WITH_NUMBER: u64 = 16;
const SPAN_BYTES: usize = 24;
/// At worst, each event has a track, a weight and a span of its own.
const MAX_COLUMN_BYTES: u64 = (SECTION_EVENTS as u64 + 1) * 64;

/// An event, with its stack and label set as IDs of the dictionaries.
#[derive(Clone, Copy)]
pub(crate) struct StoredEvent {
    pub(crate) time: i64,
    pub(crate) tid: u32,
    pub(crate) kind: EventKind,
    pub(crate) stack: u64,
    pub(crate) labels: u64,
    pub(crate) weight: u64,
    pub(crate) span: Option<Span>,
}

/// For each label set, its stacks in order of ID.
type StacksByLabels = HashMap<u64, Vec<u64>>;

/// `entries` are the series' samples in order, with the stack and label set of every event.
pub(crate) fn encode(
    mut events: Vec<StoredEvent>,
    entries: &[Entry],
    window_start: i64,
) -> Result<Vec<u8>> {
    let mut stacks = StacksByLabels::default();
    for entry in entries {
        stacks.entry(entry.labels).or_default().push(entry.stack);
    }
    events.sort_unstable_by_key(|event| (event.labels, event.tid, event.time));
    let mut blob = Vec::new();
    for section in events.chunks(SECTION_EVENTS) {
        encode_section(section, &stacks, window_start, &mut blob)?;
    }
    Ok(columns::seal(blob))
}

fn encode_section(
    events: &[StoredEvent],
    stacks: &StacksByLabels,
    window_start: i64,
    blob: &mut Vec<u8>,
) -> Result<()> {
    let earliest = events.iter().map(|event| event.time).min().unwrap_or(window_start);
    // Times stay exact, and cost only the precision that the recorder gave them.
    let offsets = events.iter().map(|event| event.time.abs_diff(earliest));
    let tick = offsets.fold(0, |tick, offset| gcd(offset, tick)).max(1);
    let tracks: Vec<_> = events.chunk_by(|a, b| (a.labels, a.tid) == (b.labels, b.tid)).collect();
    let (mut times, mut stack_column) = (Vec::new(), Vec::new());
    for track in &tracks {
        let ticks = track.iter().map(|event| event.time.abs_diff(earliest) / tick);
        differences(ticks).for_each(|ticks| varint::put(&mut times, ticks));
        let known = stacks.get(&track[0].labels).map_or(&[][..], Vec::as_slice);
        for event in *track {
            let index = (known.binary_search(&event.stack))
                .map_err(|_| Problem::Other("an event has no sample".to_owned()))?;
            varint::put(&mut stack_column, index as u64);
        }
    }
    let (weights, weight_column) = palette(events.iter().map(|event| event.weight));
    let (spans, span_column) =
        palette(events.iter().map(|event| event.span.map(|span| (span.trace_id, span.span_id))));

    let first_time = earliest.wrapping_sub(window_start) as u64;
    let sizes = [tracks.len(), weights.len(), usize::from(spans[0].is_none())];
    let mut tables = varint::encode(
        ([first_time, tick].into_iter().chain(sizes.map(|size| size as u64)))
            .chain(differences(tracks.iter().map(|track| track[0].labels)))
            .chain(differences(tracks.iter().map(|track| track[0].tid.into())).map(zigzag))
            .chain(tracks.iter().map(|track| track.len() as u64))
            .chain(differences(weights.into_iter())),
    );
    for (trace_id, span_id) in spans.into_iter().flatten() {
        tables.extend(trace_id);
        tables.extend(span_id);
    }
    let kinds = varint::encode(events.iter().map(|event| number_of(event.kind)));
    let all = [tables, times, stack_column, weight_column, span_column, kinds];
    all.iter().try_for_each(|column| columns::put(blob, column))
}

/// The events of `blob`, track by track. `samples` is the blob of the same series.
pub(crate) fn decode(blob: &[u8], samples: &[u8], window_start: i64) -> Result<Vec<StoredEvent>> {
    let mut stacks = StacksByLabels::default();
    for_each(samples, |entry| stacks.entry(entry.labels).or_default().push(entry.stack))?;
    let (mut sections, mut events) = (columns::verify(blob)?, Vec::new());
    let mut section: [Vec<u8>; 6] = Default::default();
    while !sections.is_empty() {
        for column in &mut section {
            columns::take(&mut sections, MAX_COLUMN_BYTES, column)?;
        }
        decode_section(&section, &stacks, window_start, &mut events)?;
    }
    Ok(events)
}

fn decode_section(
    section: &[Vec<u8>; 6],
    stacks: &StacksByLabels,
    window_start: i64,
    events: &mut Vec<StoredEvent>,
) -> Result<()> {
    let [mut tables, mut times, mut stack_column, mut weight_column, mut span_column, mut kinds] =
        section.each_ref().map(|column| Numbers(column));
    let earliest = window_start.wrapping_add(tables.expect()? as i64);
    let tick = tables.expect()?;
    let [tracks, weights, lacks_span] = [tables.expect()?, tables.expect()?, tables.expect()?];
    let label_sets: Vec<u64> = running_sums(&mut tables, tracks).collect();
    let steps = tables.by_ref().take(label_sets.len()).map(unzigzag);
    let tids: Vec<u64> = steps
        .scan(0u64, |tid, step| {
            *tid = tid.wrapping_add(step);
            Some(*tid)
        })
        .collect();
    let lengths: Vec<u64> = tables.by_ref().take(label_sets.len()).collect();
    let weights: Vec<u64> = running_sums(&mut tables, weights).collect();
    let mut spans = if lacks_span == 1 { vec![None] } else { Vec::new() };
    spans.extend(tables.0.as_chunks().0.iter().map(read_span));

    for ((labels, tid), length) in label_sets.into_iter().zip(tids).zip(lengths) {
        let known = stacks.get(&labels).map_or(&[][..], Vec::as_slice);
        for ticks in running_sums(&mut times, length) {
            events.push(StoredEvent {
                time: earliest.wrapping_add(ticks.wrapping_mul(tick) as i64),
                tid: tid as u32,
                kind: kind_of(kinds.expect()?),
                stack: pick(known, &mut stack_column)?,
                labels,
                weight: pick(&weights, &mut weight_column)?,
                span: pick(&spans, &mut span_column)?,
            });
        }
    }
    Ok(())
}

/// Makes a small negative difference a small number.
fn zigzag(difference: u64) -> u64 {
    (difference << 1) ^ ((difference as i64 >> 63) as u64)
}

fn unzigzag(number: u64) -> u64 {
    (number >> 1) ^ (number & 1).wrapping_neg()
}

fn number_of(kind: EventKind) -> u64 {
    match kind {
        EventKind::Sample => 0,
        EventKind::SampleAfterPause => 1,
        EventKind::SampleWithoutPause => 2,
        EventKind::Wait => 3,
        EventKind::RestOfWait(before) => FIRST_WITH_NUMBER + 2 * u64::from(before) + 1,
        EventKind::ShortWaits(count) => FIRST_WITH_NUMBER + 2 * u64::from(count),
    }
}

fn kind_of(number: u64) -> EventKind {
    match number {
        1 => EventKind::SampleAfterPause,
        2 => EventKind::SampleWithoutPause,
        3 => EventKind::Wait,
        FIRST_WITH_NUMBER.. => {
            let kind = if number % 2 == 1 { EventKind::RestOfWait } else { EventKind::ShortWaits };
            kind(((number - FIRST_WITH_NUMBER) / 2) as u32)
        }
        _ => EventKind::Sample,
    }
}

fn read_span(bytes: &[u8; SPAN_BYTES]) -> Option<Span> {
    Some(Span { trace_id: *bytes.first_chunk()?, span_id: *bytes.last_chunk()? })
}

/// The value at the next index of `column`.
fn pick<T: Copy>(palette: &[T], column: &mut Numbers) -> Result<T> {
    let value = palette.get(column.expect()? as usize).copied();
    value.ok_or_else(|| Problem::damaged("an event points outside its palette"))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
