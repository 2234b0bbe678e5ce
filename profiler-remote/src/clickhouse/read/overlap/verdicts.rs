//! Deciding what counts of each window that may overlap another recorder's.

use std::collections::BTreeSet;

use profiler_model::Coverage;
use profiler_store::time::SECOND;

/// No window fits between two of a stream that are this close.
const ADJACENT: u64 = SECOND as u64 / 100;
/// The kernel's fixed inode for the PID namespace in which all others are nested.
const ROOT_NAMESPACE: u64 = 0xEFFF_FFFC;

/// A window during which its host may have had another recorder.
pub(super) struct ContestedWindow {
    pub(super) stream: u64,
    pub(super) id: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) is_service: bool,
    /// The rank of its recorder; 0 is the highest.
    pub(super) rank: usize,
    /// The processes that have samples in it.
    pub(super) sampled: BTreeSet<u32>,
    /// The namespace is 0 if it is not known.
    pub(super) coverage: Coverage,
    pub(super) verdict: Verdict,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    /// The window counts, but for these processes.
    Without(BTreeSet<u32>),
    BesideService,
    /// A higher recorder covered every process.
    Covered,
}

/// Gives the windows of one host their verdicts, the highest first.
pub(super) fn judge(windows: &mut [ContestedWindow]) {
    let neighbours = Neighbours::new(windows);
    let mut order: Vec<usize> = (0..windows.len()).collect();
    order.sort_by_key(|&at| windows[at].rank);
    for at in order {
        let rivals = neighbours.above(windows, &windows[at]).filter(|rival| rival.counts());
        windows[at].verdict = windows[at].verdict_beside(&Vec::from_iter(rivals));
    }
}

/// Finds overlapping windows among those of one host, which are in order of start.
pub(super) struct Neighbours {
    longest: i64,
}

impl Neighbours {
    pub(super) fn new(windows: &[ContestedWindow]) -> Self {
        let lengths = windows.iter().map(|window| window.end.saturating_sub(window.start));
        Self { longest: lengths.max().unwrap_or(0) }
    }

    /// The windows of higher recorders that overlap `window`.
    pub(super) fn above<'a>(
        &self,
        all: &'a [ContestedWindow],
        window: &'a ContestedWindow,
    ) -> impl Iterator<Item = &'a ContestedWindow> {
        let first = all.partition_point(|it| it.start < window.start.saturating_sub(self.longest));
        let near = all[first..].iter().take_while(|it| it.start < window.end);
        near.filter(|it| it.end > window.start && it.rank < window.rank)
    }
}

impl ContestedWindow {
    pub(super) fn counts(&self) -> bool {
        matches!(self.verdict, Verdict::Without(_))
    }

    pub(super) fn holds_middle_of(&self, other: &Self) -> bool {
        (self.start..self.end).contains(&other.start.midpoint(other.end))
    }

    fn verdict_beside(&self, rivals: &[&Self]) -> Verdict {
        let mut hidden = BTreeSet::new();
        let mut is_covered = false;
        for rival in rivals {
            if rival.is_service && !self.is_service {
                if rival.holds_middle_of(self) {
                    return Verdict::BesideService;
                }
                continue;
            }
            let [own, theirs] = [self, rival].map(|window| window.coverage.pid_namespace);
            let same_numbers = own == theirs || own == 0 || theirs == 0;
            match &rival.coverage.pids {
                None if same_numbers || theirs == ROOT_NAMESPACE => {
                    is_covered |= rival.holds_middle_of(self);
                }
                Some(pids) if same_numbers => hidden.extend(pids.intersection(&self.sampled)),
                _ => {}
            }
        }
        if is_covered { Verdict::Covered } else { Verdict::Without(hidden) }
    }

    pub(super) fn follows(&self, earlier: &Self) -> bool {
        self.stream == earlier.stream && self.start.abs_diff(earlier.end) <= ADJACENT
    }
}
