//! What a series of samples measures, and how it adds up.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The serialized names of these fields and variants are part of the store and fleet formats.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SampleType {
    /// The name as pprof has it: `cpu`, `inuse_space`, `cycles`.
    pub name: Cow<'static, str>,
    pub unit: Unit,
    pub aggregation: Aggregation,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Unit {
    Nanoseconds,
    Bytes,
    /// A count of whatever the type's name says.
    Count,
    Other(String),
}

/// What the values of two stretches of time come to together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Aggregation {
    /// Their sum, as for CPU time.
    Sum,
    /// Their mean, as for resident bytes. See [`crate::Measure::readings`].
    Level,
    /// The larger of them. So do the values of two label sets.
    #[serde(rename = "max")]
    Peak,
}

impl Aggregation {
    pub fn combine(self, sum: &mut u64, more: u64) {
        *sum = if self == Self::Peak { more.max(*sum) } else { sum.saturating_add(more) };
    }
}

impl SampleType {
    pub const CPU: Self = Self::sum("cpu", Unit::Nanoseconds);
    /// Time blocked or ready to run, by the label [`crate::label::WAIT`].
    pub const OFF_CPU: Self = Self::sum("off_cpu", Unit::Nanoseconds);
    /// [`Self::CPU`] and [`Self::OFF_CPU`] together. It is made for reports, and never recorded.
    pub const WALL: Self = Self::sum("wall", Unit::Nanoseconds);
    /// Totals by the label [`crate::label::ACCOUNT`]. Different accounts must not be added up.
    pub const SCHEDULER: Self = Self::sum("scheduler", Unit::Nanoseconds);
    /// Bytes asked of an allocator, estimated from samples.
    pub const ALLOCATED: Self = Self::sum("allocated", Unit::Bytes);
    /// Those of them that were still held long after, in the window in which that was seen.
    pub const RETAINED: Self = Self::sum("retained", Unit::Bytes);
    /// What `--memory` records.
    pub const OF_HEAP: [Self; 2] = [Self::ALLOCATED, Self::RETAINED];
    /// What each process has in memory and in swap. [`crate::resident`] describes these four.
    pub const RESIDENT: Self = Self::bytes("resident", Aggregation::Level);
    pub const RESIDENT_PEAK: Self = Self::bytes("resident_peak", Aggregation::Peak);
    pub const RESIDENT_GAINED: Self = Self::bytes("resident_gained", Aggregation::Sum);
    pub const RESIDENT_LOST: Self = Self::bytes("resident_lost", Aggregation::Sum);
    /// Samples of unknown length, as in a folded file.
    pub const SAMPLES: Self = Self::sum("samples", Unit::Count);

    pub const fn sum(name: &'static str, unit: Unit) -> Self {
        Self { name: Cow::Borrowed(name), unit, aggregation: Aggregation::Sum }
    }

    const fn bytes(name: &'static str, aggregation: Aggregation) -> Self {
        Self { name: Cow::Borrowed(name), unit: Unit::Bytes, aggregation }
    }

    /// Whether it comes from readings of resident memory, which stand beside the samples of every window.
    pub fn is_resident(&self) -> bool {
        [Self::RESIDENT, Self::RESIDENT_PEAK, Self::RESIDENT_GAINED, Self::RESIDENT_LOST]
            .contains(self)
    }

    /// Whether it is one of our types of memory. They have no events.
    pub fn is_memory(&self) -> bool {
        self.is_resident() || self.is_of_heap()
    }

    pub fn is_of_heap(&self) -> bool {
        Self::OF_HEAP.contains(self)
    }

    /// Its name in pprof, and in the servers that read that, where it is not ours.
    pub fn pprof_name(&self) -> Option<&'static str> {
        match self {
            _ if *self == Self::ALLOCATED => Some("alloc_space"),
            _ if *self == Self::RETAINED => Some("inuse_space"),
            _ => None,
        }
    }

    /// Another tool's event that is counted, such as `cycles` or `Ir`.
    pub fn event(name: &str) -> Self {
        Self { name: name.to_owned().into(), unit: Unit::Count, aggregation: Aggregation::Sum }
    }

    /// The word after a number of this type: `nanoseconds`, `bytes`, `samples`, `cycles`.
    pub fn unit_word(&self) -> &str {
        if self.unit == Unit::Count { &self.name } else { self.unit.name() }
    }

    /// Whether the values of both mean the same, so that a diff may subtract them. The same unit is
    /// not enough: time spent blocked is not CPU time.
    pub fn is_comparable_with(&self, other: &Self) -> bool {
        let counts_samples = |it: &Self| it.unit_word() == Self::SAMPLES.unit_word();
        let is_any_samples = |it: &Self| *it == Self::SAMPLES;
        self == other
            || self.is_cpu_time() && other.is_cpu_time()
            || is_any_samples(self) && counts_samples(other)
            || is_any_samples(other) && counts_samples(self)
    }

    /// Whether it is CPU time, under our name for it or another tool's.
    pub fn is_cpu_time(&self) -> bool {
        let names = ["cpu", "cpu-time", "cpu_time", "cpu-clock", "task-clock"];
        self.unit == Unit::Nanoseconds && names.contains(&&*self.name)
    }
}

impl fmt::Display for SampleType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.name, self.unit.name())
    }
}

impl Unit {
    pub fn name(&self) -> &str {
        match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Bytes => "bytes",
            Self::Count => "count",
            Self::Other(name) => name,
        }
    }
}

impl From<String> for Unit {
    fn from(name: String) -> Self {
        let known = [Self::Nanoseconds, Self::Bytes, Self::Count];
        known.into_iter().find(|unit| unit.name() == name).unwrap_or(Self::Other(name))
    }
}

impl From<Unit> for String {
    fn from(unit: Unit) -> Self {
        unit.name().to_owned()
    }
}
