//! Notices restarts, new builds and new images, from the processes and binaries in each window.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use lru::LruCache;
use profiler_model::{
    Deploy, DeployKind, LabelSetId, ModuleId, Profile, Sample, Service, StackId, label,
};

use crate::system::host::Host;
use crate::system::leader::Leader;

const MOST_SERVICES: usize = 1024;
const MOST_BINARIES: usize = 128;
const MOST_BUILDS: usize = 8;
/// Of a service without a leader, so many processes are looked up.
const MOST_PROCESSES: usize = 3;
/// A program that runs for less than so many windows, and less than a minute, is a job and no service.
const SHORTEST_LIFE: u32 = 6;
const PER_PROCESS_LABELS: [&str; 5] =
    [label::PID, label::THREAD, label::TID, label::CMDLINE, label::OTHERS];

/// A pod's image is followed as one more binary, under a name that no file has.
const IMAGE: &str = "/";

pub(crate) struct DeployWatch(LruCache<Service, Watched>);

#[derive(Default)]
struct Watched {
    leader: Option<Leader>,
    /// When that was first found to be gone.
    ended_at: Option<Timestamp>,
    /// Whether any of its leaders has lived long enough.
    is_established: bool,
    /// By the file name of a binary.
    builds: BTreeMap<String, Builds>,
}

/// The builds of one binary. Several may run side by side, as in three containers of one program.
struct Builds {
    /// Their IDs. The one that was started last comes first.
    known: VecDeque<String>,
    /// The leader under which that runs.
    leader: Leader,
    /// A build that was running by then is no deploy, however late it is first sampled.
    watched_since: Timestamp,
}

/// What one window has of a service.
#[derive(Default)]
struct Seen {
    labels: LabelSetId,
    samples: Vec<Sample>,
}

impl Default for DeployWatch {
    fn default() -> Self {
        Self(LruCache::unbounded())
    }
}

