//! Adding up a level, such as resident bytes, over recorders that read it at different rates.
//!
//! A profile has one number of readings for a level, and the fleet's level is the sum of its hosts'.
//! So each recorder's sums are scaled to the most readings that any has, and weighted by the share
//! of the time in which it ran. One recorder's sums stay as they are.

use foldhash::HashMap;
use profiler_model::{Aggregation, Measure};

use super::plan::Plan;
use crate::clickhouse::kinds::{READINGS, SERIES};
use crate::error::Result;

/// By part of an answer and index of a series, the readings of each recorder.
#[derive(Default)]
pub(super) struct Levels(HashMap<(u64, usize), Vec<Readings>>);

struct Readings {
    recorder: u64,
    count: u64,
    duration: i64,
}

/// Turns the sums of one level's recorders into sums of `readings` readings of all together.
pub(super) struct Scale {
    pub(super) readings: u64,
    by_recorder: HashMap<u64, f64>,
}

pub(super) fn is_level(measure: &Measure) -> bool {
    measure.sample_type.aggregation == Aggregation::Level
}

impl Levels {
    /// `part` is an expression that tells the answer's profiles or points apart.
    pub(super) fn read(plan: &Plan, part: &str) -> Result<Self> {
        let mut levels = Self::default();
        if !plan.measures.iter().any(is_level) {
            return Ok(levels);
        }
        let rows: Vec<(u64, String, u64, u64, i64)> = plan.client.select(&format!(
            "SELECT {part} AS part, label_values[1] AS described, recorder,
                    sum(quality_counts[indexOf(quality_keys, '{READINGS}')]), sum(duration)
             FROM samples FINAL PREWHERE {} GROUP BY part, described, recorder",
            plan.scope.and(&format!("kind = '{SERIES}'"))
        ))?;
        for (part, kind, recorder, count, duration) in rows {
            if let Some(series) = plan.series_index(&kind)
                && count > 0
            {
                let readings = Readings { recorder, count, duration: duration.max(1) };
                levels.0.entry((part, series)).or_default().push(readings);
            }
        }
        Ok(levels)
    }

    /// `duration` is that of the part. None if the series is no level, or was not read in it.
    pub(super) fn scale(&self, part: u64, series: usize, duration: i64) -> Option<Scale> {
        let recorders = self.0.get(&(part, series))?;
        let readings = recorders.iter().map(|it| it.count).max()?;
        let durations = recorders.iter().map(|it| it.duration);
        // The level may have been read for only some of the time.
        let duration =
            duration.min(durations.clone().fold(0, i64::saturating_add)).max(durations.max()?);
        let factor = |it: &Readings| {
            (readings as f64 / it.count as f64) * (it.duration as f64 / duration as f64)
        };
        let by_recorder = recorders.iter().map(|it| (it.recorder, factor(it))).collect();
        Some(Scale { readings, by_recorder })
    }
}

impl Scale {
    pub(super) fn apply(&self, recorder: u64, sum: u64) -> u64 {
        match self.by_recorder.get(&recorder) {
            Some(&factor) if factor != 1.0 => (sum as f64 * factor).round() as u64,
            _ => sum,
        }
    }
}
