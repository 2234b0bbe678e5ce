//! Decides how the costs of two sides compare, or why they do not.

use profiler_model::{Aggregation, Extent, Profile, SampleType};

use super::{Basis, Caveat, Side};
use crate::{Error, amount};

#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) names: [String; 2],
    /// The type of the costs that are shown, which under [`Basis::Share`] are percentages.
    pub(crate) sample_type: SampleType,
    /// What both sides measure; none if they differ.
    pub(crate) measured: Option<SampleType>,
    pub(crate) basis: Basis,
    pub(crate) runs: [usize; 2],
    pub(crate) seconds: [f64; 2],
    /// Whether a side's blocks serve as its replicates. Otherwise they are summed.
    pub(crate) uses_blocks: bool,
    pub(crate) exact: bool,
    pub(crate) caveats: Vec<Caveat>,
}

impl Setup {
    pub(super) fn of(sides: [&Side; 2], basis: Option<Basis>) -> Result<Self, Error> {
        let (before, after) = (first_type(sides[0])?, first_type(sides[1])?);
        let any = |extent| sides.iter().any(|side| side.is(extent));
        let is_a_rate = any(Extent::Interval) && after.aggregation == Aggregation::Sum;
        let chosen = basis.is_some();
        let basis = basis.unwrap_or(if is_a_rate { Basis::Second } else { Basis::Run });
        let sample_type = if basis == Basis::Share {
            amount::percent()
        } else {
            check_types(sides, before)?;
            after.clone()
        };
        let measured = before.is_comparable_with(after).then(|| after.clone());
        let mut caveats = Vec::new();
        if measured.is_none() {
            caveats.push(Caveat::DifferentTypes { before: before.clone(), after: after.clone() });
        }
        if !chosen {
            caveats.extend(basis_caveat(sides, basis));
        }
        if let Some(untimed) = sides.iter().find(|side| basis == Basis::Second && !side.is_timed())
        {
            return Err(Error::NoDuration(untimed.name.clone()));
        }
        let runs = sides.map(Side::runs);
        // The stretches of a command are its phases, and runs tell more about noise than blocks.
        let uses_blocks = basis != Basis::Run
            && !any(Extent::Runs)
            && runs == [1, 1]
            // It is written when it is judged, which is mostly at the end.
            && *after != SampleType::RETAINED
            && sides.into_iter().all(Side::is_timed);
        Ok(Self {
            names: sides.map(|side| side.name.clone()),
            exact: sides.iter().flat_map(|side| &side.profiles).all(|one| one.measure().exact),
            caveats,
            sample_type,
            measured,
            seconds: sides.map(Side::seconds),
            basis,
            runs,
            uses_blocks,
        })
    }

    /// By replicate of side `at`, and then by neighbour, how much of the basis it covers.
    pub(super) fn exposures(&self, at: usize, side: &Side) -> Vec<f64> {
        let seconds = side.seconds();
        let exposure = |profile: &Profile| {
            let length = profile.meta.duration.as_secs_f64();
            let runs = match side.are_blocks {
                // A level is no part of a sum, however short its block.
                true if profile.measure().sample_type.aggregation == Aggregation::Level => 1.0,
                true if seconds > 0.0 => length / seconds,
                true => 1.0 / side.profiles.len() as f64,
                false => 1.0,
            };
            match self.basis {
                Basis::Run => runs,
                Basis::Second => length,
                Basis::Operation(counts) => runs * counts[at],
                Basis::Share => profile.total().value as f64 * profile.measure().scale() / 100.0,
            }
        };
        side.profiles.iter().chain(&side.neighbours).map(exposure).collect()
    }

    /// Whether the verdicts know nothing of how one run differs from the next.
    pub(crate) fn within_one_run(&self) -> bool {
        !self.exact && self.runs == [1, 1]
    }

    /// ` a run`, to follow a cost.
    pub(crate) fn per(&self) -> &'static str {
        match self.basis {
            Basis::Run if self.runs == [1, 1] => "",
            Basis::Run => " a run",
            Basis::Second => " a second",
            Basis::Operation(_) => " an operation",
            Basis::Share => "",
        }
    }
}

fn first_type(side: &Side) -> Result<&SampleType, Error> {
    side.sample_types().next().ok_or_else(|| Error::EmptySide(side.name.clone()))
}

/// `first` is the first type of the first side.
fn check_types(sides: [&Side; 2], first: &SampleType) -> Result<(), Error> {
    for side in sides {
        if let Some(other) = side.sample_types().find(|other| !other.is_comparable_with(first)) {
            return Err(Error::DifferentTypes {
                sides: [sides[0].name.clone(), side.name.clone()],
                types: Box::new([first.clone(), other.clone()]),
            });
        }
    }
    Ok(())
}

/// Says so where the basis had to be guessed and the guess matters.
fn basis_caveat(sides: [&Side; 2], basis: Basis) -> Option<Caveat> {
    if basis == Basis::Second && sides.iter().any(|side| side.is(Extent::Runs)) {
        return Some(Caveat::CommandAndInterval);
    }
    let [before, after] = sides.map(|side| side.seconds() / side.runs() as f64);
    let guessed = sides.iter().all(|side| side.is(Extent::Unknown) && side.is_timed());
    let differ = before.max(after) > 1.25 * before.min(after);
    (guessed && differ).then_some(Caveat::DifferentLengths { before, after })
}
