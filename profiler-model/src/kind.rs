//! Which time a profile is about. Waits and scheduler totals are samples too, told apart by label.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Cost, LabelSetId, Profile, label};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TimeKind {
    #[default]
    Cpu,
    /// Blocked, or waiting for a CPU.
    OffCpu,
    /// Both.
    Wall,
    /// Both, and the scheduler's totals. The sum of these means nothing.
    Everything,
}

impl TimeKind {
    /// Whether it takes in a sample whose labels have the keys that pass `has_label`.
    pub fn includes(self, has_label: impl Fn(&str) -> bool) -> bool {
        match self {
            Self::Everything => true,
            _ if has_label(label::ACCOUNT) => false,
            Self::Wall => true,
            Self::OffCpu => has_label(label::WAIT),
            Self::Cpu => !has_label(label::WAIT),
        }
    }

    /// Waits have no period.
    pub fn has_period(self) -> bool {
        matches!(self, Self::Cpu | Self::Everything)
    }

    /// As `--kind` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::OffCpu => "off-cpu",
            Self::Wall => "wall",
            Self::Everything => "everything",
        }
    }
}

impl FromStr for TimeKind {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let is_meant = |kind: &Self| kind.name().eq_ignore_ascii_case(word.trim());
        [Self::Cpu, Self::OffCpu, Self::Wall]
            .into_iter()
            .find(is_meant)
            .ok_or("choose cpu, off-cpu or wall")
    }
}

impl Profile {
    pub fn of_kind(&self, kind: TimeKind) -> Profile {
        let mut narrowed = self.with_labels(|set| self.is_of_kind(set, kind));
        narrowed.meta.kind = kind;
        narrowed.meta.period = self.meta.period.filter(|_| kind.has_period());
        narrowed
    }

    pub fn total_of(&self, kind: TimeKind) -> Cost {
        let samples = self.samples().filter(|sample| self.is_of_kind(sample.labels, kind));
        samples.map(|sample| sample.cost).sum()
    }

    /// In a profile of CPU time alone, the labels have no such meaning.
    fn is_of_kind(&self, labels: LabelSetId, kind: TimeKind) -> bool {
        kind.includes(|key| self.meta.kind != TimeKind::Cpu && self.label(labels, key).is_some())
    }
}
