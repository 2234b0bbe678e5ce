//! For each thread and column: how much it ran, and what it mostly waited for.

use std::cmp::Reverse;

use profiler_model::schedule::Wait;
use profiler_model::{Profile, Track, label};
use serde::Serialize;

use super::grid::{Grid, parts};

#[derive(Serialize)]
pub struct Tracks {
    /// The time between two samples, in nanoseconds.
    pub interval: Option<u64>,
    /// The values of the label `wait`, to which a thread's `waiting` refers.
    pub reasons: Vec<&'static str>,
    /// Those that ran most come first.
    pub threads: Vec<ThreadTrack>,
    pub left_out: usize,
}

#[derive(Serialize)]
pub struct ThreadTrack {
    pub pid: u32,
    pub tid: u32,
    pub thread: String,
    pub comm: String,
    /// By column: the percentage of it in which the thread ran.
    pub running: Vec<u8>,
    /// By column: 0, or 1 more than the index of the reason. Empty if it has no waits.
    pub waiting: Vec<u8>,
    /// Where each sample lies, in columns, if they are far enough apart to be drawn one by one.
    pub samples: Vec<f32>,
}

/// The order is that of the whole profile, so that zooming moves no thread. `first` lead it.
pub fn tracks(profile: &Profile, grid: &Grid, first: &[u32], limit: usize) -> Tracks {
    let reason_of = |set| {
        let reason = profile.label(set, label::WAIT).and_then(Wait::from_name)?;
        Wait::ALL.iter().position(|&it| it == reason)
    };
    let reasons: Vec<_> = profile.label_set_ids().map(reason_of).collect();
    let (mut all, interval) = (profile.tracks(), profile.sampling_interval());
    let rank = |track: &Track| first.iter().position(|&tid| tid == track.tid).unwrap_or(usize::MAX);
    all.sort_by_cached_key(|track| (rank(track), Reverse(track.running())));
    let draw = |track| thread_track(track, grid, interval.unwrap_or(0), &reasons);
    Tracks {
        interval,
        reasons: Wait::ALL.iter().map(|wait| wait.name()).collect(),
        threads: all.iter().take(limit).map(draw).collect(),
        left_out: all.len().saturating_sub(limit),
    }
}

fn thread_track(
    track: &Track,
    grid: &Grid,
    interval: u64,
    reasons: &[Option<usize>],
) -> ThreadTrack {
    let mut running = vec![0.0; grid.columns];
    let (mut waiting, mut samples) = (Vec::<[f64; Wait::ALL.len()]>::new(), Vec::new());
    let shows_samples = interval as f64 >= 4.0 * grid.step();
    for event in track.events() {
        let Some(extent) = grid.extent(&event, interval) else { continue };
        if let Some(reason) = reasons[event.labels.index()] {
            waiting.resize(grid.columns, Default::default());
            parts(extent).for_each(|(column, part)| waiting[column][reason] += part);
        } else if event.series == Default::default() {
            parts(extent).for_each(|(column, part)| running[column] += part);
            if shows_samples && grid.range.contains(&event.time) {
                samples.push((event.time.abs_diff(grid.range.start) as f64 / grid.step()) as f32);
            }
        }
    }
    let mostly = |by_reason: &[f64; Wait::ALL.len()]| {
        let most = (1..).zip(by_reason).max_by(|a, b| a.1.total_cmp(b.1));
        most.filter(|&(_, &part)| part > 0.0).map_or(0, |(number, _)| number)
    };
    ThreadTrack {
        pid: track.pid,
        tid: track.tid,
        thread: track.thread.to_owned(),
        comm: track.process.to_owned(),
        running: running
            .iter()
            .map(|part: &f64| (100.0 * part.min(1.0) - 1e-6).ceil() as u8)
            .collect(),
        waiting: waiting.iter().map(mostly).collect(),
        samples,
    }
}
