//! Sends stored windows to ClickHouse and Pyroscope. Each destination has a thread, which shares
//! only the store with sampling: so no server can slow that, or make anything pile up in memory.

mod backoff;
mod pusher;
mod pyroscope;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use profiler_store::{Kind, LastAnswer, PushHealth};
use tokio::sync::oneshot;
use tokio::time::timeout_at;

pub(crate) use self::pusher::Bell;
use self::pusher::{Destination, Order, Pusher};
pub(crate) use self::pyroscope::check_labels;
use crate::health::Progress;
use crate::settings::Settings;
use crate::threads;
use crate::user::User;

/// How long the last windows may hold up the end. A service's next start sends what is left.
const SERVICE_PATIENCE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(120);
/// At the end, a server that has not answered for this long is given up on.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// A longer wait at the end is announced.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// Dropping them waits for nothing: each ends after its present batch.
pub(crate) struct Pushers {
    progress: Arc<Progress>,
    patience: Duration,
    threads: Vec<PushThread>,
}

struct PushThread {
    destination: String,
    last_answer: LastAnswer,
    /// Closes when the thread ends.
    ended: oneshot::Receiver<()>,
}

/// Fails if a file of credentials or certificates is unusable, but not if a server is down.
pub(crate) fn prepare(settings: &Settings) -> Result<Vec<Destination>> {
    if settings.push.is_empty() {
        return Ok(Vec::new());
    }
    let (user, addresses) = (settings.user.clone(), settings.push.clone());
    threads::join(threads::spawn("push", move || {
        user.iter().try_for_each(User::act_as_on_this_thread)?;
        Ok(addresses.into_iter().map(Destination::new).collect::<Result<_, _>>()?)
    })?)
}

impl Pushers {
    /// The store must exist by now.
    pub(crate) fn start(
        destinations: Vec<Destination>,
        settings: &Settings,
        progress: &Arc<Progress>,
    ) -> Result<Self> {
        let is_service = settings.recording.kind == Kind::Service;
        let patience = if is_service { SERVICE_PATIENCE } else { PATIENCE };
        let mut pushers = Self { progress: progress.clone(), patience, threads: Vec::new() };
        let Some(store) = &settings.store else { return Ok(pushers) };
        for (destination, address) in destinations.into_iter().zip(&settings.push) {
            let last_answer = destination.last_answer();
            let pusher =
                Pusher::new(address.to_string(), destination, store.clone(), progress.clone());
            let (user, (running, ended)) = (settings.user.clone(), oneshot::channel());
            threads::spawn("push", move || {
                let _until_the_end = running;
                user.iter().try_for_each(User::act_as_on_this_thread).map(|()| pusher.run())
            })?;
            pushers.threads.push(PushThread {
                destination: address.to_string(),
                last_answer,
                ended,
            });
        }
        Ok(pushers)
    }

    /// Once the recording has ended: sends what is left, for as long as the servers keep taking it.
    pub(crate) async fn drain(&mut self) {
        self.progress.stored.order(Order::Finish);
        let started = Instant::now();
        for thread in &mut self.threads {
            thread.wait(started, started + self.patience).await;
        }
    }

    /// Says what was sent, or what stays behind.
    pub(crate) fn report(self) {
        for PushHealth { destination, backlog, sent, .. } in &self.progress.health.lock().push {
            match backlog {
                0 => tracing::info!("Windows pushed to {destination}: {sent}."),
                _ => tracing::warn!(
                    "windows not pushed to {destination}: {backlog}. They are queued in the store for the next profilerd with this --push."
                ),
            }
        }
    }
}

impl PushThread {
    async fn wait(&mut self, started: Instant, deadline: Instant) {
        if self.ends_by(started + SHORT_WAIT).await {
            return;
        }
        tracing::info!("Waiting for {}; Ctrl-C leaves the rest queued.", self.destination);
        loop {
            let heard = self.last_answer.get().map_or(started, |at| at.max(started));
            let give_up = deadline.min(heard + LONGEST_SILENCE);
            if give_up <= Instant::now() || self.ends_by(give_up).await {
                return;
            }
        }
    }

    async fn ends_by(&mut self, deadline: Instant) -> bool {
        timeout_at(deadline.into(), &mut self.ended).await.is_ok()
    }
}

impl Drop for Pushers {
    fn drop(&mut self) {
        self.progress.stored.order(Order::Stop);
    }
}
