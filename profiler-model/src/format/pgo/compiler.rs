//! Which compiler a profile is for, and what it can use of one. A compiler that can use little or
//! nothing does not say so, so it is said here.

use std::collections::BTreeSet;
use std::fmt;
use std::io::{self, Write};

use super::{go, llvm};
use crate::{Cost, Profile, SampleType, Unit};

/// With fewer samples, chance decides what is hot.
const FEW_SAMPLES: u64 = 1000;
const MOST_NAMED_PROGRAMS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    /// `go build -pgo`
    Go,
    /// `clang -fprofile-sample-use`
    Clang,
}

/// Why a compiler could use nothing of a profile.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("a compiler needs a profile of CPU time, and this one is of {0}; leave out --kind")]
    NotCpuWork(SampleType),
    #[error(
        "no sample is in Go code whose functions have start lines; record a program that Go 1.20 or later has built, with this release of profilerd"
    )]
    NoGo,
    #[error(
        "no sample is in code from clang whose functions have start lines; build with `clang -gline-tables-only -fdebug-info-for-profiling`, keep that debug information, and record again"
    )]
    NoClang,
}

/// What limits the use of a profile.
#[derive(Debug, PartialEq)]
pub enum Caveat {
    /// The share of the cost that the compiler can use.
    Part(Compiler, f64),
    /// By their file names.
    Programs(Vec<String>),
    FewSamples(u64),
    NoDiscriminators,
}

impl Compiler {
    /// Looks at the series that is shown, as [`Self::write`] does.
    pub fn check(self, profile: &Profile) -> Result<Vec<Caveat>, Unfit> {
        let sample_type = profile.series().sample_type();
        if !sample_type.is_cpu_time() && sample_type.unit != Unit::Count {
            return Err(Unfit::NotCpuWork(sample_type.clone()));
        }
        let (leaves, unfit) = match self {
            Self::Go => (go::leaves(profile), Unfit::NoGo),
            Self::Clang => (llvm::leaves(profile), Unfit::NoClang),
        };
        let (mut used, mut modules) = (Cost::default(), BTreeSet::new());
        for sample in profile.samples() {
            if let Some(leaf) = leaves[sample.stack.index()] {
                used += sample.cost;
                modules.insert(profile.function(leaf).module);
            }
        }
        if used.value == 0 {
            return Err(unfit);
        }
        let mut caveats = Vec::new();
        let share = used.value as f64 / profile.total().value as f64;
        if share < 0.99 {
            caveats.push(Caveat::Part(self, share));
        }
        modules.retain(|&module| profile.module(module).is_main);
        let programs = BTreeSet::from_iter(modules.iter().map(|&it| profile.module_name(it)));
        if programs.len() > 1 {
            caveats.push(Caveat::Programs(programs.into_iter().map(str::to_owned).collect()));
        }
        if used.count < FEW_SAMPLES {
            caveats.push(Caveat::FewSamples(used.count));
        }
        if self == Self::Clang && profile.frame_ids().all(|id| profile.frame(id).discriminator == 0)
        {
            caveats.push(Caveat::NoDiscriminators);
        }
        Ok(caveats)
    }

    /// Of a profile that fails [`Self::check`], the file is of no use.
    pub fn write(self, profile: &Profile, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Go => go::write(profile, out),
            Self::Clang => llvm::write(profile, out),
        }
    }
}

impl fmt::Display for Caveat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Part(compiler, share) => {
                let (name, code) = match compiler {
                    Compiler::Go => ("Go", "under no Go code"),
                    Compiler::Clang => ("clang", "in no code from clang"),
                };
                let percent = 100.0 * share;
                write!(f, "The profile for {name} holds {percent:.1}% of the cost. ")?;
                write!(f, "The rest is {code} that has start lines.")
            }
            Self::Programs(names) => {
                let (count, named) = (names.len(), names.len().min(MOST_NAMED_PROGRAMS));
                let more = if named < count { ", ..." } else { "" };
                write!(
                    f,
                    "The profile mixes {count} programs ({}{more}), ",
                    names[..named].join(", ")
                )?;
                write!(f, "and a compiler takes their functions of one name for one. ")?;
                write!(f, "Export one program: SOURCE@comm=NAME.")
            }
            Self::FewSamples(count) => write!(
                f,
                "With only {count} of the {FEW_SAMPLES} or more samples that a compiler needs, chance decides what is hot. Record for longer, or with a higher -F."
            ),
            Self::NoDiscriminators => write!(
                f,
                "No sample tells the branches of a line apart. Build with -fdebug-info-for-profiling, and record again."
            ),
        }
    }
}
