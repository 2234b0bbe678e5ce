//! A source's single samples and waits, and the stalls among them.

use std::ffi::OsStr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::filter::Filter;
use profiler_model::format::ImportNote;
use profiler_model::{Profile, SampleType, Series, Unit, label};
use profiler_report::{StallOptions, Stalls};
use profiler_store::{TimeRange, time};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::note::Note;
use crate::query::Query;
use crate::resolve;
use crate::selected::Whole;
use crate::sum::Summed;

/// A profile that has events: of CPU time and of waits, unless the question chooses one.
pub struct Timed {
    pub profile: Profile,
    /// The time that its events cover.
    pub range: TimeRange,
    pub notes: Vec<Note>,
    whole: Whole,
    /// The question's own, of which `focus` and `ignore` have not been applied.
    filter: Filter,
}

impl Query {
    pub fn timed(&self, source: &OsStr) -> Result<Timed> {
        let every_stack = Filter { focus: Vec::new(), ignore: Vec::new(), ..self.stacks.clone() };
        let needs =
            Needs { events: true, series: WantedSeries::AllUnlessChosen, ..Needs::default() };
        let Summed { name, mut profile, mut notes, whole, .. } =
            Query { stacks: every_stack, ..self.clone() }.sum(source, &needs)?;
        if let Some(filter) = self.spec(source).labels.iter().find(|it| it.key == label::WAIT) {
            return Err(Error::NeedsEveryWait(filter.clone()));
        }
        if !follows_time(profile.series().sample_type()) {
            let mut types = profile.all_series().iter().map(Series::sample_type);
            let Some(better) = types.find(|it| follows_time(it)).cloned() else {
                let event = profile.series().sample_type().name.to_string();
                return Err(Error::NotSampledByTime { name, event });
            };
            notes.retain(|it| !matches!(it, Note::Import(ImportNote::DefaultEvent { .. })));
            profile = profile.into_type(&better);
        }
        let is_matched = |focus| profile.frame_ids().any(|id| profile.matches(id, focus));
        if let Some(focus) = self.stacks.focus.iter().find(|focus| !is_matched(focus)) {
            return Err(Error::FocusMatchesNothing(focus.to_string()));
        }
        let Some(extent) = profile.events.extent() else {
            if profile.losses.is_none() || whole.word.is_some() && whole.origin.is_none() {
                return Err(Error::NoTimesInFile(name));
            }
            let resolution = notes.iter().find_map(|note| match note {
                Note::Store(profiler_store::Note::OnlySums { resolution, .. }) => Some(*resolution),
                _ => None,
            });
            return Err(Error::NoEvents { name, resolution });
        };
        // Idle time before the first event and after the last belongs to it, as far as it is known.
        let recorded = profile.meta.start.filter(|_| profile.is_timed()).map(|start| TimeRange {
            start,
            end: start.checked_add(profile.meta.duration).unwrap_or(start),
        });
        let known = recorded.or(whole.range.filter(|_| profile.losses.is_none()));
        let known = known.map_or(extent.clone(), |range| range.nanoseconds());
        let range = time::span(known.start.min(extent.start), known.end.max(extent.end));
        Ok(Timed { profile, range, notes, whole, filter: self.stacks.clone() })
    }
}

/// Whether a thread that keeps running is sampled at a steady pace.
fn follows_time(sample_type: &SampleType) -> bool {
    sample_type.unit == Unit::Nanoseconds
        || ["cycles", "clock", "samples", "instructions"]
            .iter()
            .any(|it| sample_type.name.contains(it))
}

impl Timed {
    /// With up to `limit` rows, of stretches that last `shortest` or longer.
    pub fn stalls(&self, shortest: Duration, limit: usize, with_routine: bool) -> Stalls {
        let (range, filter) = (self.range.nanoseconds(), &self.filter);
        let options = StallOptions { range, shortest, limit, with_routine, filter };
        let mut stalls = profiler_report::stalls(&self.profile, &options);
        // A file's clock counts from its machine's boot, and a long recording is known by the hour.
        stalls.origin = self.whole.origin.filter(|&origin| {
            self.profile.losses.is_none() || self.range.end.duration_since(origin).as_mins() < 10
        });
        for row in &mut stalls.rows {
            let (start, length) = (row.longest.start, Duration::from_nanos(row.longest.duration));
            let end = start.checked_add(length).unwrap_or(start);
            let thread = format!("@{}={}", label::TID, row.longest.tid);
            row.source = self.part(TimeRange { start, end }, stalls.origin);
            if !row.source.contains(&thread) {
                row.source += &thread;
            }
        }
        stalls
    }

    /// The recording or the file, if the source is one; and its label filters.
    pub fn whole(&self) -> (Option<&str>, &str) {
        (self.whole.word.as_deref(), &self.whole.labels)
    }

    /// The source for a part of it, rounded outward to milliseconds.
    fn part(&self, range: TimeRange, origin: Option<Timestamp>) -> String {
        let Whole { word, labels, .. } = &self.whole;
        let from = origin.unwrap_or_default();
        let [start, end] =
            [range.start, range.end].map(|it| it.duration_since(from).as_millis().max(0));
        if let Some(word) = word.as_ref().filter(|_| origin.is_some()) {
            return format!("{word}[{}s..{}s]{labels}", start as f64 / 1e3, (end + 1) as f64 / 1e3);
        }
        let [start, end] = [start, end + 1].map(|it| from + SignedDuration::from_millis(it as i64));
        resolve::word(word.as_deref(), Some(TimeRange { start, end })) + labels
    }
}
