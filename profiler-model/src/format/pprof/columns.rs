//! Turns the sample types of a pprof file into series, and a sample's values into costs.

use profiler_proto::pprof as wire;

use super::extras::{EVERY_KIND, Extras};
use super::fields::damaged;
use super::tables::Tables;
use crate::format::{ImportNote, ReadError};
use crate::pprof_header::{DeclaredType, Period, PprofHeader};
use crate::{Aggregation, Cost, Measure, SampleType, Unit};

const MOST_TYPES: usize = 256;
/// Beside `inuse_*`, the types that say how much there is at one moment.
const LEVELS: [&str; 7] = [
    "goroutine",
    "goroutines",
    "goroutineleak",
    "threadcreate",
    "heap-space",
    "heap-live-samples",
    "heap-live-size",
];

/// The column of one series.
pub(super) struct Source {
    pub(super) column: usize,
    pub(super) measure: Measure,
    factor: u64,
    counted: Counted,
}

/// Where the number of samples behind a value comes from.
enum Counted {
    InColumn(usize),
    /// One for each period in `column`, and no more than the `objects` column says.
    ByPeriod {
        column: usize,
        period: u64,
        objects: Option<usize>,
    },
    Once,
}

pub(super) struct Columns {
    pub(super) header: PprofHeader,
    /// The first is that of the series that is shown.
    pub(super) sources: Vec<Source>,
    pub(super) note: Option<ImportNote>,
}

impl Columns {
    pub(super) fn new(
        tables: &Tables,
        extras: Option<&Extras>,
        event: Option<&str>,
    ) -> Result<Self, ReadError> {
        let has_every_kind = extras.is_some_and(|extras| extras.kind == EVERY_KIND);
        let header = header(tables, extras)?;
        let columns = &header.columns;
        let names: Vec<&str> = columns.iter().map(|column| &*column.spelled.name).collect();
        let position = |wanted: &str| {
            let by_own_name = || columns.iter().position(|it| it.sample_type.name == wanted);
            names.iter().position(|&name| name == wanted).or_else(by_own_name)
        };
        let shown = match event {
            Some(wanted) => {
                position(wanted).ok_or_else(|| ReadError::no_such_event(wanted, &names))?
            }
            None => position(tables.string(tables.message.default_sample_type)?)
                .or(names.len().checked_sub(1))
                .ok_or_else(|| damaged("it has no sample type"))?,
        };
        let counts = columns.iter().position(|column| column.sample_type == SampleType::SAMPLES);
        let is_a_choice = names.len() > 1 + usize::from(counts.is_some());
        // Where one count stands for several values, no other series could give it back.
        let keeps_counts = is_a_choice && extras.is_none_or(|extras| extras.shared_samples);

        let mut sources = vec![Source::new(&header, shown, counts, extras)];
        for (at, column) in columns.iter().enumerate() {
            let is_new = sources.iter().all(|it| it.measure.sample_type != column.sample_type);
            if is_new && (keeps_counts || Some(at) != counts) {
                sources.push(Source::new(&header, at, counts, extras));
            }
        }
        let note = ImportNote::default_event(names[shown], &names)
            .filter(|_| is_a_choice && event.is_none() && !has_every_kind);
        Ok(Self { header, sources, note })
    }
}

