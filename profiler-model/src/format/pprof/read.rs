//! Reads pprof: the tables first, then one sample at a time.

use std::collections::BTreeSet;
use std::io::Read;

use flate2::Crc;
use foldhash::HashMap;
use profiler_proto::pprof as wire;
use prost::Message;

use super::columns::Columns;
use super::extras::Extras;
use super::fields::{FUNCTION, Fields, LOCATION, SAMPLE, STRING, damaged};
use super::prune::Pruning;
use super::tables::Tables;
use crate::format::limits::{MOST_PPROF_BYTES, check_size};
use crate::format::{ImportNote, Imported, ReadError};
use crate::{FrameId, Profile, StackId};

/// An entry takes two bytes in a file and up to a hundred in memory.
const MOST_ENTRIES: usize = 10_000_000;
/// The most bytes of one sample or location, which grows as it is decoded. The deepest stack fits.
const LONGEST_ENTRY: usize = 1 << 20;

pub(in crate::format) fn read(
    input: &mut dyn Read,
    event: Option<&str>,
) -> Result<Imported, ReadError> {
    let mut bytes = Vec::new();
    if input.take(MOST_PPROF_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_PPROF_BYTES {
        return Err(ReadError::new("it is over the limit of 256 MiB for pprof, unpacked"));
    }
    let (tables, checksum) = tables(&bytes)?;
    let (extras, losses) = Extras::from_comments(tables.comments(), checksum).unzip();
    let mut columns = Columns::new(&tables, extras.as_ref(), event)?;
    let mut notes = Vec::from_iter(columns.note.take());
    loop {
        let (mut imported, negative) = samples(&bytes, &tables, extras.as_ref(), &columns)?;
        if negative.is_empty() {
            imported.profile.losses = losses.flatten();
            imported.notes.splice(..0, notes);
            return Ok(imported);
        }
        // The file is read once more, without the types that no series can hold.
        columns.sources.retain(|source| !negative.contains(&source.column));
        for column in negative {
            let name = columns.header.columns[column].spelled.name.clone();
            notes.push(ImportNote::NegativeType { name });
        }
    }
}

/// All but the samples, and the checksum of the locations and functions.
fn tables(bytes: &[u8]) -> Result<(Tables, u32), ReadError> {
    let mut message = wire::Profile::default();
    let (mut entries, mut checksum) = (0, Crc::new());
    for field in Fields(bytes) {
        let field = field.map_err(|_| damaged("it is cut short"))?;
        if field.number != STRING && field.payload.len() > LONGEST_ENTRY {
            return Err(ReadError::new("one of its entries is over the limit of 1 MiB"));
        }
        if field.number != SAMPLE {
            message.merge(field.whole).map_err(damaged)?;
            let location = message.location.last().filter(|_| field.number == LOCATION);
            entries += location.map_or(1, |location| location.line.len().max(1));
        }
        if matches!(field.number, LOCATION | FUNCTION) {
            checksum.update(field.whole);
        }
        if entries > MOST_ENTRIES {
            return Err(ReadError::new(format!(
                "its tables are over the limit of {MOST_ENTRIES} entries"
            )));
        }
    }
    Ok((Tables::new(message), checksum.sum()))
}

/// Also gives the columns that had negative values. In the one that is shown, they are an error.
fn samples(
    bytes: &[u8],
    tables: &Tables,
    extras: Option<&Extras>,
    columns: &Columns,
) -> Result<(Imported, BTreeSet<usize>), ReadError> {
    let shown = &columns.sources[0];
    let mut profile = Profile::new(tables.meta(extras), shown.measure.clone());
    let series: Vec<_> =
        columns.sources.iter().map(|it| profile.intern_series(it.measure.clone())).collect();
    let mut locations = tables.locations(extras, &mut profile)?;
    let (pruning, notes) = match Pruning::new(tables.frame_patterns()?, &mut locations, &profile) {
        Ok(pruning) if pruning.is_empty() => (pruning, vec![]),
        Ok(pruning) => (pruning, vec![ImportNote::FramesDropped]),
        Err(_) => (Pruning::default(), vec![ImportNote::InvalidDropFrames]),
    };
    let mut header = columns.header.clone();
    let (mut costs, mut negative) = (Vec::new(), BTreeSet::new());
    for field in Fields(bytes).flatten().filter(|field| field.number == SAMPLE) {
        let sample = wire::Sample::decode(field.payload).map_err(damaged)?;
        for (source, &series) in columns.sources.iter().zip(&series) {
            match source.cost(&sample)? {
                Some(cost) if cost.value > 0 => costs.push((series, cost)),
                Some(_) => {}
                None if source.column == shown.column => {
                    return Err(ReadError::new(
                        "it has negative values, as a difference does; give the two profiles to `profctl diff`",
                    ));
                }
                None => _ = negative.insert(source.column),
            }
        }
        // A sample of no bytes says whose heap `--memory` could not see.
        if costs.is_empty() && profile.series_of(&crate::SampleType::ALLOCATED).is_some() {
            let labels = tables.labels(&sample, &mut header.numeric_labels, &mut profile)?;
            if profile.label(labels, crate::label::HEAP).is_some() {
                costs.push((
                    profile.intern_series(crate::SampleType::ALLOCATED),
                    Default::default(),
                ));
            }
        }
        if !costs.is_empty() {
            let stack = stack(pruning.apply(&sample.location_id), &locations, &mut profile)?;
            let labels = tables.labels(&sample, &mut header.numeric_labels, &mut profile)?;
            for (series, cost) in costs.drain(..) {
                profile.add_to(series, stack, labels, cost);
            }
        }
    }
    profile.pprof_header = header;
    Ok((Imported { profile, after: None, notes }, negative))
}

fn stack(
    from_leaf: &[u64],
    locations: &HashMap<u64, Vec<FrameId>>,
    profile: &mut Profile,
) -> Result<StackId, ReadError> {
    let (mut stack, mut depth) = (StackId::default(), 0);
    for id in from_leaf.iter().rev() {
        let frames =
            locations.get(id).ok_or_else(|| damaged(format!("location {id} is missing")))?;
        depth += frames.len();
        check_size(profile, depth).map_err(ReadError::new)?;
        stack = frames.iter().fold(stack, |stack, &frame| profile.push_frame(stack, frame));
    }
    Ok(stack)
}
