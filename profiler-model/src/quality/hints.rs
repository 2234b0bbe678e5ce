//! What a report says about its quality: one line of shares, and the cause and fix of poor ones.

use std::collections::BTreeMap;

use super::counts::{BinaryCounts, Quality};
use crate::losses::{RecordedWith, most_frequent, sum};
use crate::reasons::{Cut, Guess, Limit, Loss, Unlabeled, Unnamed};

const NEWER_VERSION: &str = "a newer profctl knows the reason";
const NOT_RECORDED: &str = "the reason was not recorded";

impl Quality {
    /// The line that ends a report: `Stacks: 99.8% whole, 100% named, no samples lost.`
    /// None if there is nothing to judge.
    pub fn summary(&self) -> Option<String> {
        let lost = match self.losses.lost_samples() {
            0 if self.samples == 0 => return None,
            0 => "no samples lost".to_owned(),
            1 => "1 sample lost".to_owned(),
            many => format!("{many} samples lost"),
        };
        let [whole, named] = [self.whole(), self.named()].map(|part| share(part, self.samples));
        let guessed = match self.guessed {
            few if few.saturating_mul(1000) < self.samples.max(1) => String::new(),
            many => format!(" {} guessed,", share(many, self.samples)),
        };
        Some(format!("Stacks: {whole} whole,{guessed} {named} named, {lost}."))
    }

    /// The cause and the fix of each thing that is poor enough to mislead.
    pub fn hints(&self) -> Vec<String> {
        let mut hints = Vec::new();
        if let Some(reason) = main_reason(&self.cut, self.samples / 20) {
            let binary = self.worst_binary(reason, |it| (it.cut, it.why_cut));
            // Where such a stack ends says nothing of the cause.
            let binary = binary
                .filter(|_| !matches!(reason, Cut::TooDeep | Cut::BrokenFrameList | Cut::Probed));
            hints.push(hint("Stacks are cut", binary, self.cut_advice(reason)));
        }
        if let Some(reason) = main_reason(&self.guesses, self.samples / 20) {
            let binary = self.worst_binary(reason, |it| (it.guessed, it.why_guessed));
            hints.push(hint("Callers may be missing", binary, guess_advice(reason, binary)));
        }
        if let Some(reason) = main_reason(&self.unnamed_samples, self.samples / 10) {
            let binary = self.worst_binary(reason, |it| (it.running_unnamed, it.why_unnamed));
            hints.push(hint("Names are missing", binary, self.unnamed_advice(reason, binary)));
        } else if let Some(reason) = main_reason(&self.unnamed, self.frames / 5) {
            let binary = self.worst_binary(reason, |it| (it.unnamed, it.why_unnamed));
            let advice = self.unnamed_advice(reason, binary);
            hints.push(hint("Callers' names are missing", binary, advice));
        }
        hints.extend(self.hints_on_losses());
        hints
    }

    fn hints_on_losses(&self) -> Vec<String> {
        let (losses, mut hints) = (&self.losses, Vec::new());
        if let Some(reason) = main_reason(&losses.lost, self.samples / 100) {
            hints.push(format!("Samples were lost: {}.", self.loss_advice(reason)));
        }
        if let Some(reason) = main_reason(&losses.unlabeled, self.samples / 100) {
            let (count, advice) = (sum(&losses.unlabeled), unlabeled_advice(reason));
            hints.push(format!(
                "Labels are missing from {count} of all samples taken in this time: {advice}."
            ));
        }
        if losses.unmarked.guessed > losses.unmarked.samples / 20 {
            hints.push(format!(
                "In the data from an earlier release or rewritten by pprof, {} of all stacks had a guessed step. They are not marked, and count as whole.",
                share(losses.unmarked.guessed, losses.unmarked.samples)
            ));
        }
        if losses.lost_mappings > 0 {
            hints.push(format!(
                "The kernel dropped {} records of new processes and mappings: short-lived ones may lack names.",
                losses.lost_mappings
            ));
        }
        if losses.lost_switches > 0 {
            hints.push(format!(
                "The kernel dropped {} scheduler events: the time around them is unaccounted, and missing from the waits.",
                losses.lost_switches
            ));
        }
        if losses.unprobed_processes > 0 {
            hints.push(format!(
                "Too many processes started at once, and the allocations of {} of them are missing. Record fewer, by --pid or --unit.",
                losses.unprobed_processes
            ));
        }
        hints
    }

