//! What to record and where to put it: the flags over the configuration file, checked.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::Sender;
use profiler_common::request::MAX_KEY_BYTES;
use profiler_model::{Labels, RecordedWith, SampleKind, SampleType, TimeKind, label};
use profiler_remote::{Address, Protocol, Server};
use profiler_store::{Kind, NewRecording, Retention};
use profiler_symbols::Debuginfod;
use regex::Regex;

use super::config::Config;
use super::flags::{Flags, Unwind};
use super::regressions::SearchOptions;
use crate::capture::{PerfEvent, SamplerOptions, Selectors};
use crate::collect::CollectorOptions;
use crate::deliver::{Handover, Output, WriterOptions};
use crate::heap::HeapWatcher;
use crate::name::{NamerOptions, Pods};
use crate::system::linux::LINUX;
use crate::system::mailbox::Client;
use crate::system::own;
use crate::system::user::User;
use crate::system::waker::Waker;
use crate::track::{Notice, WatcherOptions};

/// Primes, so that they are in step with no round rate.
const DEFAULT_FREQUENCY: u32 = 97;
const SERVICE_FREQUENCY: u32 = 19;
const DEFAULT_WINDOW: Duration = Duration::from_secs(10);
/// With nothing to store, windows only take time to merge.
const WINDOW_FOR_FILES: Duration = Duration::from_secs(60);
const WINDOWS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(3600);
const MEMORY_BUDGET: f64 = 0.01;
/// The kernel's timer does not tick faster.
const HIGHEST_FREQUENCY: u32 = 100_000;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) recording: NewRecording,
    pub(crate) sampler: SamplerOptions,
    pub(crate) pids: Vec<u32>,
    pub(crate) selectors: Selectors,
    pub(crate) window: Duration,
    request_keys: Vec<String>,
    /// The share of a target's CPU time that the probes of `--memory` may cost.
    pub(crate) memory_budget: f64,
    pub(crate) store: Option<PathBuf>,
    pub(crate) retention: Retention,
    /// How often a service searches its history; zero for never.
    changes_every: Duration,
    pod_images: bool,
    pub(crate) outputs: Vec<Output>,
    pub(crate) metrics: Option<SocketAddr>,
    pub(crate) push: Vec<Address>,
    /// Who ran `sudo profilerd`.
    pub(crate) user: Option<User>,
}

