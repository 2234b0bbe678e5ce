//! The recordings of all hosts, as each last described itself.

use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use profiler_store::time::{self, nanoseconds, timestamp};
use profiler_store::{Health, Heartbeat, History, Recording, TimeRange, alive_until};
use serde::{Deserialize, Serialize};

use super::client::Client;
use super::keys::{day_of, recorder_key};
use super::kinds::WINDOW;
use super::row_binary::Put;
use super::sql::{date, list, text};
use super::tables::TABLES;
use crate::error::{Error, Result};

/// A row of the table `recordings`, as its JSON has it.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    recording: Recording,
    heartbeat: Option<(Timestamp, Health)>,
    /// If nothing is heard by then, its recorder was killed or cannot reach the server.
    alive_until: Timestamp,
}

impl Entry {
    /// `pause` is how long the next entry may be held back.
    pub(super) fn new(
        recording: &Recording,
        heartbeat: Option<&Heartbeat>,
        pause: Duration,
    ) -> Self {
        let interval = heartbeat.map_or(pause, |beat| beat.health.interval.max(pause));
        Self {
            recording: recording.clone(),
            heartbeat: heartbeat.map(|beat| (beat.time, beat.health.clone())),
            alive_until: timestamp(alive_until(interval)),
        }
    }

    pub(super) fn save(&self, client: &Client) -> Result<()> {
        let (recording, now) = (&self.recording, time::now());
        let json = serde_json::to_string(self).map_err(|error| client.error(error.to_string()))?;
        let (id, name) = (recording.id.as_str(), recording.name.as_deref().unwrap_or_default());
        let (key, start) = (recorder_key(recording), nanoseconds(recording.start));
        let mut row = Vec::new();
        (day_of(now), key, now, id, name, start, json.as_str()).put(&mut row);
        client.insert("recordings (day, recorder, updated, id, name, start, json)", &row)
    }
}

pub(super) struct Catalog<'a>(pub(super) &'a Client);

impl Catalog<'_> {
    pub(super) fn recordings(&self) -> Result<Vec<Recording>> {
        Ok(self.entries("1", "")?.into_iter().rev().map(|entry| entry.recording).collect())
    }

    /// The keys of the labels that were given to the recordings and runs on the days of a range.
    pub(super) fn label_keys(&self, range: TimeRange) -> Result<Vec<String>> {
        let [first, last] = [range.start, range.end].map(|time| date(day_of(nanoseconds(time))));
        self.0.select(&format!(
            "SELECT DISTINCT arrayJoin(label_keys) FROM samples
             WHERE kind = '{WINDOW}' AND day BETWEEN {first} AND {last}"
        ))
    }

    /// The keys of the recordings of whole hosts.
    pub(super) fn recorders_of_every_process(&self) -> Result<HashSet<u64>> {
        let target = text(&format!(r#""target":"{}""#, profiler_store::EVERY_PROCESS));
        let sql =
            format!("SELECT DISTINCT recorder FROM recordings WHERE position(json, {target}) > 0");
        Ok(self.0.select(&sql)?.into_iter().collect())
    }

    pub(super) fn heartbeats(&self) -> Result<Vec<Heartbeat>> {
        let heartbeat = |Entry { recording, heartbeat, .. }| {
            heartbeat.map(|(time, health)| Heartbeat { recording, time, health })
        };
        Ok(self.entries("1", "")?.into_iter().rev().filter_map(heartbeat).collect())
    }

    pub(super) fn newest(&self) -> Result<Recording> {
        self.last("1")?.ok_or_else(|| self.nothing_pushed())
    }

    pub(super) fn named(&self, word: &str) -> Result<Option<Recording>> {
        let (name, id) = (text(word.trim()), text(&word.trim().to_lowercase()));
        self.last(&format!("name != '' AND name = {name} OR id = {id}"))
    }

    pub(super) fn history(&self) -> Result<History> {
        let bytes = self.bytes_on_disk()?;
        let dir = self.0.address().to_string().into();
        Ok(History { dir, bytes, span: self.span("is_service")? })
    }

    /// From the first window that passes `condition` to the last.
    pub(super) fn span(&self, condition: &str) -> Result<Option<TimeRange>> {
        let sql = format!(
            "SELECT min(start), max(start + duration) FROM samples
             WHERE kind = '{WINDOW}' AND {condition} GROUP BY kind"
        );
        let found = self.0.select::<(i64, i64)>(&sql)?.pop();
        Ok(found.map(|(start, end)| time::span(start, end)))
    }

    pub(super) fn nothing_pushed(&self) -> Error {
        let address = self.0.address();
        Error::nothing_selected(format!(
            "no host has pushed yet; try `sudo profilerd --push {address}`"
        ))
    }

    /// The size of our tables on all shards.
    fn bytes_on_disk(&self) -> Result<u64> {
        let client = self.0;
        let tables = list(TABLES.map(|table| text(&table.local_name(&client.cluster))));
        let database = text(client.address().database());
        let ours = |name| format!("database = {database} AND has([{tables}], {name})");
        // Recent servers ask a grant of its own for system.parts, and old ones lack `total_bytes`.
        let of_server = format!(
            "SELECT toUInt64(ifNull(sum(total_bytes), 0)) AS bytes FROM system.tables WHERE {}",
            ours("name")
        );
        let sql = match (client.settings.is_recent(), client.cluster.is_empty()) {
            (true, true) => of_server,
            // Each shard runs the right side of a join itself, and each has some of the frames.
            (true, false) => format!(
                "SELECT any(own.bytes) FROM frames CROSS JOIN ({of_server}) AS own GROUP BY shardNum()"
            ),
            (false, is_single) => {
                let parts = if is_single { "system.parts" } else { "parts" };
                format!(
                    "SELECT sum(bytes_on_disk) FROM {parts} WHERE active AND {}",
                    ours("`table`")
                )
            }
        };
        Ok(client.select::<u64>(&sql)?.into_iter().fold(0, u64::saturating_add))
    }

    fn last(&self, condition: &str) -> Result<Option<Recording>> {
        Ok(self.entries(condition, "LIMIT 1")?.pop().map(|entry| entry.recording))
    }

    /// Newest first.
    fn entries(&self, condition: &str, limit: &str) -> Result<Vec<Entry>> {
        let rows: Vec<String> = self.0.select(&format!(
            "SELECT argMax(json, updated) FROM recordings WHERE {condition}
             GROUP BY recorder ORDER BY min(start) DESC, recorder {limit}"
        ))?;
        let read = |json: &String| {
            let mut entry: Entry = serde_json::from_str(json).map_err(|error| {
                self.0.error(format!(
                    "has a recording that cannot be read ({error}); upgrade profctl"
                ))
            })?;
            entry.recording.running &= Timestamp::now() < entry.alive_until;
            Ok(entry)
        };
        rows.iter().map(read).collect()
    }
}
