//! Reads the time next to a side that is too few windows to show its own noise, as an old hour is.

use std::ffi::OsStr;

use jiff::Timestamp;
use profiler_model::{Extent, Profile};
use profiler_report::diff::Side;
use profiler_store::{Selection, Source, TimeRange};

use crate::needs::Needs;
use crate::query::Query;
use crate::selected::Selected;
use crate::series::SeriesChoice;
use crate::stored;

/// With fewer blocks, a side gets neighbours.
const FEWEST_BLOCKS: usize = 3;
const NEIGHBOURS: u32 = 4;

/// Each side gets those that lie away from the other, since the change lies between the two.
pub(crate) fn add(query: &Query, sources: [&OsStr; 2], sides: &mut [Selected; 2], needs: &Needs) {
    let starts = sides.each_ref().map(|it| it.side.profiles.first().and_then(|one| one.meta.start));
    for (at, selected) in sides.iter_mut().enumerate() {
        let side = &mut selected.side;
        if side.are_blocks && side.profiles.len() < FEWEST_BLOCKS {
            let is_earlier = starts[at] <= starts[1 - at];
            side.neighbours = read(query, sources[at], side, is_earlier, needs).unwrap_or_default();
        }
    }
}

/// None where the history has nothing there. The diff then says that it assumes the noise.
fn read(
    query: &Query,
    source: &OsStr,
    side: &Side,
    is_earlier: bool,
    needs: &Needs,
) -> Option<Vec<Profile>> {
    let (store, selection) = stored::selection(query, source).ok()??;
    let (first, last) = (&side.profiles.first()?.meta, &side.profiles.last()?.meta);
    let length = first.duration.max(last.duration).checked_mul(NEIGHBOURS)?;
    let (start, end): (Timestamp, _) = (first.start?, last.start?.checked_add(last.duration).ok()?);
    let range = match is_earlier {
        true => TimeRange { start: start.checked_sub(length).ok()?, end: start },
        false => TimeRange { start: end, end: end.checked_add(length).ok()? },
    };
    // The stretches of a command are its phases, and a whole recording has nothing next to it.
    let is_whole = matches!(selection.source, Source::Recording(_)) && selection.within.is_none();
    if selection.source.is_command() || is_whole {
        return None;
    }
    let selection =
        Selection { labels: needs.labels.clone(), ..crate::resolve::part(&selection, range) };
    let found =
        store.replicates(&selection, NEIGHBOURS as usize).ok().filter(|it| it.are_blocks)?;
    let choice = SeriesChoice::new(query, &query.spec(source), needs);
    let stored = choice.stored(|| Ok(selection.types.clone())).ok()?;
    let mut profiles: Vec<_> = found.profiles.into_iter().map(|it| stored.narrow(it)).collect();
    // Where the program did not run yet, or no more, there is no noise to measure.
    profiles.retain(|profile| profile.total().value > 0);
    profiles.iter_mut().for_each(|profile| profile.meta.extent = Extent::Interval);
    Some(profiles)
}
