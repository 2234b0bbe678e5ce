//! Empties a destination's outbox whenever a window is stored, and retries after a failure.
//!
//! The store is all that pushing shares with sampling. So no server can slow sampling down, or make
//! windows pile up in memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::{Receiver, Select, Sender, bounded};
use parking_lot::Mutex;
use profiler_store::{Outbox, PushHealth};

use super::backoff;
use super::status::Status;
use crate::clickhouse::ClickHouseExporter;
use crate::error::{Error, Result};
use crate::exporter::Exporter;
use crate::http::{Address, LastAnswer, Protocol};
use crate::otlp::OtlpExporter;
use crate::pyroscope::PyroscopeExporter;

const TOO_MANY_REQUESTS: u16 = 429;

/// Sends the windows that wait for one destination.
pub struct Pusher {
    exporter: Box<dyn Exporter>,
    status: Status,
    failures_in_a_row: u32,
    window_stored: Receiver<()>,
    finish: Receiver<()>,
    stop: Receiver<()>,
    /// Keeps the channels open, since a closed one is always ready.
    _handle: PushHandle,
}

/// Steers and watches a [`Pusher`] from any thread. No method waits for the pusher.
///
/// Each channel holds one message. While it is full, another would say nothing new.
#[derive(Clone)]
pub struct PushHandle {
    window_stored: Sender<()>,
    finish: Sender<()>,
    stop: Sender<()>,
    health: Arc<Mutex<PushHealth>>,
    last_answer: LastAnswer,
}

/// When to try again after a failure.
#[derive(Clone, Copy)]
struct Retry {
    at: Instant,
    is_rate_limited: bool,
}

impl PushHandle {
    /// Counts it at once: the pusher may be stuck in a request. It counts anew when it gets on.
    pub fn window_stored(&self) {
        self.health.lock().backlog += 1;
        let _ = self.window_stored.try_send(());
    }

    /// The pusher tries once more to send everything, and ends. It waits out only a rate limit.
    pub fn finish(&self) {
        let _ = self.finish.try_send(());
    }

    /// The pusher ends after its present batch.
    pub fn stop(&self) {
        let _ = self.stop.try_send(());
    }

    pub fn health(&self) -> PushHealth {
        self.health.lock().clone()
    }

    /// When the server last dealt with a request.
    pub fn last_answer(&self) -> Option<Instant> {
        self.last_answer.get()
    }
}

impl Pusher {
    /// Reads the credentials and certificates that the address names, and makes no request.
    pub fn new(address: Address) -> Result<(Self, PushHandle), Error> {
        let status = Status::new(address.to_string());
        let exporter: Box<dyn Exporter> = match address.protocol() {
            Protocol::ClickHouse => Box::new(ClickHouseExporter::new(address)?),
            Protocol::Pyroscope => Box::new(PyroscopeExporter::new(address)?),
            Protocol::Otlp => Box::new(OtlpExporter::new(address)?),
        };
        let (send_window_stored, window_stored) = bounded(1);
        let (send_finish, finish) = bounded(1);
        let (send_stop, stop) = bounded(1);
        let handle = PushHandle {
            window_stored: send_window_stored,
            finish: send_finish,
            stop: send_stop,
            health: status.health.clone(),
            last_answer: exporter.server().last_answer(),
        };
        let pusher = Self {
            exporter,
            status,
            failures_in_a_row: 0,
            window_stored,
            finish,
            stop,
            _handle: handle.clone(),
        };
        Ok((pusher, handle))
    }

    /// Sends from the store in this folder, until [`PushHandle::finish`] or [`PushHandle::stop`].
    pub fn run(mut self, store: &Path) {
        let mut retry: Option<Retry> = None;
        let mut is_finishing = false;
        let is_rate_limited = |retry: Option<Retry>| retry.is_some_and(|it| it.is_rate_limited);
        while self.stop.is_empty() {
            // Messages are taken before the outbox is read, so that no window can slip between.
            is_finishing |= self.finish.try_recv().is_ok();
            let _ = self.window_stored.try_recv();
            let is_last_try = is_finishing && !is_rate_limited(retry);
            if is_last_try || retry.is_none_or(|retry| retry.at <= Instant::now()) {
                retry = self.send_all(store).err().map(|error| self.plan_retry(&error));
            } else {
                // Only the counts are kept up; the next attempt reports a store that fails.
                let _ = self.open_and_count(store);
            }
            if is_finishing && !is_rate_limited(retry) {
                return;
            }
            self.wait_for_message(retry.map(|retry| retry.at));
        }
    }

    /// Leaves the message in its channel.
    fn wait_for_message(&self, deadline: Option<Instant>) {
        let mut channels = Select::new();
        for channel in [&self.window_stored, &self.finish, &self.stop] {
            channels.recv(channel);
        }
        match deadline {
            Some(deadline) => _ = channels.ready_deadline(deadline),
            None => _ = channels.ready(),
        }
    }

    fn send_all(&mut self, store: &Path) -> Result<()> {
        while self.stop.is_empty() {
            let outbox = self.open_and_count(store)?;
            // A batch that failed may have been too large.
            let windows = if self.failures_in_a_row == 0 { self.exporter.max_windows() } else { 1 };
            let Some(batch) = outbox.next(windows)? else { break };
            let delivery = self.exporter.export(&outbox, &batch)?;
            outbox.settle(&batch)?;
            self.failures_in_a_row = 0;
            self.status.count_delivery(batch.windows.len() as u64, delivery);
        }
        Ok(())
    }

    /// The outbox is opened anew for each batch, since a damaged store may have been replaced.
    fn open_and_count(&self, store: &Path) -> Result<Outbox> {
        let mut outbox = Outbox::open(store, self.status.destination())?;
        outbox.with_events = self.exporter.wants_events();
        self.status.count_backlog(outbox.backlog()?);
        Ok(outbox)
    }

    fn plan_retry(&mut self, error: &Error) -> Retry {
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        self.status.count_failure(error);
        let failure = error.failure();
        let pause = backoff::pause(self.failures_in_a_row, failure.and_then(|it| it.retry_after));
        Retry {
            at: Instant::now() + pause,
            is_rate_limited: failure.is_some_and(|it| it.status == Some(TOO_MANY_REQUESTS)),
        }
    }
}
