//! Reads the real growth of the processes whose allocations a report shows.

use std::ffi::OsStr;
use std::sync::LazyLock;
use std::time::Duration;

use profiler_model::resident::SUMS;
use profiler_model::{Profile, SampleType, label};
use profiler_report::memory::{self, Account};
use profiler_store::{Selection, Store, TimeRange};

use crate::error::Result;
use crate::needs::Needs;
use crate::note::Note;
use crate::query::Query;
use crate::selected::merged;
use crate::spec::Origin;
use crate::{load, resolve, stored};

static TYPES: LazyLock<Vec<SampleType>> =
    LazyLock::new(|| [&SampleType::OF_HEAP[..], &SUMS].concat());
/// More points than any source has windows.
const FINEST: usize = 1 << 20;
const LONGEST_GAP: Duration = Duration::from_secs(1);
const LABELS: [&str; 4] = [label::HOST, label::PID, label::COMM, label::HEAP];

/// None unless `shown`, which were read from `source`, are allocations.
pub(crate) fn of(query: &Query, source: &OsStr, shown: &[Profile]) -> Result<Option<Account>> {
    let first = shown.first().map(|it| it.series().sample_type());
    let Some(sample_type) = first.filter(|it| it.is_of_heap()) else { return Ok(None) };
    let whole = match stored::selection(query, source)? {
        Some((store, selection)) => {
            let points = store.timeline(
                &Selection {
                    types: vec![SampleType::ALLOCATED],
                    filters: Vec::new(),
                    ..selection.clone()
                },
                label::HOST,
                FINEST,
            )?;
            // A range may be longer than the time for which allocations were sampled.
            let spans = points
                .iter()
                .filter(|it| !store.is_shared() || !it.totals.is_empty())
                .map(|it| it.span);
            let mut sampled = Vec::<TimeRange>::new();
            for span in spans.filter(|_| !selection.source.is_command()) {
                match sampled.last_mut().filter(|last| span.start <= last.end + LONGEST_GAP) {
                    Some(last) => last.end = last.end.max(span.end),
                    None => sampled.push(span),
                }
            }
            let labels = Some(LABELS.map(str::to_owned).to_vec());
            of_processes(
                &selection.filters,
                |(key, _)| key,
                |filters| {
                    let (types, labels) = (TYPES.clone(), labels.clone());
                    let selection = Selection { types, labels, filters, ..selection.clone() };
                    load_parts(&store, &selection, &sampled)
                },
            )?
        }
        None => {
            let mut spec = query.spec(source);
            if query.preloaded.is_none() && spec.origin == Origin::Path("-".into()) {
                return Ok(None);
            }
            of_processes(
                &spec.labels.clone(),
                |filter| &filter.key,
                |labels| {
                    spec.labels = labels;
                    let selected = load::select_spec(query, &spec, &Needs::of(&TYPES, &LABELS))?;
                    Ok(merged(selected.side.profiles))
                },
            )?
        }
    };
    Ok(Some(memory::account(&whole, (sample_type, shown.iter().map(Profile::total).sum()))))
}

/// The sum of those parts in which the filters select anything. Without parts, it is all of it.
fn load_parts(store: &Store, selection: &Selection, parts: &[TimeRange]) -> Result<Profile> {
    let loaded = parts.iter().map(|&part| store.load(&resolve::part(selection, part)));
    let loaded = loaded.filter(|it| !matches!(it, Err(profiler_store::Error::NothingSelected(_))));
    let profiles = loaded.map(|it| Ok(it?.profile)).collect::<Result<Vec<_>>>()?;
    Ok(if profiles.is_empty() { store.load(selection)?.profile } else { merged(profiles) })
}

/// Loads with those of the filters that select whole processes, since memory belongs to those.
fn of_processes<F: Clone>(
    filters: &[F],
    key: impl Fn(&F) -> &String,
    mut load: impl FnMut(Vec<F>) -> Result<Profile>,
) -> Result<Profile> {
    let mut filters = filters.to_vec();
    filters.retain(|filter| ![label::THREAD, label::TID].contains(&key(filter).as_str()));
    let (whole, count) = (load(filters.clone())?, filters.len());
    // The label of a request selects allocations, and no process.
    if whole.series_of(&SampleType::RESIDENT).is_none_or(|series| series.total().value == 0) {
        filters.retain(|filter| label::BUILT_IN.contains(&key(filter).as_str()));
    }
    if filters.len() < count { load(filters) } else { Ok(whole) }
}

pub(crate) fn notes(account: Option<&Account>) -> Vec<Note> {
    account.iter().flat_map(|it| &it.sentences).cloned().map(Note::Memory).collect()
}
