//! Turns readings at any times into each window's means, growth and peaks. It reads nothing itself.

use std::sync::Arc;

use foldhash::HashMap;

use super::readings::{Group, Identity, Reading, Readings};
use crate::collect::stack_key::Owner;
use crate::system::resident::own_memory;

#[derive(Default)]
pub(super) struct Ledger {
    opened_at: u64,
    accounts: HashMap<u32, Account>,
    ended: Vec<Account>,
    totals: HashMap<(Group, Owner), Total>,
    /// Those that this round has changed, each with by how much a member has exceeded its size.
    touched: Vec<((Group, Owner), u64)>,
}

struct Account {
    who: Arc<Identity>,
    parts: [u64; 4],
    /// The integral of each part over the window, up to `since`.
    areas: [f64; 4],
    since: u64,
    growth: i64,
    /// What it may still have from its parent, and what it has given up of that in this window.
    inherited: u64,
    released: u64,
    /// None until it is first read.
    started_with: Option<u64>,
    goes_on: bool,
}

struct Total {
    member: Arc<Identity>,
    members: usize,
    size: u64,
    /// The size when the last round was over.
    settled: u64,
    /// Set once it has changed in this window.
    peak: Option<u64>,
    /// The peak of a group of one is its member's.
    had_several: bool,
}

impl Account {
    /// The change is taken to have been steady.
    fn advance(&mut self, time: u64, parts: [u64; 4]) {
        let length = time.saturating_sub(self.since) as f64;
        for (at, area) in self.areas.iter_mut().enumerate() {
            *area += self.parts[at].midpoint(parts[at]) as f64 * length;
        }
        (self.parts, self.since) = (parts, time.max(self.since));
    }

    fn close(&mut self, end: u64, length: u64, has_ended: bool) -> Reading {
        let ended_with = if has_ended { own_memory(std::mem::take(&mut self.parts)) } else { 0 };
        self.advance(end, self.parts);
        let parts = std::mem::take(&mut self.areas)
            .map(|area| (area / length.max(1) as f64).round() as u64);
        Reading {
            who: self.who.clone(),
            parts,
            growth: std::mem::take(&mut self.growth),
            released: std::mem::take(&mut self.released),
            started_with: self.started_with.replace(0).unwrap_or(0),
            ended_with,
            goes_on: self.goes_on,
        }
    }
}

impl Ledger {
    /// What has been read so far is how the recording found things, and no growth.
    pub(super) fn open(&mut self, time: u64) {
        self.opened_at = time;
        for account in self.accounts.values_mut() {
            (account.areas, account.since, account.growth) = ([0.0; 4], time, 0);
            account.started_with = Some(0);
        }
    }

    /// Adds a process, with nothing, that did not exist at `time`.
    pub(super) fn start(&mut self, who: Arc<Identity>, time: u64) {
        self.touch(&who, 0, |total| total.members += 1);
        let since = time.max(self.opened_at);
        self.accounts.insert(
            who.owner.pid,
            Account {
                inherited: who.inherited,
                released: 0,
                who,
                parts: [0; 4],
                areas: [0.0; 4],
                since,
                growth: 0,
                started_with: None,
                goes_on: false,
            },
        );
    }

    /// The process had its last size until `unchanged_until`. Since then, it has had up to `excess`
    /// more than it has now.
    pub(super) fn update(
        &mut self,
        pid: u32,
        [unchanged_until, time]: [u64; 2],
        parts: [u64; 4],
        excess: u64,
    ) {
        let Some(account) = self.accounts.get_mut(&pid) else { return };
        let (before, who) = (account.parts, account.who.clone());
        account.advance(unchanged_until, before);
        account.advance(time, parts);
        let released = account.inherited.saturating_sub(own_memory(parts));
        account.inherited -= released;
        match account.started_with {
            Some(_) => {
                account.growth += (own_memory(parts) + released) as i64 - own_memory(before) as i64;
                account.released += released;
            }
            None => account.started_with = Some(own_memory(parts)),
        }
        let [before, after] = [before, parts].map(|parts| parts.iter().sum::<u64>());
        self.touch(&who, excess, |total| total.size = total.size - before + after);
    }

    /// `goes_on` says that it only gets other labels.
    pub(super) fn end(&mut self, pid: u32, time: u64, goes_on: bool) {
        let Some(mut account) = self.accounts.remove(&pid) else { return };
        account.goes_on = goes_on;
        account.advance(time, account.parts);
        self.touch(&account.who, 0, |total| {
            total.size -= account.parts.iter().sum::<u64>();
            total.members -= 1;
        });
        self.ended.push(account);
    }

