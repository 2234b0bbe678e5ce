//! Time ranges as users type them: `15m`, `2h..1h`, `14:00..14:15`, `2026-12-24T09:00Z..10:00`.

use std::fmt;
use std::time::Duration;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::temporal::Pieces;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp, ZonedDateTime};

use crate::Error;

/// From `start` up to `end`. Displays in local time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct TimeRange {
    pub start: Timestamp,
    pub end: Timestamp,
}

/// One end of a range.
#[derive(Clone, Copy)]
enum Bound {
    Ago(SignedDuration),
    Clock(Time),
    Day(Date),
    Local(DateTime),
    Exact(Timestamp, Offset),
}

const FORMS: &str = "write 15m, 2h..1h, 14:00..14:15 or 2026-12-24T09:00Z..2026-12-24T10:00Z";
/// What `end` stands for in an offset.
const LONGEST_PART: SignedDuration = SignedDuration::from_hours(24 * 365 * 100);

impl TimeRange {
    /// None if `word` does not look like a range at all. `now` also gives the time zone.
    pub fn parse(word: &str, now: &ZonedDateTime) -> Result<Option<Self>, Error> {
        let range = match bounds(word) {
            (Some(start), Some(Some(end))) => between(start, end, now),
            (Some(ago @ Bound::Ago(_)), None) => {
                between(ago, Bound::Ago(SignedDuration::ZERO), now)
            }
            (Some(day @ Bound::Day(_)), None) => between(day, day, now),
            (Some(_), None) => Err(format!("has no end; {FORMS}")),
            (None, None) => return Ok(None),
            (None, _) if !word.trim().starts_with(|c: char| c.is_ascii_digit()) => return Ok(None),
            _ => Err(format!("cannot be read; {FORMS}")),
        };
        range.map(Some).map_err(|why| Error::BadRange { word: word.to_owned(), why })
    }

    /// As [`Self::parse`], for a part of something that began at `origin`. Lengths that rise, as in
    /// `2s..2.3s`, count from there; those that fall, as in `2h..1h`, count back from now.
    pub fn parse_part(
        word: &str,
        origin: Timestamp,
        now: &ZonedDateTime,
    ) -> Result<Option<Self>, Error> {
        let offset = |text: &str| match (text.trim(), bound(text)) {
            ("0", _) => Some(SignedDuration::ZERO),
            (_, Some(Bound::Ago(length))) => Some(length),
            _ => None,
        };
        let offsets = word.split_once("..").and_then(|(from, to)| {
            let from = if from.trim().is_empty() { SignedDuration::ZERO } else { offset(from)? };
            let is_open = to.trim().eq_ignore_ascii_case("end");
            Some([from, if is_open { LONGEST_PART } else { offset(to)? }])
        });
        let Some(offsets) = offsets.filter(|[from, to]| from < to) else {
            return Self::parse(word, now);
        };
        let [start, end] = offsets.map(|it| origin.checked_add(it).unwrap_or(Timestamp::MAX));
        Ok(Some(Self { start, end }))
    }

    pub fn length(&self) -> Duration {
        self.end.duration_since(self.start).try_into().unwrap_or_default()
    }
}

impl fmt::Display for TimeRange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [start, end] =
            [self.start, self.end].map(|time| time.to_zoned_datetime(TimeZone::system()));
        let zone = if start.offset() == end.offset() { "" } else { " %Z" };
        let day = if start.date() == end.date() { "" } else { "%F " };
        let is_short = self.length() < Duration::from_secs(5);
        let has_fraction = self.start.subsec_millisecond() + self.end.subsec_millisecond() != 0;
        let clock = if is_short && has_fraction { "%T%.3f" } else { "%T" };
        let (from, to) = (format!("%F {clock}{zone}"), format!("{day}{clock} %Z"));
        write!(f, "{} to {}", start.strftime(&from), end.strftime(&to))
    }
}

impl Error {
    /// For a `range` that lies outside what is `stored`.
    pub fn nothing_in(range: TimeRange, stored: TimeRange) -> Self {
        Self::NothingSelected(format!(
            "nothing was recorded from {range}; the store spans {stored}"
        ))
    }
}

/// `50ms`, `1.5h` or `8w`, in either case.
pub fn parse_length(text: &str) -> Option<SignedDuration> {
    let span: Span = text.trim().to_lowercase().parse().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
}

/// To the second: `1h 5m 3s`.
pub(crate) fn describe_length(length: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(length.as_secs_f64().round() as i64))
}

pub(crate) fn reads_as_range(word: &str) -> bool {
    matches!(bounds(word), (Some(_), Some(Some(_))) | (Some(Bound::Ago(_) | Bound::Day(_)), None))
}

/// As `before[2s..3s]` does.
pub(crate) fn reads_as_part(word: &str) -> bool {
    let part = word.strip_suffix(']').and_then(|word| word.rsplit_once('['));
    let now = ZonedDateTime::now();
    part.is_some_and(|(_, part)| {
        part.contains("..")
            && !matches!(TimeRange::parse_part(part, now.timestamp(), &now), Ok(None))
    })
}

