//! Which series of a source a question means, from `--kind`, `--event` and its labels.

use std::path::Path;

use profiler_model::{Profile, SampleType, Series, TimeKind, Unit, label};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::query::Query;
use crate::spec::Spec;

#[derive(Clone, Copy)]
pub(crate) struct SeriesChoice<'a> {
    wanted: WantedSeries,
    kind: Option<TimeKind>,
    event: Option<&'a str>,
    /// Only waits have the label `wait`, so naming it asks for them.
    names_wait: bool,
}

impl<'a> SeriesChoice<'a> {
    pub(crate) fn new(query: &'a Query, spec: &Spec, needs: &Needs) -> Self {
        let filtered = spec.labels.iter().map(|filter| &filter.key);
        let mut keys = filtered.chain(needs.labels.iter().flatten());
        let names_wait = keys.any(|key| key == label::WAIT);
        Self { wanted: needs.series, kind: query.kind, event: query.event.as_deref(), names_wait }
    }

    /// The kind that `--event` names, as `off_cpu` does.
    fn kind_of_event(&self) -> Option<TimeKind> {
        TimeKind::ALL.into_iter().find(|kind| Some(&*kind.sample_type().name) == self.event)
    }

    /// Whether `--event` names something that a store does not have.
    pub(crate) fn has_foreign_event(&self) -> bool {
        self.wanted != WantedSeries::All && self.event.is_some() && self.kind_of_event().is_none()
    }

    /// The kind to read from a store; none for every series.
    pub(crate) fn stored_kind(&self) -> Result<Option<TimeKind>> {
        if self.wanted == WantedSeries::All {
            return Ok(None);
        }
        if let (Some(kind), Some(other)) = (self.kind, self.kind_of_event())
            && kind != other
        {
            return Err(self.conflict(kind));
        }
        Ok(match self.kind.or(self.kind_of_event()) {
            Some(kind) => Some(kind),
            None if self.names_wait => Some(TimeKind::OffCpu),
            None if self.wanted == WantedSeries::One => Some(TimeKind::Cpu),
            None => None,
        })
    }

    /// The kind that the question chooses among a file's series, if it does.
    fn kind_in(&self, profile: &Profile) -> Option<TimeKind> {
        let implies_waits =
            self.names_wait && self.event.is_none() && profile.has_kind(TimeKind::OffCpu);
        self.kind.or(implies_waits.then_some(TimeKind::OffCpu))
    }

    pub(crate) fn keeps_all_of(&self, profile: &Profile) -> bool {
        match self.wanted {
            WantedSeries::One => false,
            WantedSeries::AllUnlessChosen => {
                self.event.is_none() && self.kind_in(profile).is_none()
            }
            WantedSeries::All => true,
        }
    }

    /// Whether the question leaves it to the file which one series is shown.
    pub(crate) fn takes_default_of(&self, profile: &Profile) -> bool {
        self.wanted == WantedSeries::One && self.event.is_none() && self.kind_in(profile).is_none()
    }

    /// Narrows a file, whose first series is its default or the `--event`, to what is wanted.
    /// `default` is the type to show if the question chooses none, and the file has it.
    pub(crate) fn apply(
        &self,
        profile: Profile,
        path: &Path,
        default: Option<&SampleType>,
    ) -> Result<Profile> {
        if self.keeps_all_of(&profile) {
            return Ok(profile);
        }
        let shown = profile.series().sample_type().clone();
        if shown == SampleType::SCHEDULER {
            return Err(Error::SchedulerTotals);
        }
        let Some(kind) = self.kind_in(&profile) else {
            let default = default.filter(|&default| profile.series_of(default).is_some());
            return Ok(profile.into_type(default.unwrap_or(&shown)));
        };
        let is_cpu_asked = kind == TimeKind::Cpu;
        if self.event.is_some() {
            let agrees = shown == kind.sample_type() || is_cpu_asked && may_be_cpu_work(&shown);
            return if agrees { Ok(profile.into_type(&shown)) } else { Err(self.conflict(kind)) };
        }
        if profile.has_kind(kind) {
            return Ok(profile.into_kind(kind));
        }
        let types = || profile.all_series().iter().map(Series::sample_type);
        let cpu_work = types().find(|sample_type| sample_type.is_cpu_time());
        let cpu_work = cpu_work.or(types().all(may_be_cpu_work).then_some(&shown)).cloned();
        let file = path.display().to_string();
        match cpu_work {
            Some(sample_type) if is_cpu_asked => Ok(profile.into_type(&sample_type)),
            Some(_) => Err(Error::NoWaitsInFile(file)),
            None if shown == SampleType::OFF_CPU => Err(Error::OnlyWaitsInFile(file)),
            None => Err(Error::NoTimeInFile { file, held: shown }),
        }
    }

    fn conflict(&self, kind: TimeKind) -> Error {
        let event = self.event.unwrap_or_default().to_owned();
        Error::EventAgainstKind { event, kind: kind.name() }
    }
}

/// Samples, cycles and instructions stand in for CPU time. Bytes, and other times, do not.
pub(crate) fn may_be_cpu_work(sample_type: &SampleType) -> bool {
    sample_type.is_cpu_time() || !matches!(sample_type.unit, Unit::Nanoseconds | Unit::Bytes)
}

/// The scheduler's totals mean something only with every stack of one recording.
pub(crate) fn without_scheduler_totals(profile: Profile) -> Profile {
    if profile.series_of(&SampleType::SCHEDULER).is_none() {
        return profile;
    }
    let mut types: Vec<_> = profile.all_series().iter().map(Series::sample_type).cloned().collect();
    types.retain(|sample_type| *sample_type != SampleType::SCHEDULER);
    profile.into_types(&types)
}
