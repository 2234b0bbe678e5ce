//! The deploys within a source: those that recorders noticed, and labels that got a new value.

use std::collections::BTreeMap;
use std::ffi::OsStr;

use profiler_model::{Deploy, DeployKind, Service, label};
use profiler_store::{Kind, Recording, Selection, Source, Store};

use crate::error::Result;
use crate::query::Query;
use crate::stored;

impl Query {
    /// In order of time. A file has none.
    pub fn deploys(&self, source: &OsStr) -> Result<Vec<Deploy>> {
        match stored::selection(self, source)? {
            Some((store, selection)) => within(&store, &selection),
            None => Ok(Vec::new()),
        }
    }
}

pub(crate) fn within(store: &Store, selection: &Selection) -> Result<Vec<Deploy>> {
    let mut deploys = store.deploys(selection)?;
    if let Source::Range(_) = selection.source {
        deploys.extend(new_label_values(&store.recordings()?));
    }
    let passes = |deploy: &Deploy, (key, value): &(String, String)| match deploy.labels.get(key) {
        Some(own) => own == value,
        // A service without a unit is not in that of the filter. Other labels it may well have.
        None if deploy.is_kill() => value.is_empty(),
        None => {
            value.is_empty()
                || deploy.kind == DeployKind::Label
                || !Service::KEYS.contains(&key.as_str())
        }
    };
    deploys.retain(|deploy| {
        selection.range().is_none_or(|range| (range.start..range.end).contains(&deploy.time))
            && selection.filters.iter().all(|filter| passes(deploy, filter))
    });
    deploys.sort();
    Ok(deploys)
}

/// A recorder's labels are fixed, so a new value begins a new recording of the same processes.
fn new_label_values(oldest_first: &[Recording]) -> Vec<Deploy> {
    let (mut last, mut deploys) = (BTreeMap::new(), Vec::new());
    for recording in
        oldest_first.iter().filter(|it| it.kind != Kind::Command && !it.duration.is_zero())
    {
        let Some(earlier) = last.insert((&recording.host, &recording.target), recording) else {
            continue;
        };
        for (key, to) in &recording.labels {
            let Some(from) = earlier.labels.get(key).filter(|&from| from != to) else { continue };
            let mut labels = recording.labels.clone();
            labels.entry(label::HOST.to_owned()).or_insert_with(|| recording.host.clone());
            let [name, from, to] = [key, from, to].map(String::clone);
            deploys.push(Deploy {
                time: recording.start,
                kind: DeployKind::Label,
                name,
                from,
                to,
                labels,
            });
        }
    }
    deploys
}
