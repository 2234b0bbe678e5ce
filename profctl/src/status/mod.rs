//! `profctl status`: the health and cost of the recorders that run, from their heartbeats.

mod fleet;
mod recorder;

use std::io::{self, Write};

use anyhow::Result;
use profiler_report::render::{Block, Field, Report, Style, write_csv};
use profiler_store::{Heartbeat, Kind};
use recorder::RecorderStatus;
use serde::Serialize;

use crate::flags::{StoreFlag, TableFlags};
use crate::outcome::Outcome;
use crate::output;
use crate::recordings::{self, StoreRow};

/// Show the health and cost of the running service; exit with 1 if it is not recording
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    store: StoreFlag,
    #[command(flatten)]
    table: TableFlags,
}

impl Args {
    pub(crate) fn run(self) -> Result<Outcome> {
        let store = self.store.location().open()?;
        let all = store.heartbeats()?;
        let heartbeats = if store.is_shared() { fleet::current(all) } else { current(all) };
        if heartbeats.is_empty()
            && let Some(why) = store.unavailable().next()
        {
            return Err(why.into());
        }
        let recorders: Vec<_> = heartbeats.into_iter().map(RecorderStatus::from).collect();
        let healthy = !recorders.is_empty() && recorders.iter().all(RecorderStatus::is_healthy);
        let (stores, notes) = recordings::stores(&store)?;
        let fleet_rows = store.is_shared().then(|| self.table.limit(None));
        output::print(
            &Status { healthy, recorders, stores, fleet_rows },
            &notes,
            &self.table.print,
        )?;
        Ok(if healthy { Outcome::Fine } else { Outcome::Failed })
    }
}

/// The recorders that run, and the last service if none of them is one. The store's order tells
/// which was last, since a heartbeat's time may come from a wrong clock.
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
    recorders: Vec<RecorderStatus>,
    stores: Vec<StoreRow>,
    /// How many of a fleet's hosts to list.
    #[serde(skip)]
    fleet_rows: Option<usize>,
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
                Field::Number(one.quality.losses.lost_samples() as f64),
                Field::Text(&one.host),
                Field::Number(one.push.iter().map(|push| push.backlog as f64).sum()),
                Field::Number(one.push.iter().map(|push| push.dropped as f64).sum()),
            ]
        });
        write_csv(header, rows, out)
    }
}
