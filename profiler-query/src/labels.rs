//! The labels of a source and their values, to suggest as filters.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use profiler_model::{Aggregation, SampleType, Series, label};
use profiler_store::Point;
use serde::Serialize;

use crate::error::Result;
use crate::needs::{Needs, WantedSeries};
use crate::query::Query;
use crate::{load, stored};

/// These serve the scheduler's totals, the speedup stack and notes on memory, and make no useful filter.
const INTERNAL: [&str; 3] = [label::ACCOUNT, label::OTHERS, label::HEAP];

#[derive(Debug, Serialize)]
pub struct LabelValue {
    /// Empty for the samples without the label.
    pub name: String,
    pub cost: f64,
}

pub struct LabelValues {
    pub sample_type: SampleType,
    /// The most expensive first.
    pub values: Vec<LabelValue>,
}

impl Query {
    pub fn label_keys(&self, source: &OsStr) -> Result<BTreeSet<String>> {
        let mut keys = BTreeSet::new();
        if let Some((store, selection)) = stored::selection(self, source)? {
            keys = store.label_keys(&selection.source)?;
            keys.extend(label::BUILT_IN.into_iter().chain(label::OF_PODS).map(str::to_owned));
            if !selection.types.contains(&SampleType::OFF_CPU) {
                keys.remove(label::WAIT);
            }
            if self.is_of_resident() {
                keys.retain(|key| ![label::THREAD, label::TID].contains(&key.as_str()));
            }
        } else {
            for profile in load::select_even_idle(self, source, &Needs::default())?.side.profiles {
                let pairs = profile.label_set_ids().flat_map(|set| profile.labels(set));
                keys.extend(pairs.map(|(key, _)| key.to_owned()));
            }
        }
        keys.retain(|key| !INTERNAL.contains(&key.as_str()));
        Ok(keys)
    }

    /// The types that a source was recorded with.
    pub fn sample_types(&self, source: &OsStr) -> Result<BTreeSet<SampleType>> {
        let any = Self { kind: None, event: None, labels: Vec::new(), ..self.clone() };
        if let Some((store, selection)) = stored::selection(&any, source)? {
            return Ok(store.sample_types(&selection)?.into_iter().collect());
        }
        let needs = Needs { series: WantedSeries::All, ..Needs::default() };
        let files = load::select_even_idle(&any, source, &needs)?.side.profiles;
        Ok(files.iter().flat_map(|it| it.all_series()).map(Series::sample_type).cloned().collect())
    }

    /// From the store, this reads the totals of windows and no stack.
    pub fn label_values(&self, source: &OsStr, key: &str) -> Result<LabelValues> {
        if let Some((store, selection)) = stored::selection(self, source)? {
            let windows = store.timeline(&selection, key, 1)?;
            let is_level = selection.first_type().aggregation == Aggregation::Level;
            let values = if is_level { means_in(&windows) } else { values_in(&windows) };
            let sample_type = match &selection.types[..] {
                [only] => only.clone(),
                _ => SampleType::WALL,
            };
            return Ok(LabelValues { sample_type, values });
        }
        let selected = load::select_even_idle(self, source, &Needs::default())?;
        let profiles = selected.second_count.map_or(selected.side.profiles, |shown| vec![shown]);
        let mut costs = BTreeMap::<&str, f64>::new();
        for profile in &profiles {
            let scale = profile.measure().scale();
            for sample in profile.samples() {
                let value = profile.label(sample.labels, key).unwrap_or_default();
                *costs.entry(value).or_default() += sample.cost.value as f64 * scale;
            }
        }
        let sample_type = profiles.first().map(|first| first.series().sample_type().clone());
        Ok(LabelValues {
            sample_type: sample_type.unwrap_or(SampleType::CPU),
            values: most_expensive_first(costs),
        })
    }
}

/// The values of the label by which a store has given these totals, the most expensive first.
pub(crate) fn values_in(windows: &[Point]) -> Vec<LabelValue> {
    let mut costs = BTreeMap::<&str, f64>::new();
    for (value, cost) in
        windows.iter().flat_map(|window| &window.totals).filter(|it| it.1.value > 0)
    {
        *costs.entry(value).or_default() += cost.value as f64;
    }
    most_expensive_first(costs)
}

/// As [`values_in`], for a level.
pub(crate) fn means_in(windows: &[Point]) -> Vec<LabelValue> {
    let spans = windows.iter().map(|window| window.span.nanoseconds());
    let recorded = profiler_store::time::covered(spans.map(|it| (it.start, it.end))).max(1);
    let mut costs = BTreeMap::<&str, f64>::new();
    for window in windows {
        let share = window.span.length().as_nanos() as f64 / recorded as f64;
        for (value, cost) in &window.totals {
            *costs.entry(value).or_default() += (cost.value as f64 * share).round();
        }
    }
    most_expensive_first(costs)
}

fn most_expensive_first(costs: BTreeMap<&str, f64>) -> Vec<LabelValue> {
    let value = |(name, cost): (&str, f64)| LabelValue { name: name.to_owned(), cost };
    let mut values: Vec<_> = costs.into_iter().map(value).collect();
    values.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    values
}