    fn touch(&mut self, who: &Arc<Identity>, excess: u64, change: impl Fn(&mut Total)) {
        let Owner { uid, process_name, cgroup, .. } = who.owner.clone();
        let cgroup = Owner { cgroup, ..Owner::default() };
        let program = Owner { uid, process_name, ..cgroup.clone() };
        for key in [
            (Group::Process, who.owner.clone()),
            (Group::Program, program),
            (Group::Cgroup, cgroup),
        ] {
            let total = self.totals.entry(key.clone()).or_insert_with(|| Total {
                member: who.clone(),
                members: 0,
                size: 0,
                settled: 0,
                peak: None,
                had_several: false,
            });
            total.had_several |= total.members > 1;
            change(total);
            total.had_several |= total.members > 1;
            self.touched.push((key, excess));
        }
    }

    /// Ends a round of readings. Within one, a sum may mix old sizes with new ones.
    pub(super) fn settle(&mut self) {
        for (key, excess) in std::mem::take(&mut self.touched) {
            let Some(total) = self.totals.get_mut(&key) else { continue };
            let before = std::mem::replace(&mut total.settled, total.size);
            total.peak = total.peak.max(Some(before.max(total.size + excess)));
        }
    }

    /// The next window begins at `end`. What never changes has its mean for its peak, so only the
    /// last window, after which anything may happen, has the peaks of all.
    pub(super) fn close(&mut self, end: u64, is_last: bool) -> Readings {
        let length = end.saturating_sub(std::mem::replace(&mut self.opened_at, end));
        let living = self.accounts.values_mut().map(|it| it.close(end, length, false));
        let ended = self.ended.drain(..).map(|mut it| it.close(end, length, true));
        let mut readings =
            Readings { processes: living.chain(ended).collect(), ..Readings::default() };
        self.totals.retain(|&(group, _), total| {
            let has_several = std::mem::take(&mut total.had_several) || total.members > 1;
            let peak = total.peak.take().or(is_last.then_some(total.size));
            if let Some(peak) = peak.filter(|_| has_several || group == Group::Process) {
                readings.peaks.push((total.member.clone(), group, peak));
            }
            total.members > 0
        });
        readings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(ledger: &mut Ledger, pid: u32, time: u64, parts: [u64; 4]) {
        let owner = Owner { pid, ..Owner::default() };
        ledger.start(Arc::new(Identity { owner, inherited: 0, labels: Default::default() }), time);
        ledger.update(pid, [time, time], parts, 0);
    }

    fn peak(readings: &Readings, group: Group) -> Option<u64> {
        readings.peaks.iter().filter(|it| it.1 == group).map(|it| it.2).max()
    }

    #[test]
    fn swapping_out_is_no_growth_and_a_spike_between_readings_is_the_peak() {
        let mut ledger = Ledger::default();
        start(&mut ledger, 1, 0, [100, 10, 0, 0]);
        ledger.settle();
        ledger.open(0);
        ledger.update(1, [4, 6], [40, 10, 0, 80], 500);
        ledger.settle();
        let first = ledger.close(10, false);
        assert_eq!((first.processes[0].parts, first.processes[0].growth), ([70, 10, 0, 40], 20));
        assert_eq!((peak(&first, Group::Process), peak(&first, Group::Program)), (Some(630), None));
        let idle = ledger.close(20, false);
        assert_eq!((idle.processes[0].parts, idle.processes[0].growth), ([40, 10, 0, 80], 0));
        assert!(idle.peaks.is_empty());
    }

    #[test]
    fn the_peak_of_a_program_is_what_its_processes_had_at_one_time() {
        let mut ledger = Ledger::default();
        start(&mut ledger, 1, 0, [100, 0, 0, 0]);
        start(&mut ledger, 2, 0, [50, 0, 0, 0]);
        ledger.settle();
        ledger.open(0);
        start(&mut ledger, 3, 5, [120, 0, 0, 0]);
        ledger.end(1, 5, false);
        ledger.settle();
        let window = ledger.close(10, false);
        assert_eq!(
            (peak(&window, Group::Process), peak(&window, Group::Program)),
            (Some(120), Some(170))
        );
        let sum = |of: fn(&Reading) -> i64| window.processes.iter().map(of).sum::<i64>();
        assert_eq!(
            [
                sum(|it| it.parts[0] as i64),
                sum(|it| it.started_with as i64),
                sum(|it| it.ended_with as i64)
            ],
            [160, 120, 100]
        );
    }
}
