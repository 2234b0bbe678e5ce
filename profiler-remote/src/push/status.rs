//! Counts what became of one destination's windows, and logs each kind of trouble once.

use std::sync::Arc;

use parking_lot::Mutex;
use profiler_store::{Backlog, PushHealth};

use crate::error::Error;
use crate::exporter::Delivery;

/// Two messages tell of the same trouble if this much of them is equal, figures aside.
const COMPARED_CHARACTERS: usize = 120;

pub(super) struct Status {
    destination: String,
    pub(super) health: Arc<Mutex<PushHealth>>,
    /// The trouble that was last logged, without its figures.
    logged: Option<String>,
}

impl Status {
    pub(super) fn new(destination: String) -> Self {
        let health = PushHealth { destination: destination.clone(), ..PushHealth::default() };
        Self { destination, health: Arc::new(Mutex::new(health)), logged: None }
    }

    pub(super) fn destination(&self) -> &str {
        &self.destination
    }

    pub(super) fn count_backlog(&self, backlog: Backlog) {
        let mut health = self.health.lock();
        let is_first_drop = backlog.dropped > 0 && health.dropped == 0;
        health.backlog = backlog.waiting;
        health.dropped += backlog.dropped;
        drop(health);
        if is_first_drop {
            tracing::warn!(
                "windows were rolled up before they could be pushed to {}, and count as dropped; `windows_for` sets how long they wait",
                self.destination
            );
        }
    }

    pub(super) fn count_delivery(&mut self, windows: u64, delivery: Delivery) {
        let mut health = self.health.lock();
        health.backlog = health.backlog.saturating_sub(windows);
        match delivery {
            Delivery::Accepted => {
                health.sent += windows;
                health.error = None;
                drop(health);
                if self.logged.take().is_some() {
                    tracing::info!("Pushing to {} works again.", self.destination);
                }
            }
            Delivery::Rejected(failure) => {
                health.dropped += windows;
                health.error = Some(failure.to_string());
                drop(health);
                self.log_once(&failure.to_string(), "Such windows count as dropped");
            }
        }
    }

    pub(super) fn count_failure(&mut self, error: &Error) {
        let mut health = self.health.lock();
        health.failures += 1;
        health.error = Some(error.to_string());
        drop(health);
        self.log_once(&error.to_string(), "Windows wait in the store");
    }

    fn log_once(&mut self, trouble: &str, effect: &str) {
        let without_figures = trouble.chars().filter(|it| !it.is_ascii_digit());
        let gist = Some(without_figures.take(COMPARED_CHARACTERS).collect());
        if gist != self.logged {
            tracing::warn!("cannot push: {trouble}. {effect}.");
            self.logged = gist;
        }
    }
}
