//! Records processes that run by themselves, for a while or as a service.

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use profiler_store::Kind;

use super::notify::{State, notify, watchdog_interval};
use super::{Session, after, report, watch_exit};
use crate::settings::{Flags, Settings, thread_count};
use crate::signals::Signals;

pub(super) async fn record(flags: &Flags, mut settings: Settings, signals: &Signals) -> Result<()> {
    let exits = settings
        .pids
        .iter()
        .map(|&pid| watch_exit(pid).with_context(|| format!("process {pid} has ended")));
    let exits = exits.collect::<Result<Vec<_>>>()?;
    let mut session = begin(&settings).await?;
    let all_ended = async {
        for exit in &exits {
            let _ = exit.readable().await;
        }
    };
    let time_is_up = after(flags.duration);
    tokio::pin!(all_ended, time_is_up);
    let watchdog = watchdog_interval();
    loop {
        tokio::select! {
            () = &mut all_ended, if !exits.is_empty() => break,
            () = &mut time_is_up => break,
            () = after(watchdog) => if session.pipeline.progress.is_sampling() {
                notify(State::Watchdog);
            },
            received = signals.next() => {
                let received = received?;
                if received.signal == Signal::SIGHUP && settings.recording.kind == Kind::Service {
                    session = reload(flags, &mut settings, session).await?;
                } else if received.asks_to_stop() {
                    break;
                }
            }
        }
    }
    notify(State::Stopping);
    report::closing_words(flags, &settings, &session.finish(signals).await?);
    Ok(())
}

async fn begin(settings: &Settings) -> Result<Session> {
    let session = Session::start(settings, true).await?;
    session.adopt(settings);
    session.pipeline.recorder.begin(None, thread_count(&settings.recording.labels));
    report::opening_words(settings);
    session.status.show("Recording; Ctrl-C stops");
    notify(State::Ready);
    Ok(session)
}

/// Every setting can change, since the pipeline starts anew. That leaves a gap of a moment.
async fn reload(flags: &Flags, settings: &mut Settings, session: Session) -> Result<Session> {
    let keep_old = |error: anyhow::Error| tracing::error!("{error:#}. The old settings stay.");
    // The old settings may name the same files, and could not be started again either.
    let with_credentials = |new| crate::push::prepare(&new).map(|_| new);
    let Ok(new) = Settings::new(flags).and_then(with_credentials).map_err(keep_old) else {
        return Ok(session);
    };
    if let Err(error) = session.stop_serving().await.0.finish() {
        tracing::error!("{error:#}");
    }
    match begin(&new).await.map_err(keep_old) {
        Ok(session) => {
            *settings = new;
            Ok(session)
        }
        Err(()) => begin(settings).await,
    }
}
