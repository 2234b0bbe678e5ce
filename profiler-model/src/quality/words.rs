//! What a report says about its quality counts.

use std::collections::BTreeMap;

use super::{BinaryCounts, Quality, sum};

impl Quality {
    /// The line that ends a report: `Stacks: 99.8% whole, 100% named, no samples lost.`
    /// None for a profile of another tool, which does not say.
    pub fn summary(&self) -> Option<String> {
        let lost = match self.lost_samples() {
            0 if self.samples == 0 => return None,
            0 => "no samples lost".to_owned(),
            1 => "1 sample lost".to_owned(),
            many => format!("{many} samples lost"),
        };
        let whole = share_without(sum(&self.cut), self.samples);
        let named = share_without(sum(&self.unnamed), self.frames);
        Some(format!("Stacks: {whole} whole, {named} named, {lost}."))
    }

    /// The cause and the fix of each thing that is poor enough to mislead.
    pub fn hints(&self) -> Vec<String> {
        let worst_binary = |count: fn(&BinaryCounts) -> u64| {
            let worst = self.binaries.iter().max_by_key(|(_, counts)| count(counts));
            worst
                .filter(|(_, counts)| count(counts) > 0)
                .map_or_else(String::new, |(name, _)| format!(", most in {}", name.escape_debug()))
        };
        let mut hints = Vec::new();
        if let Some(reason) = main_reason(&self.cut, self.samples / 20) {
            hints.push(format!(
                "Stacks are cut{}: {}.",
                worst_binary(|counts| counts.cut),
                reason.advice()
            ));
        }
        if let Some(reason) = main_reason(&self.unnamed, self.frames / 10) {
            hints.push(format!(
                "Names are missing{}: {}.",
                worst_binary(|counts| counts.unnamed),
                reason.advice()
            ));
        }
        if let Some(reason) = main_reason(&self.lost, self.samples / 100) {
            hints.push(format!("Samples were lost: {}.", reason.advice()));
        }
        if self.guessed > self.samples / 20 {
            hints.push(format!(
                "{} of the stacks pass through code without unwind tables: frame pointers were followed there, and a caller may be missing.",
                share_without(self.samples.saturating_sub(self.guessed), self.samples)
            ));
        }
        if self.lost_mappings > 0 {
            hints.push(format!(
                "The kernel dropped {} records of new processes and mappings: short-lived ones may lack names.",
                self.lost_mappings
            ));
        }
        if self.lost_switches > 0 {
            hints.push(format!(
                "The kernel dropped {} scheduler events: the time around them is unaccounted, and missing from the waits.",
                self.lost_switches
            ));
        }
        hints
    }

    /// What the plain perf sampler lacked, as a sentence, if that recorded the profile.
    pub fn sampler_note(&self) -> Option<String> {
        let limits: Vec<_> = self.limits.iter().map(|limit| limit.effect()).collect();
        (!limits.is_empty())
            .then(|| format!("Sampled by perf events, not BPF: {}.", limits.join("; ")))
    }
}

/// The most frequent reason, if all together occur more often than `tolerated`.
fn main_reason<K: Copy>(counts: &BTreeMap<K, u64>, tolerated: u64) -> Option<K> {
    let (&reason, _) = counts.iter().max_by_key(|&(_, count)| count)?;
    (sum(counts) > tolerated).then_some(reason)
}

/// Rounds down, so that "100%" means every one.
fn share_without(bad: u64, all: u64) -> String {
    if bad == 0 {
        return "100%".to_owned();
    }
    let per_mille = u128::from(all.saturating_sub(bad)) * 1000 / u128::from(all.max(1));
    format!("{}.{}%", per_mille / 10, per_mille % 10)
}
