//! Reads the real growth of the processes whose allocations a report shows.

use std::ffi::OsStr;
use std::time::Duration;

use profiler_model::{Profile, SampleType, label};
use profiler_report::memory::{self, Account};
use profiler_store::{Selection, Store, TimeRange};

use crate::error::{Error, Result};
use crate::needs::Needs;
use crate::note::Note;
use crate::query::Query;
use crate::selected::merged;
use crate::spec::Origin;
use crate::{load, resolve, stored};

static TYPES: [SampleType; 5] = [
    SampleType::ALLOCATED,
    SampleType::RETAINED,
    SampleType::RESIDENT,
    SampleType::RESIDENT_GAINED,
    SampleType::RESIDENT_LOST,
];
/// More points than any source has windows.
const FINEST: usize = 1 << 20;
const LONGEST_GAP: Duration = Duration::from_secs(1);
const LABELS: [&str; 4] = [label::HOST, label::PID, label::COMM, label::HEAP];

/// None unless `shown`, which were read from `source`, are allocations.
pub(crate) fn of(query: &Query, source: &OsStr, shown: &[Profile]) -> Result<Option<Account>> {
    let first = shown.first().map(|it| it.series().sample_type());
    let Some(sample_type) = first.filter(|it| TYPES[..2].contains(it)) else { return Ok(None) };
    let whole = match stored::selection(query, source)? {
        Some((store, mut selection)) => {
            let points = store.timeline(
                &Selection { types: TYPES[..1].to_vec(), filters: Vec::new(), ..selection.clone() },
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
            selection.filters.retain(|(key, _)| !is_of_threads(key));
            let labels = Some(LABELS.map(str::to_owned).to_vec());
            let mut selection = Selection { types: TYPES.to_vec(), labels, ..selection };
            let whole = load_parts(&store, &selection, &sampled)?;
            let filters = selection.filters.len();
            selection.filters.retain(|(key, _)| has_resident(&whole) || is_built_in(key));
            if selection.filters.len() < filters {
                load_parts(&store, &selection, &sampled)?
            } else {
                whole
            }
        }
        None => {
            let mut spec = query.spec(source);
            if query.preloaded.is_none() && spec.origin == Origin::Path("-".into()) {
                return Ok(None);
            }
            spec.labels.retain(|filter| !is_of_threads(&filter.key));
            let load = |spec: &_| {
                Ok::<_, Error>(merged(
                    load::select_spec(query, spec, &Needs::of(&TYPES, &LABELS))?.side.profiles,
                ))
            };
            let (whole, filters) = (load(&spec)?, spec.labels.len());
            spec.labels.retain(|filter| has_resident(&whole) || is_built_in(&filter.key));
            if spec.labels.len() < filters { load(&spec)? } else { whole }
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

/// Memory belongs to a whole process.
fn is_of_threads(key: &str) -> bool {
    [label::THREAD, label::TID].contains(&key)
}

/// The label of a request selects allocations, and no process.
fn has_resident(profile: &Profile) -> bool {
    profile.series_of(&SampleType::RESIDENT).is_some_and(|series| series.total().value > 0)
}

fn is_built_in(key: &str) -> bool {
    label::BUILT_IN.contains(&key)
}

pub(crate) fn notes(account: Option<&Account>) -> Vec<Note> {
    account.iter().flat_map(|it| &it.sentences).cloned().map(Note::Memory).collect()
}
