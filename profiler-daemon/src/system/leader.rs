//! The oldest process of a service. Workers come and go under it, and that is no restart.

use jiff::Timestamp;
use procfs_core::process::Stat;
use profiler_model::{Service, label};

use super::cgroup::Cgroup;
use super::host::Host;
use super::procfs::from_ticks;

const MOST_ANCESTORS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Leader {
    pub(crate) started_at: Timestamp,
    pub(crate) pid: u32,
}

impl Leader {
    /// The furthest ancestor of a process that is in its unit, or else has its name.
    pub(crate) fn of(host: &'static dyn Host, pid: u32, service: &Service) -> Option<Self> {
        let mut stat = host.stat(pid)?;
        for _ in 0..MOST_ANCESTORS {
            let is_member = |parent: &Stat| match service.key {
                label::UNIT => Cgroup::of(host, parent.pid as u32)
                    .is_some_and(|it| it.unit() == Some(&service.name)),
                _ => parent.comm == stat.comm,
            };
            match host.stat(stat.ppid as u32).filter(is_member) {
                Some(parent) => stat = parent,
                None => break,
            }
        }
        let age = host.uptime().saturating_sub(from_ticks(stat.starttime));
        Some(Self { started_at: host.wall_time().checked_sub(age).ok()?, pid: stat.pid as u32 })
    }
}
