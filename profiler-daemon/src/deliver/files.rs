//! Merges the windows of a recording, and writes them to the `-o` files at its end.

use std::path::PathBuf;

use anyhow::{Context, Result};
use profiler_model::format::pgo::Unfit;
use profiler_model::format::printable;
use profiler_model::{Events, MOST_EVENTS, Profile, Run, RunOutcome, SampleType, TimeKind, label};

use super::output::{Output, unwritable};

pub(super) struct Files {
    outputs: Vec<Output>,
    title: String,
    /// The run in progress, or all of a recording that has no runs.
    current: Option<Profile>,
    succeeded: Option<Profile>,
    failed: Option<Profile>,
    runs: Vec<RunOutcome>,
    /// Whether `--duration` has ended the recording of a run.
    has_cut_run: bool,
    /// How many more events may be kept. None if no file is in order of time, or they were too many.
    event_room: Option<usize>,
}

impl Files {
    pub(super) fn new(outputs: Vec<Output>, title: String) -> Result<Self> {
        outputs.iter().try_for_each(Output::check)?;
        Ok(Self {
            event_room: outputs
                .iter()
                .any(|it| it.format.is_in_time_order())
                .then_some(MOST_EVENTS),
            outputs,
            title,
            current: None,
            succeeded: None,
            failed: None,
            runs: Vec::new(),
            has_cut_run: false,
        })
    }

    pub(super) fn add(&mut self, mut window: Profile, run: Option<&Run>) {
        self.limit_events(&mut window);
        if !self.outputs.is_empty() {
            merge(&mut self.current, Some(window.into_saved()));
        }
        let Some((run, outcome)) = run.and_then(|run| Some((run, run.outcome()?))) else { return };
        self.runs.push(outcome);
        self.has_cut_run |= run.exit_status.is_none();
        merge(if run.failed { &mut self.failed } else { &mut self.succeeded }, self.current.take());
    }

    fn limit_events(&mut self, window: &mut Profile) {
        let left = self.event_room.and_then(|room| room.checked_sub(window.events.len()));
        if std::mem::replace(&mut self.event_room, left).is_some() && left.is_none() {
            tracing::warn!(
                "there are over {MOST_EVENTS} samples, so the files will hold sums and no order of time; record to a store, and export a range"
            );
        }
        if left.is_none() {
            let held = [&mut self.current, &mut self.succeeded, &mut self.failed];
            held.into_iter().flatten().chain([window]).for_each(|it| it.events = Events::default());
        }
    }

    /// Failed runs are left out, unless there are no others.
    pub(super) fn write(mut self) -> Result<Vec<PathBuf>> {
        merge(&mut self.succeeded, self.current);
        let mut all = self.succeeded.or(self.failed).unwrap_or_default();
        all.meta.cut_short = self.has_cut_run;
        all.meta.runs = self.runs;
        let (per_process, whole): (Vec<_>, Vec<_>) =
            self.outputs.iter().partition(|output| output.is_per_process());
        let title = &self.title;
        let mut saved: Vec<_> = whole.iter().map(|output| save(output, "", &all, title)).collect();
        if !per_process.is_empty() {
            let mut each = Vec::new();
            for (pid, own) in all.split_by_label(label::PID) {
                each.extend(per_process.iter().map(|output| save(output, pid, &own, title)));
            }
            // A compiler has no use for the shell that starts its program.
            if each.iter().any(Result::is_ok) {
                each.retain(|saved| !saved.as_ref().is_err_and(anyhow::Error::is::<Unfit>));
            }
            saved.extend(each);
        }
        saved.into_iter().collect()
    }
}

fn save(output: &Output, pid: &str, profile: &Profile, title: &str) -> Result<PathBuf> {
    let path = output.prepare(pid)?;
    let narrow = |shown: &SampleType| match TimeKind::of(shown) {
        Some(kind) => profile.clone().into_kind(kind),
        None => profile.clone().into_type(shown),
    };
    let narrowed = output.shown.as_ref().filter(|_| profile.all_series().len() > 1).map(narrow);
    let profile = narrowed.as_ref().unwrap_or(profile);
    for caveat in output.format.check(profile).with_context(|| format!("cannot write {path:?}"))? {
        tracing::warn!("{path:?}: {}", printable(&caveat.to_string()));
    }
    profiler_report::write_whole(&path, |file| output.format.write(profile, title, file))
        .with_context(|| unwritable(&path))?;
    Ok(path)
}

fn merge(sum: &mut Option<Profile>, more: Option<Profile>) {
    match (sum.as_mut(), more) {
        (Some(sum), Some(more)) => sum.merge(&more),
        (None, more) => *sum = more,
        (_, None) => {}
    }
}
