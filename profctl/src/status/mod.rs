//! `profctl status`: the health and cost of the recorders that run, from their heartbeats.

mod fleet;

use std::io::{self, Write};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use profiler_model::Quality;
use profiler_report::number;
use profiler_report::render::{Block, Field, Report, Style, write_csv};
use profiler_store::{Heartbeat, Kind, PushHealth};
use serde::Serialize;

use crate::recordings::{self, StoreRow};
use crate::{Outcome, Shared, output};

/// Show the health and cost of the running service; exit with 1 if it is not recording
#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self, shared: &Shared) -> Result<Outcome> {
        let store = shared.open_store()?;
        let heartbeats =
            if store.is_shared() { fleet::current } else { current }(store.heartbeats()?);
        if heartbeats.is_empty()
            && let Some(why) = store.unavailable().next()
        {
            return Err(why.into());
        }
        let recorders: Vec<_> = heartbeats.into_iter().map(Recorder::from).collect();
        let healthy = !recorders.is_empty() && recorders.iter().all(Recorder::is_healthy);
        let (stores, notes) = recordings::stores(&store)?;
        let fleet_rows = store.is_shared().then(|| shared.limit(None));
        output::print(&Status { healthy, recorders, stores, fleet_rows }, &notes, shared)?;
        Ok(if healthy { Outcome::Fine } else { Outcome::Failed })
    }
}

/// Those that run, and the last service if none of them is one. The store's order tells which was
/// last, since a heartbeat's time may come from a wrong clock.
fn current(mut heartbeats: Vec<Heartbeat>) -> Vec<Heartbeat> {
    let is_service = |beat: &Heartbeat| beat.recording.kind == Kind::Service;
    heartbeats.reverse();
    heartbeats.sort_by_key(|beat| (!is_service(beat), !beat.recording.running));
    let last_service = heartbeats.first().filter(|beat| is_service(beat));
    let last_service = last_service.map(|beat| beat.recording.id.clone());
    heartbeats
        .retain(|beat| beat.recording.running || Some(&beat.recording.id) == last_service.as_ref());
    heartbeats
}

#[derive(Serialize)]
struct Status {
    healthy: bool,
    recorders: Vec<Recorder>,
    stores: Vec<StoreRow>,
    /// Of a shared store, how many hosts to list.
    #[serde(skip)]
    fleet_rows: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Recording,
    Stopped,
    /// It was killed, hangs, or cannot write to the store.
    Silent,
}

#[derive(Serialize)]
struct Recorder {
    id: String,
    host: String,
    kind: Kind,
    state: State,
    target: String,
    frequency: u32,
    pid: u32,
    version: String,
    heartbeat: String,
    heartbeat_age_seconds: f64,
    /// The heartbeat is dated after the present, so its age is unknown.
    #[serde(skip)]
    is_ahead_of_clock: bool,
    uptime_seconds: f64,
    cpu_seconds: f64,
    memory_bytes: u64,
    quality: Quality,
    symbolizer_restarts: u64,
    store_errors: u64,
    windows_waiting: u64,
    last_error: Option<String>,
    push: Vec<PushHealth>,
}

impl From<Heartbeat> for Recorder {
    fn from(Heartbeat { recording, time, health, .. }: Heartbeat) -> Self {
        Self {
            state: match (recording.running, recording.finished) {
                (true, _) => State::Recording,
                (false, true) => State::Stopped,
                (false, false) => State::Silent,
            },
            id: recording.id,
            host: recording.host,
            kind: recording.kind,
            target: recording.target,
            frequency: recording.frequency,
            pid: health.pid,
            version: health.version,
            heartbeat: time.to_string(),
            heartbeat_age_seconds: Timestamp::now().duration_since(time).as_secs_f64().max(0.0),
            is_ahead_of_clock: time.duration_since(Timestamp::now())
                > SignedDuration::from_secs(15),
            uptime_seconds: health.uptime.as_secs_f64(),
            cpu_seconds: health.cpu_time.as_secs_f64(),
            memory_bytes: health.memory_bytes,
            quality: health.quality,
            symbolizer_restarts: health.symbolizer_restarts,
            store_errors: health.store_errors,
            windows_waiting: health.windows_waiting,
            last_error: health.last_error,
            push: health.push,
        }
    }
}

impl Recorder {
    fn is_healthy(&self) -> bool {
        self.state == State::Recording && self.windows_waiting == 0
    }

    fn age(&self) -> String {
        if self.is_ahead_of_clock {
            "an unknown time".to_owned()
        } else {
            length(self.heartbeat_age_seconds)
        }
    }

