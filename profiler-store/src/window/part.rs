//! The kinds of parts that a window can have, and what roll-up and the sweep do with each.
//!
//! A later release may add columns and marks under any name, and this one rolls them up. It may
//! also add kinds, if they refer to no dictionary row that the window's samples do not use, and can
//! do without roll-up by this release.

use std::fmt;

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};

use crate::samples::Combine;

/// A series is known by its index in the window's header.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    /// `header`: the series, the losses and what was watched.
    Header,
    /// `samples/N`
    Samples(usize),
    /// `totals/N`: above tier 0, the samples summed by label set.
    Totals(usize),
    /// `events/N`: only in tier 0.
    Events(usize),
    /// `sum/N/NAME` and `max/N/NAME`: a further value for samples, such as the longest wait. It is
    /// a blob of samples, whose counts say how many samples the values are of.
    Column { series: usize, combine: Combine, name: String },
    /// `marks/NAME`: records that each stand alone, one after the other, such as restarts.
    Marks(String),
    /// `quality`, in format 1: the quality counts and what was watched.
    QualityCounts,
    /// `cpu`, in format 1: CPU samples, waits and scheduler totals, told apart by their labels.
    MixedSamples,
    /// `cpu-totals`, in format 1: above tier 0, those samples summed by label set.
    MixedTotals,
    /// A kind of a later release. It is never decoded.
    Unknown(String),
}

/// What a summary makes of a part of its children.
pub(crate) enum RollUp<'a> {
    /// The summary gets its own from the children's headers and series.
    Rebuild,
    Column {
        series: usize,
        combine: Combine,
        name: &'a str,
    },
    /// The summary has the bytes of all children, in order.
    Concatenate,
    /// The part stays with its window, and goes with it.
    Leave,
}

impl Part {
    /// How many waits each sample of a series stands for, and the longest of them.
    pub(crate) fn wait_counts(series: usize) -> Self {
        Self::Column { series, combine: Combine::Max, name: "wait".to_owned() }
    }

    pub(crate) fn roll_up(&self) -> RollUp<'_> {
        match self {
            Self::Header | Self::Samples(_) | Self::Totals(_) => RollUp::Rebuild,
            Self::QualityCounts | Self::MixedSamples | Self::MixedTotals => RollUp::Rebuild,
            &Self::Column { series, combine, ref name } => RollUp::Column { series, combine, name },
            Self::Marks(_) => RollUp::Concatenate,
            Self::Events(_) | Self::Unknown(_) => RollUp::Leave,
        }
    }

    /// Whether it is a blob of samples whose stacks and label sets a sweep must mark. Totals and
    /// events use only those of their samples.
    pub(crate) fn keeps_dictionary_rows(&self) -> bool {
        match self {
            Self::Samples(_) | Self::Column { .. } | Self::MixedSamples => true,
            Self::Totals(_) | Self::Events(_) | Self::MixedTotals => false,
            Self::Header | Self::QualityCounts | Self::Marks(_) | Self::Unknown(_) => false,
        }
    }

    fn parse(kind: &str) -> Option<Self> {
        let column = |rest: &str, combine| {
            let (series, name) = rest.split_once('/')?;
            Some(Self::Column { series: series.parse().ok()?, combine, name: name.to_owned() })
        };
        match kind.split_once('/').unwrap_or((kind, "")) {
            ("header", "") => Some(Self::Header),
            ("samples", series) => series.parse().ok().map(Self::Samples),
            ("totals", series) => series.parse().ok().map(Self::Totals),
            ("events", series) => series.parse().ok().map(Self::Events),
            ("sum", rest) => column(rest, Combine::Add),
            ("max", rest) => column(rest, Combine::Max),
            ("marks", name) => Some(Self::Marks(name.to_owned())),
            ("quality", "") => Some(Self::QualityCounts),
            ("cpu", "") => Some(Self::MixedSamples),
            ("cpu-totals", "") => Some(Self::MixedTotals),
            _ => None,
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Header => write!(f, "header"),
            Self::Samples(series) => write!(f, "samples/{series}"),
            Self::Totals(series) => write!(f, "totals/{series}"),
            Self::Events(series) => write!(f, "events/{series}"),
            Self::Column { series, combine: Combine::Add, name } => {
                write!(f, "sum/{series}/{name}")
            }
            Self::Column { series, combine: Combine::Max, name } => {
                write!(f, "max/{series}/{name}")
            }
            Self::Marks(name) => write!(f, "marks/{name}"),
            Self::QualityCounts => write!(f, "quality"),
            Self::MixedSamples => write!(f, "cpu"),
            Self::MixedTotals => write!(f, "cpu-totals"),
            Self::Unknown(kind) => write!(f, "{kind}"),
        }
    }
}

impl FromSql for Part {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let kind = value.as_str()?;
        Ok(Self::parse(kind).unwrap_or_else(|| Self::Unknown(kind.to_owned())))
    }
}