    /// What the sampler could not do, as a sentence. Only the perf sampler has short stacks, and it
    /// always does.
    pub fn sampler_note(&self) -> Option<String> {
        let limits = &self.losses.limits;
        let subject = if limits.contains(&Limit::ShortStacks) {
            "Sampled by perf events, not BPF"
        } else {
            "Sampling was limited"
        };
        let effects: Vec<_> = limits.iter().map(|&limit| effect(limit)).collect();
        (!effects.is_empty()).then(|| format!("{subject}: {}.", effects.join("; ")))
    }

    /// The binary with the most of a fault. `count` gives the samples that have it, and their reason.
    fn worst_binary<K: PartialEq>(
        &self,
        reason: K,
        count: fn(&BinaryCounts) -> (u64, Option<K>),
    ) -> Option<&str> {
        let candidates = self.binaries.iter().filter_map(|(name, counts)| {
            let (samples, why) = count(counts);
            (samples > 0 && why.is_none_or(|why| why == reason)).then_some((samples, name))
        });
        // The binary with most of the fault may have another reason first, and must not be passed over
        // for one that has little of it.
        let most = self.binaries.values().map(|counts| count(counts).0).max()?;
        candidates.max().filter(|&(samples, _)| samples >= most / 4).map(|(_, name)| name.as_str())
    }

    fn had(&self, option: RecordedWith) -> bool {
        self.losses.options.contains(&option)
    }

