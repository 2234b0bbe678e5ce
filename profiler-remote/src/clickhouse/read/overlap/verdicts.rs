//! Deciding what counts of each window that may overlap another recorder's.

use std::collections::BTreeSet;

use profiler_store::time::SECOND;

use super::recorders::RecorderFacts;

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
    pub(super) recorder: RecorderFacts,
    /// The processes that have samples in it.
    pub(super) sampled: BTreeSet<Process>,
    /// The PIDs that its recorder watched; none for all.
    pub(super) covered: Option<BTreeSet<u32>>,
    pub(super) verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process {
    pub(super) pid: u32,
    /// A hash of its name.
    pub(super) comm: u16,
    /// A hash of its cgroup.
    pub(super) cgroup: u16,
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
    /// the same numbers. On a long list, the rival must have sampled the same program, or both must
    /// have sampled one process of that cgroup.
    fn sampled_among(&self, pids: &BTreeSet<u32>, rival: &Self) -> Vec<u32> {
        let has_few = pids.len() <= FEW_PIDS;
        let programs: BTreeSet<_> = rival.sampled.iter().map(|it| (it.comm, it.cgroup)).collect();
        let shared_cgroups: BTreeSet<_> =
            self.sampled.intersection(&rival.sampled).map(|process| process.cgroup).collect();
        let listed = self.sampled.iter().filter(|process| pids.contains(&process.pid));
        let same = listed.filter(|process| {
            has_few
                || programs.contains(&(process.comm, process.cgroup))
                || shared_cgroups.contains(&process.cgroup)
        });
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

#[cfg(test)]
mod tests {
    use super::*;

    const SHELL: u16 = 1;
    const COMPILER: u16 = 2;

    /// `sampled` are PID, name and cgroup.
    fn window(rank: usize, covered: &[u32], sampled: &[(u32, u16, u16)]) -> ContestedWindow {
        let process = |&(pid, comm, cgroup)| Process { pid, comm, cgroup };
        ContestedWindow {
            stream: rank as u64,
            id: 0,
            start: 0,
            end: 10 * SECOND,
            recorder: RecorderFacts { rank, boot: 1, ..RecorderFacts::default() },
            sampled: sampled.iter().map(process).collect(),
            covered: Some(covered.iter().copied().collect()),
            verdict: Verdict::Without(BTreeSet::new()),
        }
    }

    /// The PIDs that the lower of two recorders loses, if the higher one lists `covered`.
    fn hidden(covered: &[u32], higher: &[(u32, u16, u16)], lower: &[(u32, u16, u16)]) -> Vec<u32> {
        let mut windows = [window(0, covered, higher), window(1, covered, lower)];
        judge(&mut windows);
        let Verdict::Without(pids) = &windows[1].verdict else { panic!("the window is left out") };
        pids.iter().copied().collect()
    }

    #[test]
    fn a_short_list_covers_processes_that_were_not_sampled() {
        assert_eq!(hidden(&[5, 6], &[], &[(5, SHELL, 1), (7, SHELL, 1)]), [5]);
    }

    #[test]
    fn after_pids_wrap_a_list_hides_no_process_of_another_cgroup() {
        let all = Vec::from_iter(1..32_768);
        let lower = [(5, SHELL, 1), (6, COMPILER, 1), (7, SHELL, 2), (8, COMPILER, 2)];
        assert_eq!(hidden(&all, &[(7, SHELL, 3)], &lower), [0; 0]);
        assert_eq!(hidden(&all, &[(9, SHELL, 1)], &lower), [5]);
        // Both recorders have process 5, which says nothing of cgroup 2.
        assert_eq!(hidden(&all, &[(5, SHELL, 1)], &lower), [5, 6]);
    }
}
