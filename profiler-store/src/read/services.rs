//! Leaving out the windows that a service's history holds in full.

use std::num::NonZeroUsize;

use foldhash::HashMap;
use lru::LruCache;

use super::databases::Databases;
use crate::catalog::RecordingRow;
use crate::error::Result;
use crate::time_set::TimeSet;
use crate::window::{Header, MAX_WINDOW_GAP, PartReader, RowKey, WindowRow};
use crate::{Kind, Selection};

const MAX_CACHED_HEADERS: NonZeroUsize = NonZeroUsize::new(64).unwrap();

/// Drops each window of another recording during all of which services covered it. What a service
/// covers only in part is left to the rules for overlaps. `windows` are in order of start.
pub(super) fn prefer_services(
    databases: &Databases,
    selection: &Selection,
    recordings: &HashMap<RowKey, RecordingRow>,
    windows: Vec<WindowRow>,
) -> Result<Vec<WindowRow>> {
    let is_service =
        |window: &WindowRow| recordings[&window.recording_key()].recording.kind == Kind::Service;
    let services: Vec<WindowRow> = windows.iter().copied().filter(is_service).collect();
    if services.is_empty() || services.len() == windows.len() {
        return Ok(windows);
    }
    let mut readers: Vec<_> =
        databases.folders().map(|folder| PartReader::new(databases.get(folder))).collect();
    let mut read_header = |window: &WindowRow| {
        databases.note_use(window.folder);
        readers[window.folder].header(window)
    };
    let mut headers = LruCache::new(MAX_CACHED_HEADERS);
    let (mut kept, mut ahead) = (Vec::new(), services.as_slice());
    for window in windows {
        // A window may begin or end in the seam between two of a service.
        let (start, end) = (
            window.start.saturating_sub(MAX_WINDOW_GAP),
            window.end.saturating_add(MAX_WINDOW_GAP),
        );
        while let [first, rest @ ..] = ahead
            && first.end < start
        {
            ahead = rest;
        }
        let mut served = TimeSet::with_seam(MAX_WINDOW_GAP);
        if !is_service(&window) && ahead.first().is_some_and(|first| first.start <= end) {
            let own = read_header(&window)?;
            let begun = ahead.iter().take_while(|service| service.start <= end);
            for service in begun.filter(|service| service.end >= start) {
                let theirs = headers.try_get_or_insert(service.key(), || read_header(service))?;
                if covers(theirs, &own, selection) {
                    served.insert(service.start, service.end);
                }
            }
        }
        if !served.contains(window.start, window.end) {
            kept.push(window);
        }
    }
    Ok(kept)
}

/// A service that does not say what it watched is taken to have watched all processes.
fn covers(service: &Header, other: &Header, selection: &Selection) -> bool {
    let types = other.series.iter().map(|measure| &measure.sample_type);
    let mut wanted = types.filter(|sample_type| selection.wants(sample_type));
    wanted.all(|sample_type| service.index_of(sample_type).is_some())
        && service.watched.as_ref().is_none_or(|own| own.includes_all_of(other.watched.as_ref()))
}
