//! Which series of a source a question means, from `--kind`, `--event` and its labels.

use std::path::Path;

use profiler_model::{Profile, SampleKind, SampleType, Series, TimeKind, Unit, label, resident};

use crate::error::{Error, Result};
use crate::needs::{Needs, WantedSeries};
use crate::query::Query;
use crate::spec::Spec;

/// What is read from a store.
#[derive(Clone, PartialEq)]
pub(crate) enum Stored {
    Time(TimeKind),
    /// Memory, or an event.
    Type(SampleType),
    /// Several series, which stay apart.
    Types(Vec<SampleType>),
}

impl Stored {
    pub(crate) fn recorded_types(&self) -> Vec<SampleType> {
        match self {
            Self::Time(kind) => kind.recorded_types(),
            Self::Type(one) => vec![one.clone()],
            Self::Types(all) => all.clone(),
        }
    }

    pub(crate) fn narrow(&self, profile: Profile) -> Profile {
        match self {
            &Self::Time(kind) => profile.into_kind(kind),
            Self::Type(one) => without_heap_marks(profile.into_type(one)),
            Self::Types(_) => profile,
        }
    }
}

/// The samples that only say whose heap cannot be seen are no allocations.
fn without_heap_marks(profile: Profile) -> Profile {
    let is_mark = |set| profile.label(set, label::HEAP).is_some();
    let has_marks = *profile.series().sample_type() == SampleType::ALLOCATED
        && profile.label_set_ids().any(is_mark);
    if has_marks { profile.with_labels(|set| !is_mark(set)) } else { profile }
}

#[derive(Clone, Copy)]
pub(crate) struct SeriesChoice<'a> {
    wanted: WantedSeries,
    kind: Option<SampleKind>,
    event: Option<&'a str>,
    /// Only waits have the label `wait`, so naming it asks for them.
    names_wait: bool,
    /// Whether it is for a report on when threads ran and waited.
    is_timed: bool,
}

impl<'a> SeriesChoice<'a> {
    pub(crate) fn new(query: &'a Query, spec: &Spec, needs: &Needs) -> Self {
        let filtered = spec.labels.iter().map(|filter| &filter.key);
        let mut keys = filtered.chain(needs.labels.iter().flatten());
        let names_wait = keys.any(|key| key == label::WAIT);
        Self {
            wanted: needs.series,
            kind: query.kind,
            event: query.event.as_deref(),
            names_wait,
            is_timed: needs.events,
        }
    }

    /// The kind that `--event` names, as `off_cpu` does.
    fn kind_of_event(&self) -> Option<SampleKind> {
        SampleKind::named(self.event?)
    }

    /// Whether `--event` names something that a store, of which this is read, does not have.
    pub(crate) fn ignores_event(&self, stored: &Stored) -> bool {
        let is_one = matches!(self.wanted, WantedSeries::One | WantedSeries::AllUnlessChosen);
        is_one
            && self.event.is_some()
            && self.kind_of_event().is_none()
            && !matches!(stored, Stored::Type(_))
    }

    /// `recorded` gives the types that the source has. It is asked only if they matter.
    pub(crate) fn stored(&self, recorded: impl Fn() -> Result<Vec<SampleType>>) -> Result<Stored> {
        match self.wanted {
            WantedSeries::These(types) => return Ok(Stored::Types(types.to_vec())),
            WantedSeries::All => return Ok(self.all_of(recorded()?)),
            WantedSeries::One | WantedSeries::AllUnlessChosen => {}
        }
        if let Some(name) = self.event.filter(|_| self.kind_of_event().is_none())
            && let Some(event) = recorded()?.into_iter().find(|it| it.name == name)
        {
            return match self.kind {
                _ if event == SampleType::SCHEDULER => Err(Error::SchedulerTotals),
                _ if event.is_resident() => Err(Error::PartOfResident(name.to_owned())),
                Some(kind) if kind != SampleKind::CPU || !may_be_cpu_work(&event) => {
                    Err(self.conflict(kind))
                }
                _ => Ok(Stored::Type(event)),
            };
        }
        if let (Some(kind), Some(other)) = (self.kind, self.kind_of_event())
            && kind != other
        {
            return Err(self.conflict(kind));
        }
        Ok(match self.kind.or(self.kind_of_event()) {
            Some(SampleKind::Time(kind)) => Stored::Time(kind),
            Some(SampleKind::Resident) if self.wanted != WantedSeries::One && !self.is_timed => {
                Stored::Types(resident::SUMS.to_vec())
            }
            Some(memory) => Stored::Type(memory.sample_type()),
            None if self.names_wait => Stored::Time(TimeKind::OffCpu),
            None if self.wanted == WantedSeries::One => Stored::Time(TimeKind::Cpu),
            None => self.all_of(recorded()?),
        })
    }

    /// Reports on threads read only time, and a file gets what profilerd would have saved.
    fn all_of(&self, recorded: Vec<SampleType>) -> Stored {
        let is_wanted = |it: &&SampleType| match self.is_timed || self.wanted == WantedSeries::All {
            true => it.unit == Unit::Nanoseconds,
            false => resident::is_saved(it, &recorded),
        };
        let others = recorded.iter().filter(is_wanted).filter(|&it| *it != SampleType::CPU);
        Stored::Types([SampleType::CPU].into_iter().chain(others.cloned()).collect())
    }

    /// The kind that the question chooses among a file's series, if it does.
    fn kind_in(&self, profile: &Profile) -> Option<SampleKind> {
        let implies_waits =
            self.names_wait && self.event.is_none() && profile.has_kind(TimeKind::OffCpu);
        self.kind.or(implies_waits.then_some(SampleKind::Time(TimeKind::OffCpu)))
    }

    pub(crate) fn keeps_all_of(&self, profile: &Profile) -> bool {
        match self.wanted {
            WantedSeries::One | WantedSeries::These(_) => false,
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
        if let WantedSeries::These(types) = self.wanted {
            return Ok(profile.into_types(types));
        }
        // A file that is served was read before any request named an event.
        let mut types = profile.all_series().iter().map(Series::sample_type);
        let named = types.find(|it| Some(&*it.name) == self.event);
        let shown = named.unwrap_or(profile.series().sample_type()).clone();
        let narrow =
            |profile, sample_type: &SampleType| Stored::Type(sample_type.clone()).narrow(profile);
        if shown == SampleType::SCHEDULER {
            return Err(Error::SchedulerTotals);
        }
        let Some(kind) = self.kind_in(&profile) else {
            let default = default.filter(|&default| profile.series_of(default).is_some());
            return Ok(narrow(profile, default.unwrap_or(&shown)));
        };
        let is_cpu_asked = kind == SampleKind::CPU;
        if self.event.is_some() {
            let agrees = shown == kind.sample_type() || is_cpu_asked && may_be_cpu_work(&shown);
            return if agrees { Ok(narrow(profile, &shown)) } else { Err(self.conflict(kind)) };
        }
        let SampleKind::Time(kind) = kind else {
            return match profile.series_of(&kind.sample_type()) {
                Some(_) => Ok(narrow(profile, &kind.sample_type())),
                None => Err(Error::NoMemoryInFile {
                    file: path.display().to_string(),
                    kind: kind.name(),
                }),
            };
        };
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

    fn conflict(&self, kind: SampleKind) -> Error {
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
