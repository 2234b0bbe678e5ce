//! What one recorder's last heartbeat says, as fields and as sentences.

use jiff::{SignedDuration, Timestamp};
use profiler_model::Quality;
use profiler_report::{counted, number};
use profiler_store::{Heartbeat, Kind, PushHealth, Regression};
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    Recording,
    Stopped,
    /// The recorder was killed, hangs, or cannot write to the store.
    Silent,
}

#[derive(Serialize)]
pub(super) struct RecorderStatus {
    pub(super) id: String,
    pub(super) host: String,
    kind: Kind,
    pub(super) state: State,
    target: String,
    frequency: u32,
    pub(super) pid: u32,
    pub(super) version: String,
    heartbeat: String,
    pub(super) heartbeat_age_seconds: f64,
    /// The heartbeat is dated after the present, so its age is unknown.
    #[serde(skip)]
    is_ahead_of_clock: bool,
    pub(super) uptime_seconds: f64,
    pub(super) cpu_seconds: f64,
    pub(super) memory_bytes: u64,
    pub(super) quality: Quality,
    /// Whether the recorder counts the samples whose running function has no name. The first release
    /// counts only frames, and so has no `Stacks:` line.
    #[serde(skip)]
    counts_unnamed_samples: bool,
    symbolizer_restarts: u64,
    store_errors: u64,
    windows_waiting: u64,
    last_error: Option<String>,
    pub(super) push: Vec<PushHealth>,
    pub(super) regressions: Vec<Regression>,
}

impl From<Heartbeat> for RecorderStatus {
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
            heartbeat: time.to_string(),
            heartbeat_age_seconds: Timestamp::now().duration_since(time).as_secs_f64().max(0.0),
            is_ahead_of_clock: time.duration_since(Timestamp::now())
                > SignedDuration::from_secs(15),
            uptime_seconds: health.uptime.as_secs_f64(),
            cpu_seconds: health.cpu_time.as_secs_f64(),
            memory_bytes: health.memory_bytes,
            counts_unnamed_samples: health.revision > 1,
            quality: health.quality,
            version: health.version,
            symbolizer_restarts: health.symbolizer_restarts,
            store_errors: health.store_errors,
            windows_waiting: health.windows_waiting,
            last_error: health.last_error,
            push: health.push,
            regressions: health.regressions,
        }
    }
}

impl RecorderStatus {
    pub(super) fn is_healthy(&self) -> bool {
        self.state == State::Recording && self.windows_waiting == 0
    }

    fn age(&self) -> String {
        if self.is_ahead_of_clock {
            "an unknown time".to_owned()
        } else {
            length(self.heartbeat_age_seconds)
        }
    }

    pub(super) fn headline(&self) -> String {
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

    pub(super) fn details(&self) -> Vec<String> {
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
            [quality.samples, quality.losses.lost_samples()].map(|count| number(count as f64));
        lines.push(format!("Samples: {taken} taken, {lost} lost."));
        for (&reason, &count) in &quality.losses.lost {
            lines.push(format!("{} lost: {}.", number(count as f64), quality.loss_advice(reason)));
        }
        lines.extend(self.quality_line());
        lines.extend(quality.hints());
        let troubles = [
            (self.symbolizer_restarts, "Restarts of the symbolizer"),
            (self.store_errors, "Failed writes to the store"),
            (self.windows_waiting, "Windows that wait in memory"),
        ];
        for (count, what) in troubles.into_iter().filter(|&(count, _)| count > 0) {
            lines.push(format!("{what}: {count}."));
        }
        if let Some(error) = &self.last_error {
            lines.push(format!("Last error: {error}."));
        }
        for PushHealth { destination, backlog, sent, dropped, error, .. } in &self.push {
            lines.push(format!(
                "Windows for {destination}: {sent} sent, {backlog} waiting, {dropped} dropped."
            ));
            if let Some(error) = error {
                lines.push(format!("Cannot push: {error}."));
            }
        }
        lines.extend(describe_regressions(&self.regressions));
        lines
    }

    fn quality_line(&self) -> Option<String> {
        self.quality.summary().filter(|_| self.counts_unnamed_samples)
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

/// Names the one that costs most.
pub(super) fn describe_regressions<'a>(
    open: impl IntoIterator<Item = &'a Regression>,
) -> Option<String> {
    let open = Vec::from_iter(open);
    let worst = open.iter().max_by(|a, b| a.cores.total_cmp(&b.cores))?;
    let count = counted(open.len() as u64, "open regression");
    Some(format!("{count}: {worst}. See `profctl changes`."))
}

/// To the second, or after an hour to the minute: `5m 3s`, `26h 5m`.
pub(super) fn length(seconds: f64) -> String {
    let seconds = seconds as i64;
    format!(
        "{:#}",
        SignedDuration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 })
    )
}
