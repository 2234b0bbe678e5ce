//! The labels of a source and their values, to suggest as filters.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;

use profiler_model::{SampleType, label};
use profiler_store::Point;
use serde::Serialize;

use crate::error::Result;
use crate::needs::Needs;
use crate::query::Query;
use crate::{load, stored};

/// These serve the scheduler's totals and the speedup stack, and make no useful filter.
const INTERNAL: [&str; 2] = [label::ACCOUNT, label::OTHERS];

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
        } else {
            for profile in load::select_even_idle(self, source, &Needs::default())?.side.profiles {
                let pairs = profile.label_set_ids().flat_map(|set| profile.labels(set));
                keys.extend(pairs.map(|(key, _)| key.to_owned()));
            }
        }
        keys.retain(|key| !INTERNAL.contains(&key.as_str()));
        Ok(keys)
    }

    /// From the store, this reads the totals of windows and no stack.
    pub fn label_values(&self, source: &OsStr, key: &str) -> Result<LabelValues> {
        if let Some((store, selection)) = stored::selection(self, source)? {
            let values = values_in(&store.timeline(&selection, key, 1)?);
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
    for (value, cost) in windows.iter().flat_map(|window| &window.totals) {
        *costs.entry(value).or_default() += cost.value as f64;
    }
    most_expensive_first(costs)
}

fn most_expensive_first(costs: BTreeMap<&str, f64>) -> Vec<LabelValue> {
    let value = |(name, cost): (&str, f64)| LabelValue { name: name.to_owned(), cost };
    let mut values: Vec<_> = costs.into_iter().map(value).collect();
    values.sort_by(|a, b| b.cost.total_cmp(&a.cost));
    values
}