impl Settings {
    pub(crate) fn new(flags: &Flags) -> Result<Self> {
        let config = flags.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        flags.name.as_deref().map(profiler_store::check_name).transpose()?;
        let labels: Labels = config.labels.clone().into_iter().chain(flags.label.clone()).collect();
        // A container has no good host name of its own, so that one may be given.
        labels.keys().filter(|&key| key != label::HOST).try_for_each(|key| check_label_key(key))?;
        flags.vary.iter().try_for_each(|(key, _)| check_label_key(key))?;

        let request_keys = request_keys(flags, &config, &labels)?;
        let push = destinations(flags, &config, labels.keys().chain(&request_keys))?;
        let pids = flags.pid.iter().map(|&pid| process_of(pid)).collect::<Result<Vec<_>>>()?;
        let selectors = selectors(flags, &config)?;
        let kind = if !flags.command.is_empty() {
            Kind::Command
        } else if flags.config.is_some()
            && flags.name.is_none()
            && flags.duration.is_none()
            && flags.output.is_empty()
            && pids.is_empty()
        {
            Kind::Service
        } else {
            Kind::Attached
        };
        let usual_frequency =
            if kind == Kind::Service { SERVICE_FREQUENCY } else { DEFAULT_FREQUENCY };
        let frequency =
            checked_frequency(flags.frequency.or(config.frequency).unwrap_or(usual_frequency))?;
        let user = User::behind_sudo().filter(|_| kind != Kind::Service);
        let store = store(flags, &config, kind, user.as_ref())?;
        // Downloads begin when a window closes.
        let downloads = std::env::var_os("DEBUGINFOD_URLS").is_some_and(|urls| !urls.is_empty());
        let usual_window =
            if store.is_some() || downloads { DEFAULT_WINDOW } else { WINDOW_FOR_FILES };
        let window = flags.window.or(config.window).unwrap_or(usual_window);
        ensure!(WINDOWS.contains(&window), "a window must be from 100ms to 1h long");
        let host = labels
            .get(label::HOST)
            .cloned()
            .unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into_owned());
        let off_cpu = flags.off_cpu || config.off_cpu;
        Ok(Self {
            sampler: SamplerOptions {
                frequency,
                sample_all: kind != Kind::Command && pids.is_empty() && selectors.is_empty(),
                kind: flags.sampler.or(config.sampler),
                copy_command_lines: flags.cmdline,
                off_cpu,
                reads_labels: !request_keys.is_empty(),
                event: flags.event,
                memory: flags.memory,
                #[cfg(feature = "experiments")]
                experiment: flags.experiment,
                copy_stacks: flags.unwind.or(config.unwind) != Some(Unwind::Fp),
            },
            request_keys,
            memory_budget: flags.memory_budget.unwrap_or(MEMORY_BUDGET),
            store,
            retention: config.retention(),
            changes_every: config.changes_every.unwrap_or(Duration::from_hours(1)),
            pod_images: flags.pod_images || config.pod_images,
            outputs: flags
                .output
                .iter()
                .map(|pattern| {
                    Output::new(pattern, &host, chosen_type(flags)?, usual_type(flags, off_cpu))
                })
                .collect::<Result<_>>()?,
            metrics: flags.metrics.or(config.metrics).filter(|_| !flags.no_metrics),
            recording: NewRecording {
                name: flags.name.clone(),
                kind,
                target: describe(flags, &pids, &selectors),
                host,
                frequency,
                labels,
                destinations: push.iter().map(Address::to_string).collect(),
            },
            push,
            pids,
            selectors,
            window,
            user,
        })
    }

    /// Whether targets are given. A command is then only their load, and is not sampled itself.
    pub(crate) fn names_targets(&self) -> bool {
        !self.pids.is_empty() || !self.selectors.is_empty()
    }

    pub(super) fn for_watcher(
        &self,
        heap_watcher: Option<(Sender<Notice>, Waker)>,
    ) -> WatcherOptions {
        WatcherOptions {
            selectors: self.selectors.clone(),
            watches_all: self.sampler.sample_all,
            reads_command_lines: self.sampler.copy_command_lines,
            reads_labels: self.sampler.reads_labels,
            heap_watcher,
        }
    }

    pub(super) fn for_collector(
        &self,
        heap_watcher: Option<Client<HeapWatcher>>,
    ) -> CollectorOptions {
        CollectorOptions {
            window_length: self.window,
            period: self.sampler.period(),
            tracks_waits: self.sampler.off_cpu,
            uses_unwind_tables: self.sampler.copy_stacks,
            request_keys: self.request_keys.clone(),
            event: self.sampler.event.map(PerfEvent::sample_type),
            heap_watcher,
            reads_command_lines: self.sampler.copy_command_lines,
        }
    }

    /// Starts the debuginfod client, if one is wanted.
    pub(super) fn for_namer(&self) -> Result<NamerOptions> {
        let mut labels = self.recording.labels.clone();
        labels.insert(label::HOST.to_owned(), self.recording.host.clone());
        let mut recorded_with = BTreeSet::new();
        if !self.sampler.copy_stacks {
            recorded_with.insert(RecordedWith::FramePointersOnly);
        }
        let (home, user) = (User::home_or_own(self.user.as_ref()), self.user.clone());
        let as_user = move || User::act_as(user.as_ref());
        let debuginfod = Debuginfod::start(home.as_deref(), || Server::tls().build(), as_user)?;
        // A command in a pod, as in a job of CI, has no use for the node's folders.
        let is_own_command = self.recording.kind == Kind::Command && !self.names_targets();
        let pods = (!is_own_command).then(|| Pods::new("/".as_ref(), self.pod_images));
        Ok(NamerOptions { labels, recorded_with, debuginfod, pods })
    }

    pub(super) fn for_search(&self) -> Option<SearchOptions> {
        let NewRecording { kind, frequency, target, .. } = self.recording.clone();
        let store = self
            .store
            .as_ref()
            .filter(|_| kind == Kind::Service && !self.changes_every.is_zero())?;
        let every = self.changes_every.clamp(self.window, Duration::from_hours(24 * 7));
        // The child starts in another folder.
        Some(SearchOptions { store: std::path::absolute(store).ok()?, every, frequency, target })
    }

    pub(super) fn for_writer(&self, handover: Handover) -> WriterOptions {
        WriterOptions {
            recording: self.recording.clone(),
            store: self.store.clone(),
            retention: self.retention,
            outputs: self.outputs.clone(),
            user: self.user.clone(),
            handover,
        }
    }
}

