//! A recording from start to end: waits for what ends it, and tells the user how it goes.

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use profiler_store::Kind;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use tokio::io::unix::AsyncFd;
use tokio::sync::{oneshot, watch};
use tokio::task::JoinHandle;

use super::messages::StatusLine;
use super::pipeline::Pipeline;
use super::settings::Settings;
use super::signals::{ECHO, Signals};
use super::{metrics, regressions};
use crate::deliver::{Handover, Pushers, Written, prepare_pushers};
use crate::system::threads;

/// Closes when a session that a reload has replaced is done.
pub(super) type Retiring = oneshot::Receiver<()>;

/// A pipeline, with the tasks that show how it is doing.
pub(super) struct Session {
    pub(super) pipeline: Pipeline,
    kind: Kind,
    pushers: Pushers,
    pub(super) status: StatusLine,
    search: Option<JoinHandle<()>>,
    server: Option<JoinHandle<io::Result<()>>>,
}

impl Session {
    pub(super) async fn start(
        settings: &Settings,
        shows_status: bool,
        handover: Handover,
    ) -> Result<Self> {
        let listener = match settings.metrics {
            Some(address) => Some(metrics::listen(address).await?),
            None => None,
        };
        let user = settings.user.as_ref();
        let prepared = prepare_pushers(&settings.push, user)?;
        let handles = prepared.iter().map(|(_, handle)| handle.clone()).collect();
        let search = settings.for_search();
        let (open, seen_open) =
            watch::channel(search.as_ref().map(regressions::known).unwrap_or_default());
        let pipeline = Pipeline::start(settings, handles, seen_open, handover)?;
        let progress = pipeline.monitor.progress.clone();
        let serve = |listener| tokio::spawn(metrics::serve(listener, pipeline.monitor.clone()));
        Ok(Self {
            kind: settings.recording.kind,
            pushers: Pushers::start(prepared, settings.store.as_deref(), user)?,
            status: StatusLine::new(pipeline.monitor.progress.clone(), shows_status),
            search: search.map(|it| tokio::spawn(regressions::watch(it, open, progress))),
            server: listener.map(serve),
            pipeline,
        })
    }

    pub(super) fn adopt(&self, settings: &Settings) {
        let pids = settings.pids.clone();
        let has_targets = self.pipeline.watcher.ask(move |watcher| {
            watcher.adopt(&pids);
            watcher.has_targets()
        });
        if settings.names_targets() && !has_targets {
            let wanted = settings.selectors.describe().collect::<Vec<_>>().join(", ");
            tracing::warn!("nothing matches yet: {wanted}. Processes that do will be recorded");
        }
    }

    async fn stop_serving(self) -> (Pipeline, Pushers, StatusLine) {
        self.search.inspect(JoinHandle::abort);
        if let Some(server) = self.server {
            // A reload needs the port back.
            server.abort();
            let _ = server.await;
        }
        (self.pipeline, self.pushers, self.status)
    }

    /// Lets the last window find its way on a thread of its own, while the next session records.
    pub(super) async fn retire(self) -> Result<Retiring> {
        let (pipeline, ..) = self.stop_serving().await;
        let (done, retiring) = oneshot::channel();
        threads::spawn("finish", move || {
            if let Err(error) = pipeline.finish() {
                tracing::warn!("before the reload, {error:#}. Windows that wait are kept.");
            }
            drop(done);
        })?;
        Ok(retiring)
    }

    /// A further signal gives up, should naming or a file take too long. Once all is written, it
    /// only ends the wait for push servers.
    pub(super) async fn finish(
        self,
        signals: &Signals,
        earlier: Option<Retiring>,
    ) -> Result<Written> {
        let kind = self.kind;
        let (pipeline, mut pushers, status) = self.stop_serving().await;
        status.show("Naming stacks");
        let (done, mut written) = oneshot::channel();
        threads::spawn("finish", move || {
            pipeline.end(None);
            // It may yet hand over windows.
            let _ = earlier.map(Retiring::blocking_recv);
            let _ = done.send(pipeline.finish());
        })?;
        let started = Instant::now();
        let written = loop {
            tokio::select! {
                biased;
                written = &mut written => break written?,
                received = signals.next() => if received?.asks_to_stop() && started.elapsed() > ECHO {
                    bail!("stopped before the last window and the files were written");
                },
            }
        };
        drop(status);
        let new_stop = async {
            while signals.next().await.is_ok_and(|it| it.is_echo || !it.asks_to_stop()) {}
        };
        tokio::select! {
            biased;
            () = pushers.drain(kind) => {}
            () = new_stop => {}
        }
        pushers.report();
        written
    }
}

/// Becomes readable when the process ends.
pub(super) fn watch_exit(pid: u32) -> io::Result<AsyncFd<OwnedFd>> {
    let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    // SAFETY: an `OwnedFd` keeps the same descriptor open.
    Ok(unsafe { AsyncFd::register(process)? })
}

pub(super) async fn after(duration: Option<Duration>) {
    match duration {
        Some(duration) => tokio::time::sleep(duration).await,
        None => std::future::pending().await,
    }
}