    pub fn loss_advice(&self, reason: Loss) -> &'static str {
        match reason {
            Loss::BufferFull if self.had(RecordedWith::FramePointersOnly) => {
                "profilerd could not keep up; lower --frequency"
            }
            Loss::BufferFull => "profilerd could not keep up; lower --frequency or use --unwind fp",
            Loss::Throttled => "the kernel throttled the timer; lower --frequency",
            Loss::NotStored => "the store could not be written; check its disk",
            Loss::Other => NEWER_VERSION,
        }
    }

    fn cut_advice(&self, reason: Cut) -> &'static str {
        match reason {
            Cut::TooDeep => "they are deeper than 1,024 frames",
            Cut::StackCopyShort | Cut::BrokenChain if self.had(RecordedWith::FramePointersOnly) => {
                "the code has no frame pointers; record without --unwind fp"
            }
            Cut::StackCopyShort => {
                "a frame lay beyond the part of the stack that was copied; frame pointers need no copy, and `profctl doctor BINARY` says how to build with them"
            }
            Cut::NoUnwindRule | Cut::UnsupportedRule | Cut::BrokenChain => {
                "code has neither frame pointers nor usable unwind tables; `profctl doctor --pid PID` gives the fix"
            }
            Cut::Unmapped => "their process had ended, and the records of what it mapped were lost",
            Cut::Compat32 => "32-bit processes are not walked",
            Cut::BinaryStalled => STALLED,
            Cut::BrokenFrameList => "the interpreter's list of frames was damaged or swapped out",
            Cut::CodeGone => CODE_GONE,
            Cut::VirtualThread => {
                "the JVM keeps the outer frames of a resumed virtual thread off its stack"
            }
            Cut::StackGrowth => {
                "Go grows a goroutine's stack on another, which does not lead back to it"
            }
            Cut::Probed => "a probe, such as those of --memory, had replaced a return address",
            Cut::NotRecorded => match self.unmarked_cut() {
                // Such data does not say with which flags it was recorded.
                Some(Cut::StackCopyShort) => {
                    "a frame lay beyond the part of the stack that was copied, or --unwind fp copied none"
                }
                known => known.map_or(NOT_RECORDED, |reason| self.cut_advice(reason)),
            },
            Cut::Other => NEWER_VERSION,
        }
    }

    fn unnamed_advice(&self, reason: Unnamed, binary: Option<&str>) -> &'static str {
        match reason {
            Unnamed::NoSymbol if self.had(RecordedWith::Debuginfod) => {
                "it is stripped, and debuginfod gave no symbols; install its debug package, or give profctl --symbols PATH"
            }
            Unnamed::NoSymbol => {
                "it is stripped; install its debug package, set DEBUGINFOD_URLS or give profctl --symbols PATH"
            }
            Unnamed::OutsideSymbols => "the binary has its symbols, and none covers that code",
            Unnamed::BinaryGone => "the file was gone before it could be opened",
            Unnamed::BinaryDamaged => "the file is damaged, or was changed while in use",
            Unnamed::BinaryTooLarge => {
                "the file is over the size limit; move its debug information to a separate file"
            }
            Unnamed::BinaryStalled => STALLED,
            Unnamed::SymbolizerKilled => {
                "the symbolizer was killed again and again; see whether memory or processes are short"
            }
            Unnamed::NoPerfMap => {
                "generated code needs a perf map; `profctl doctor --pid PID` gives the flag"
            }
            Unnamed::NotInPerfMap => "the process has a perf map, which does not list that code",
            Unnamed::PerfMapRefused => {
                "the perf map must be a regular file of the process's user or root, up to 256 MiB"
            }
            Unnamed::CodeGone => CODE_GONE,
            Unnamed::MemoryForbidden => {
                "the process's memory may not be read; run profilerd with sudo, or give it the command to start"
            }
            Unnamed::UnknownVersion => {
                "this version of the runtime is not known; `profctl doctor --pid PID` says what can be done"
            }
            Unnamed::NotWalked if self.losses.limits.contains(&Limit::ShortStacks) => {
                "only the BPF sampler can walk an interpreter's frames, and it needs root"
            }
            Unnamed::NotWalked => "the process was sampled before its interpreter was recognized",
            Unnamed::NoThreadState => {
                "the interpreter had no frames for the threads that ran in it"
            }
            Unnamed::KernelHidden => {
                "the kernel hides its symbols; set kernel.kptr_restrict to 1 or less"
            }
            Unnamed::Unmapped => "the code lay in no known mapping",
            Unnamed::NotRecorded => match self.unmarked_unnamed(binary) {
                Some(reason) => self.unnamed_advice(reason, binary),
                None => NOT_RECORDED,
            },
            Unnamed::Other => NEWER_VERSION,
        }
    }

    /// Why unmarked stacks were cut. The counts are of whole windows, so their main reason holds
    /// only if the other reasons are too rare to explain half of the stacks shown.
    fn unmarked_cut(&self) -> Option<Cut> {
        let counts = &self.losses.unmarked.cut;
        let reason = most_frequent(counts).filter(|&reason| reason != Cut::NotRecorded)?;
        let others = sum(counts).saturating_sub(*counts.get(&reason)?);
        (others < self.cut.get(&Cut::NotRecorded)?.div_ceil(2)).then_some(reason)
    }

    /// Why unmarked frames of `binary` have no name, among the reasons that code of its kind can have.
    fn unmarked_unnamed(&self, binary: Option<&str>) -> Option<Unnamed> {
        let mut counts = self.losses.unmarked.unnamed.clone();
        counts.retain(|&reason, _| is_possible_in(reason, binary));
        only_reason(&counts).filter(|&reason| reason != Unnamed::NotRecorded)
    }
}

fn hint(fault: &str, binary: Option<&str>, advice: &str) -> String {
    match binary {
        Some(name) => format!("{fault}, most in {}: {advice}.", name.escape_debug()),
        None => format!("{fault}: {advice}."),
    }
}

