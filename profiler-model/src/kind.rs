//! Choosing the series that a report shows.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::label;
use crate::profile::Profile;
use crate::sample_type::SampleType;
use crate::series::{Measure, Series};

/// What a report's `--kind` chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SampleKind {
    Time(TimeKind),
    Allocated,
    Retained,
    Resident,
}

impl SampleKind {
    pub const CPU: Self = Self::Time(TimeKind::Cpu);

    pub fn all() -> impl Iterator<Item = Self> {
        let memory = [Self::Allocated, Self::Retained, Self::Resident];
        TimeKind::ALL.into_iter().map(Self::Time).chain(memory)
    }

    pub fn sample_type(self) -> SampleType {
        match self {
            Self::Time(kind) => kind.sample_type(),
            Self::Allocated => SampleType::ALLOCATED,
            Self::Retained => SampleType::RETAINED,
            Self::Resident => SampleType::RESIDENT,
        }
    }

    pub fn of(sample_type: &SampleType) -> Option<Self> {
        Self::all().find(|kind| kind.sample_type() == *sample_type)
    }

    /// The kind whose sample type has this name, as `off_cpu`.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|kind| kind.sample_type().name == name)
    }

    /// The kind as `--kind` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Time(kind) => kind.name(),
            Self::Allocated => "allocated",
            Self::Retained => "retained",
            Self::Resident => "resident",
        }
    }
}

impl FromStr for SampleKind {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let is_meant = |kind: &Self| kind.name().eq_ignore_ascii_case(word.trim());
        Self::all()
            .find(is_meant)
            .ok_or("choose cpu, off-cpu, wall, allocated, retained or resident")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeKind {
    #[default]
    Cpu,
    /// Blocked, or waiting for a CPU.
    OffCpu,
    /// CPU time and waiting together.
    Wall,
}

impl TimeKind {
    pub const ALL: [Self; 3] = [Self::Cpu, Self::OffCpu, Self::Wall];

    /// The type that a report of this kind shows.
    pub fn sample_type(self) -> SampleType {
        match self {
            Self::Cpu => SampleType::CPU,
            Self::OffCpu => SampleType::OFF_CPU,
            Self::Wall => SampleType::WALL,
        }
    }

    /// The recorded types of which that is the sum.
    pub fn recorded_types(self) -> Vec<SampleType> {
        match self {
            Self::Wall => vec![SampleType::CPU, SampleType::OFF_CPU],
            one => vec![one.sample_type()],
        }
    }

    pub fn of(sample_type: &SampleType) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.sample_type() == *sample_type)
    }

    /// The kind as `--kind` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::OffCpu => "off-cpu",
            Self::Wall => "wall",
        }
    }
}

impl FromStr for TimeKind {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let is_meant = |kind: &Self| kind.name().eq_ignore_ascii_case(word.trim());
        Self::ALL.into_iter().find(is_meant).ok_or("choose cpu, off-cpu or wall")
    }
}

impl Profile {
    /// Whether it has all that a report of this kind needs, if only as empty series.
    pub fn has_kind(&self, kind: TimeKind) -> bool {
        let has = |sample_type: &SampleType| self.series_of(sample_type).is_some();
        has(&kind.sample_type())
            || kind.recorded_types().iter().all(has)
            || self.has_divisible_wall()
    }

    /// In wall time that profilerd exported, the waits are the samples that give a reason.
    fn has_divisible_wall(&self) -> bool {
        self.losses.is_some() && self.series_of(&SampleType::WALL).is_some()
    }

    /// A profile with one series, of this kind. It is empty if the profile has no such time.
    pub fn into_kind(self, kind: TimeKind) -> Profile {
        let sample_type = kind.sample_type();
        if self.series_of(&sample_type).is_some() {
            return self.into_type(&sample_type);
        }
        if self.has_divisible_wall() {
            let wants_waits = kind == TimeKind::OffCpu;
            let part =
                self.with_labels(|set| self.label(set, label::WAIT).is_some() == wants_waits);
            return part.summed(sample_type.into(), |it| *it.sample_type() == SampleType::WALL);
        }
        let parts = kind.recorded_types();
        self.summed(sample_type.into(), |series| parts.contains(series.sample_type()))
    }

    /// A profile with one series, of this type, which may be empty. A level becomes its mean.
    pub fn into_type(self, sample_type: &SampleType) -> Profile {
        let is_wanted = |series: &Series| series.sample_type() == sample_type;
        let measure = match self.series_of(sample_type) {
            Some(series) => series.measure.clone(),
            None => Measure::from(sample_type.clone()),
        };
        let is_alone = self.all_series().len() == 1 && is_wanted(self.series());
        let mut narrowed = if is_alone { self } else { self.summed(measure, is_wanted) };
        narrowed.series_mut().average();
        narrowed
    }
}
