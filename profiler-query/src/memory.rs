//! Reads the resident memory of a source, with its peaks and its out-of-memory kills.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use profiler_model::resident::SUMS;
use profiler_model::{Aggregation, Deploy, Profile, SampleKind, SampleType, label};
use profiler_report::By;
use profiler_report::memory::{Readings, Resident, ResidentDiff, resident, resident_diff};
use profiler_store::{Point, Selection, Source, Store};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::note::{self, Answer, Note};
use crate::query::Query;
use crate::selected::{has_samples, merged};
use crate::{load, resolve, stored};

impl Query {
    /// With up to `limit` rows. They are programs, unless `by` is a label.
    pub fn resident(&self, source: &OsStr, by: &By, limit: usize) -> Result<Answer<Resident>> {
        let Answer { report, name, notes } = self.readings(source, by)?;
        Ok(Answer { report: resident(&report, limit), name, notes })
    }

    /// `sources` are as for [`Self::compare`].
    pub fn resident_diff(
        &self,
        sources: &[OsString],
        by: &By,
        all: bool,
    ) -> Result<(ResidentDiff, Vec<Note>)> {
        let [before, after] = match sources {
            [before, after] => [before.clone(), after.clone()],
            [] | [_] => {
                let both = sources.first().cloned().unwrap_or_default();
                match self.variants(&both)? {
                    Some(sides) => sides,
                    None => return Err(Error::OneSide(self.readings(&both, by)?.name)),
                }
            }
            _ => return Err(Error::TooManySides),
        };
        let (before, after) = (self.readings(&before, by)?, self.readings(&after, by)?);
        let notes = note::of_both_sides([&before.name, &after.name], [&before.notes, &after.notes]);
        Ok((resident_diff(&[before.report, after.report], [before.name, after.name], all), notes))
    }

    pub(crate) fn readings(&self, source: &OsStr, by: &By) -> Result<Answer<Readings>> {
        let key = match by {
            _ if self.selects_stacks() => {
                return Err(Error::ResidentHasNoStacks("leave out --focus and --ignore"));
            }
            By::Label(key) => key,
            By::Function => label::COMM,
            _ => return Err(Error::ResidentHasNoStacks("try --by comm, pid or unit")),
        };
        let needs =
            Needs { series: WantedSeries::These(&SUMS), ..Needs::rows(&By::Label(key.to_owned())) };
        let selected = load::select_even_idle(self, source, &needs)?;
        let (name, is_empty) = (selected.side.name, !has_samples(&selected.side.profiles));
        let profile = merged(selected.side.profiles);
        let stored = stored::selection(self, source)?;
        if is_empty {
            let kind = SampleKind::Resident.name();
            return Err(if stored.is_some() {
                Error::NoResident(name)
            } else {
                Error::NoMemoryInFile { file: name, kind }
            });
        }
        let ends = stored.as_ref().and_then(|(store, selection)| ends(store, selection, &needs));
        let peaks = stored.map(|(store, selection)| highest(&store, selection, key)).transpose()?;
        let report =
            Readings { profile, key: key.to_owned(), peaks, kills: self.kills(source)?, ends };
        Ok(Answer { report, name, notes: selected.notes })
    }

    /// In order of time.
    pub(crate) fn kills(&self, source: &OsStr) -> Result<Vec<Deploy>> {
        Ok(self.deploys(source)?.into_iter().filter(Deploy::is_kill).collect())
    }
}

/// The first and the last window of one host's history. One recording has no gaps, and the hosts of a
/// fleet end at different times.
fn ends(store: &Store, selection: &Selection, needs: &Needs) -> Option<[Profile; 2]> {
    const WINDOWS: usize = 200;
    if store.is_shared() || !matches!(selection.source, Source::Range(_)) {
        return None;
    }
    let labels = needs.labels.clone();
    let selection = Selection { types: SUMS.to_vec(), labels, ..selection.clone() };
    let mut windows = store.timeline(&selection, label::HOST, WINDOWS).ok()?;
    windows.retain(|window| !window.totals.is_empty());
    let [first, .., last] = &windows[..] else { return None };
    let load =
        |window: &Point| Some(store.load(&resolve::part(&selection, window.span)).ok()?.profile);
    Some([load(first)?, load(last)?])
}

/// The peak of each value of the label.
fn highest(store: &Store, selection: Selection, key: &str) -> Result<BTreeMap<String, u64>> {
    let selection = Selection { types: vec![SampleType::RESIDENT_PEAK], ..selection };
    let points = match store.timeline(&selection, key, 1) {
        Err(profiler_store::Error::NothingSelected(_)) => Vec::new(),
        points => points?,
    };
    let mut peaks = BTreeMap::new();
    for (value, cost) in points.into_iter().flat_map(|point| point.totals) {
        Aggregation::Peak.combine(peaks.entry(value).or_default(), cost.value);
    }
    Ok(peaks)
}
