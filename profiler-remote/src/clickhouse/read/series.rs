//! Which series the selected windows have, and how those were measured.

use foldhash::HashMap;
use profiler_model::{Aggregation, Measure, SampleType};
use profiler_store::Selection;

use super::scope::Scope;
use super::streams::Stream;
use crate::clickhouse::client::Client;
use crate::clickhouse::kinds::{EXACT, SERIES, holds_samples_of, type_of};
use crate::error::Result;

/// The measure of each wanted type that the windows have. The selection's first type comes first.
pub(super) fn measures(
    client: &Client,
    selection: &Selection,
    scope: &Scope,
    streams: &[Stream],
) -> Result<Vec<Measure>> {
    let mut found = HashMap::default();
    if selection.types != [SampleType::CPU] {
        found = stored_measures(client, scope)?;
    }
    let period = streams.first().and_then(|first| first.period);
    let period = period.filter(|_| streams.iter().all(|stream| stream.period == period));
    found.insert(SampleType::CPU, Measure { period, ..SampleType::CPU.into() });

    let first = selection.first_type();
    let first = found.remove(&first).unwrap_or_else(|| first.into());
    let mut others: Vec<_> =
        found.into_values().filter(|measure| selection.wants(&measure.sample_type)).collect();
    // Only a timeline can take the highest of them.
    others.retain(|measure| measure.sample_type.aggregation != Aggregation::Peak);
    others.sort_by_key(|Measure { sample_type, .. }| {
        (selection.types.iter().position(|wanted| wanted == sample_type), sample_type.clone())
    });
    Ok([first].into_iter().chain(others).collect())
}

/// The measures that the windows have, of every type but CPU time.
fn stored_measures(client: &Client, scope: &Scope) -> Result<HashMap<SampleType, Measure>> {
    let mut found = HashMap::default();
    // A window of schema 1 does not describe its series. It has both of these, or neither.
    let of_waits = [SampleType::OFF_CPU, SampleType::SCHEDULER];
    let waits = scope.and(&holds_samples_of(&of_waits));
    if !client
        .select::<u64>(&format!("SELECT recorder FROM samples WHERE {waits} LIMIT 1"))?
        .is_empty()
    {
        found.extend(of_waits.map(|sample_type| (sample_type.clone(), sample_type.into())));
    }
    let described: Vec<(String, u64, u64, u8)> = client.select(&format!(
        "SELECT label_values[1] AS described, min(period), max(period), min(has(quality_keys, '{EXACT}'))
         FROM samples WHERE {} GROUP BY described",
        scope.and(&format!("kind = '{SERIES}'"))
    ))?;
    for (kind, min_period, max_period, exact) in described {
        let Some(sample_type) = type_of(&kind) else { continue };
        let period = Some(min_period).filter(|&period| period > 0 && period == max_period);
        let measure = Measure { period, exact: exact != 0, ..sample_type.clone().into() };
        found.insert(sample_type, measure);
    }
    Ok(found)
}