/// How many threads the labels say that a program was given.
pub(crate) fn thread_count(labels: &Labels) -> Option<u32> {
    labels.get(label::THREADS).and_then(label::thread_count)
}

/// What `--kind` has chosen for the files.
fn chosen_type(flags: &Flags) -> Result<Option<SampleType>> {
    let Some(kind) = flags.kind else { return Ok(None) };
    let (is_recorded, flag) = match kind {
        SampleKind::Time(TimeKind::Cpu) => (true, ""),
        SampleKind::Time(_) => (flags.off_cpu, "--off-cpu"),
        _ => (flags.memory, "--memory"),
    };
    ensure!(is_recorded, "--kind {} needs {flag}", kind.name());
    Ok(Some(kind.sample_type()))
}

/// A file shows what the recording was made for.
fn usual_type(flags: &Flags, off_cpu: bool) -> SampleType {
    match flags.event {
        _ if flags.memory => SampleType::RETAINED,
        Some(event) => event.sample_type(),
        None if off_cpu => SampleType::WALL,
        None => SampleType::CPU,
    }
}

fn checked_frequency(frequency: u32) -> Result<u32> {
    ensure!(
        (1..=HIGHEST_FREQUENCY).contains(&frequency),
        "the frequency must be from 1 to {HIGHEST_FREQUENCY} Hz; 97 suits most uses"
    );
    if let Some(limit) = own::kernel_setting("perf_event_max_sample_rate")
        .filter(|&limit| i64::from(frequency) > limit)
    {
        bail!(
            "{frequency} Hz is over this kernel's limit of {limit}; choose less, or raise kernel.perf_event_max_sample_rate"
        );
    }
    Ok(frequency)
}

fn check_label_key(key: &str) -> Result<()> {
    let is_word = key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it));
    ensure!(
        is_word,
        "{key:?} cannot be a label's key; start with a letter, and use letters, digits, `_`, `-` and `.`"
    );
    let is_taken = label::BUILT_IN.contains(&key) || label::RESERVED.contains(&key);
    ensure!(!is_taken, "`{key}` has a meaning of its own in reports; choose another key");
    Ok(())
}

/// Those on the command line replace those of the file.
fn request_keys(flags: &Flags, config: &Config, labels: &Labels) -> Result<Vec<String>> {
    const MOST: usize = 8;
    let given =
        if flags.request_label.is_empty() { &config.request_labels } else { &flags.request_label };
    let keys: BTreeSet<_> = given.iter().map(|key| key.trim().to_owned()).collect();
    ensure!(keys.len() <= MOST, "name at most {MOST} labels of requests");
    for key in &keys {
        check_label_key(key)?;
        ensure!(
            !label::OF_PODS.contains(&key.as_str()),
            "`{key}` names a part of Kubernetes in reports; choose another key"
        );
        ensure!(
            key.len() <= MAX_KEY_BYTES,
            "the key `{key}` is over {MAX_KEY_BYTES} bytes; give it a shorter name"
        );
        let is_set = labels.contains_key(key) || flags.vary.iter().any(|(varied, _)| varied == key);
        ensure!(
            !is_set,
            "`{key}` is to come from requests, and is also given a value; leave out one of the two"
        );
    }
    Ok(keys.into_iter().collect())
}

