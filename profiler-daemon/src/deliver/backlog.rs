//! What one recording has yet to get into its store, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use profiler_model::reasons::Loss;
use profiler_model::{Losses, Profile, Run};
use profiler_store::{Error, Recorder};

use super::deploys::DeployWatch;

/// An hour of default windows, or some 20 MB of them.
const MOST_WINDOWS: usize = 360;
/// Nodes of stacks and events count alike.
const MOST_NODES: usize = 500_000;

pub(super) struct Backlog {
    pub(super) recorder: Recorder,
    windows: VecDeque<(Profile, Option<Run>)>,
    /// The runs whose last window waits. These are never dropped, since a failed one would then count.
    outcomes: VecDeque<Run>,
}

/// What outlives a pipeline, on its way to the next one after a reload.
#[derive(Clone, Default)]
pub(crate) struct Handover {
    backlogs: Arc<Mutex<Vec<Backlog>>>,
    pub(super) deploys: Arc<Mutex<DeployWatch>>,
}

impl Handover {
    pub(super) fn give(&self, backlogs: Vec<Backlog>) {
        self.backlogs.lock().extend(backlogs);
    }

    pub(super) fn take(&self) -> Vec<Backlog> {
        std::mem::take(&mut self.backlogs.lock())
    }
}

impl Backlog {
    pub(super) fn new(recorder: Recorder) -> Self {
        Self { recorder, windows: VecDeque::new(), outcomes: VecDeque::new() }
    }

    pub(super) fn windows(&self) -> usize {
        self.windows.len()
    }

    /// Keeps a copy of the window if it cannot be written now.
    pub(super) fn write(&mut self, profile: &Profile, run: Option<&Run>) -> Result<(), Error> {
        let written = self.flush().and_then(|()| write_window(&mut self.recorder, profile, run));
        if written.is_err() {
            self.windows.push_back((profile.clone(), run.cloned()));
            self.outcomes.extend(run.filter(|run| run.outcome().is_some()).cloned());
        }
        written
    }

    /// A run's outcome comes after its windows, so that a run which has one is whole.
    pub(super) fn flush(&mut self) -> Result<(), Error> {
        while let Some((profile, run)) = self.windows.front() {
            write_window(&mut self.recorder, profile, run.as_ref())?;
            self.windows.pop_front();
        }
        while let Some(run) = self.outcomes.front() {
            self.recorder.save_run(run)?;
            self.outcomes.pop_front();
        }
        Ok(())
    }
}

/// Drops the oldest windows until the rest fit, and returns how many samples they had. The next
/// window tells of their loss.
pub(super) fn trim(oldest_first: &mut [&mut Backlog]) -> u64 {
    let nodes_of = |(profile, _): &(Profile, _)| {
        let samples: usize = profile.all_series().iter().map(|series| series.samples().len()).sum();
        profile.stack_ids().len()
            + profile.events.len()
            + samples
            + 4 * profile.label_set_ids().len()
    };
    let all = || oldest_first.iter().flat_map(|backlog| &backlog.windows);
    let (mut windows, mut nodes) = (all().count(), all().map(nodes_of).sum::<usize>());
    let (mut missing, mut dropped) = (Losses::default(), 0);
    for backlog in oldest_first {
        while windows > 1
            && (windows > MOST_WINDOWS || nodes > MOST_NODES)
            && let Some(oldest) = backlog.windows.pop_front()
        {
            windows -= 1;
            nodes -= nodes_of(&oldest);
            let (window, _) = oldest;
            let samples = window.all_series().iter().map(|series| series.total().count).sum();
            let lost = window.losses.unwrap_or_default().lost;
            missing.merge(&Losses { lost, ..Losses::default() });
            missing.add_lost(Loss::NotStored, samples);
            dropped += samples;
        }
        if let Some((next, _)) = backlog.windows.front_mut() {
            next.losses.get_or_insert_default().merge(&missing);
            break;
        }
    }
    dropped
}

fn write_window(
    recorder: &mut Recorder,
    profile: &Profile,
    run: Option<&Run>,
) -> Result<(), Error> {
    match run {
        Some(run) => recorder.write_run_window(run, profile),
        None => recorder.write_window(profile),
    }
}
