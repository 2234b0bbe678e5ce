//! How much of a series counts in a window that overlaps a higher recording.

use foldhash::HashMap;
use profiler_model::{Cost, Measure};

use crate::error::Result;
use crate::samples::{self, StoredEvent};

pub(super) struct Shares {
    /// For each label set that a higher recording covers, the share of its cost that counts.
    pub(super) covered: HashMap<u64, f64>,
    /// The factor for the values of all other label sets. It is 1 unless the series is a level.
    pub(super) others: f64,
    /// How many readings of a level count.
    pub(super) readings: f64,
}

impl Shares {
    pub(super) fn whole(measure: &Measure) -> Self {
        Self { covered: HashMap::default(), others: 1.0, readings: measure.readings as f64 }
    }

    pub(super) fn of(&self, labels: u64) -> f64 {
        self.covered.get(&labels).copied().unwrap_or(self.others)
    }

    /// Leaves the events that count. Of a label set that counts in part, they are evenly spread.
    pub(super) fn thin_out(&self, events: &mut Vec<StoredEvent>) {
        let mut owed = 0.5;
        events.retain(|event| {
            owed += self.of(event.labels);
            let is_kept = owed >= 1.0;
            owed -= f64::from(u8::from(is_kept));
            is_kept
        });
    }

    /// A blob without the label sets that do not count at all.
    pub(super) fn without_hidden(&self, blob: &[u8]) -> Result<Vec<u8>> {
        let mut entries = Vec::new();
        samples::for_each(blob, |entry| entries.push(entry))?;
        samples::encode(entries.into_iter().filter(|entry| self.of(entry.labels) > 0.0))
    }

    /// What counts of a blob of samples.
    pub(super) fn apply(&self, blob: &[u8]) -> Result<Vec<u8>> {
        let mut counted = Vec::new();
        // Samples stay whole. What rounding takes from one entry goes to the next.
        let mut remainder = 0.0;
        samples::for_each(blob, |mut entry| {
            let Cost { count, value } = entry.cost;
            match self.covered.get(&entry.labels) {
                Some(0.0) => return,
                Some(&share) if share < 1.0 => {
                    let exact = count as f64 * share + remainder;
                    let kept = (exact.round() as u64).min(count);
                    remainder = exact - kept as f64;
                    let share = if count == 0 { share } else { kept as f64 / count as f64 };
                    entry.cost = Cost { count: kept, value: scaled(value, share) };
                }
                None if self.others != 1.0 => entry.cost.value = scaled(value, self.others),
                _ => {}
            }
            // A sample that never had a cost is there for its labels.
            if entry.cost != Cost::default() || value == 0 {
                counted.push(entry);
            }
        })?;
        samples::encode(counted)
    }
}

pub(super) fn scaled(value: u64, factor: f64) -> u64 {
    (value as f64 * factor).round() as u64
}
