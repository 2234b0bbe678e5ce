//! What a window says about itself: which series it has, what it lost, and what was watched.

use profiler_model::{Losses, Measure, SampleType};
use serde::{Deserialize, Serialize};

use super::watched::Watched;
use crate::codec::Codec;
use crate::error::Result;
use crate::format::Format;

pub(super) const MAX_JSON_BYTES: u64 = 64 << 20;

pub(crate) struct Header {
    /// The format in which the window was found.
    pub(super) format: Format,
    /// Each of another type. Parts refer to a series by its index here.
    pub(crate) series: Vec<Measure>,
    pub(crate) losses: Losses,
    pub(crate) watched: Option<Watched>,
    /// Whether it is a summary in which pods have lost the labels that end with them.
    pub(crate) merges_pods: bool,
}

/// A header as it is stored. A later release may add fields.
#[derive(Serialize, Deserialize)]
struct HeaderJson {
    losses: Losses,
    #[serde(skip_serializing_if = "Option::is_none")]
    watched: Option<Watched>,
    series: Vec<MeasureJson>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    merges_pods: bool,
}

#[derive(Serialize, Deserialize)]
struct MeasureJson {
    #[serde(rename = "type")]
    sample_type: SampleType,
    #[serde(skip_serializing_if = "Option::is_none")]
    period: Option<u64>,
    /// How often a level was read; none for once.
    #[serde(skip_serializing_if = "Option::is_none")]
    readings: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    exact: bool,
}

impl Header {
    /// A header that has no series yet.
    pub(crate) fn new(losses: Losses, watched: Option<Watched>) -> Self {
        Self { format: Format::NEWEST, series: Vec::new(), losses, watched, merges_pods: false }
    }

    /// Adds a series, or a further stretch of time to the one of that type. Returns its index.
    pub(crate) fn add_series(&mut self, measure: &Measure) -> usize {
        let Some(index) = self.index_of(&measure.sample_type) else {
            self.series.push(measure.clone());
            return self.series.len() - 1;
        };
        self.series[index].merge(measure);
        index
    }

    pub(crate) fn index_of(&self, sample_type: &SampleType) -> Option<usize> {
        self.series.iter().position(|measure| measure.sample_type == *sample_type)
    }

    pub(super) fn encode(self) -> Result<Vec<u8>> {
        let series = self.series.into_iter().map(|measure| MeasureJson {
            sample_type: measure.sample_type,
            period: measure.period,
            readings: Some(measure.readings).filter(|&readings| readings != 1),
            exact: measure.exact,
        });
        let Self { losses, watched, merges_pods, .. } = self;
        let json = HeaderJson { losses, watched, series: series.collect(), merges_pods };
        Codec::Header.compress(&serde_json::to_vec(&json)?)
    }

    pub(super) fn decode(packed: &[u8]) -> Result<Self> {
        let mut json = Vec::new();
        Codec::Header.decompress(packed, MAX_JSON_BYTES, &mut json)?;
        let HeaderJson { losses, watched, series, merges_pods } = serde_json::from_slice(&json)?;
        let series = series.into_iter().map(|json| Measure {
            period: json.period,
            readings: json.readings.unwrap_or(1),
            exact: json.exact,
            ..json.sample_type.into()
        });
        Ok(Self { format: Format::Two, series: series.collect(), losses, watched, merges_pods })
    }
}
