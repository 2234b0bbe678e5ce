//! Runs a pusher for each server, and waits for them at the end of a recording.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use profiler_remote::{Address, PushHandle, Pusher};
use profiler_store::{Kind, PushHealth};
use tokio::sync::oneshot;
use tokio::time::timeout_at;

use crate::system::threads;
use crate::system::user::User;

/// How long the last windows may hold up the end. A service's next start sends what is left.
const LONGEST_WAIT_OF_SERVICE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// At the end, a server that has not answered for this long is given up on.
const LONGEST_SILENCE: Duration = Duration::from_secs(5);
/// A longer wait at the end is announced.
const SHORT_WAIT: Duration = Duration::from_secs(1);

/// Dropping them waits for nothing: each ends after its present batch.
#[derive(Default)]
pub(crate) struct Pushers(Vec<PushThread>);

struct PushThread {
    handle: PushHandle,
    /// Closes when the thread ends.
    ended: oneshot::Receiver<()>,
}

/// Fails if a file of credentials or certificates is unusable, but not if a server is down.
pub(crate) fn prepare_pushers(
    addresses: &[Address],
    user: Option<&User>,
) -> Result<Vec<(Pusher, PushHandle)>> {
    if addresses.is_empty() {
        return Ok(Vec::new());
    }
    let (user, addresses) = (user.cloned(), addresses.to_vec());
    threads::join(threads::spawn("push", move || {
        User::act_as(user.as_ref())?;
        Ok(addresses.into_iter().map(Pusher::new).collect::<Result<_, _>>()?)
    })?)
}

impl Pushers {
    /// The store must exist by now.
    pub(crate) fn start(
        prepared: Vec<(Pusher, PushHandle)>,
        store: Option<&Path>,
        user: Option<&User>,
    ) -> Result<Self> {
        let mut pushers = Self::default();
        let Some(store) = store else { return Ok(pushers) };
        for (pusher, handle) in prepared {
            let (store, user) = (store.to_owned(), user.cloned());
            let (running, ended) = oneshot::channel();
            threads::spawn("push", move || {
                let _until_the_end = running;
                User::act_as(user.as_ref()).map(|()| pusher.run(&store))
            })?;
            pushers.0.push(PushThread { handle, ended });
        }
        Ok(pushers)
    }

    /// Once the recording has ended: sends what is left, for as long as the servers keep taking it.
    pub(crate) async fn drain(&mut self, kind: Kind) {
        self.0.iter().for_each(|thread| thread.handle.finish());
        let started = Instant::now();
        let limit = if kind == Kind::Service { LONGEST_WAIT_OF_SERVICE } else { LONGEST_WAIT };
        for thread in &mut self.0 {
            thread.wait(started, started + limit).await;
        }
    }

    /// Says what was sent, or what stays behind.
    pub(crate) fn report(self) {
        for thread in &self.0 {
            let PushHealth { destination, backlog, sent, .. } = thread.handle.health();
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
        let destination = self.handle.health().destination;
        tracing::info!("Waiting for {destination}; Ctrl-C leaves the rest queued.");
        loop {
            let heard = self.handle.last_answer().map_or(started, |at| at.max(started));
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

impl Drop for PushThread {
    fn drop(&mut self) {
        self.handle.stop();
    }
}
