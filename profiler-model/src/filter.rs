//! Narrowing a profile by what its stacks hold, and taking frames out of them.

use regex::Regex;

use crate::function::{Function, FunctionKind};
use crate::profile::Profile;
use crate::series::Series;
use crate::table::{FrameId, StackId};

/// As in pprof, a pattern matches a frame by its function, source file or binary.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    /// Keeps only the samples that have a frame for each of these.
    pub focus: Vec<Regex>,
    /// Drops the samples with such a frame.
    pub ignore: Vec<Regex>,
    /// Takes such frames out, which charges their cost to their callers.
    pub hide: Vec<Regex>,
    /// Takes every inlined frame out.
    pub no_inline: bool,
    /// Takes out all code but the functions of language runtimes.
    pub only_language: bool,
}

impl Filter {
    pub fn apply(&self, profile: Profile) -> Profile {
        let has_pattern = [&self.focus, &self.ignore, &self.hide].iter().any(|it| !it.is_empty());
        if !has_pattern && !self.no_inline && !self.only_language {
            return profile;
        }
        profile.retain(self.keeps(&profile), |frame| {
            let inlined = profile.frame(frame).is_inlined;
            let hidden = self.hide.iter().any(|hide| profile.matches(frame, hide));
            let Function { language, kind, .. } = profile.function(frame);
            let is_other_code = !language.is_managed() && kind != FunctionKind::Marker;
            !(hidden || inlined && self.no_inline || is_other_code && self.only_language)
        })
    }

    /// As [`Self::apply`], but the tables may keep what no sample uses any more, which saves
    /// copying them. For a report that looks only at samples.
    pub fn apply_to_samples(&self, mut profile: Profile) -> Profile {
        let takes_frames_out = !self.hide.is_empty() || self.no_inline || self.only_language;
        let keeps_all = self.focus.is_empty() && self.ignore.is_empty();
        if takes_frames_out || keeps_all || !profile.has_only_sums() {
            return self.apply(profile);
        }
        let keeps = self.keeps(&profile);
        profile.series.iter_mut().for_each(|series| series.retain(&keeps));
        profile
    }

    /// Whether a stack of `profile` passes `focus` and `ignore`.
    pub fn keeps(&self, profile: &Profile) -> impl Fn(StackId) -> bool + use<> {
        let reached = |pattern| profile.stacks_holding(|frame| profile.matches(frame, pattern));
        let [focused, ignored] =
            [&self.focus, &self.ignore].map(|it| Vec::from_iter(it.iter().map(reached)));
        move |stack| {
            focused.iter().all(|stacks| stacks[stack.index()])
                && !ignored.iter().any(|stacks| stacks[stack.index()])
        }
    }
}

impl Profile {
    /// Whether the pattern matches a frame's function, source file or binary.
    pub fn matches(&self, id: FrameId, pattern: &Regex) -> bool {
        let function = self.function(id);
        [function.name, function.file, self.module(function.module).path]
            .map(|text| self.string(text))
            .iter()
            .any(|text| !text.is_empty() && pattern.is_match(text))
    }

    /// The frames in the stacks of its samples.
    pub fn frames_in_use(&self) -> Vec<FrameId> {
        let mut stacks = vec![false; self.stack_ids().len()];
        for sample in self.series.iter().flat_map(Series::samples) {
            stacks[sample.stack.index()] = true;
        }
        let mut frames = vec![false; self.frame_ids().len()];
        for stack in self.stack_ids().rev() {
            if let Some((parent, frame)) = self.split_leaf(stack).filter(|_| stacks[stack.index()])
            {
                stacks[parent.index()] = true;
                frames[frame.index()] = true;
            }
        }
        self.frame_ids().filter(|frame| frames[frame.index()]).collect()
    }

    /// By stack, whether it has such a frame.
    pub fn stacks_holding(&self, is_wanted: impl FnMut(FrameId) -> bool) -> Vec<bool> {
        let frames: Vec<bool> = self.frame_ids().map(is_wanted).collect();
        let mut stacks = vec![false; self.stack_ids().len()];
        for stack in self.stack_ids() {
            if let Some((parent, frame)) = self.split_leaf(stack) {
                stacks[stack.index()] = stacks[parent.index()] || frames[frame.index()];
            }
        }
        stacks
    }
}
