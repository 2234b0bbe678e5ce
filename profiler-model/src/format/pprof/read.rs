//! Reads pprof: the tables first, then one sample at a time.

use std::io::Read;

use foldhash::HashMap;
use profiler_proto::pprof as wire;
use prost::Message;

use super::damaged;
use super::fields::{Fields, LOCATION, SAMPLE, STRING};
use super::prune::Pruning;
use super::tables::Tables;
use crate::format::limits::{MOST_PPROF_BYTES, check_size};
use crate::format::{Imported, ReadError};
use crate::{FrameId, Profile, StackId, TimeKind};

/// An entry takes two bytes in a file and up to a hundred in memory.
const MOST_ENTRIES: usize = 10_000_000;
/// Of one sample or location, which also grows as it is decoded. The deepest stack fits.
const LONGEST_ENTRY: usize = 1 << 20;

pub(in crate::format) fn read(
    input: &mut dyn Read,
    event: Option<&str>,
) -> Result<Imported, ReadError> {
    let mut bytes = Vec::new();
    if input.take(MOST_PPROF_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_PPROF_BYTES {
        return Err(ReadError::new("it is over the limit of 256 MiB for pprof, unpacked"));
    }
    let mut message = wire::Profile::default();
    let mut entries = 0;
    for field in Fields(&bytes) {
        let field = field.map_err(|_| damaged("it is cut short"))?;
        if field.number != STRING && field.payload.len() > LONGEST_ENTRY {
            return Err(ReadError::new("one of its entries is over the limit of 1 MiB"));
        }
        if field.number != SAMPLE {
            message.merge(field.whole).map_err(damaged)?;
            let location = message.location.last().filter(|_| field.number == LOCATION);
            entries += location.map_or(1, |location| location.line.len().max(1));
        }
        if entries > MOST_ENTRIES {
            return Err(ReadError::new(format!(
                "its tables are over the limit of {MOST_ENTRIES} entries"
            )));
        }
    }
    let sample_types = message.sample_type.len();
    let tables = Tables::new(message);

    let extras = tables.extras();
    let mut profile = Profile::default();
    let kind = extras.as_ref().map(|extras| extras.kind).unwrap_or_default();
    if kind == TimeKind::Everything && event.is_some() {
        return Err(ReadError::new("it holds CPU time and waits; choose with --kind, not --event"));
    }
    let (mut columns, mut note) = tables.columns(event, &mut profile)?;
    if kind == TimeKind::Everything {
        // The labels tell the kinds apart again.
        (columns.values, note) = (1..sample_types, None);
    }
    let mut notes = Vec::from_iter(note);
    let mut locations = tables.locations(extras.as_ref(), &mut profile)?;
    let pruning = Pruning::new(tables.frame_patterns()?, &mut locations, &profile);
    notes.extend(match &pruning {
        Ok(pruning) if pruning.is_empty() => None,
        Ok(_) => Some(
            "Frames that the file's drop_frames names are charged to their callers.".to_owned(),
        ),
        Err(_) => Some(
            "The file's drop_frames or keep_frames is no valid pattern, so every frame is shown."
                .to_owned(),
        ),
    });
    let pruning = pruning.unwrap_or_default();
    for field in Fields(&bytes).flatten().filter(|field| field.number == SAMPLE) {
        let sample = wire::Sample::decode(field.payload).map_err(damaged)?;
        let cost = columns.cost(&sample)?;
        if cost.value > 0 {
            let stack = stack(pruning.apply(&sample.location_id), &locations, &mut profile)?;
            let labels = tables.labels(&sample)?;
            let labels =
                profile.intern_labels(labels.iter().map(|(key, value)| (*key, value.as_str())));
            profile.add(stack, labels, cost);
        }
    }
    if let Some(extras) = extras {
        (profile.meta.extent, profile.meta.exact) = (extras.extent, extras.exact);
        profile.meta.cut_short = extras.cut_short;
        profile.meta.runs = extras.runs;
        (profile.meta.kind, profile.quality) = (kind, extras.quality);
    }
    Ok(Imported { profile, after: None, notes })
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