/// The start, and what follows `..` if that is there.
fn bounds(word: &str) -> (Option<Bound>, Option<Option<Bound>>) {
    match word.split_once("..") {
        Some((start, end)) if end.trim().is_empty() || end.trim().eq_ignore_ascii_case("now") => {
            (bound(start), Some(Some(Bound::Ago(SignedDuration::ZERO))))
        }
        Some((start, end)) => (bound(start), Some(bound(end))),
        None => (bound(word), None),
    }
}

fn bound(text: &str) -> Option<Bound> {
    let text = text.trim().to_ascii_lowercase();
    if !text.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    if text.as_bytes().get(4) == Some(&b'-') {
        let day = || Date::strptime("%F", &text).map(Bound::Day);
        let local = || text.parse().map(Bound::Local);
        return match Pieces::parse(&text).ok()?.to_numeric_offset() {
            Some(offset) => Some(Bound::Exact(text.parse().ok()?, offset)),
            None => day().or_else(|_| local()).ok(),
        };
    }
    if text.contains(':') {
        let clock = |format| Time::strptime(format, &text);
        return clock("%H:%M").or_else(|_| clock("%H:%M:%S%.f")).ok().map(Bound::Clock);
    }
    parse_length(&text).map(|ago| Bound::Ago(ago.abs()))
}

fn between(from: Bound, to: Bound, now: &ZonedDateTime) -> Result<TimeRange, String> {
    let zone = now.time_zone();
    let start = instant(from, now)?;
    let end = match (from, to) {
        (Bound::Clock(_) | Bound::Ago(_), Bound::Clock(time)) => {
            let (latest, next) = (instant(to, now)?, next_occurrence(time, start, zone));
            // If the end has not come yet, the range is under way; but 14:15..14:00 is a slip.
            let is_slip = zone.to_datetime(latest).date() == zone.to_datetime(start).date()
                && start.duration_since(latest) < SignedDuration::from_hours(12);
            if latest > start || is_slip { latest } else { next? }
        }
        (Bound::Exact(_, offset), Bound::Clock(time)) => {
            next_occurrence(time, start, &TimeZone::fixed(offset))?
        }
        (_, Bound::Clock(time)) => next_occurrence(time, start, zone)?,
        (_, Bound::Day(day)) => instant(Bound::Day(day.tomorrow().map_err(too_far)?), now)?,
        _ => instant(to, now)?,
    };
    if start > now.timestamp() {
        Err("lies in the future".to_owned())
    } else if end <= start {
        Err("does not end after it starts; put the earlier time first, as in 2h..1h".to_owned())
    } else {
        Ok(TimeRange { start, end: end.min(now.timestamp()) })
    }
}

fn instant(bound: Bound, now: &ZonedDateTime) -> Result<Timestamp, String> {
    let zone = now.time_zone();
    match bound {
        Bound::Exact(time, _) => Ok(time),
        Bound::Ago(ago) => now.timestamp().checked_sub(ago).map_err(too_far),
        Bound::Day(day) => Ok(day.to_zoned_datetime(zone.clone()).map_err(too_far)?.timestamp()),
        Bound::Local(time) => match occurrences(time, zone)? {
            [first, last] if first == last => Ok(first),
            [first, _] => Err(format!(
                "names {time}, which happened twice as the clocks went back; add its offset, as in {}",
                first.display_with_offset(zone.to_offset(first))
            )),
        },
        Bound::Clock(time) => {
            let today = now.date().to_datetime(time);
            let (first, last) = (zone.to_ambiguous_timestamp(today), now.timestamp());
            let has_come = first.compatible().map_err(too_far)? <= last;
            let day =
                if has_come { now.date() } else { now.date().yesterday().map_err(too_far)? };
            let [earlier, later] = occurrences(day.to_datetime(time), zone)?;
            Ok(if later <= last { later } else { earlier })
        }
    }
}

fn next_occurrence(time: Time, after: Timestamp, zone: &TimeZone) -> Result<Timestamp, String> {
    let day = zone.to_datetime(after).date();
    match occurrences(day.to_datetime(time), zone)?.into_iter().find(|&next| next > after) {
        Some(next) => Ok(next),
        None => Ok(occurrences(day.tomorrow().map_err(too_far)?.to_datetime(time), zone)?[0]),
    }
}

/// The first and the last instant at which clocks show `time`. They differ when summer time ends.
fn occurrences(time: DateTime, zone: &TimeZone) -> Result<[Timestamp; 2], String> {
    let both = zone.to_ambiguous_timestamp(time);
    if let AmbiguousOffset::Gap { .. } = both.offset() {
        return Err(format!(
            "names {time}, which the clocks skipped; give a time that they showed"
        ));
    }
    Ok([both.earlier().map_err(too_far)?, both.later().map_err(too_far)?])
}

fn too_far(_: jiff::Error) -> String {
    "reaches beyond the calendar".to_owned()
}
