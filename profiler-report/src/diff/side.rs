//! The two sides of a diff, and the terms on which their costs compare.

use profiler_model::{Extent, Profile, TimeKind, Unit};

use crate::{Error, amount};

/// Blocks of one recording tell its noise only when there are this many.
const FEWEST_BLOCKS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct Side {
    /// What the user called it.
    pub name: String,
    /// The replicates.
    pub profiles: Vec<Profile>,
    /// Whether they are consecutive stretches of one recording, not separate runs.
    pub are_blocks: bool,
}

/// What a cost is the cost of.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Basis {
    Run,
    Second,
    /// With how many operations a run of each side did; a recording in blocks is one run.
    Operation([f64; 2]),
    /// A hundredth of the side's total.
    Share,
}

impl Basis {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Second => "second",
            Self::Operation(_) => "operation",
            Self::Share => "share",
        }
    }
}

impl Side {
    fn runs(&self) -> usize {
        if self.are_blocks { 1 } else { self.profiles.len() }
    }

    fn seconds(&self) -> f64 {
        self.profiles.iter().map(|profile| profile.meta.duration.as_secs_f64()).sum()
    }

    pub(super) fn is(&self, extent: Extent) -> bool {
        self.profiles.iter().any(|profile| profile.meta.extent == extent)
    }

    fn is_timed(&self) -> bool {
        self.profiles.iter().all(|profile| !profile.meta.duration.is_zero())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Terms {
    pub(crate) names: [String; 2],
    pub(crate) unit: Unit,
    pub(crate) kind: TimeKind,
    pub(crate) basis: Basis,
    pub(crate) runs: [usize; 2],
    /// Whether a side's blocks serve as its replicates. Otherwise they are summed.
    pub(crate) uses_blocks: bool,
    pub(crate) exact: bool,
    pub(crate) caveats: Vec<String>,
}

impl Terms {
    pub(super) fn agree(sides: &[Side; 2], basis: Option<Basis>) -> Result<Self, Error> {
        if let Some(empty) =
            sides.iter().find(|side| side.profiles.iter().all(|one| one.total().value == 0))
        {
            return Err(Error::EmptySide(empty.name.clone()));
        }
        let any = |extent| sides.iter().any(|side| side.is(extent));
        let chosen = basis.is_some();
        let basis = basis.unwrap_or(if any(Extent::Interval) { Basis::Second } else { Basis::Run });
        let unit = match basis {
            Basis::Share => Unit::Other(amount::PERCENT.to_owned()),
            _ => common_unit(sides)?,
        };
        if let Some(untimed) = sides.iter().find(|side| basis == Basis::Second && !side.is_timed())
        {
            return Err(Error::NoDuration(untimed.name.clone()));
        }
        let runs = sides.each_ref().map(Side::runs);
        // The stretches of a command are its phases, and runs tell more about noise than blocks.
        let uses_blocks = basis != Basis::Run
            && !any(Extent::Runs)
            && runs == [1, 1]
            && sides.iter().all(|side| {
                side.are_blocks && side.profiles.len() >= FEWEST_BLOCKS && side.is_timed()
            });
        Ok(Self {
            names: sides.each_ref().map(|side| side.name.clone()),
            exact: sides.iter().flat_map(|side| &side.profiles).all(|one| one.meta.exact),
            caveats: kind_caveat(sides)
                .into_iter()
                .chain(basis_caveat(sides, basis).filter(|_| !chosen))
                .collect(),
            unit,
            kind: sides[1].profiles.first().map(|one| one.meta.kind).unwrap_or_default(),
            basis,
            runs,
            uses_blocks,
        })
    }

    /// By replicate of side `at`, how much of the basis it covers.
    pub(super) fn exposures(&self, at: usize, side: &Side) -> Vec<f64> {
        let seconds = side.seconds();
        let exposure = |profile: &Profile| {
            let length = profile.meta.duration.as_secs_f64();
            let runs = match side.are_blocks {
                true if seconds > 0.0 => length / seconds,
                true => 1.0 / side.profiles.len() as f64,
                false => 1.0,
            };
            match self.basis {
                Basis::Run => runs,
                Basis::Second => length,
                Basis::Operation(counts) => runs * counts[at],
                Basis::Share => profile.total().value as f64 * profile.meta.resolution() / 100.0,
            }
        };
        side.profiles.iter().map(exposure).collect()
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

fn common_unit(sides: &[Side; 2]) -> Result<Unit, Error> {
    let mut units = sides.iter().flat_map(|side| {
        let sampled = side.profiles.iter().filter(|one| one.total().value > 0);
        sampled.map(|one| (&side.name, &one.meta.unit))
    });
    let Some((first, unit)) = units.next() else { return Ok(Unit::default()) };
    match units.find(|&(_, other)| other != unit) {
        Some((second, other)) => Err(Error::MismatchedUnits(
            first.clone(),
            unit.name().into(),
            second.clone(),
            other.name().into(),
        )),
        None => Ok(unit.clone()),
    }
}

fn kind_caveat(sides: &[Side; 2]) -> Option<String> {
    let [before, after] =
        sides.each_ref().map(|side| Some(side.profiles.first()?.meta.kind.name()));
    let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
    Some(format!(
        "The sides measure different things: {before} time before, and {after} time after. See --kind."
    ))
}

/// Says so where the basis had to be guessed and the guess matters.
fn basis_caveat(sides: &[Side; 2], basis: Basis) -> Option<String> {
    if basis == Basis::Second && sides.iter().any(|side| side.is(Extent::Runs)) {
        return Some(
            "One side is a command and the other is not, so both are costs a second.".to_owned(),
        );
    }
    let [a, b] = sides.each_ref().map(|side| side.seconds() / side.runs() as f64);
    let guessed = sides.iter().all(|side| side.is(Extent::Unknown) && side.is_timed());
    (guessed && a.max(b) > 1.25 * a.min(b)).then(|| {
        format!("The files span {a:.1} s and {b:.1} s. If they are not whole runs of a command, use --per second.")
    })
}