/// A thread's ID stands for its process.
fn process_of(id: u32) -> Result<u32> {
    let pid = LINUX.status(id).map(|status| status.tgid as u32).with_context(|| {
        format!("there is no process {id}; find the right ID with `pgrep NAME`, or use --comm NAME")
    })?;
    ensure!(LINUX.may_inspect(pid), "process {id} is not yours to sample; run `sudo profilerd`");
    Ok(pid)
}

/// Targets on the command line replace those of the file.
fn selectors(flags: &Flags, config: &Config) -> Result<Selectors> {
    let has_targets = flags.pid.len()
        + flags.cgroup.len()
        + flags.unit.len()
        + flags.comm.len()
        + flags.command.len()
        > 0;
    if has_targets {
        return Ok(Selectors::new(&flags.cgroup, &flags.unit, flags.comm.clone()));
    }
    let pattern = |text: &String| {
        Regex::new(text).ok().with_context(|| {
            format!("comm = {text:?} is not a regular expression; escape its special characters")
        })
    };
    Ok(Selectors::new(
        &config.cgroup,
        &config.unit,
        config.comm.iter().map(pattern).collect::<Result<_>>()?,
    ))
}

/// Those on the command line replace those of the file.
fn destinations<'a>(
    flags: &'a Flags,
    config: &Config,
    keys: impl Iterator<Item = &'a String>,
) -> Result<Vec<Address>> {
    const MOST: usize = 8;
    let urls = if flags.push.is_empty() { config.push.all() } else { &flags.push };
    let all = urls.iter().map(|url| url.parse()).collect::<Result<Vec<Address>, _>>()?;
    let names: BTreeSet<_> = all.iter().map(Address::to_string).collect();
    ensure!(
        names.len() == all.len() && all.len() <= MOST,
        "push to at most {MOST} servers, and name each once"
    );
    if all.iter().any(|address| address.protocol() == Protocol::Pyroscope) {
        profiler_remote::check_labels(keys.chain(flags.vary.iter().map(|(key, _)| key)))?;
    }
    Ok(all)
}

fn store(
    flags: &Flags,
    config: &Config,
    kind: Kind,
    user: Option<&User>,
) -> Result<Option<PathBuf>> {
    let is_queue = !flags.push.is_empty() || !config.push.all().is_empty();
    if !flags.output.is_empty() && flags.name.is_none() && flags.store.is_none() && !is_queue {
        return Ok(None);
    }
    let from_environment =
        std::env::var_os("PROFILERD_STORE").filter(|path| !path.is_empty()).map(PathBuf::from);
    // A URL in the variable is meant for profctl.
    let from_environment = from_environment.filter(|store| !Address::is_url(store));
    let default = || match kind {
        Kind::Service => Some(profiler_store::SERVICE_STORE.into()),
        _ => default_store(user),
    };
    let chosen = flags.store.clone().or(from_environment).or(config.store.clone()).or_else(default);
    ensure!(
        !chosen.as_deref().is_some_and(Address::is_url),
        "profilerd's store is a folder; name the server with --push"
    );
    chosen.context("there is no home folder for the store; give --store DIR, or -o FILE").map(Some)
}

/// The one that plain `profctl` finds.
pub(crate) fn default_store(user: Option<&User>) -> Option<PathBuf> {
    User::home_or_own(user).map(|home| profiler_store::user_store(&home))
}

fn describe(flags: &Flags, pids: &[u32], selectors: &Selectors) -> String {
    let command = flags.command.join(" ".as_ref()).to_string_lossy().into_owned();
    let processes = pids
        .iter()
        .map(|&pid| format!("pid {pid} ({})", LINUX.name(pid).unwrap_or_default().escape_debug()));
    let parts: Vec<String> = processes.chain(selectors.describe()).collect();
    match (parts.join(", "), flags.command.is_empty()) {
        (targets, true) if targets.is_empty() => profiler_store::EVERY_PROCESS.to_owned(),
        (targets, true) => targets,
        (targets, false) if targets.is_empty() => command,
        (targets, false) => format!("{targets} during {command}"),
    }
}
