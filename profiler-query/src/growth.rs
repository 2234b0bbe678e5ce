//! Finds the services of a history whose memory has grown for good.

use std::collections::BTreeMap;

use profiler_model::{SampleType, Service, label};
use profiler_report::changes::{Growth, LEAST_GROWTH, lasting_growth};
use profiler_store::{Selection, Store, TimeRange};

use crate::error::{Error, Result};
use crate::level;

/// Each takes a pass over the history.
const MOST_CANDIDATES: usize = 10;
const POINTS: usize = 200;

/// The largest first.
pub(crate) fn search(store: &Store, asked: &Selection) -> Result<Vec<Growth>> {
    let mut found = Vec::new();
    for service in candidates(store, asked)? {
        let mut own = Selection { types: vec![SampleType::RESIDENT], ..asked.clone() };
        let labels = || service.labels().map(|(key, value)| (key.to_owned(), value.to_owned()));
        own.filters.extend(labels());
        let windows = store.timeline(&own, label::HOST, POINTS)?;
        let spans = windows.iter().map(|it| it.span);
        let Some(all) =
            spans.reduce(|a, b| TimeRange { start: a.start.min(b.start), end: a.end.max(b.end) })
        else {
            continue;
        };
        let count = windows.len().min(POINTS) as u32;
        let edge = |at: u32| all.start + all.length() * at / count;
        let steps =
            Vec::from_iter((0..count).map(|at| TimeRange { start: edge(at), end: edge(at + 1) }));
        let means = level::means(&steps, &windows, 1, |_| 0);
        let sizes =
            steps.iter().zip(means).filter_map(|(step, mean)| Some((step.start, mean?[0] as u64)));
        found.extend(lasting_growth(labels().collect(), &Vec::from_iter(sizes)));
    }
    found.sort_by_key(|it| std::cmp::Reverse(it.after - it.before));
    Ok(found)
}

/// Those whose own memory is much larger at the end than at the start. A file that is read is no growth.
fn candidates(store: &Store, asked: &Selection) -> Result<Vec<Service>> {
    let types = vec![SampleType::RESIDENT_GAINED, SampleType::RESIDENT_LOST];
    let labels = Some(Service::KEYS.map(str::to_owned).to_vec());
    let profile =
        match store.load(&Selection { types, labels, ..asked.clone() }).map_err(Error::from) {
            Err(error) if error.is_empty_selection() => return Ok(Vec::new()),
            loaded => loaded?.profile,
        };
    let mut growth = BTreeMap::<Service, i128>::new();
    for series in profile.all_series() {
        let sign = if *series.sample_type() == SampleType::RESIDENT_LOST { -1 } else { 1 };
        for sample in series.samples() {
            if let Some(service) = Service::of(|key| profile.label(sample.labels, key)) {
                *growth.entry(service).or_default() += sign * i128::from(sample.cost.value);
            }
        }
    }
    let mut growing = Vec::from_iter(growth.into_iter().filter(|it| it.1 >= LEAST_GROWTH.into()));
    growing.sort_by_key(|it| -it.1);
    Ok(growing.into_iter().take(MOST_CANDIDATES).map(|it| it.0).collect())
}
