//! Charges each wait to the code that asked for it, and not to the kernel that carried it out.

use foldhash::HashMap;
use profiler_model::schedule::Wait;
use profiler_model::{FrameId, Importer, Language, Profile, Sample, StackId, WaitCount, label};

use crate::By;
use crate::group::FrameText;
use crate::owner::{Owner, owner};

/// How well each frame of a profile stands for a wait that passes through it.
pub(crate) struct Blockers<'a> {
    profile: &'a Profile,
    ranks: Vec<u8>,
}

/// The waits of one row of a table.
#[derive(Default)]
pub(crate) struct RowWaits<'a> {
    pub(crate) waits: WaitCount,
    pub(crate) by_reason: HashMap<&'a str, u64>,
}

impl<'a> Blockers<'a> {
    pub(crate) fn new(profile: &'a Profile) -> Self {
        let is_c_library = |frame| {
            let binary = profile.module_name(profile.function(frame).module);
            ["libc.so", "libc-", "libpthread", "ld-"].iter().any(|start| binary.starts_with(start))
        };
        let rank = |frame: FrameId| {
            let language = profile.function(frame).language;
            match (owner(profile, frame), language.is_managed()) {
                (Owner::User, true) => 6,
                // A runtime's native code looks like the user's, wherever it is installed.
                (Owner::Library, true) => 5,
                (Owner::User, false) => 4,
                (Owner::Library, false) if language == Language::Kernel => 1,
                (Owner::Library, false) if is_c_library(frame) => 2,
                (Owner::Library, false) => 3,
                (Owner::Nameless | Owner::Process, _) => 0,
            }
        };
        Self { profile, ranks: profile.frame_ids().map(rank).collect() }
    }

    /// `stack` up to its innermost frame of the user's own code, or else of the nearest thing.
    pub(crate) fn up_to_blocker(&self, stack: StackId) -> StackId {
        // Without any such frame, only the reason at its end goes.
        let without_reason = self.profile.split_leaf(stack).map(|(parent, _)| parent);
        let fallback = without_reason.filter(|&it| it != StackId::default()).unwrap_or(stack);
        let (mut best, mut at) = ((fallback, 0), stack);
        while let Some((parent, frame)) = self.profile.split_leaf(at) {
            if self.ranks[frame.index()] > best.1 {
                best = (at, self.ranks[frame.index()]);
            }
            at = parent;
        }
        best.0
    }

    /// The profile with each stack ending at its blocker, and what each row has waited for.
    pub(crate) fn charge(&self, by: &By) -> (Profile, HashMap<String, RowWaits<'a>>) {
        let source = self.profile;
        let mut charged = source.without_samples(source.measure().clone());
        let (mut importer, mut rows) = (Importer::new(source), HashMap::<_, RowWaits>::default());
        for sample in source.samples() {
            let stack = self.up_to_blocker(sample.stack);
            importer.add(&mut charged, Sample { stack, ..sample });
            let of_frame = |(_, frame)| by.row_of(&FrameText::of(source, frame));
            let of_labels = by.row_of_labels(source, sample.labels).map(str::to_owned);
            let Some(name) = of_labels.or_else(|| source.split_leaf(stack).and_then(of_frame))
            else {
                continue;
            };
            let row = rows.entry(name).or_default();
            let reason = source.label(sample.labels, label::WAIT).unwrap_or_default();
            *row.by_reason.entry(reason).or_default() += sample.cost.value;
            let Some(&waits) = source.wait_counts.get(&(sample.stack, sample.labels)) else {
                continue;
            };
            // Each wait that ends is followed by one for a CPU, which would double the count.
            let is_aftermath = reason == Wait::RunQueue.name()
                && sample.cost.count == 0
                && !matches!(by, By::Label(key) if key == label::WAIT);
            if !is_aftermath {
                // Part of the longest may lie outside the range.
                row.waits
                    .merge(WaitCount { longest: waits.longest.min(sample.cost.value), ..waits });
            }
        }
        (charged, rows)
    }
}

impl RowWaits<'_> {
    /// The reason with the most time.
    pub(crate) fn reason(&self) -> &str {
        let most = self.by_reason.iter().max_by_key(|&(reason, time)| (time, reason));
        most.map_or("", |(reason, _)| reason)
    }
}
