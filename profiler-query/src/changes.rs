//! Searches a source's history for changes that last.

use std::ffi::OsStr;
use std::ops::Range;

use jiff::tz::TimeZone;
use profiler_model::{Deploy, Labels, Profile, SampleKind, Service, label};
use profiler_report::changes::{ChangeOptions, Changes, changes};
use profiler_report::diff::normalized;
use profiler_store::time::{self, DAY};
use profiler_store::{Selection, Sliced, Source, Store};

use crate::error::{Error, Result};
use crate::note::Note;
use crate::query::Query;
use crate::{deploys, growth, resolve, stored};

/// The source that is searched unless another is named.
pub const USUAL_HISTORY: &str = "7d";
/// A range of a day or more is read with the time before it, which shows what is usual: this much
/// in all, so that each weekday comes twice, and at least so much before its start. A shorter
/// one is read with a quarter more.
const CONTEXT: i64 = 15 * DAY;
const LEAD_IN: i64 = 2 * DAY;

impl Query {
    /// With `all`, it takes the time to explain every candidate. `flags` are added to the commands
    /// that it suggests.
    pub fn changes(
        &self,
        source: &OsStr,
        all: bool,
        flags: &[String],
    ) -> Result<(Changes, Vec<Note>)> {
        let query = Self { kind: Some(SampleKind::CPU), event: None, ..self.clone() };
        let Some((store, asked)) = stored::selection(&query, source)? else {
            return Err(Error::NoHistoryInFile(source.to_string_lossy().into_owned()));
        };
        let labels = Some(Service::KEYS.map(str::to_owned).to_vec());
        let mut selection = Selection { labels, ..asked.clone() };
        let range = asked.range().map_or(i64::MIN..i64::MAX, |range| range.nanoseconds());
        let (recording, has_context) = match &asked.source {
            Source::Recording(recording) => (Some(recording.id.as_str()), false),
            Source::Range(_) => (None, range.end - range.start >= DAY - DAY / 100),
        };
        if recording.is_none() {
            // It fails as other reports do if the range itself is empty.
            store.timeline(&asked, label::HOST, 1)?;
            let start = match has_context {
                true => range.start.saturating_sub(LEAD_IN).min(range.end.saturating_sub(CONTEXT)),
                false => range.start.saturating_sub((range.end - range.start) / 4),
            };
            selection.source = Source::Range(time::span(start, range.end));
        }
        let (kills, deploys): (Vec<_>, Vec<_>) =
            deploys::within(&store, &selection)?.into_iter().partition(Deploy::is_kill);
        let options = ChangeOptions {
            since: range.start,
            deploys: &deploys,
            zone: TimeZone::system(),
            all,
            source: &|span| resolve::word(recording, Some(time::span(span.start, span.end))),
            filters: &asked.filters,
            flags,
        };
        let (mut found, mut notes) = store
            .slices(&selection, |Sliced { slices, notes, read }| {
                Ok((changes(&slices, read, &options)?, notes))
            })?;
        if recording.is_none() && !has_context {
            for rows in [&mut found.rows, &mut found.recent] {
                rows.retain(|it| {
                    !is_daily(&store, &selection, &it.labels, &it.sides, |all| {
                        share_of(&it.series.0, all)
                    })
                });
            }
            let cores =
                |all: &Profile| all.total().value as f64 / all.meta.duration.as_nanos() as f64;
            found.load.retain(|it| !is_daily(&store, &selection, &it.labels, &it.sides, cores));
        }
        found.memory = growth::search(&store, &asked)?;
        found.kills =
            kills.into_iter().filter(|it| time::nanoseconds(it.time) >= range.start).collect();
        // The report says itself how much was recorded, and in what slices.
        notes.retain(|it| {
            !matches!(it, profiler_store::Note::Gaps(_) | profiler_store::Note::Snapped { .. })
        });
        Ok((found, notes.into_iter().map(Note::Store).collect()))
    }
}

/// Whether a measure of a service did much the same a day earlier, as that of a nightly job does.
fn is_daily(
    store: &Store,
    selection: &Selection,
    service: &Labels,
    sides: &[Range<i64>; 2],
    measure: impl Fn(&Profile) -> f64,
) -> bool {
    let level = |side: &Range<i64>, earlier: i64| {
        let mut selection =
            resolve::part(selection, time::span(side.start - earlier, side.end - earlier));
        selection.filters.extend(service.clone());
        Some(measure(&store.load(&selection).ok()?.profile))
    };
    let rise = |earlier| Some(level(&sides[1], earlier)? - level(&sides[0], earlier)?);
    rise(DAY).is_some_and(|then| rise(0).is_some_and(|now| now != 0.0 && then / now > 0.5))
}

fn share_of(name: &str, profile: &Profile) -> f64 {
    let holds = profile.stacks_holding(|frame| normalized(profile.function_name(frame)) == name);
    let own = profile.samples().filter(|sample| holds[sample.stack.index()]);
    own.map(|sample| sample.cost.value as f64).sum::<f64>() / profile.total().value as f64
}