impl DeployWatch {
    /// Adds the deploys that a window shows to it.
    pub(crate) fn mark(
        &mut self,
        host: &'static dyn Host,
        window: &mut Profile,
        usual_length: Duration,
    ) {
        let now = host.wall_time();
        let shortest_life = (SHORTEST_LIFE * usual_length).min(Duration::from_secs(60));
        let [shortest_life, longest_pause] = [shortest_life, shortest_life + window.meta.duration]
            .map(|it| SignedDuration::try_from(it).unwrap_or_default());
        for (_, watched) in &mut self.0 {
            if let Some(leader) = watched.leader.filter(|_| watched.ended_at.is_none()) {
                watched.ended_at = (!host.exists(leader.pid)).then_some(now);
                watched.is_established |= now.duration_since(leader.started_at) >= shortest_life;
            }
        }
        let (mut deploys, start) = (Vec::new(), window.meta.start.unwrap_or(now));
        let mut visited_by = vec![usize::MAX; window.stack_ids().len()];
        for (number, (service, seen)) in by_service(window).into_iter().enumerate() {
            let watched = self.0.get_or_insert_mut(service.clone(), Watched::default);
            let service_labels = || {
                let own =
                    window.labels(seen.labels).filter(|(key, _)| !PER_PROCESS_LABELS.contains(key));
                own.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
            };
            let pid_of = |labels| window.label(labels, label::PID)?.parse::<u32>().ok();
            let leader_of = |pid| Leader::of(host, pid, &service);

            if watched.leader.is_none() || watched.ended_at.is_some() {
                let mut pids = Vec::from_iter(
                    seen.samples
                        .chunk_by(|a, b| a.labels == b.labels)
                        .filter_map(|it| pid_of(it[0].labels)),
                );
                pids.sort_unstable();
                pids.dedup();
                let living = pids.into_iter().filter(|&pid| host.exists(pid)).take(MOST_PROCESSES);
                if let Some(new) = living.filter_map(leader_of).min()
                    && let Some((old, ended_at)) =
                        watched.leader.replace(new).zip(watched.ended_at.take())
                    && new.started_at.min(ended_at).duration_since(old.started_at) >= shortest_life
                    && new.started_at.duration_since(ended_at).abs() <= longest_pause
                {
                    deploys.push(Deploy::restart(new.started_at, service_labels()));
                }
            }

            let mut is_unvisited = |stack: &StackId| {
                std::mem::replace(&mut visited_by[stack.index()], number) != number
            };
            let mut modules = BTreeMap::<ModuleId, LabelSetId>::new();
            for sample in &seen.samples {
                let stacks = window.stacks_from_leaf(sample.stack).take_while(&mut is_unvisited);
                let frames = stacks.filter_map(|stack| window.split_leaf(stack));
                modules.extend(
                    frames.map(|(_, frame)| (window.function(frame).module, sample.labels)),
                );
            }
            let builds = modules.into_iter().map(|(module, labels)| {
                (window.module_name(module), window.string(window.module(module).build_id), labels)
            });
            let images: BTreeMap<_, _> = (seen.samples.chunk_by(|a, b| a.labels == b.labels))
                .map(|samples| samples[0].labels)
                .filter(|_| service.namespace.is_some())
                .filter_map(|labels| Some((window.label(labels, label::IMAGE)?, labels)))
                .collect();
            let images = images.into_iter().map(|(image, labels)| (IMAGE, image, labels));
            for (name, id, labels) in builds.chain(images) {
                let leader = || leader_of(pid_of(labels)?);
                if let Some((time, from)) = watched.take_build(host, name, id, start, leader) {
                    let (kind, name) = match name {
                        IMAGE => (DeployKind::Label, label::IMAGE),
                        _ => (DeployKind::Build, name),
                    };
                    let (name, to, labels) = (name.into(), id.into(), service_labels());
                    deploys.push(Deploy { time, kind, name, from, to, labels });
                }
            }
        }
        while self.0.len() > MOST_SERVICES {
            self.0.pop_lru();
        }
        window.deploys.extend(deploys);
    }
}

impl Watched {
    /// If the build is a deploy, returns when it came and the ID of the one before it. `start` is
    /// that of the window, and `leader` finds the one under which the build runs.
    fn take_build(
        &mut self,
        host: &dyn Host,
        name: &str,
        id: &str,
        start: Timestamp,
        leader: impl Fn() -> Option<Leader>,
    ) -> Option<(Timestamp, String)> {
        let service_leader = self.leader.filter(|_| !id.is_empty())?;
        let Some(builds) = self.builds.get_mut(name) else {
            if self.builds.len() < MOST_BINARIES {
                let first = Builds {
                    known: [id.to_owned()].into(),
                    leader: service_leader,
                    watched_since: start,
                };
                self.builds.insert(name.to_owned(), first);
            }
            return None;
        };
        let place = builds.known.iter().position(|known| known == id);
        // A build that is known comes back only when the last one has gone.
        if place == Some(0) || place.is_some() && host.exists(builds.leader.pid) {
            return None;
        }
        // A worker may have ended by now.
        let leader = leader().unwrap_or(service_leader);
        let has_restarted = leader.pid != builds.leader.pid;
        let is_later = leader.started_at > builds.leader.started_at.max(builds.watched_since);
        if has_restarted && !is_later || !has_restarted && place.is_some() {
            builds.known.truncate(MOST_BUILDS);
            builds.known.extend(place.is_none().then(|| id.to_owned()));
            return None;
        }
        let from = builds.known.front()?.clone();
        builds.known.retain(|known| known != id);
        builds.known.push_front(id.to_owned());
        builds.known.truncate(MOST_BUILDS);
        builds.leader = leader;
        self.is_established.then_some((if has_restarted { leader.started_at } else { start }, from))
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
        seen.samples.extend(samples);
    }
    services
}