    fn headline(&self) -> String {
        let who = if self.kind == Kind::Service { "The service" } else { "profilerd" };
        let (age, uptime) = (self.age(), length(self.uptime_seconds));
        let Self { target, frequency, .. } = self;
        match self.state {
            State::Recording => {
                format!("{who} is recording {target} at {frequency} Hz, for {uptime} now.")
            }
            State::Stopped => format!(
                "{who} stopped {age} ago, after {uptime}; `sudo systemctl start profilerd` starts it."
            ),
            State::Silent => format!(
                "{who} has been silent for {age}: it was killed, hangs or cannot write its store; see `journalctl -u profilerd`."
            ),
        }
    }

    fn details(&self) -> Vec<String> {
        let Self { pid, version, id, quality, .. } = self;
        let age = self.age();
        let mut lines = vec![
            format!("Process {pid}, version {version}, recording {id}, last heard {age} ago."),
            self.cost(),
        ];
        if self.is_ahead_of_clock {
            lines.push(format!("Its clock said {} then, which is in the future.", self.heartbeat));
        }
        let [taken, lost] =
            [quality.samples, quality.lost_samples()].map(|count| number(count as f64));
        lines.push(format!("Samples: {taken} taken, {lost} lost."));
        lines.extend(
            quality
                .lost
                .iter()
                .map(|(why, count)| format!("{} lost: {}.", number(*count as f64), why.advice())),
        );
        lines.extend(quality.summary().into_iter().chain(quality.hints()));
        let troubles = [
            (self.symbolizer_restarts, "Restarts of the symbolizer"),
            (self.store_errors, "Failed writes to the store"),
            (self.windows_waiting, "Windows that wait in memory"),
        ];
        let troubles = troubles.iter().filter(|(count, _)| *count > 0);
        lines.extend(troubles.map(|(count, what)| format!("{what}: {count}.")));
        lines.extend(self.last_error.iter().map(|error| format!("Last error: {error}.")));
        for PushHealth { destination, backlog, sent, dropped, error, .. } in &self.push {
            lines.push(format!(
                "Windows for {destination}: {sent} sent, {backlog} waiting, {dropped} dropped."
            ));
            lines.extend(error.iter().map(|error| format!("Cannot push: {error}.")));
        }
        lines
    }

    fn cost(&self) -> String {
        let megabytes = self.memory_bytes as f64 / 1e6;
        // A share of the first moments would only tell of starting up.
        let cpu = if self.uptime_seconds < 10.0 {
            format!("{:.2} s of CPU", self.cpu_seconds)
        } else {
            format!("{:.2}% of one core", 100.0 * self.cpu_seconds / self.uptime_seconds)
        };
        format!("Own cost: {cpu} since it started, {megabytes:.0} MB of memory.")
    }
}

impl Report for Status {
    fn blocks(&self, _: &Style) -> Vec<Block> {
        let stores = self.stores.iter().map(StoreRow::block);
        if let Some(rows) = self.fleet_rows {
            return fleet::blocks(&self.recorders, rows).into_iter().chain(stores).collect();
        }
        let mut blocks = Vec::new();
        if self.recorders.is_empty() {
            let advice =
                "Nothing is recording; `sudo systemctl start profilerd` starts the service.";
            blocks.push(Block::Heading(advice.to_owned()));
        }
        for recorder in &self.recorders {
            blocks.push(Block::Heading(recorder.headline()));
            blocks.extend(recorder.details().into_iter().map(Block::Sentence));
        }
        blocks.extend(stores);
        blocks
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let header = [
            "id",
            "healthy",
            "pid",
            "uptime_seconds",
            "cpu_seconds",
            "memory_bytes",
            "samples",
            "lost",
            "host",
            "push_backlog",
            "push_dropped",
        ];
        let rows = self.recorders.iter().map(|one| {
            [
                Field::Text(&one.id),
                Field::Text(if one.is_healthy() { "true" } else { "false" }),
                Field::Number(one.pid.into()),
                Field::Number(one.uptime_seconds),
                Field::Number(one.cpu_seconds),
                Field::Number(one.memory_bytes as f64),
                Field::Number(one.quality.samples as f64),
                Field::Number(one.quality.lost_samples() as f64),
                Field::Text(&one.host),
                Field::Number(one.push.iter().map(|push| push.backlog as f64).sum()),
                Field::Number(one.push.iter().map(|push| push.dropped as f64).sum()),
            ]
        });
        write_csv(header, rows, out)
    }
}

/// To the second, or after an hour to the minute: `5m 3s`, `26h 5m`.
fn length(seconds: f64) -> String {
    let seconds = seconds as i64;
    format!(
        "{:#}",
        SignedDuration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 })
    )
}
