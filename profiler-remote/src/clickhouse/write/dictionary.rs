//! Sends the stacks and frames that the server lacks. Each day has its own copy of those that it
//! uses, so that dropping a day leaves nothing behind and takes nothing from another.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use profiler_model::{Sample, label};
use profiler_store::RecentHashes;

use super::stack_ids::StackIds;
use crate::clickhouse::client::Client;
use crate::clickhouse::frames::{self, FrameRow, details_id};
use crate::clickhouse::keys::id_conditions;
use crate::clickhouse::row_binary::Put;
use crate::error::Result;

/// After this long the server is asked again, in case its tables were emptied.
const MAX_AGE: Duration = Duration::from_secs(3600);

/// The rows of `stacks` and `frames` that the server is known to have for one day.
pub(super) struct Dictionary {
    day: u16,
    since: Instant,
    known: RecentHashes<()>,
}

/// By the ID of its stack, a sample with its window.
type Stacks<'a> = HashMap<u64, (&'a StackIds<'a>, Sample)>;

impl Dictionary {
    pub(super) fn new(day: u16) -> Self {
        Self { day, since: Instant::now(), known: RecentHashes::default() }
    }

    /// Frames go first, so that a stack that is there is there whole. Other hosts have sent most
    /// stacks already, and asking is cheaper than sending.
    pub(super) fn send_missing(
        &mut self,
        client: &Client,
        day: u16,
        windows: &[StackIds],
    ) -> Result<()> {
        if day != self.day || self.since.elapsed() > MAX_AGE {
            *self = Self::new(day);
        }
        let stacks = windows.iter().flat_map(|ids| {
            let samples = ids.window.all_series().iter().flat_map(|series| series.samples());
            samples.map(move |sample| (ids.stack(sample), (ids, sample)))
        });
        let stacks = self.missing(client, "stacks", stacks)?;
        self.send_frames(client, &stacks)?;

        let mut rows = Vec::new();
        for (&id, &(ids, sample)) in &stacks {
            let frames = ids.window.frames_from_leaf(sample.stack);
            let mut frames: Vec<_> = frames.map(|frame| ids.frame(frame)).collect();
            frames.reverse();
            let name = ids.window.label(sample.labels, label::COMM).unwrap_or_default();
            (day, id, name, frames).put(&mut rows);
        }
        client.insert("stacks (day, id, comm, frame_ids)", &rows)?;
        stacks.keys().for_each(|&id| self.known.insert(id, ()));
        Ok(())
    }

    fn send_frames(&mut self, client: &Client, stacks: &Stacks) -> Result<()> {
        let frames = stacks.values().flat_map(|&(ids, sample)| {
            let frames = ids.window.frames_from_leaf(sample.stack);
            frames.map(move |frame| (ids.frame(frame), (ids.window, frame)))
        });
        let frames = self.missing(client, "frames", frames)?;
        let (mut own_rows, mut details_rows) = (Vec::new(), Vec::new());
        for (&id, &(window, frame)) in &frames {
            let (row, details) = FrameRow::of(window, frame);
            row.put(self.day, id, &mut own_rows);
            if let Some(json) = details {
                FrameRow::of_details(&json).put(self.day, details_id(id), &mut details_rows);
            }
        }
        // An insert can reach some shards alone. With details first, no frame is there without its.
        let table = format!("frames ({})", frames::COLUMNS);
        client.insert(&table, &details_rows)?;
        client.insert(&table, &own_rows)?;
        frames.keys().for_each(|&id| self.known.insert(id, ()));
        Ok(())
    }

    /// Those of `needed` whose ID the table lacks.
    fn missing<T>(
        &mut self,
        client: &Client,
        table: &str,
        needed: impl Iterator<Item = (u64, T)>,
    ) -> Result<HashMap<u64, T>> {
        let mut missing: HashMap<_, _> =
            needed.filter(|&(id, _)| self.known.get(id).is_none()).collect();
        for condition in id_conditions((self.day, self.day), missing.keys().copied()) {
            for id in client.select::<u64>(&format!("SELECT id FROM {table} WHERE {condition}"))? {
                missing.remove(&id);
                self.known.insert(id, ());
            }
        }
        Ok(missing)
    }
}
