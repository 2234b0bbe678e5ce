//! Recordings of workloads whose answers are known. Tests hold them to what a noisy machine allows,
//! and the benchmark `accuracy` to what a quiet one does.
//!
//! The workloads run at real-time priority, so that other processes do not change their answers.

use serde_json::Value;

use crate::{Folded, Lab, numbers};

/// A figure as profilerd has recorded it, and as the workload has measured it.
#[derive(Clone, Copy, Debug)]
pub struct Figure {
    pub recorded: f64,
    pub measured: f64,
}

impl Figure {
    pub fn ratio(self) -> f64 {
        self.recorded / self.measured
    }

    pub fn difference(self) -> f64 {
        self.recorded - self.measured
    }
}

/// The sum of a column of a report.
pub fn column_sum(report: &Value, field: &str) -> f64 {
    report["rows"].as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).sum()
}

/// The percentage of `periodic` in the function that runs for a tenth of each period.
pub fn periodic_share(lab: &Lab, sampler_hz: u32, workload_hz: u32, milliseconds: u32) -> Figure {
    let [measured] = numbers(&lab.run(&format!(
        "profilerd -F {sampler_hz} -o out.folded -- chrt --rr 1 ./periodic {milliseconds} {workload_hz}"
    )));
    Figure { recorded: lab.folded("out.folded").percent(|stack| stack.has("tenth")), measured }
}

/// The milliseconds of a thread of `scale` that sleeps one and a half times as long as it runs.
#[derive(Clone, Copy, Debug)]
pub struct Sleeper {
    pub running: Figure,
    pub asleep: Figure,
}

impl Sleeper {
    pub fn record(lab: &Lab, flags: &str, milliseconds: u32) -> Self {
        let is_perf = flags.contains("--sampler perf");
        // The perf sampler's large samples would crowd the switches out of the buffer.
        let frequency = if is_perf { 19 } else { 997 };
        let [used, _, napped] = numbers(&lab.run(&format!(
            "profilerd --off-cpu -F {frequency} {flags} -- chrt --rr 1 ./scale sleeper 1 {milliseconds}"
        )));
        let threads = lab.json("threads");
        // The perf sampler's waits have no stacks.
        let asleep = if is_perf {
            threads["rows"][0]["blocked"].as_f64().unwrap() / 1e6
        } else {
            let waits = Folded::parse(&lab.run("profctl folded --kind wall"));
            waits.only(|stack| stack.has("nap") && stack.has("[sleeping]")).total() as f64 / 1e3
        };
        Self {
            running: Figure { recorded: column_sum(&threads, "running") / 1e6, measured: used },
            asleep: Figure { recorded: asleep, measured: napped },
        }
    }
}

/// The wall time of `waits naps`, whose sleeps are too short for each to get a stack.
#[derive(Clone, Copy, Debug)]
pub struct ShortWaits {
    pub microseconds: Figure,
    pub share_of_shorter: Figure,
}

impl ShortWaits {
    pub fn record(lab: &Lab, rounds: u32) -> Self {
        let command = format!("chrt --rr 1 ./waits naps {rounds}");
        let recorded = lab.record_with("--off-cpu --kind wall", &command);
        Self::new(&recorded.stacks, &recorded.stdout)
    }

    pub fn new(wall: &Folded, printed: &str) -> Self {
        let [brief, longer] = numbers(printed);
        let [in_brief, in_longer] = ["brief_nap", "longer_nap"]
            .map(|name| wall.only(|stack| stack.has(name)).total() as f64);
        let microseconds = Figure { recorded: in_brief + in_longer, measured: brief + longer };
        let share_of_shorter = Figure {
            recorded: in_brief / microseconds.recorded,
            measured: brief / microseconds.measured,
        };
        Self { microseconds, share_of_shorter }
    }
}

/// A way to run `scale` in which one thing keeps it from scaling.
#[derive(Clone, Copy, Debug)]
pub struct Bottleneck {
    pub command: &'static str,
    /// The loss of the speedup stack that it causes.
    pub loss: &'static str,
    /// The size of that loss at two threads.
    pub size: f64,
    /// A function that the report must give for the loss.
    pub function: &'static str,
}

/// What `profctl speedup` reports of a bottleneck at two threads.
#[derive(Clone, Copy, Debug)]
pub struct Speedup {
    pub speedup: Figure,
    pub loss: f64,
    pub largest_other_loss: f64,
    pub all_losses: f64,
    pub names_the_function: bool,
}

#[rustfmt::skip]
impl Bottleneck {
    pub const SERIAL: Self = Self { command: "./scale serial", loss: "serial", size: 2.0 / 3.0, function: "prepare" };
    pub const POOL: Self = Self { command: "./scale pool", ..Self::SERIAL };
    pub const LOCK: Self = Self { command: "./scale lock", loss: "lock", size: 1.0, function: "take_chunk" };
    pub const UNEVEN_THREADS: Self = Self { command: "./scale uneven", loss: "imbalance", size: 2.0 / 3.0, function: "burn" };
    pub const UNEVEN_PROCESSES: Self = Self { command: "./scale processes", ..Self::UNEVEN_THREADS };
    pub const SPINNER: Self = Self { command: "./scale spinner", loss: "inflation", size: 1.0, function: "spin_until_done" };
    /// One thread takes 1 + 1.5, and two take 0.5 + 1.5.
    pub const SLEEPER: Self = Self { command: "./scale sleeper", loss: "sleep", size: 0.75, function: "nap" };
    pub const ONE_CPU: Self = Self { command: "taskset 1 ./scale polite", loss: "run_queue", size: 1.0, function: "worker" };
}

impl Bottleneck {
    pub fn record(self, lab: &Lab, milliseconds: u32) -> Speedup {
        // A run begins before `chrt` has made it real-time, and must not wait for a CPU until then.
        let [_, one_thread, _, _, two_threads, _] = numbers(&lab.run(&format!(
            "nice -n -20 profilerd --name s --off-cpu -F 499 --vary threads=1,2 -- chrt --rr 1 {} {{threads}} {milliseconds}",
            self.command
        )));
        let run = &lab.json("speedup s")["runs"][1];
        let losses = run["losses"].as_object().unwrap();
        let size = |name: &str| losses[name].as_f64().unwrap();
        let others = || losses.keys().filter(|&name| name != self.loss).map(|name| size(name));
        let names_the_function = run["causes"].as_array().unwrap().iter().any(|cause| {
            cause["loss"] == self.loss
                && cause["path"].as_array().unwrap().contains(&self.function.into())
        });
        Speedup {
            speedup: Figure {
                recorded: run["speedup"].as_f64().unwrap(),
                measured: one_thread / two_threads,
            },
            loss: size(self.loss),
            largest_other_loss: others().fold(0.0, f64::max),
            all_losses: size(self.loss) + others().sum::<f64>(),
            names_the_function,
        }
    }
}