fn header(tables: &Tables, extras: Option<&Extras>) -> Result<PprofHeader, ReadError> {
    let message = &tables.message;
    if message.sample_type.len() > MOST_TYPES {
        return Err(ReadError::new(format!("it is over the limit of {MOST_TYPES} sample types")));
    }
    let mut header = PprofHeader::default();
    for &value_type in &message.sample_type {
        let spelled = tables.value_type(value_type)?;
        let (name, (unit, factor)) = match (&*spelled.name, unit_and_factor(&spelled.unit)) {
            ("samples" | "sample", (unit, _)) if unit != Unit::Nanoseconds => {
                ("samples", (Unit::Count, 1))
            }
            other => other,
        };
        let (name, is_level) = match extras.and_then(|extras| extras.types.as_ref()?.get(name)) {
            Some(facts) => (facts.name.as_deref().unwrap_or(name), facts.level),
            None => (name, name.starts_with("inuse_") || LEVELS.contains(&name)),
        };
        let aggregation = if is_level { Aggregation::Level } else { Aggregation::Sum };
        let sample_type = SampleType { name: name.to_owned().into(), unit, aggregation };
        header.columns.push(DeclaredType { spelled, sample_type, factor });
    }
    if let Some(period_type) = message.period_type {
        let value = u64::try_from(message.period).unwrap_or(0);
        header.period = Some(Period { spelled: tables.value_type(period_type)?, value });
    }
    Ok(header)
}

fn unit_and_factor(spelled: &str) -> (Unit, u64) {
    match spelled {
        "microseconds" => (Unit::Nanoseconds, 1000),
        "milliseconds" => (Unit::Nanoseconds, 1_000_000),
        "seconds" => (Unit::Nanoseconds, 1_000_000_000),
        "" => (Unit::Count, 1),
        other => (Unit::from(other.to_owned()), 1),
    }
}

impl Source {
    fn new(
        header: &PprofHeader,
        at: usize,
        counts: Option<usize>,
        extras: Option<&Extras>,
    ) -> Self {
        let column = &header.columns[at];
        let period = header.period.as_ref().filter(|period| period.value > 0);
        let in_unit = period.filter(|period| period.spelled.unit == column.spelled.unit);
        let scaled = |period: &Period| period.value.saturating_mul(column.factor);
        let name = &column.spelled.name;
        let own_period = match extras.map(|extras| &extras.types) {
            _ if column.sample_type == SampleType::SAMPLES => Some(1),
            None => in_unit.map(scaled),
            Some(None) => in_unit.filter(|period| period.spelled.name == *name).map(scaled),
            Some(Some(types)) => types.get(name).and_then(|facts| facts.period),
        };
        let measure = Measure {
            period: own_period,
            exact: extras.is_some_and(|extras| extras.exact),
            ..column.sample_type.clone().into()
        };
        let counted = match counts {
            Some(counts) => Counted::InColumn(counts),
            None => period.and_then(|it| by_period(header, at, it)).unwrap_or(Counted::Once),
        };
        Self { column: at, measure, factor: column.factor, counted }
    }

    /// None if its value is negative.
    pub(super) fn cost(&self, sample: &wire::Sample) -> Result<Option<Cost>, ReadError> {
        let value = |column: usize| {
            sample.value.get(column).copied().ok_or_else(|| damaged("a sample lacks a value"))
        };
        let size = |column| value(column).map(i64::unsigned_abs);
        let Ok(own) = u64::try_from(value(self.column)?) else { return Ok(None) };
        let count = match self.counted {
            Counted::InColumn(column) => size(column)?,
            Counted::ByPeriod { column, period, objects } => {
                let most = objects.map_or(Ok(u64::MAX), size)?;
                size(column)?.div_ceil(period).min(most).max(1)
            }
            Counted::Once => 1,
        };
        Ok(Some(Cost { count, value: own.saturating_mul(self.factor) }))
    }
}

/// Types come in pairs that describe the same samples, of which one has the period's unit:
/// `alloc_objects` and `alloc_space`, or `contentions` and `delay`.
fn by_period(header: &PprofHeader, at: usize, period: &Period) -> Option<Counted> {
    let columns = &header.columns;
    let prefix = |at: usize| columns[at].spelled.name.split_once('_').map(|(prefix, _)| prefix);
    let mut pair = [at].into_iter().chain(0..columns.len()).filter(|&it| prefix(it) == prefix(at));
    let column = pair.clone().find(|&it| columns[it].spelled.unit == period.spelled.unit)?;
    let objects = pair.find(|&it| columns[it].spelled.name.ends_with("objects"));
    Some(Counted::ByPeriod { column, period: period.value, objects })
}