/// Stand-ins for files, such as `[kernel]` and `[jit]`, have their names in brackets.
fn is_possible_in(reason: Unnamed, binary: Option<&str>) -> bool {
    let Some(binary) = binary else { return true };
    let is_generated = binary == "[jit]";
    match reason {
        Unnamed::NoPerfMap | Unnamed::NotInPerfMap | Unnamed::PerfMapRefused => is_generated,
        Unnamed::KernelHidden | Unnamed::Unmapped => !is_generated && binary.starts_with('['),
        _ => !is_generated,
    }
}

const CODE_GONE: &str = "the code was freed, or its process ended, before it could be read";
const STALLED: &str = "the file system that holds the file did not answer; check that mount";

fn guess_advice(reason: Guess, binary: Option<&str>) -> &'static str {
    match reason {
        Guess::NoUnwindTables => {
            "the code has no unwind tables, so its frame pointers were taken on trust"
        }
        Guess::JvmUnread => {
            "the JVM's tables could not be read; `profctl doctor --pid PID` says why"
        }
        Guess::InlinedCalls if binary == Some("[jvm]") => {
            "between safepoints, the JVM says which inlined method runs only with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
        }
        Guess::InlinedCalls => "the compiler did not record where it has inlined functions",
        Guess::StackSearched => "a stub of the runtime had a frame of unknown size",
        Guess::UnknownRuntime => {
            "the runtime that generated the code is not known to keep frame pointers"
        }
        Guess::FramePointersOnly => {
            "code without frame pointers was skipped; record without --unwind fp"
        }
        Guess::Other => NEWER_VERSION,
    }
}

fn unlabeled_advice(reason: Unlabeled) -> &'static str {
    match reason {
        Unlabeled::NoPodLogs => {
            "pods get their names from /var/log/pods and /var/log/containers; let profilerd list both"
        }
        Unlabeled::PodNotListed => "the kubelet's log folders do not name their pod or container",
        Unlabeled::OddPodName => "their pod's log folder has a name that Kubernetes does not allow",
        Unlabeled::NoImage => "their container had ended, or its runtime names no image",
        Unlabeled::TooManyValues => {
            "a program's values beyond 256 an hour are shown as [other]; name a key with fewer"
        }
        Unlabeled::TooLong => "a request has a value of over 255 bytes, or too many labels",
        Unlabeled::Damaged => "what a program published of its request is damaged, or is not UTF-8",
        Unlabeled::UnknownKey => {
            "the program has not published the names of its keys, or had ended when they were read"
        }
        Unlabeled::Other => NEWER_VERSION,
    }
}

fn effect(limit: Limit) -> &'static str {
    match limit {
        Limit::ShortStacks => "stacks beyond 127 frames and 32 KiB are cut",
        Limit::NoKernelTime => "time in the kernel is not sampled",
        Limit::NoShortProcesses => "threads that run for less than a period are missed",
        Limit::LateTargets => "a process that becomes a target and soon ends may be missed",
        Limit::NoWaitReasons => "waits have no reason and no stack",
        Limit::Other => NEWER_VERSION,
    }
}

/// The most frequent reason, if all together occur more often than `tolerated`.
fn main_reason<K: Copy>(counts: &BTreeMap<K, u64>, tolerated: u64) -> Option<K> {
    most_frequent(counts).filter(|_| sum(counts) > tolerated)
}

/// The reason of nine in ten, which is then likely that of any part of them.
fn only_reason<K: Copy>(counts: &BTreeMap<K, u64>) -> Option<K> {
    let least = sum(counts) - sum(counts) / 10;
    counts.iter().find(|&(_, &count)| count >= least).map(|(&reason, _)| reason)
}

/// Rounds down, so that "100%" means every one.
fn share(part: u64, all: u64) -> String {
    if part >= all {
        return "100%".to_owned();
    }
    let per_mille = u128::from(part) * 1000 / u128::from(all);
    format!("{}.{}%", per_mille / 10, per_mille % 10)
}
