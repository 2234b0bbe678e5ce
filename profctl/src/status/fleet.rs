//! The status of a shared store: a line for each host, those in trouble first.

use std::cmp::Reverse;

use profiler_report::render::{Block, Cell, Table};
use profiler_store::{Heartbeat, Kind};

use super::recorder::{RecorderStatus, State, describe_regressions, length};

/// A host that has been silent for longer has left the fleet.
const FORGET_AFTER: jiff::SignedDuration = jiff::SignedDuration::from_hours(24);

/// The recorders that run, and each host's last service if none of them is one.
pub(super) fn current(mut heartbeats: Vec<Heartbeat>) -> Vec<Heartbeat> {
    let is_service = |beat: &Heartbeat| beat.recording.kind == Kind::Service;
    heartbeats.retain(|beat| beat.recording.running || is_service(beat));
    heartbeats.retain(|beat| jiff::Timestamp::now().duration_since(beat.time) < FORGET_AFTER);
    heartbeats.sort_by_cached_key(|beat| {
        (beat.recording.host.clone(), !is_service(beat), Reverse(beat.time))
    });
    // A service that was killed seems to run for some minutes after the next one has started.
    heartbeats
        .dedup_by(|older, newer| is_service(older) && older.recording.host == newer.recording.host);
    heartbeats
}

pub(super) fn blocks(recorders: &[RecorderStatus], most_rows: usize) -> Vec<Block> {
    if recorders.is_empty() {
        return vec![Block::Heading(
            "No host is pushing; start one with `profilerd --push URL`.".to_owned(),
        )];
    }
    let recording = recorders.iter().filter(|one| one.state == State::Recording).count();
    let mut rows: Vec<_> = recorders.iter().collect();
    rows.sort_by_key(|one| {
        (one.is_healthy(), Reverse(dropped(one)), Reverse(one.quality.losses.lost_samples()))
    });
    let header = [
        "host",
        "trouble",
        "heard",
        "version",
        "CPU",
        "memory",
        "samples",
        "lost",
        "dropped windows",
    ];
    let mut blocks = vec![
        Block::Heading(format!("Recording: {recording} of {}.", recorders.len())),
        Block::Table(Table::new(&header, rows.iter().take(most_rows).map(|one| cells(one)))),
    ];
    let left_out = rows.len().saturating_sub(most_rows);
    blocks.extend(Block::left_out(left_out));
    blocks.extend(
        describe_regressions(recorders.iter().flat_map(|it| &it.regressions)).map(Block::Sentence),
    );
    blocks
}

fn dropped(recorder: &RecorderStatus) -> u64 {
    recorder.push.iter().map(|push| push.dropped).sum()
}

fn cells(one: &RecorderStatus) -> Vec<Cell> {
    let trouble = match one.state {
        State::Recording if one.is_healthy() => "",
        State::Recording => "cannot store",
        State::Stopped => "stopped",
        State::Silent => "silent",
    };
    vec![
        Cell::Name(one.host.clone()),
        Cell::Bad(trouble.to_owned()),
        Cell::Number(format!("{} ago", length(one.heartbeat_age_seconds))),
        Cell::Word(one.version.clone()),
        Cell::Number(format!("{:.2}%", 100.0 * one.cpu_seconds / one.uptime_seconds.max(1.0))),
        Cell::Number(format!("{:.0} MB", one.memory_bytes as f64 / 1e6)),
        Cell::Number(one.quality.samples.to_string()),
        Cell::Number(one.quality.losses.lost_samples().to_string()),
        Cell::Number(dropped(one).to_string()),
    ]
}
