//! One destination's thread: empties the outbox whenever a window is stored, and retries.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use profiler_store::{Address, Batch, Error, LastAnswer, Outbox, Protocol, PushHealth, Uplink};

use super::backoff;
use super::pyroscope::Pyroscope;
use crate::health::Progress;

/// ClickHouse prefers few, large inserts.
const WINDOWS_AN_INSERT: usize = 60;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Order {
    #[default]
    GoOn,
    /// Try once more to send everything, and end. Only a limit on the rate is waited out.
    Finish,
    Stop,
}

/// Wakes the pushers. Its state is how many windows have been stored, and the standing order.
#[derive(Default)]
pub(crate) struct Bell(Mutex<(u64, Order)>, Condvar);

impl Bell {
    pub(crate) fn ring(&self) {
        self.0.lock().0 += 1;
        self.1.notify_all();
    }

    pub(super) fn order(&self, order: Order) {
        self.0.lock().1 = order;
        self.1.notify_all();
    }

    fn state(&self) -> (u64, Order) {
        *self.0.lock()
    }

    fn wait_for_change(&self, from: (u64, Order), until: Option<Instant>) {
        let (mut state, is_same) = (self.0.lock(), |state: &mut (u64, Order)| *state == from);
        match until {
            Some(until) => _ = self.1.wait_while_until(&mut state, is_same, until),
            None => self.1.wait_while(&mut state, is_same),
        }
    }
}

pub(crate) enum Destination {
    ClickHouse(Uplink),
    Pyroscope(Pyroscope),
}

impl Destination {
    pub(super) fn new(address: Address) -> Result<Self, Error> {
        Ok(match address.protocol() {
            Protocol::ClickHouse => Self::ClickHouse(Uplink::new(address)?),
            Protocol::Pyroscope => Self::Pyroscope(Pyroscope::new(address)?),
        })
    }

    pub(super) fn last_answer(&self) -> LastAnswer {
        match self {
            Self::ClickHouse(uplink) => uplink.last_answer(),
            Self::Pyroscope(pyroscope) => pyroscope.last_answer(),
        }
    }
}

pub(super) struct Pusher {
    name: String,
    destination: Destination,
    store: PathBuf,
    progress: Arc<Progress>,
    /// Of its row in the daemon's health.
    place: usize,
    /// In a row.
    failures: u32,
    /// The error or refusal that was last logged, without its figures.
    logged: Option<String>,
}

impl Pusher {
    pub(super) fn new(
        name: String,
        destination: Destination,
        store: PathBuf,
        progress: Arc<Progress>,
    ) -> Self {
        let place = {
            let rows = &mut progress.health.lock().push;
            rows.push(PushHealth { destination: name.clone(), ..PushHealth::default() });
            rows.len() - 1
        };
        Self { name, destination, store, progress, place, failures: 0, logged: None }
    }

    pub(super) fn run(mut self) {
        let mut retry_at = None;
        let mut is_throttled = false;
        loop {
            let state @ (_, order) = self.progress.stored.state();
            if order == Order::Stop {
                return;
            }
            let is_last_try = order == Order::Finish && !is_throttled;
            if is_last_try || retry_at.is_none_or(|at| at <= Instant::now()) {
                let sent = self.send_all();
                is_throttled = matches!(&sent, Err(Error::Server(it)) if it.status == Some(429));
                retry_at = sent.err().map(|error| Instant::now() + self.fail(&error));
            } else {
                // Only the figures are kept up; the next attempt reports a store that fails.
                let _ = self.open().and_then(|outbox| self.count(&outbox));
            }
            if order == Order::Finish && !is_throttled {
                return;
            }
            self.progress.stored.wait_for_change(state, retry_at);
        }
    }

    /// Anew each time, since a damaged store may have been replaced.
    fn open(&self) -> Result<Outbox, Error> {
        Outbox::open(&self.store, &self.name)
    }

    fn send_all(&mut self) -> Result<(), Error> {
        while self.progress.stored.state().1 != Order::Stop {
            let outbox = self.open()?;
            self.count(&outbox)?;
            // After a failure, the least that can be sent: the batch may have been too large.
            let takes_many =
                matches!(self.destination, Destination::ClickHouse(_)) && self.failures == 0;
            let Some(batch) = outbox.next(if takes_many { WINDOWS_AN_INSERT } else { 1 })? else {
                break;
            };
            let refusal = self.send(&outbox, &batch)?;
            outbox.settle(&batch)?;
            self.succeed(batch.windows.len() as u64, refusal);
        }
        Ok(())
    }

    /// Returns why some of the batch was refused for good, if it was.
    fn send(&mut self, outbox: &Outbox, batch: &Batch) -> Result<Option<String>, Error> {
        match &mut self.destination {
            Destination::ClickHouse(uplink) => uplink
                .send(&batch.recording, batch.heartbeat.as_ref(), &batch.windows)
                .map(|()| None),
            Destination::Pyroscope(pyroscope) => pyroscope.send(outbox, batch),
        }
    }

    fn count(&self, outbox: &Outbox) -> Result<(), Error> {
        let backlog = outbox.backlog()?;
        let first_drop = self.update(|health| {
            health.backlog = backlog.waiting;
            health.dropped += backlog.dropped;
            backlog.dropped > 0 && health.dropped == backlog.dropped
        });
        if first_drop {
            tracing::warn!(
                "windows were rolled up before they could be pushed to {}, and count as dropped; `windows_for` sets how long they wait",
                self.name
            );
        }
        Ok(())
    }

    fn succeed(&mut self, windows: u64, refusal: Option<String>) {
        self.failures = 0;
        self.update(|health| {
            health.backlog = health.backlog.saturating_sub(windows);
            *if refusal.is_some() { &mut health.dropped } else { &mut health.sent } += windows;
            health.error.clone_from(&refusal);
        });
        match refusal {
            Some(refusal) => self.log_once(&refusal, "Such windows count as dropped"),
            None if self.logged.take().is_some() => {
                tracing::info!("Pushing to {} works again.", self.name)
            }
            None => {}
        }
    }

    /// Returns how long to pause.
    fn fail(&mut self, error: &Error) -> Duration {
        self.failures = self.failures.saturating_add(1);
        self.update(|health| {
            health.failures += 1;
            health.error = Some(error.to_string());
        });
        self.log_once(&error.to_string(), "Windows wait in the store");
        let asked = if let Error::Server(failure) = error { failure.retry_after } else { None };
        backoff::pause(self.failures, asked)
    }

    fn log_once(&mut self, trouble: &str, effect: &str) {
        let gist =
            Some(trouble.replace(|it: char| it.is_ascii_digit(), "").chars().take(120).collect());
        if gist != self.logged {
            tracing::warn!("cannot push: {trouble}. {effect}.");
            self.logged = gist;
        }
    }

    fn update<T>(&self, change: impl FnOnce(&mut PushHealth) -> T) -> T {
        change(&mut self.progress.health.lock().push[self.place])
    }
}
