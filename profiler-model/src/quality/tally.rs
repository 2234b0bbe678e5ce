//! Counts the quality of a tree of stacks in one pass from its root.
//!
//! Millions of stacks differ in only a few ways that matter here. So each node gets the number of
//! a short summary of its path, and the summaries are added up at the end.

use foldhash::HashMap;

use super::counts::{BinaryCounts, Quality};
use crate::function::{FunctionKind, Step};
use crate::losses::{Losses, add_count};
use crate::reasons::{Cut, Guess, Unnamed};
use crate::table::Table;

/// What matters of a frame for the quality of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrameFacts {
    /// Any number that tells its binary from the others.
    pub module: u32,
    pub kind: FunctionKind,
    pub step: Step,
    pub is_inlined: bool,
}

/// The way from the root to a node. The default is that of the root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(u32);

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Summary {
    cut: Option<Cut>,
    /// The module of the first frame of code.
    outermost: Option<u32>,
    guess: Option<Guess>,
    /// The module of the last frame of code, and why that frame has no name.
    running_unnamed: Option<(u32, Unnamed)>,
    /// Sorted by module.
    modules: Vec<(u32, Met)>,
}

/// What a path has met in one module.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Met {
    bridge: bool,
    guess: bool,
    unnamed: bool,
}

pub struct Tally {
    /// By frame, the number of its facts.
    classes: Vec<u32>,
    facts: Table<FrameFacts>,
    /// By the number of some facts, how many frames had them.
    frames: Vec<u64>,
    summaries: Table<Summary>,
    /// By path, the samples that end with it, and the last step that was taken from it.
    ends: Vec<(u64, Option<(u32, Path)>)>,
    steps: HashMap<(Path, u32), Path>,
}

impl Tally {
    pub fn new(frames: impl Iterator<Item = FrameFacts>) -> Self {
        let (mut facts, mut summaries) = (Table::default(), Table::default());
        let classes = frames.map(|frame| facts.intern(&frame, Clone::clone)).collect();
        summaries.intern(&Summary::default(), Clone::clone);
        let frames = vec![0; facts.values().len()];
        Self { classes, facts, frames, summaries, ends: vec![(0, None)], steps: HashMap::default() }
    }

    /// Goes on to a callee, through which this many samples pass. `frame` is its place among those
    /// given to [`Self::new`].
    pub fn step(&mut self, path: Path, frame: usize, samples: u64) -> Path {
        let class = self.classes[frame];
        self.frames[class as usize] = self.frames[class as usize].saturating_add(samples);
        if let Some((last, next)) = self.ends[path.0 as usize].1
            && last == class
        {
            return next;
        }
        let next = *self.steps.entry((path, class)).or_insert_with(|| {
            let mut summary = self.summaries.values()[path.0 as usize].clone();
            summary.push(self.facts.values()[class as usize]);
            Path(self.summaries.intern(&summary, Clone::clone))
        });
        self.ends.resize(self.summaries.values().len(), (0, None));
        self.ends[path.0 as usize].1 = Some((class, next));
        next
    }

    /// Counts the samples whose stack ends here.
    pub fn end(&mut self, path: Path, samples: u64) {
        let (sum, _) = &mut self.ends[path.0 as usize];
        *sum = sum.saturating_add(samples);
    }

    /// A module whose name is empty gets no row of its own.
    pub fn finish<'a>(self, losses: Losses, module_name: impl Fn(u32) -> &'a str) -> Quality {
        let mut quality = Quality { losses, ..Quality::default() };
        for (facts, &frames) in self.facts.values().iter().zip(&self.frames) {
            if let FunctionKind::Unnamed(reason) = facts.kind {
                add_count(&mut quality.unnamed, reason, frames);
            }
            if facts.is_code() && !facts.is_inlined {
                quality.frames = quality.frames.saturating_add(frames);
            }
        }
        let mut binaries = HashMap::default();
        for (summary, &(samples, _)) in self.summaries.values().iter().zip(&self.ends) {
            if samples > 0 {
                summary.count(samples, &mut quality, &mut binaries);
            }
        }
        for (module, counts) in binaries {
            let name = module_name(module);
            if !name.is_empty() {
                *quality.binaries.entry(name.to_owned()).or_default() += counts;
            }
        }
        quality
    }
}

impl FrameFacts {
    fn is_code(&self) -> bool {
        matches!(self.kind, FunctionKind::Named | FunctionKind::Unnamed(_))
    }
}

impl Summary {
    fn push(&mut self, FrameFacts { module, kind, step, .. }: FrameFacts) {
        self.running_unnamed = match kind {
            FunctionKind::Marker => return,
            FunctionKind::Truncated(reason) => {
                self.cut = Some(reason);
                return;
            }
            FunctionKind::Named => None,
            FunctionKind::Unnamed(reason) => Some((module, reason)),
        };
        self.outermost.get_or_insert(module);
        let at = self.modules.partition_point(|&(other, _)| other < module);
        if self.modules.get(at).is_none_or(|&(other, _)| other != module) {
            self.modules.insert(at, (module, Met::default()));
        }
        let (_, met) = &mut self.modules[at];
        met.unnamed |= self.running_unnamed.is_some();
        match step {
            Step::Direct => {}
            Step::Bridged => met.bridge = true,
            Step::Guessed(guess) => {
                met.guess = true;
                self.guess = Some(guess);
            }
        }
    }

    fn count(
        &self,
        samples: u64,
        quality: &mut Quality,
        binaries: &mut HashMap<u32, BinaryCounts>,
    ) {
        quality.samples = quality.samples.saturating_add(samples);
        if let Some(reason) = self.cut {
            add_count(&mut quality.cut, reason, samples);
        } else if let Some(guess) = self.guess {
            quality.guessed = quality.guessed.saturating_add(samples);
            add_count(&mut quality.guesses, guess, samples);
        }
        if let Some((_, reason)) = self.running_unnamed {
            add_count(&mut quality.unnamed_samples, reason, samples);
        }
        let samples_if = |holds: bool| if holds { samples } else { 0 };
        for &(module, met) in &self.modules {
            *binaries.entry(module).or_default() += BinaryCounts {
                samples,
                whole: samples_if(self.cut.is_none() && self.guess.is_none()),
                bridged: samples_if(met.bridge),
                cut: samples_if(self.cut.is_some() && self.outermost == Some(module)),
                guessed: samples_if(met.guess),
                unnamed: samples_if(met.unnamed),
                running_unnamed: samples_if(self.running_unnamed.is_some_and(|it| it.0 == module)),
            };
        }
    }
}
