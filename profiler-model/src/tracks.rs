//! A profile's events, thread by thread and in order of time.

use foldhash::HashMap;

use crate::events::{Event, Events};
use crate::label;
use crate::profile::Profile;

/// The events of one thread.
pub struct Track<'a> {
    /// 0 where the source does not say.
    pub pid: u32,
    pub tid: u32,
    /// The last names that it and its process had.
    pub thread: &'a str,
    pub process: &'a str,
    all: &'a Events,
    /// Indexes into `all`. Never empty.
    own: Vec<u32>,
}

impl Track<'_> {
    pub fn events(&self) -> impl ExactSizeIterator<Item = Event> + DoubleEndedIterator + Clone {
        self.own.iter().map(|&at| self.all.get(at as usize))
    }

    /// Of its events, the sum of the weights of those that are no waits.
    pub fn running(&self) -> u64 {
        let samples = self.events().filter(|event| !event.kind.is_wait());
        samples.fold(0, |sum, event| sum.saturating_add(event.weight))
    }
}

impl Profile {
    /// In order of process and thread ID.
    pub fn tracks(&self) -> Vec<Track<'_>> {
        let pid_of = |set| self.label(set, label::PID).and_then(|pid| pid.parse().ok());
        let pids: Vec<u32> = self.label_set_ids().map(|set| pid_of(set).unwrap_or(0)).collect();
        let mut by_thread = HashMap::<(u32, u32), Vec<u32>>::default();
        let threads =
            Vec::from_iter(self.events.iter().map(|it| (pids[it.labels.index()], it.tid)));
        let mut indexes = 0..;
        for run in threads.chunk_by(|a, b| a == b) {
            by_thread.entry(run[0]).or_default().extend(indexes.by_ref().take(run.len()));
        }
        let track = |((pid, tid), mut own): ((u32, u32), Vec<u32>)| {
            own.sort_by_key(|&at| self.events.times()[at as usize]);
            let labels = self.events.get(own[own.len() - 1] as usize).labels;
            let process = self.label(labels, label::COMM).unwrap_or_default();
            let thread = self.label(labels, label::THREAD).unwrap_or(process);
            Track { pid, tid, thread, process, all: &self.events, own }
        };
        let mut tracks: Vec<_> = by_thread.into_iter().map(track).collect();
        tracks.sort_by_key(|track| (track.pid, track.tid));
        tracks
    }

    /// Whether the series that is shown has a cost, and events for all of it.
    pub fn is_timed(&self) -> bool {
        let own = self.events.iter().filter(|event| event.series == Default::default());
        let timed = own.fold(0u64, |sum, event| sum.saturating_add(event.weight));
        timed > 0 && timed == self.total().value
    }

    /// The usual time between two samples of a thread that keeps running, in nanoseconds.
    pub fn sampling_interval(&self) -> Option<u64> {
        let is_sample = |event: &Event| !event.kind.is_wait();
        let mut found: Vec<u64> = if self.series().sample_type().unit == crate::Unit::Nanoseconds {
            self.events.iter().filter(is_sample).take(1000).map(|event| event.weight).collect()
        } else {
            let gaps = |track: Track| {
                let times: Vec<_> = track.events().map(|event| event.time).collect();
                Vec::from_iter(times.array_windows().map(|[one, next]| next.abs_diff(*one)))
            };
            self.tracks().into_iter().flat_map(gaps).collect()
        };
        found.retain(|&interval| interval > 0);
        found.sort_unstable();
        found.get(found.len() / 2).copied()
    }
}
