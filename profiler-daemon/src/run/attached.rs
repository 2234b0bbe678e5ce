//! Records processes that run by themselves, for a while or as a service.

use std::pin::pin;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use profiler_store::Kind;

use super::flags::Flags;
use super::messages;
use super::notify::{State, notify, watchdog_interval};
use super::session::{Session, after, watch_exit};
use super::settings::{Settings, thread_count};
use super::signals::Signals;
use crate::deliver::{Handover, prepare_pushers};

pub(super) async fn record(flags: &Flags, mut settings: Settings, signals: &Signals) -> Result<()> {
    let exits = settings
        .pids
        .iter()
        .map(|&pid| watch_exit(pid).with_context(|| format!("process {pid} has ended")));
    let exits = exits.collect::<Result<Vec<_>>>()?;
    let handover = Handover::default();
    let mut session = begin(&settings, &handover).await?;
    let (mut retiring, mut wants_reload) = (None, false);
    let all_ended = async {
        for exit in &exits {
            let _ = exit.readable().await;
        }
    };
    let time_is_up = after(flags.duration);
    tokio::pin!(all_ended, time_is_up);
    let watchdog = watchdog_interval();
    let mut next_feeding = pin!(after(watchdog));
    loop {
        // One at a time, so that sessions cannot pile up behind a slow symbolizer.
        if retiring.is_none()
            && std::mem::take(&mut wants_reload)
            && let Some(new) = read_again(flags)
        {
            retiring = Some(session.retire().await?);
            session = match begin(&new, &handover).await.map_err(keep_old) {
                Ok(session) => {
                    settings = new;
                    session
                }
                Err(()) => begin(&settings, &handover).await?,
            };
        }
        tokio::select! {
            () = &mut all_ended, if !exits.is_empty() => break,
            () = &mut time_is_up => break,
            () = &mut next_feeding => {
                next_feeding.set(after(watchdog));
                if session.pipeline.monitor.is_sampling() {
                    notify(State::Watchdog);
                }
            }
            Some(_) = async { Some(retiring.as_mut()?.await) } => retiring = None,
            // A session that retires may still have probes.
            wanted = signals.suspension.wanted(), if retiring.is_none() => {
                wanted?;
                session.pipeline.suspend();
            }
            received = signals.next() => {
                let received = received?;
                if received.signal == Signal::SIGHUP && settings.recording.kind == Kind::Service {
                    wants_reload = true;
                } else if received.asks_to_stop() {
                    break;
                }
            }
        }
    }
    notify(State::Stopping);
    messages::closing_words(flags, &settings, &session.finish(signals, retiring).await?);
    Ok(())
}

async fn begin(settings: &Settings, handover: &Handover) -> Result<Session> {
    let session = Session::start(settings, true, handover.clone()).await?;
    session.adopt(settings);
    session.pipeline.begin(None, thread_count(&settings.recording.labels));
    messages::opening_words(settings);
    session.status.show("Recording; Ctrl-C stops");
    notify(State::Ready);
    Ok(session)
}

/// The settings for a reload, unless they are wrong. Every one can change, since the pipeline
/// starts anew. That leaves a gap of a moment.
fn read_again(flags: &Flags) -> Option<Settings> {
    // The old settings may name the same files, and could not be started again either.
    let with_credentials =
        |new: Settings| prepare_pushers(&new.push, new.user.as_ref()).map(|_| new);
    Settings::new(flags).and_then(with_credentials).map_err(keep_old).ok()
}

fn keep_old(error: anyhow::Error) {
    tracing::error!("{error:#}. The old settings stay.");
}
