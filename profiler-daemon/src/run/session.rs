//! A recording from start to end: waits for what ends it, and tells the user how it goes.

mod attached;
mod notify;
mod plan;
mod report;
mod runs;

use std::io;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use profiler_store::Kind;
use rustix::process::{Pid, PidfdFlags, Resource, Rlimit, getrlimit, pidfd_open, setrlimit};
use tokio::io::unix::AsyncFd;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use self::report::StatusLine;
use crate::command::Launcher;
use crate::health::metrics;
use crate::pipeline::Pipeline;
use crate::push::{self, Pushers};
use crate::settings::{Flags, Settings};
use crate::signals::{ECHO, Signals};
use crate::sinks::{Handover, Written};

/// Returns the exit status.
pub(crate) fn run(flags: &Flags) -> Result<u8> {
    let settings = Settings::new(flags)?;
    // Each CPU takes two descriptors, and each open binary two more.
    let open_files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: open_files.maximum, ..open_files });
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let signals = Signals::intercept(settings.recording.kind == Kind::Service)?;
        if flags.command.is_empty() {
            return attached::record(flags, settings, &signals).await.map(|()| 0);
        }
        let launcher = Launcher {
            user: settings.user.clone(),
            signal_mask: signals.original_mask,
            open_files,
        };
        runs::record(flags, &settings, &launcher, &signals).await
    })
}

/// Closes when a session that a reload has replaced is done.
type Retiring = oneshot::Receiver<()>;

/// A pipeline, with the tasks that show how it is doing.
struct Session {
    pipeline: Pipeline,
    pushers: Pushers,
    status: StatusLine,
    server: Option<JoinHandle<io::Result<()>>>,
}

impl Session {
    async fn start(settings: &Settings, shows_status: bool, handover: Handover) -> Result<Self> {
        let listener = match settings.metrics {
            Some(address) => Some(metrics::listen(address).await?),
            None => None,
        };
        let destinations = push::prepare(settings)?;
        let pipeline = Pipeline::start(settings, handover)?;
        let pushers = Pushers::start(destinations, settings, &pipeline.progress)?;
        let server = listener
            .map(|listener| tokio::spawn(metrics::serve(listener, pipeline.progress.clone())));
        Ok(Self {
            status: StatusLine::new(pipeline.progress.clone(), shows_status),
            pipeline,
            pushers,
            server,
        })
    }

    fn adopt(&self, settings: &Settings) {
        let mut watcher = self.pipeline.watcher.lock();
        watcher.adopt(&settings.pids);
        if settings.names_targets() && !watcher.has_targets() {
            let wanted = settings.selectors.describe().collect::<Vec<_>>().join(", ");
            tracing::warn!("no process is in {wanted} yet; those that come will be recorded");
        }
    }

    async fn stop_serving(self) -> (Pipeline, Pushers, StatusLine) {
        if let Some(server) = self.server {
            // A reload needs the port back.
            server.abort();
            let _ = server.await;
        }
        (self.pipeline, self.pushers, self.status)
    }

    /// Lets the last window find its way on a thread of its own, while the next session records.
    async fn retire(self) -> Result<Retiring> {
        let (pipeline, ..) = self.stop_serving().await;
        let (done, retiring) = oneshot::channel();
        crate::threads::spawn("finish", move || {
            if let Err(error) = pipeline.finish() {
                tracing::warn!("before the reload, {error:#}. Windows that wait are kept.");
            }
            drop(done);
        })?;
        Ok(retiring)
    }

    /// A further signal gives up, should naming or a file take too long. Once all is written, it
    /// only ends the wait for push servers.
    async fn finish(self, signals: &Signals, earlier: Option<Retiring>) -> Result<Written> {
        let (pipeline, mut pushers, status) = self.stop_serving().await;
        status.show("Naming stacks");
        let (done, mut written) = oneshot::channel();
        crate::threads::spawn("finish", move || {
            pipeline.recorder.end();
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
            () = pushers.drain() => {}
            () = new_stop => {}
        }
        pushers.report();
        written
    }
}

/// Becomes readable when the process ends.
fn watch_exit(pid: u32) -> io::Result<AsyncFd<OwnedFd>> {
    let pid = Pid::from_raw(pid as i32).ok_or(io::ErrorKind::InvalidInput)?;
    let process = pidfd_open(pid, PidfdFlags::empty())?;
    // SAFETY: an `OwnedFd` keeps the same descriptor open.
    Ok(unsafe { AsyncFd::register(process)? })
}

async fn after(duration: Option<Duration>) {
    match duration {
        Some(duration) => tokio::time::sleep(duration).await,
        None => std::future::pending().await,
    }
}
