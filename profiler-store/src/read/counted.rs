//! What counts of one series of one window: its stored sums, or new ones made from its events.

use profiler_model::Cost;

use super::shares::Shares;
use crate::error::Result;
use crate::samples::{self, Combine, Entry, StoredEvent};
use crate::window::WindowRow;

pub(super) struct Counted {
    /// Blobs of samples.
    pub(super) samples: Vec<u8>,
    pub(super) wait_counts: Option<Vec<u8>>,
    pub(super) events: Vec<StoredEvent>,
}

impl Counted {
    /// Takes out what a higher recording has counted, by the sums alone.
    pub(super) fn deduct(&mut self, shares: &Shares) -> Result<()> {
        self.samples = shares.apply(&self.samples)?;
        if let Some(blob) = &mut self.wait_counts {
            *blob = shares.without_hidden(blob)?;
        }
        Ok(())
    }

    /// Keeps the events in what a range has left of `window`.
    pub(super) fn cut_events(&mut self, window: &WindowRow) {
        let Some(uncut) = window.uncut else { return };
        // A wait may jut out of its window by a moment, and must not be lost where nothing is cut.
        let start = if window.start > uncut.start { window.start } else { i64::MIN };
        let is_end_cut = window.end < uncut.start.saturating_add(uncut.duration);
        let range = start..if is_end_cut { window.end } else { i64::MAX };
        self.events.retain_mut(|event| {
            let part = event.kind.clip(event.time, event.weight, &range);
            part.map(|part| (event.kind, event.time, event.weight) = part).is_some()
        });
    }

    /// Replaces the sums with those of the events.
    pub(super) fn sum_events(&mut self) -> Result<()> {
        let entries = |cost: fn(&StoredEvent) -> Cost| {
            let entry =
                |it: &StoredEvent| Entry { stack: it.stack, labels: it.labels, cost: cost(it) };
            self.events.iter().map(entry).collect()
        };
        let weights = entries(|event| Cost { count: 1, value: event.weight });
        self.samples = samples::encode_unordered(weights, Combine::Add)?;
        if self.wait_counts.is_some() {
            let counts = entries(|event| {
                let waits = event.kind.wait_count(event.weight);
                Cost { count: waits.count, value: waits.longest }
            });
            self.wait_counts = Some(samples::encode_unordered(counts, Combine::Max)?);
        }
        Ok(())
    }
}
