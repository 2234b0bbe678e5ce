//! Pins a source down, so that it gives the same samples whenever it is read.

use std::ffi::OsStr;

use jiff::{SignedDuration, Timestamp};
use profiler_model::label;
use profiler_store::{Selection, Source, Store, TimeRange};
use serde::Serialize;

use crate::error::Result;
use crate::query::Query;
use crate::stored;

/// How late a recorder may be with a window, and how long ago a range may end to be live.
pub(crate) const SLACK: SignedDuration = SignedDuration::from_secs(2);
/// A recorder whose last window is older than this has stopped.
const LONGEST_WINDOW: SignedDuration = SignedDuration::from_mins(10);
/// The service's usual window. Its first and its last are shorter, and say nothing of the next.
const USUAL_WINDOW: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Serialize)]
pub struct Resolved {
    /// With an ID in place of a name, and with absolute times that end with the last stored window.
    pub source: String,
    /// The recording's ID; none for a time range or a file.
    pub recording: Option<String>,
    /// The times that it names, if any.
    pub range: Option<TimeRange>,
    /// Its `@KEY=VALUE` filters.
    pub labels: String,
    /// Whether it still grows.
    pub live: bool,
}

impl Query {
    pub fn resolve(&self, source: &OsStr) -> Result<Resolved> {
        let asked_at = Timestamp::now();
        let own = Self { labels: Vec::new(), ..self.clone() };
        let Some((store, selection)) = stored::selection(&own, source)? else {
            let source = source.to_string_lossy().into_owned();
            return Ok(Resolved {
                source,
                recording: None,
                range: None,
                labels: String::new(),
                live: false,
            });
        };
        let labels = selection.spelled_filters();
        let reaches_now = |range: &TimeRange| asked_at.duration_since(range.end) < SLACK;
        let (recording, range, live, start) = match &selection.source {
            Source::Range(range) => (None, Some(*range), reaches_now(range), range.start),
            Source::Recording(it) => {
                let live = it.running && selection.within.as_ref().is_none_or(reaches_now);
                (
                    Some(it.id.clone()),
                    selection.within,
                    live,
                    selection.within.map_or(it.start, |it| it.start),
                )
            }
        };
        // The window that is being filled would join a range that ends now, once it is stored.
        let stored_until =
            live.then(|| last_window_end(&store, &selection, start, asked_at)).flatten();
        let pinned = stored_until.map(|end| TimeRange { start, end }).or(range);
        let source = word(recording.as_deref(), pinned) + &labels;
        Ok(Resolved { source, recording, range: range.and(pinned), labels, live })
    }

    /// A source with the name of its recording in place of the ID.
    pub fn title(&self, source: &str) -> String {
        match stored::selection(self, source.as_ref()) {
            Ok(Some((_, Selection { source: Source::Recording(recording), .. }))) => {
                stored::with_name(source, &recording)
            }
            _ => source.to_owned(),
        }
    }
}

/// The source for a recording, a range, or a range of a recording.
pub(crate) fn word(recording: Option<&str>, range: Option<TimeRange>) -> String {
    let range = range.map(|TimeRange { start, end }| format!("{start}..{end}"));
    match (recording, range) {
        (Some(id), Some(range)) => format!("{id}[{range}]"),
        (id, range) => range.unwrap_or_else(|| id.unwrap_or_default().to_owned()),
    }
}

/// None for history that is no longer written, so that the time since shows as a gap.
fn last_window_end(
    store: &Store,
    selection: &Selection,
    start: Timestamp,
    now: Timestamp,
) -> Option<Timestamp> {
    let last = |range| {
        let windows = store
            .timeline(&part(&Selection::all_of(selection.source.clone()), range), label::HOST, 1)
            .ok()?;
        windows.iter().map(|window| window.span).max_by_key(|span| span.end)
    };
    // Of a command, the store leaves out the run that goes on if it finds one that has ended.
    let recently = now.checked_sub(LONGEST_WINDOW).ok().filter(|_| !selection.source.is_command());
    let end = last(TimeRange { start: recently.map_or(start, |it| it.max(start)), end: now })?.end;
    if let Source::Range(_) = selection.source {
        let instant = end.checked_sub(SignedDuration::from_millis(1)).ok()?;
        let window = end.duration_since(last(TimeRange { start: instant, end })?.start);
        (now.duration_since(end) <= 2 * window.max(USUAL_WINDOW)).then_some(())?;
    }
    (end > start).then_some(end)
}

/// The same samples, of another stretch of time.
pub(crate) fn part(selection: &Selection, range: TimeRange) -> Selection {
    match selection.source {
        Source::Range(_) => Selection { source: Source::Range(range), ..selection.clone() },
        Source::Recording(_) => Selection { within: Some(range), ..selection.clone() },
    }
}
