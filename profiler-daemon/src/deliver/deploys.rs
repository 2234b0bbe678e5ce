//! Notices restarts and new builds, from the processes and binaries in each window.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lru::LruCache;
use profiler_model::{Deploy, DeployKind, LabelSetId, ModuleId, Profile, Sample, Service, label};
use rustix::time::{ClockId, clock_gettime};

use crate::system::cgroup::Cgroup;
use crate::system::host::Host;
use crate::system::procfs::from_ticks;

const MOST_SERVICES: usize = 1024;
const MOST_BINARIES: usize = 128;
/// Of a service without a leader, so many processes are looked up, each with so many ancestors.
const MOST_PROCESSES: usize = 3;
const MOST_ANCESTORS: usize = 8;
/// A program that runs for less than so many windows, and less than a minute, is a job and no service.
const SHORTEST_LIFE: u32 = 6;
const FINE_LABELS: [&str; 5] =
    [label::PID, label::THREAD, label::TID, label::CMDLINE, label::OTHERS];

pub(super) struct DeployWatch {
    host: &'static dyn Host,
    shortest_life: SignedDuration,
    services: LruCache<Service, Watched>,
}

#[derive(Default)]
struct Watched {
    leader: Option<Leader>,
    /// Whether any of its leaders has lived long enough.
    is_established: bool,
    restarted_at: Option<Timestamp>,
    /// By the file name of a binary.
    builds: BTreeMap<String, Builds>,
}

/// A service's oldest process. Workers come and go under it, and that is no restart.
#[derive(Clone, Copy)]
struct Leader {
    pid: u32,
    started_at: Timestamp,
    /// When it was first found to be gone.
    ended_at: Option<Timestamp>,
}

struct Builds {
    current: String,
    /// It may go on running beside the current one.
    previous: String,
    since: Timestamp,
}

/// What one window has of a service.
#[derive(Default)]
struct Seen {
    labels: LabelSetId,
    pids: BTreeSet<u32>,
    samples: Vec<Sample>,
}

impl DeployWatch {
    pub(super) fn new(host: &'static dyn Host, window_length: Duration) -> Self {
        let shortest_life = (SHORTEST_LIFE * window_length).min(Duration::from_secs(60));
        let shortest_life = shortest_life.try_into().unwrap_or_default();
        Self { host, shortest_life, services: LruCache::unbounded() }
    }

    /// Adds the deploys that a window shows to it.
    pub(super) fn mark(&mut self, window: &mut Profile) {
        let (host, now) = (self.host, self.host.wall_time());
        for (_, Watched { leader, is_established, .. }) in &mut self.services {
            if let Some(leader) = leader.as_mut().filter(|it| it.ended_at.is_none()) {
                leader.ended_at = (!host.exists(leader.pid)).then_some(now);
                *is_established |= now.duration_since(leader.started_at) >= self.shortest_life;
            }
        }
        let (mut deploys, start) = (Vec::new(), window.meta.start.unwrap_or(now));
        let nearly = self.shortest_life + window.meta.duration.try_into().unwrap_or_default();
        let mut visited_by = vec![usize::MAX; window.stack_ids().len()];
        for (number, (service, seen)) in by_service(window).into_iter().enumerate() {
            let watched = self.services.get_or_insert_mut(service.clone(), Watched::default);
            let mut mark = |time, kind, [name, from, to]: [&str; 3]| {
                let labels =
                    window.labels(seen.labels).filter(|(key, _)| !FINE_LABELS.contains(key));
                let labels =
                    labels.map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
                deploys.push(Deploy {
                    time,
                    kind,
                    name: name.into(),
                    from: from.into(),
                    to: to.into(),
                    labels,
                });
            };
            if watched.leader.is_none_or(|it| it.ended_at.is_some())
                && let Some(new) = find_leader(host, &service, &seen.pids)
                && let Some(Leader { started_at, ended_at: Some(ended_at), .. }) =
                    watched.leader.replace(new)
                && new.started_at.min(ended_at).duration_since(started_at) >= self.shortest_life
                && new.started_at.duration_since(ended_at).abs() <= nearly
            {
                watched.restarted_at = Some(new.started_at);
                mark(new.started_at, DeployKind::Restart, [""; 3]);
            }

            let mut modules = BTreeSet::<ModuleId>::new();
            for stack in seen.samples.iter().map(|sample| sample.stack) {
                let is_new = |it: &profiler_model::StackId| {
                    std::mem::replace(&mut visited_by[it.index()], number) != number
                };
                let leaves = window
                    .stacks_from_leaf(stack)
                    .take_while(is_new)
                    .filter_map(|it| window.split_leaf(it));
                modules.extend(leaves.map(|(_, frame)| window.function(frame).module));
            }
            for module in modules {
                let (name, id) =
                    (window.module_name(module), window.string(window.module(module).build_id));
                if let Some((time, from)) = watched.take_build(name, id, start, nearly) {
                    mark(time, DeployKind::Build, [name, &from, id]);
                }
            }
        }
        while self.services.len() > MOST_SERVICES {
            self.services.pop_lru();
        }
        window.deploys = deploys;
    }
}

