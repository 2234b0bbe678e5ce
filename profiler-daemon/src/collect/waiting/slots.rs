//! Divides the idle CPU slots among what keeps them idle.
//!
//! With N slots and r threads running, N - r are idle. They go first to threads that wait for a
//! CPU, then to workers that are blocked. The rest have no work, and count by the program's phase.
//! Each role has a clock that runs at the share of a slot that one thread in it keeps idle, so an
//! event costs the same however many threads there are.

use profiler_model::schedule::Others;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Running,
    Ready,
    /// Blocked on a lock.
    Contender,
    /// Blocked in I/O or asleep, between stretches of work.
    Worker,
    /// The same, but it hardly ever runs: a timer or a signal thread.
    Helper,
    /// A worker that waits for other threads.
    Spare,
    /// It keeps no slot idle.
    Bystander,
    Unknown,
}

const ROLES: usize = Role::Unknown as usize + 1;

/// How many threads have work while slots have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// One, and it runs.
    Alone,
    /// At most one, and it is blocked.
    Serial,
    Imbalance,
}

impl Phase {
    pub(crate) const ALL: [Self; 3] = [Self::Alone, Self::Serial, Self::Imbalance];
}

/// In nanoseconds. What waits keep idle is with those waits.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SlotTotals {
    pub(crate) wall: f64,
    /// By phase: idle, with no thread waiting to take it.
    pub(crate) vacant: [f64; 3],
    pub(crate) unknown: f64,
    pub(crate) excess: f64,
}

/// A reading of a role's clock. That of `Spare` has a hand for each phase.
pub(super) type Reading = [f64; 3];

pub(super) struct Slots {
    count: Option<u32>,
    pub(super) now: u64,
    threads: [u32; ROLES],
    clocks: [Reading; ROLES],
    totals: SlotTotals,
}

impl Slots {
    pub(super) fn new(count: Option<u32>, now: u64) -> Self {
        Self {
            count,
            now,
            threads: [0; ROLES],
            clocks: [[0.0; 3]; ROLES],
            totals: SlotTotals::default(),
        }
    }

    pub(super) fn change(&mut self, from: Option<Role>, to: Option<Role>) {
        from.inspect(|&role| self.threads[role as usize] -= 1);
        to.inspect(|&role| self.threads[role as usize] += 1);
    }

    /// The clock of `Running` is that of a bottle graph: time, divided among those that run.
    pub(super) fn read(&self, role: Role) -> Reading {
        self.clocks[role as usize]
    }

    fn among(&self, roles: &[Role]) -> u32 {
        roles.iter().map(|&role| self.threads[role as usize]).sum()
    }

    fn phase(&self) -> Phase {
        match (
            self.among(&[Role::Running, Role::Ready]),
            self.among(&[Role::Contender, Role::Worker]),
        ) {
            (1, 0) => Phase::Alone,
            (0, 0 | 1) => Phase::Serial,
            _ => Phase::Imbalance,
        }
    }

    /// Events of different CPUs may be a moment out of order, and time never runs back.
    pub(super) fn advance_to(&mut self, time: u64) {
        let length = time.saturating_sub(self.now) as f64;
        self.now = self.now.max(time);
        if self.threads == [0; ROLES] {
            return;
        }
        self.totals.wall += length;
        let running = self.among(&[Role::Running]);
        self.clocks[Role::Running as usize][0] += length / f64::from(running.max(1));
        let Some(count) = self.count else { return };
        self.totals.excess += length * f64::from(running.saturating_sub(count));
        let mut idle = count.saturating_sub(running);
        if self.among(&[Role::Unknown]) > 0 {
            self.totals.unknown += length * f64::from(idle);
            return;
        }
        let is_stalled =
            self.among(&[Role::Running, Role::Ready, Role::Contender, Role::Worker]) == 0;
        let blocked: &[Role] =
            if is_stalled { &[Role::Helper] } else { &[Role::Contender, Role::Worker] };
        let phase = self.phase() as usize;
        for (roles, hand) in [(&[Role::Ready][..], 0), (blocked, 0), (&[Role::Spare], phase)] {
            let claimants = self.among(roles);
            let taken = idle.min(claimants);
            if taken > 0 {
                let each = length * f64::from(taken) / f64::from(claimants);
                roles.iter().for_each(|&role| self.clocks[role as usize][hand] += each);
                idle -= taken;
            }
        }
        self.totals.vacant[phase] += length * f64::from(idle);
    }

    pub(super) fn write_off(&mut self, slot_time: f64) {
        self.totals.unknown += slot_time;
    }

    pub(super) fn others(&self) -> Option<Others> {
        let idle = self.count?.saturating_sub(self.among(&[Role::Running, Role::Ready]));
        match self.phase() {
            _ if idle == 0 || self.among(&[Role::Unknown]) > 0 => None,
            _ if self.among(&[Role::Contender]) > 0 => Some(Others::LockedOut),
            Phase::Alone => Some(Others::Idle),
            _ => (idle > self.among(&[Role::Worker])).then_some(Others::PartlyIdle),
        }
    }

    pub(super) fn take_totals(&mut self, sum: &mut SlotTotals) {
        let more = std::mem::take(&mut self.totals);
        sum.wall += more.wall;
        sum.unknown += more.unknown;
        sum.excess += more.excess;
        sum.vacant.iter_mut().zip(more.vacant).for_each(|(sum, more)| *sum += more);
    }
}
