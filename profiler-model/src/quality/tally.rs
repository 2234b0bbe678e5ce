//! Counts the quality of a tree of stacks in one pass from its root.
//!
//! Millions of stacks differ in only a few ways that matter here. So each node gets the number of
//! a short summary of its path, and the summaries are added up at the end.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::counts::{BinaryCounts, Quality};
use crate::function::{FunctionKind, Step};
use crate::losses::{Losses, add_count, most_frequent};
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

    /// Goes on to a callee, through which this many samples pass. `frame` is its index among those
    /// given to [`Self::new`].
    #[inline]
    pub fn step(&mut self, path: Path, frame: usize, samples: u64) -> Path {
        let class = self.classes[frame];
        self.frames[class as usize] = self.frames[class as usize].saturating_add(samples);
        if let Some((last, next)) = self.ends[path.0 as usize].1
            && last == class
        {
            return next;
        }
        self.step_anew(path, class)
    }

    fn step_anew(&mut self, path: Path, class: u32) -> Path {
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
    #[inline]
    pub fn end(&mut self, path: Path, samples: u64) {
        let (sum, _) = &mut self.ends[path.0 as usize];
        *sum = sum.saturating_add(samples);
    }

    /// A module whose name is empty gets no row of its own.
    pub fn finish<'a>(self, losses: Losses, module_name: impl Fn(u32) -> &'a str) -> Quality {
        let mut quality = Quality { losses, ..Quality::default() };
        let mut binaries = HashMap::<&str, Binary>::default();
        for (facts, &frames) in self.facts.values().iter().zip(&self.frames) {
            let binary = binaries.entry(module_name(facts.module)).or_default();
            if let FunctionKind::Unnamed(reason) = facts.kind {
                add_count(&mut quality.unnamed, reason, frames);
                add_count(&mut binary.unnamed, reason, frames);
            }
            if let Step::Guessed(guess) = facts.step {
                add_count(&mut binary.guesses, guess, frames);
            }
            if facts.is_code() && !facts.is_inlined {
                quality.frames = quality.frames.saturating_add(frames);
            }
        }
        for (summary, &(samples, _)) in self.summaries.values().iter().zip(&self.ends) {
            if samples > 0 {
                summary.count(samples, &mut quality);
                for &(module, met) in &summary.modules {
                    let binary = binaries.entry(module_name(module)).or_default();
                    binary.count(samples, summary, module, met);
                }
            }
        }
        let rows =
            binaries.into_iter().filter(|(name, it)| !name.is_empty() && it.counts.samples > 0);
        quality.binaries = rows.map(|(name, binary)| (name.to_owned(), binary.finish())).collect();
        quality
    }
}

/// The counts of one binary, with how often each reason occurs in it.
#[derive(Default)]
struct Binary {
    counts: BinaryCounts,
    cut: BTreeMap<Cut, u64>,
    guesses: BTreeMap<Guess, u64>,
    unnamed: BTreeMap<Unnamed, u64>,
    running_unnamed: BTreeMap<Unnamed, u64>,
}

impl Binary {
    fn count(&mut self, samples: u64, path: &Summary, module: u32, met: Met) {
        let cut = path.cut.filter(|_| path.outermost == Some(module));
        if let Some(reason) = cut {
            add_count(&mut self.cut, reason, samples);
        }
        let running_unnamed = path.running_unnamed.filter(|&(running, _)| running == module);
        if let Some((_, reason)) = running_unnamed {
            add_count(&mut self.running_unnamed, reason, samples);
        }
        let samples_if = |holds: bool| if holds { samples } else { 0 };
        self.counts += BinaryCounts {
            samples,
            whole: samples_if(path.cut.is_none() && path.guess.is_none()),
            bridged: samples_if(met.bridge),
            cut: samples_if(cut.is_some()),
            guessed: samples_if(met.guess),
            unnamed: samples_if(met.unnamed),
            running_unnamed: samples_if(running_unnamed.is_some()),
            ..BinaryCounts::default()
        };
    }

    fn finish(self) -> BinaryCounts {
        BinaryCounts {
            why_cut: most_frequent(&self.cut),
            why_guessed: most_frequent(&self.guesses),
            why_unnamed: most_frequent(&self.running_unnamed).or(most_frequent(&self.unnamed)),
            ..self.counts
        }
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

    fn count(&self, samples: u64, quality: &mut Quality) {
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
    }
}