impl Watched {
    /// If the build is new, returns when it came and the ID of the one before it.
    fn take_build(
        &mut self,
        name: &str,
        id: &str,
        start: Timestamp,
        nearly: SignedDuration,
    ) -> Option<(Timestamp, String)> {
        let Some(builds) = self.builds.get_mut(name).filter(|_| !id.is_empty()) else {
            if !id.is_empty() && self.builds.len() < MOST_BINARIES {
                self.builds.insert(
                    name.to_owned(),
                    Builds { current: id.to_owned(), previous: String::new(), since: start },
                );
            }
            return None;
        };
        // A rare library may first be sampled hours after the restart that brought it.
        let restart = self.restarted_at.filter(|&time| time > builds.since);
        let is_rollback = restart.is_some_and(|time| time.duration_since(builds.since) > nearly);
        if id == builds.current {
            builds.since =
                if restart.is_some_and(|time| time < start) { start } else { builds.since };
            return None;
        } else if id == builds.previous && !is_rollback {
            return None;
        }
        builds.since = restart.unwrap_or(start);
        builds.previous = std::mem::replace(&mut builds.current, id.to_owned());
        self.is_established.then(|| (builds.since, builds.previous.clone()))
    }
}

fn by_service(window: &Profile) -> BTreeMap<Service, Seen> {
    let mut by_label_set = vec![Vec::new(); window.label_set_ids().len()];
    window.samples().for_each(|sample| by_label_set[sample.labels.index()].push(sample));
    let mut services = BTreeMap::<Service, Seen>::new();
    for (labels, samples) in window.label_set_ids().zip(by_label_set).filter(|it| !it.1.is_empty())
    {
        let Some(service) = Service::of(|key| window.label(labels, key)) else { continue };
        let seen = services.entry(service).or_default();
        if samples.len() > seen.samples.len() {
            seen.labels = labels;
        }
        seen.pids.extend(window.label(labels, label::PID).and_then(|pid| pid.parse::<u32>().ok()));
        seen.samples.extend(samples);
    }
    services
}

fn find_leader(host: &'static dyn Host, service: &Service, pids: &BTreeSet<u32>) -> Option<Leader> {
    let eldest = |&pid: &u32| {
        let mut stat = host.stat(pid)?;
        for _ in 0..MOST_ANCESTORS {
            let is_member = |parent: &procfs_core::process::Stat| match service.key {
                label::UNIT => Cgroup::of(host, parent.pid as u32)
                    .is_some_and(|it| it.unit() == Some(&service.name)),
                _ => parent.comm == stat.comm,
            };
            match host.stat(stat.ppid as u32).filter(is_member) {
                Some(parent) => stat = parent,
                None => break,
            }
        }
        Some((stat.starttime, stat.pid as u32))
    };
    let living = pids.iter().filter(|&&pid| host.exists(pid));
    let (ticks, pid) = living.take(MOST_PROCESSES).filter_map(eldest).min()?;
    let age = Duration::try_from(clock_gettime(ClockId::Boottime))
        .ok()?
        .saturating_sub(from_ticks(ticks));
    Some(Leader { pid, started_at: host.wall_time().checked_sub(age).ok()?, ended_at: None })
}
