//! The labels of a source and their values, to suggest as filters.

use std::collections::{BTreeMap, BTreeSet};

use profiler_model::{TimeKind, Unit, label};
use serde_json::json;

use super::failure::Result;
use super::params::Params;
use super::routes::{MOST_ROWS, Reply, USUAL_ROWS};
use super::viewer::Viewer;
use crate::source::{self, Needs};

pub(super) fn keys(viewer: &Viewer, params: &Params) -> Result<Reply> {
    let (word, flags) = (viewer.source(params)?, viewer.flags(params)?);
    let mut keys = BTreeSet::new();
    if let Some((store, selection)) = source::selection(word, &flags)? {
        keys = store.label_keys(&selection.source)?;
        keys.extend(label::BUILT_IN.map(str::to_owned));
        keys.retain(|key| key != label::WAIT || selection.kind != TimeKind::Cpu);
    } else {
        for profile in source::read_even_idle(Some(word), &Needs::default(), &flags)?.side.profiles
        {
            let pairs = profile.label_set_ids().flat_map(|set| profile.labels(set));
            keys.extend(pairs.map(|(key, _)| key.to_owned()));
        }
    }
    // These serve the scheduler's totals and the speedup stack.
    keys.retain(|key| ![label::ACCOUNT, label::TID, label::OTHERS].contains(&key.as_str()));
    Reply::json(&json!({ "keys": keys }))
}

/// From the store, this reads the totals of windows and no stack.
pub(super) fn values(viewer: &Viewer, params: &Params) -> Result<Reply> {
    let (word, flags) = (viewer.source(params)?, viewer.flags(params)?);
    let (key, limit) = (params.required("key")?, params.count("limit", USUAL_ROWS, MOST_ROWS)?);
    let (mut unit, mut costs) = (Unit::default(), BTreeMap::<String, f64>::new());
    if let Some((store, selection)) = source::selection(word, &flags)? {
        for (value, cost) in
            store.timeline(&selection, key, 1)?.into_iter().flat_map(|at| at.totals)
        {
            *costs.entry(value).or_default() += cost.value as f64;
        }
    } else {
        for profile in source::read_even_idle(Some(word), &Needs::default(), &flags)?.side.profiles
        {
            for sample in profile.samples() {
                let value = profile.label(sample.labels, key).unwrap_or_default().to_owned();
                *costs.entry(value).or_default() +=
                    sample.cost.value as f64 * profile.meta.resolution();
            }
            unit = profile.meta.unit;
        }
    }
    let total: f64 = costs.values().sum();
    let values = dearest_first(costs);
    let rows = values.iter().take(limit).map(|(name, cost)| json!({ "name": name, "cost": cost }));
    Reply::json(&json!({
        "unit": unit.name(),
        "total": total,
        "rows": rows.collect::<Vec<_>>(),
        "left_out": values.len().saturating_sub(limit),
    }))
}

pub(super) fn dearest_first<K>(costs: BTreeMap<K, f64>) -> Vec<(K, f64)> {
    let mut costs = Vec::from_iter(costs);
    costs.sort_by(|a, b| b.1.total_cmp(&a.1));
    costs
}
