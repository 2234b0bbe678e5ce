//! Gives each event of a `perf script` file a series.

use super::event::EventName;
use super::header::Header;
use crate::format::{ImportNote, ReadError};
use crate::{Aggregation, Measure, Profile, SampleType, SeriesId, Unit};

/// The samples of any further events are left out.
const MOST_EVENT_TYPES: usize = 256;

#[derive(Default)]
pub(super) struct EventSeries<'a> {
    wanted: Option<&'a str>,
    events: Vec<Seen>,
}

struct Seen {
    event: EventName,
    /// The default one for the event that is shown.
    series: SeriesId,
    has_periods: bool,
    /// That of all its samples; none once two differ.
    period: Option<u64>,
}

impl<'a> EventSeries<'a> {
    pub(super) fn new(wanted: Option<&'a str>) -> Self {
        Self { wanted, events: Vec::new() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    fn shown(&self) -> Option<&Seen> {
        self.events.iter().find(|seen| seen.series == SeriesId::default())
    }

    /// The series and the value of a sample; none if it is left out.
    pub(super) fn enter(
        &mut self,
        header: &Header,
        profile: &mut Profile,
    ) -> Result<Option<(SeriesId, u64)>, String> {
        let printed = header.event.unwrap_or("events");
        let mut event = EventName::parse(printed);
        let period = header.period.map(str::parse).transpose();
        let period = period.map_err(|_| "the period is too large")?.or(event.period);
        let value = period.unwrap_or(1);
        // One kind of core was asked for, which makes it an event apart from the others.
        if self.wanted == Some(printed) {
            printed.clone_into(&mut event.key);
        }
        if let Some(seen) = self.events.iter_mut().find(|seen| seen.event.key == event.key) {
            seen.period.take_if(|first| *first != value);
            return Ok(Some((seen.series, value)));
        }
        let is_wanted = self.wanted.is_none_or(|it| it == event.key || it == event.name);
        let series = if is_wanted && self.shown().is_none() {
            SeriesId::default()
        } else if self.events.len() < MOST_EVENT_TYPES {
            // The type is settled once all events are known.
            profile.intern_series(SampleType::event(&event.key))
        } else {
            return Ok(None);
        };
        self.events.push(Seen {
            event,
            series,
            has_periods: period.is_some(),
            period: Some(value),
        });
        Ok(Some((series, value)))
    }

    /// Gives the series their types, and says which is shown if that was not asked for.
    pub(super) fn finish(mut self, profile: &mut Profile) -> Result<Option<ImportNote>, ReadError> {
        let keys: Vec<_> = self.events.iter().map(|seen| seen.event.key.clone()).collect();
        let shown = self.shown().ok_or_else(|| match self.wanted {
            Some(wanted) if !keys.is_empty() => ReadError::no_such_event(wanted, &keys),
            _ => ReadError::new("it has no whole sample; run `perf script` again"),
        })?;
        let note = ImportNote::default_event(&shown.event.key, &keys);
        self.events.sort_by_key(|seen| seen.series);
        let mut names = Vec::new();
        for seen in &self.events {
            let mut sample_type = seen.sample_type(keys.len() == 1);
            // `cycles:u` and `cycles:k` must stay apart.
            if names.contains(&sample_type.name) {
                sample_type.name = seen.event.key.clone().into();
            }
            while names.contains(&sample_type.name) {
                sample_type.name.to_mut().push(':');
            }
            names.push(sample_type.name.clone());
            profile.all_series_mut()[seen.series.index()].measure =
                Measure { period: seen.period, ..sample_type.into() };
        }
        Ok(note.filter(|_| self.wanted.is_none()))
    }
}

impl Seen {
    fn sample_type(&self, is_alone: bool) -> SampleType {
        match self.has_periods {
            true if self.event.is_time() => SampleType::CPU,
            true => SampleType::event(&self.event.name),
            false if is_alone => SampleType::SAMPLES,
            false => SampleType {
                name: self.event.name.clone().into(),
                unit: Unit::Other(SampleType::SAMPLES.unit_word().to_owned()),
                aggregation: Aggregation::Sum,
            },
        }
    }
}
