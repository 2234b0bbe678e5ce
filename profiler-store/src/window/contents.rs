//! Reading and writing a window's header and series, in either format.

use profiler_model::{Cost, SampleType};
use rusqlite::Connection;

use super::format_1::{self, Format1Reader};
use super::header::Header;
use super::part::Part;
use super::row::WindowRow;
use crate::error::{Problem, Result};
use crate::format::Format;
use crate::samples::{self, StoredEvent, events};

/// Reads the windows of one database. A series is known by its index in its window's header.
pub(crate) struct PartReader<'a> {
    db: &'a Connection,
    /// Made for the first window of format 1.
    format_1: Option<Format1Reader<'a>>,
}

impl<'a> PartReader<'a> {
    pub(crate) fn new(db: &'a Connection) -> Self {
        Self { db, format_1: None }
    }

    pub(crate) fn header(&mut self, window: &WindowRow) -> Result<Header> {
        match window.part(self.db, &Part::Header)? {
            Some(packed) => Header::decode(&packed),
            None => self.format_1().header(window),
        }
    }

    /// A series as a blob of samples.
    pub(crate) fn samples(
        &mut self,
        window: &WindowRow,
        header: &Header,
        series: usize,
    ) -> Result<Vec<u8>> {
        match header.format {
            Format::One => {
                let mixed = self.format_1().mixed_samples(window)?;
                self.format_1().split(mixed, header, series)
            }
            Format::Two => (window.part(self.db, &Part::Samples(series))?)
                .ok_or_else(|| Problem::damaged("a window has lost its samples")),
        }
    }

    /// The cost of each label set in a series.
    pub(crate) fn totals(
        &mut self,
        window: &WindowRow,
        header: &Header,
        series: usize,
    ) -> Result<Vec<(u64, Cost)>> {
        let blob = match header.format {
            Format::One => {
                let mixed = self.format_1().mixed_totals(window)?;
                self.format_1().split(mixed, header, series)?
            }
            Format::Two => match window.part(self.db, &Part::Totals(series))? {
                Some(totals) => totals,
                None => self.samples(window, header, series)?,
            },
        };
        samples::totals(&blob)
    }

    /// The events of a series, whose blob is `samples`. None if it has only sums.
    pub(crate) fn events(
        &self,
        window: &WindowRow,
        series: usize,
        samples: &[u8],
    ) -> Result<Option<Vec<StoredEvent>>> {
        let blob = window.part(self.db, &Part::Events(series))?;
        let start = window.uncut.map_or(window.start, |uncut| uncut.start);
        blob.map(|blob| events::decode(&blob, samples, start)).transpose()
    }

    fn format_1(&mut self) -> &mut Format1Reader<'a> {
        self.format_1.get_or_insert_with(|| Format1Reader::new(self.db))
    }
}

pub(crate) fn can_hold(format: Format, sample_type: &SampleType) -> bool {
    format != Format::One || format_1::TYPES.contains(sample_type)
}

/// Adds a window, and returns its ID. `parts` are all but the header and the totals.
pub(crate) fn insert(
    db: &Connection,
    format: Format,
    mut window: WindowRow,
    header: Header,
    mut parts: Vec<(Part, Vec<u8>)>,
) -> Result<i64> {
    window.period = header.index_of(&SampleType::CPU).and_then(|cpu| header.series[cpu].period);
    if format == Format::One {
        return window.insert(db, &format_1::encode(window.tier, header, parts)?);
    }
    // The small parts go first, so that they share a page with the beginning of a large one.
    let mut all = vec![(Part::Header, header.encode()?)];
    for (part, blob) in &parts {
        if let (&Part::Samples(series), 1..) = (part, window.tier) {
            all.push((Part::Totals(series), samples::encode_totals(blob)?));
        }
    }
    all.append(&mut parts);
    window.insert(db, &all)
}
