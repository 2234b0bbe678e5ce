//! What the user reads before, during and after a recording. All of it goes to standard error.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{HumanCount, ProgressBar, ProgressState, ProgressStyle};
use profiler_model::label;
use profiler_model::quality::BinaryCounts;
use profiler_report::{counted, time};
use profiler_store::Kind;
use tokio::sync::watch;
use tracing::{debug, info};

use super::flags::Flags;
use super::metrics::reason_name;
use super::settings::{Settings, default_store};
use crate::collect::Progress;
use crate::deliver::Written;
use crate::system::linux::LINUX;

/// One live line on a terminal; nothing elsewhere.
pub(super) struct StatusLine(ProgressBar);

impl StatusLine {
    pub(super) fn new(progress: watch::Receiver<Progress>, is_wanted: bool) -> Self {
        // In the background it would write over another command's output.
        let is_in_foreground = LINUX.stat(std::process::id()).is_some_and(|it| it.pgrp == it.tpgid);
        if !is_wanted || !std::io::stderr().is_terminal() || !is_in_foreground {
            return Self(ProgressBar::hidden());
        }
        let counts = move |_: &ProgressState, line: &mut dyn std::fmt::Write| {
            let Progress { samples, cut, lost, .. } = *progress.borrow();
            let [samples, cut, lost] = [samples, cut, lost].map(HumanCount);
            let _ = write!(line, "{samples} samples, {cut} cut, {lost} lost");
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed}  {counts}  {wide_msg}");
        let line = ProgressBar::new_spinner().with_style(
            style.unwrap_or_else(|_| ProgressStyle::default_spinner()).with_key("counts", counts),
        );
        Self(line.with_finish(indicatif::ProgressFinish::AndClear))
    }

    pub(super) fn show(&self, activity: impl Into<std::borrow::Cow<'static, str>>) {
        if !self.0.is_hidden() {
            self.0.set_message(activity);
            self.0.enable_steady_tick(Duration::from_millis(250));
        }
    }

    pub(super) fn above(&self, write: impl FnOnce()) {
        self.0.suspend(write);
    }
}

pub(super) fn opening_words(settings: &Settings) {
    let target = settings.recording.target.replace(char::is_control, " ");
    info!("Recording {target} at {} Hz.", settings.sampler.frequency);
}

pub(super) fn closing_words(flags: &Flags, settings: &Settings, written: &Written) {
    let Written { quality, duration, cpu_time, waiting, .. } = written;
    let [duration, cpu_time, waiting] =
        [duration, cpu_time, waiting].map(|it| time(it.as_nanos() as f64));
    if settings.sampler.off_cpu {
        let stacks = counted(quality.samples, "stack");
        info!("{stacks} in {duration}: {cpu_time} of CPU time, {waiting} of waiting.");
    } else {
        info!("{} in {duration}: {cpu_time} of CPU time.", counted(quality.samples, "sample"));
    }
    match quality.summary() {
        Some(summary) => info!("{summary}"),
        None if settings.recording.kind == Kind::Service || !measure(flags).is_empty() => {}
        None if !settings.selectors.is_empty() => info!(
            "No matching process ran on a CPU. Check the name with `systemd-cgls` or `pgrep -l`."
        ),
        None => info!("The target hardly ran on a CPU. Record for longer, or raise --frequency."),
    }
    for (what, reasons) in [("Lost", reasons(&quality.losses.lost)), ("Cut", reasons(&quality.cut))]
    {
        reasons.inspect(|reasons| info!("{what}: {reasons}."));
    }
    for (what, reasons) in
        [("Guessed", reasons(&quality.guesses)), ("Unnamed frames", reasons(&quality.unnamed))]
    {
        reasons.inspect(|reasons| debug!("{what}: {reasons}"));
    }
    for (name, counts) in &quality.binaries {
        let BinaryCounts { samples, whole, bridged, cut, guessed, unnamed, .. } = counts;
        debug!(
            "{name:?} is in {samples} stacks: {whole} whole, {bridged} bridged, {cut} cut there, {unnamed} with unnamed frames, {guessed} guessed there"
        );
    }
    quality.hints().iter().chain(&quality.sampler_note()).for_each(|hint| info!("{hint}"));
    match &written.files[..] {
        [] => {}
        few if few.len() < 5 => {
            info!(
                "Wrote {}.",
                few.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>().join(", ")
            );
        }
        [first, rest @ ..] => info!("Wrote {} and {} more files.", first.display(), rest.len()),
    }
    if settings.recording.kind != Kind::Service
        && (quality.samples > 0 || !measure(flags).is_empty())
    {
        next_command(flags, settings, written).inspect(|command| info!("Next: {command}"));
    }
}

fn reasons(counts: &BTreeMap<impl serde::Serialize, u64>) -> Option<String> {
    let each: Vec<_> = counts
        .iter()
        .map(|(reason, &count)| format!("{} {}", HumanCount(count), reason_name(reason)))
        .collect();
    (!each.is_empty()).then(|| each.join(", "))
}

/// The flags with which profctl shows what `--memory` or `--event` has recorded.
fn measure(flags: &Flags) -> String {
    match flags.event {
        _ if flags.memory => " --kind retained".to_owned(),
        Some(event) => format!(" --event {}", event.name()),
        None => String::new(),
    }
}

fn next_command(flags: &Flags, settings: &Settings, written: &Written) -> Option<String> {
    let quote = |word: &str| shell_words::quote(word).into_owned();
    let measure = measure(flags);
    let Some(id) = &written.recording_id else {
        let is_readable =
            |name: &std::borrow::Cow<str>| name.ends_with(".pb.gz") || name.ends_with(".folded");
        let file = written.files.iter().map(|path| path.to_string_lossy()).find(is_readable)?;
        let holds_all = file.ends_with(".pb.gz") && flags.kind.is_none();
        return Some(format!(
            "profctl top {}{}",
            quote(&file),
            if holds_all { &measure } else { "" }
        ));
    };
    let store = settings
        .store
        .as_ref()
        .filter(|&store| Some(store) != default_store(settings.user.as_ref()).as_ref());
    let store = store
        .map(|store| format!(" --store {}", quote(&store.to_string_lossy())))
        .unwrap_or_default();
    // profctl would take a file or folder of that name first.
    let name = settings.recording.name.as_ref().filter(|name| !std::path::Path::new(name).exists());
    let source = name.unwrap_or(id);
    let sides = |(key, values): &(String, String)| -> Vec<String> {
        values
            .split(',')
            .take(2)
            .map(|value| quote(&format!("{source}@{key}={}", value.trim())))
            .collect()
    };
    let is_sweep =
        settings.sampler.off_cpu && flags.vary.iter().any(|(key, _)| key == label::THREADS);
    Some(match flags.vary.first().map(sides).as_deref() {
        _ if is_sweep => format!("profctl speedup{store} {}", quote(source)),
        Some([before, after]) => format!("profctl diff{store} {before} {after}{measure}"),
        _ if settings.sampler.off_cpu && measure.is_empty() => {
            format!("profctl top{store} {} --kind wall", quote(source))
        }
        _ => format!("profctl top{store} {}{measure}", quote(source)),
    })
}
