//! Deciding what counts of each window that may overlap another recorder's.

use std::collections::BTreeSet;

use profiler_store::time::SECOND;

use super::recorders::Recorder;

/// No window fits between two of a stream that are this close.
const ADJACENT: u64 = SECOND as u64 / 100;
/// A process gets one of this many PIDs again by a chance of under 0.1%, with the lowest usual
/// `pid_max`. The longer list of a recorder whose targets fork all the time proves nothing alone.
const FEW_PIDS: usize = 32;

/// A window during which its machine may have had another recorder.
pub(super) struct ContestedWindow {
    pub(super) stream: u64,
    pub(super) id: i64,
    pub(super) start: i64,
    pub(super) end: i64,
    pub(super) recorder: Recorder,
    /// The processes that have samples in it.
    pub(super) sampled: BTreeSet<Process>,
    /// The PIDs that its recorder watched; none for all.
    pub(super) covered: Option<BTreeSet<u32>>,
    pub(super) verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process {
    pub(super) pid: u32,
    /// A hash of its name and cgroup.
    pub(super) program: u32,
}

#[derive(PartialEq)]
pub(super) enum Verdict {
    /// The window counts, but for these processes.
    Without(BTreeSet<u32>),
    /// A service covered every process of this other recording, as is usual.
    BesideService,
    /// Another higher recorder covered every process.
    Covered,
}

/// Gives the windows of one host their verdicts, the highest first.
pub(super) fn judge(windows: &mut [ContestedWindow]) {
    let neighbours = Neighbours::new(windows);
    let mut order: Vec<usize> = (0..windows.len()).collect();
    order.sort_by_key(|&at| windows[at].recorder.rank);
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

    /// The windows of higher recorders on its machine that overlap `window`.
    pub(super) fn above<'a>(
        &self,
        all: &'a [ContestedWindow],
        window: &'a ContestedWindow,
    ) -> impl Iterator<Item = &'a ContestedWindow> {
        let first = all.partition_point(|it| it.start < window.start.saturating_sub(self.longest));
        let near = all[first..].iter().take_while(|it| it.start < window.end);
        near.filter(|it| {
            it.end > window.start
                && it.recorder.rank < window.recorder.rank
                && it.recorder.shares_machine_with(&window.recorder)
        })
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
            match &rival.covered {
                None if rival.recorder.sees_all_of(&self.recorder)
                    && rival.holds_middle_of(self) =>
                {
                    if rival.recorder.is_service && !self.recorder.is_service {
                        return Verdict::BesideService;
                    }
                    is_covered = true;
                }
                Some(pids) if rival.recorder.shares_pids_with(&self.recorder) => {
                    hidden.extend(self.sampled_among(pids, rival));
                }
                _ => {}
            }
        }
        if is_covered { Verdict::Covered } else { Verdict::Without(hidden) }
    }

    /// The sampled processes that are those which `rival` lists as `pids`, and not others that got
    /// the same numbers.
    fn sampled_among(&self, pids: &BTreeSet<u32>, rival: &Self) -> Vec<u32> {
        let trusts_list = pids.len() <= FEW_PIDS || !self.sampled.is_disjoint(&rival.sampled);
        let programs: BTreeSet<_> = rival.sampled.iter().map(|process| process.program).collect();
        let listed = self.sampled.iter().filter(|process| pids.contains(&process.pid));
        let same = listed.filter(|process| trusts_list || programs.contains(&process.program));
        same.map(|process| process.pid).collect()
    }

    /// Whether nothing tells which processes of this window `rival` has too.
    pub(super) fn is_unrelated_to(&self, rival: &Self) -> bool {
        match rival.covered {
            None => !rival.recorder.sees_all_of(&self.recorder),
            Some(_) => !rival.recorder.shares_pids_with(&self.recorder),
        }
    }

    pub(super) fn follows(&self, earlier: &Self) -> bool {
        self.stream == earlier.stream && self.start.abs_diff(earlier.end) <= ADJACENT
    }
}
