//! Sends a batch in an order that readers can rely on: stacks, then samples, then the recording.

use std::time::{Duration, Instant};

use profiler_store::{Batch, Heartbeat, Kind, Outbox, Queued, Recording};

use super::dictionary::Dictionary;
use super::stack_ids::StackIds;
use super::window_rows::{COLUMNS, day, put_window};
use crate::clickhouse::catalog::Entry;
use crate::clickhouse::client::Client;
use crate::error::{Error, Result};
use crate::exporter::{Delivery, Exporter};
use crate::http::{Address, Server};

const TIMEOUT: Duration = Duration::from_secs(60);
/// How often a service sends its health. With each window, that would double the fleet's inserts.
const HEALTH_INTERVAL: Duration = Duration::from_secs(300);
/// ClickHouse prefers few, large inserts.
const WINDOWS_AN_INSERT: usize = 60;

/// After an error, a call can be repeated: what arrives twice counts once.
pub struct ClickHouseExporter {
    client: Client,
    /// None until the schema has been checked, and after any error.
    dictionary: Option<Dictionary>,
    /// The ID of the recording that was last described, and when.
    described: Option<(String, Instant)>,
}

impl Exporter for ClickHouseExporter {
    fn server(&self) -> &Server {
        &self.client.server
    }

    fn max_windows(&self) -> usize {
        WINDOWS_AN_INSERT
    }

    fn export(&mut self, _: &Outbox, batch: &Batch) -> Result<Delivery> {
        self.send(&batch.recording, batch.heartbeat.as_ref(), &batch.windows)?;
        Ok(Delivery::Accepted)
    }
}

impl ClickHouseExporter {
    /// Reads the files that the address names, and makes no request.
    pub fn new(address: Address) -> Result<Self, Error> {
        Ok(Self { client: Client::new(address, TIMEOUT)?, dictionary: None, described: None })
    }

    /// Sends windows of a recording, and its present state.
    pub fn send(
        &mut self,
        recording: &Recording,
        heartbeat: Option<&Heartbeat>,
        windows: &[Queued],
    ) -> Result<(), Error> {
        let mut dictionary = match self.dictionary.take() {
            Some(dictionary) => dictionary,
            None => {
                self.client.require_schema()?;
                Dictionary::new(0)
            }
        };
        for windows in windows.chunk_by(|first, second| day(&first.profile) == day(&second.profile))
        {
            let ids: Vec<_> = windows.iter().map(|window| StackIds::new(&window.profile)).collect();
            dictionary.send_missing(&self.client, day(&windows[0].profile), &ids)?;
            let mut rows = Vec::new();
            for (window, ids) in windows.iter().zip(&ids) {
                put_window(&mut rows, recording, window, ids);
            }
            // One block for one partition of one shard, so a reader sees all of it or none.
            self.client.insert(&format!("samples ({COLUMNS})"), &rows)?;
        }
        self.describe(recording, heartbeat)?;
        self.dictionary = Some(dictionary);
        Ok(())
    }

    fn describe(&mut self, recording: &Recording, heartbeat: Option<&Heartbeat>) -> Result<()> {
        let is_running_service = recording.kind == Kind::Service && !recording.finished;
        let is_fresh =
            |(id, at): &(String, Instant)| *id == recording.id && at.elapsed() < HEALTH_INTERVAL;
        if is_running_service && self.described.as_ref().is_some_and(is_fresh) {
            return Ok(());
        }
        let pause = if is_running_service { HEALTH_INTERVAL } else { Duration::ZERO };
        Entry::new(recording, heartbeat, pause).save(&self.client)?;
        self.described = Some((recording.id.clone(), Instant::now()));
        Ok(())
    }
}
