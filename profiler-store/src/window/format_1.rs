//! Windows of format 1, which hold three types in one blob and tell them apart by their labels.
//!
//! They are read as if they had a header and series. They are still written while an earlier
//! release shares the store.

use std::num::NonZeroUsize;

use foldhash::fast::RandomState;
use lru::LruCache;
use profiler_model::{Losses, Measure, SampleType, Unmarked, label};
use rusqlite::Connection;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::header::{Header, MAX_JSON_BYTES};
use super::part::Part;
use super::row::WindowRow;
use super::watched::Watched;
use crate::codec::Codec;
use crate::dictionary::LabelSets;
use crate::error::{Problem, Result};
use crate::format::Format;
use crate::samples::{self, Combine, Sum};

/// The series of a window that has any waits or scheduler totals. Another has only the first.
pub(super) const TYPES: [SampleType; 3] =
    [SampleType::CPU, SampleType::OFF_CPU, SampleType::SCHEDULER];
const MAX_CACHED_LABEL_SETS: NonZeroUsize = NonZeroUsize::new(14_000).unwrap();

pub(super) struct Format1Reader<'a> {
    db: &'a Connection,
    label_sets: LabelSets<'a>,
    /// By label set, the index of its type in `TYPES`.
    series: LruCache<u64, usize, RandomState>,
}

impl<'a> Format1Reader<'a> {
    pub(super) fn new(db: &'a Connection) -> Self {
        let series = LruCache::with_hasher(MAX_CACHED_LABEL_SETS, RandomState::default());
        Self { db, label_sets: LabelSets::new(db), series }
    }

    pub(super) fn header(&mut self, window: &WindowRow) -> Result<Header> {
        let mut has_waits = false;
        samples::for_each_label_set(&self.mixed_totals(window)?, |labels| {
            has_waits = has_waits || self.series_of(labels)? > 0;
            Ok(())
        })?;
        let mut series = Vec::from(TYPES.map(Measure::from));
        series[0].period = window.period;
        series.truncate(if has_waits { TYPES.len() } else { 1 });
        let (losses, watched) = match window.part(self.db, &Part::QualityCounts)? {
            Some(packed) => decode_counts(&packed)?,
            None => Default::default(),
        };
        Ok(Header { format: Format::One, series, losses, watched, merges_pods: false })
    }

    pub(super) fn mixed_samples(&self, window: &WindowRow) -> Result<Vec<u8>> {
        let blob = window.part(self.db, &Part::MixedSamples)?;
        blob.ok_or_else(|| Problem::damaged("a window has lost its samples"))
    }

    /// The samples themselves, where the window has no totals.
    pub(super) fn mixed_totals(&self, window: &WindowRow) -> Result<Vec<u8>> {
        window.part(self.db, &Part::MixedTotals)?.map_or_else(|| self.mixed_samples(window), Ok)
    }

    /// The entries of a mixed blob that belong to one of the header's series.
    pub(super) fn split(
        &mut self,
        blob: Vec<u8>,
        header: &Header,
        series: usize,
    ) -> Result<Vec<u8>> {
        if header.series.len() == 1 {
            return Ok(blob);
        }
        let keep = &mut |labels| Ok((self.series_of(labels)? == series).then_some(labels));
        let mut kept = Sum::new(1, Combine::Add);
        kept.add(blob, keep)?;
        kept.encode(keep)
    }

    fn series_of(&mut self, labels: u64) -> Result<usize> {
        let read = || {
            Ok(match self.label_sets.has_keys(labels, [label::ACCOUNT, label::WAIT])? {
                [true, _] => 2,
                [false, true] => 1,
                [false, false] => 0,
            })
        };
        self.series.try_get_or_insert(labels, read).copied()
    }
}

fn decode_counts(packed: &[u8]) -> Result<(Losses, Option<Watched>)> {
    #[derive(Deserialize)]
    struct Json {
        watched: Option<Watched>,
        /// The bulk of the text. It follows from the samples.
        #[serde(rename = "binaries")]
        _binaries: Option<IgnoredAny>,
        #[serde(flatten)]
        counts: serde_json::Value,
    }
    let mut json = Vec::new();
    Codec::Quality.decompress(packed, MAX_JSON_BYTES, &mut json)?;
    let Json { watched, counts, .. } = serde_json::from_slice(&json)?;
    Ok((Losses::from_unmarked_counts(&counts)?, watched))
}

/// The parts of format 1 for a window whose series are all of `TYPES`. Only its samples are kept,
/// since an earlier release takes any other part for samples.
pub(super) fn encode(
    tier: u8,
    mut header: Header,
    parts: Vec<(Part, Vec<u8>)>,
) -> Result<Vec<(Part, Vec<u8>)>> {
    #[derive(Serialize)]
    struct Json {
        #[serde(flatten)]
        unmarked: Unmarked,
        #[serde(flatten)]
        losses: Losses,
        #[serde(skip_serializing_if = "Option::is_none")]
        watched: Option<Watched>,
    }
    let unmarked = std::mem::take(&mut header.losses.unmarked);
    let json = Json { unmarked, losses: header.losses, watched: header.watched };
    let counts = Codec::Quality.compress(&serde_json::to_vec(&json)?)?;
    let mut encoded = vec![(Part::QualityCounts, counts)];

    let (mut mixed, keep) = (Sum::new(TYPES.len(), Combine::Add), &mut |labels| Ok(Some(labels)));
    for (part, blob) in parts {
        if let Part::Samples(_) = part {
            mixed.add(blob, keep)?;
        }
    }
    let mixed = mixed.encode(keep)?;
    if tier > 0 {
        encoded.push((Part::MixedTotals, samples::encode_totals(&mixed)?));
    }
    encoded.push((Part::MixedSamples, mixed));
    Ok(encoded)
}
