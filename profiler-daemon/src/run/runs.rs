//! Records a command, once or several times.

use std::io::IsTerminal;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::kill;
use nix::unistd::Pid;
use profiler_model::Run;

use super::command::Launcher;
use super::flags::Flags;
use super::messages;
use super::pipeline::Pipeline;
use super::plan::plan;
use super::session::{Session, after, watch_exit};
use super::settings::{Settings, thread_count};
use super::signals::Signals;
use super::suspension::Suspension;
use crate::deliver::Handover;
use crate::track::Watcher;

/// Returns the status of the first run that failed.
pub(super) async fn record(
    flags: &Flags,
    settings: &Settings,
    launcher: &Launcher,
    signals: &Signals,
) -> Result<u8> {
    let runs = plan(flags)?;
    let variants = runs.len() / flags.repeat.unwrap_or(1) as usize;
    runs[..variants].iter().try_for_each(|run| launcher.find(&run.words[0]).map(drop))?;
    // The line would garble what the command itself writes to the terminal.
    let shows_status = runs.len() > 1 || !std::io::stdout().is_terminal();
    let session = Session::start(settings, shows_status, Handover::default()).await?;
    session.adopt(settings);
    messages::opening_words(settings);

    let mut waiter = Waiter { signals, is_told_to_stop: false, first_failure: 0 };
    let mut unfinished = None;
    let recorded = async {
        for (number, planned) in runs.iter().enumerate() {
            if let Some(child) = &mut unfinished.take() {
                waiter.wait(child, None, Some(&session.pipeline)).await?;
            }
            if waiter.is_told_to_stop {
                break;
            }
            let name = format!("Run {} of {}", number + 1, runs.len());
            session.status.show(if runs.len() > 1 { name.clone() } else { "Recording".to_owned() });
            let mut run = Run { labels: planned.labels.clone(), ..Run::default() };
            let threads = thread_count(&run.labels).or(thread_count(&settings.recording.labels));
            let (pipeline, mut started) = (&session.pipeline, Instant::now());
            let mut child = launcher.spawn(&planned.words, |pid| {
                if !settings.names_targets() {
                    pipeline.watcher.ask(move |watcher| watcher.adopt_before_exec(pid));
                }
                pipeline.begin(Some(run.clone()), threads);
                started = Instant::now();
            })?;
            run.exit_status = waiter.wait(&mut child, flags.duration, Some(pipeline)).await?;
            run.wall = Some(started.elapsed());
            run.failed = run.exit_status.is_some_and(|status| status != 0);
            if let Some(status) = run.exit_status.filter(|_| run.failed && runs.len() > 1) {
                session.status.above(|| {
                    tracing::warn!("{name} failed with status {status}, and is left out of reports")
                });
            }
            unfinished = run.exit_status.is_none().then_some(child);
            if unfinished.is_some() {
                session.status.above(|| {
                    tracing::info!("The time is up. The command runs on unrecorded, until it ends.")
                });
            }
            pipeline.end(Some(run));
            if !settings.names_targets() {
                pipeline.watcher.ask(Watcher::drop_targets);
            }
        }
        anyhow::Ok(())
    };
    // Whatever went wrong with one run, the others are written.
    let (recorded, written) = (recorded.await, session.finish(signals, None).await);
    let reported =
        recorded.and(written).map(|written| messages::closing_words(flags, settings, &written));
    if let Some(child) = &mut unfinished {
        waiter.wait(child, None, None).await?;
    }
    reported.map(|()| waiter.first_failure)
}

struct Waiter<'a> {
    signals: &'a Signals,
    is_told_to_stop: bool,
    first_failure: u8,
}

impl Waiter<'_> {
    /// Returns the status as a shell gives it, or none if `limit` passes first.
    async fn wait(
        &mut self,
        child: &mut Child,
        limit: Option<Duration>,
        pipeline: Option<&Pipeline>,
    ) -> Result<Option<i32>> {
        let (exit, time_is_up) = (watch_exit(child.id())?, after(limit));
        tokio::pin!(time_is_up);
        loop {
            tokio::select! {
                // Ctrl-C ends the command and the series: the signal must be seen first.
                biased;
                received = self.signals.next() => {
                    let received = received?;
                    self.is_told_to_stop |= received.asks_to_stop();
                    if received.is_from_process {
                        let _ = kill(Pid::from_raw(child.id() as i32), received.signal);
                    }
                }
                wanted = self.signals.suspension.wanted() => {
                    wanted?;
                    pipeline.map_or_else(Suspension::allow, Pipeline::suspend);
                }
                _ = exit.readable() => break,
                () = &mut time_is_up => return Ok(None),
            }
        }
        let status = child.wait()?;
        let status = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        if self.first_failure == 0 {
            self.first_failure = status as u8;
        }
        Ok(Some(status))
    }
}
