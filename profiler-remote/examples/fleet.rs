//! For `cargo xtask bench fleet`: made-up hosts push a part of the last hour, as fast as they can.
//!
//! `fleet MODE HOSTS FROM TO URL...` sends the minutes FROM to TO, and prints the number of samples.
//! In the mode `live`, each host sends a window a request, and starts with no knowledge of what the
//! server has. In `bulk`, each sends all its windows in one, and hosts share that knowledge.

use std::error::Error;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use profiler_model::{Cost, Frame, Function, Losses, Measure, Meta, Module, Profile, SampleType};
use profiler_remote::ClickHouseExporter;
use profiler_store::{Queued, Recording};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const PROGRAMS: usize = 10;
const STACKS_A_PROGRAM: usize = 5000;
const FUNCTIONS_A_PROGRAM: usize = 2000;
/// How many stacks each program has in each window.
const STACKS_SENT: usize = 50;
const PERIOD: u64 = 1_000_000_000 / 19;
const THREADS: usize = 4;
const BEGAN: &str = "2026-01-01T12:00Z";

struct Program {
    name: String,
    functions: Vec<String>,
    stacks: Vec<Vec<usize>>,
}

struct Host {
    recording: Recording,
    seed: u64,
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [mode, hosts, from, to, urls @ ..] = &arguments[..] else {
        return Err("MODE HOSTS FROM TO URL...".into());
    };
    let (count, minutes): (usize, Range<i64>) = (hosts.parse()?, from.parse()?..to.parse()?);
    let programs: Vec<_> = (0..PROGRAMS).map(Program::new).collect();
    let began: Timestamp = BEGAN.parse()?;
    let push = |thread: usize| -> Result<u64> {
        let hosts = (thread..count).step_by(THREADS).map(|number| Host::new(number, began));
        let mut hosts = hosts.collect::<Result<Vec<_>>>()?;
        let connect =
            || -> Result<_> { Ok(ClickHouseExporter::new(urls[thread % urls.len()].parse()?)?) };
        if mode == "bulk" {
            let mut shared = connect()?;
            return hosts
                .iter_mut()
                .map(|it| it.push(&mut shared, &programs, minutes.clone()))
                .sum();
        }
        let mut exporters = hosts.iter().map(|_| connect()).collect::<Result<Vec<_>>>()?;
        let mut samples = 0;
        for minute in minutes.clone() {
            for (host, exporter) in hosts.iter_mut().zip(&mut exporters) {
                samples += host.push(exporter, &programs, minute..minute + 1)?;
            }
        }
        Ok(samples)
    };
    let samples = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..THREADS).map(|thread| scope.spawn(move || push(thread))).collect();
        threads
            .into_iter()
            .map(|it| it.join().map_err(|_| "a thread panicked")?)
            .sum::<Result<u64>>()
    })?;
    println!("{samples}");
    Ok(())
}

impl Program {
    /// Each stack branches off an earlier one. They are 25 frames deep on average.
    fn new(number: usize) -> Self {
        let (name, mut rng) = (format!("program{number}"), Rng::with_seed(number as u64));
        let function = |at| format!("{name}::module{}::Handler::function{at}", at % 40);
        let mut stacks = vec![(0..25).collect::<Vec<_>>()];
        while stacks.len() < STACKS_A_PROGRAM {
            let mut stack = stacks[rng.usize(..stacks.len())].clone();
            stack.truncate(rng.usize(5..30));
            let depth = rng.usize(15..36).max(stack.len() + 2);
            stack.resize_with(depth, || rng.usize(..FUNCTIONS_A_PROGRAM));
            stacks.push(stack);
        }
        Self { functions: (0..FUNCTIONS_A_PROGRAM).map(function).collect(), name, stacks }
    }

    /// The stacks are drawn evenly, which spares the caches of hosts and server least.
    fn add_to(&self, window: &mut Profile, recording: &Recording, rng: &mut Rng) {
        let unit = format!("{}.service", self.name);
        let (cgroup, pid) =
            (format!("/system.slice/{unit}"), format!("{}", 1000 + self.name.len()));
        let labels =
            [("comm", &self.name), ("thread", &self.name), ("unit", &unit), ("cgroup", &cgroup)];
        let labels = labels.into_iter().chain([("pid", &pid), ("host", &recording.host)]);
        let own = recording.labels.iter().map(|(key, value)| (key.as_str(), value));
        let labels =
            window.intern_labels(labels.chain(own).map(|(key, value)| (key, value.as_str())));
        let path = window.intern_string(&self.name);
        let module = window.intern_module(Module { path, is_main: true, ..Module::default() });
        let mut frames = vec![None; self.functions.len()];
        let enough = window.samples().len() + STACKS_SENT;
        while window.samples().len() < enough {
            let functions = &self.stacks[rng.usize(..self.stacks.len())];
            let stack = functions.iter().fold(Default::default(), |caller, &at| {
                let frame = *frames[at].get_or_insert_with(|| {
                    let name = window.intern_string(&self.functions[at]);
                    let function =
                        window.intern_function(Function { name, module, ..Function::default() });
                    window.intern_frame(Frame { function, line: at as u32, ..Frame::default() })
                });
                window.push_frame(caller, frame)
            });
            let count = rng.u64(1..=8);
            window.add(
                stack,
                labels,
                Cost { count, value: count * (PERIOD + rng.u64(..6) * 250_000) },
            );
        }
    }
}

impl Host {
    /// Hosts start their minutes at different moments, and one in twenty runs the new version.
    fn new(number: usize, began: Timestamp) -> Result<Self> {
        let seed = 1000 + number as u64;
        let recording = serde_json::from_value(serde_json::json!({
            "id": format!("a{number:07x}"), "kind": "service", "target": "every process",
            "host": format!("host{number}"), "frequency": 19,
            "labels": {"version": if number.is_multiple_of(20) { "1.4" } else { "1.3" }},
            "start": began + SignedDuration::from_millis(Rng::with_seed(seed).i64(0..60_000)),
            "duration": Duration::ZERO, "samples": 0, "runs": [], "finished": false, "running": true,
        }))?;
        Ok(Self { recording, seed })
    }

    fn push(
        &mut self,
        exporter: &mut ClickHouseExporter,
        programs: &[Program],
        minutes: Range<i64>,
    ) -> Result<u64> {
        // A service describes itself every five minutes, and here they pass too quickly for that.
        self.recording.finished = minutes.end % 5 == 0;
        let windows: Vec<_> = minutes.map(|minute| self.window(programs, minute)).collect();
        exporter.send(&self.recording, None, &windows)?;
        Ok(windows.iter().map(|window| window.profile.total().count).sum())
    }

    fn window(&self, programs: &[Program], minute: i64) -> Queued {
        let meta = Meta {
            start: Some(self.recording.start + SignedDuration::from_mins(minute)),
            duration: Duration::from_secs(60),
            ..Meta::default()
        };
        let mut profile =
            Profile::new(meta, Measure { period: Some(PERIOD), ..SampleType::CPU.into() });
        profile.losses = Some(Losses::default());
        let mut rng = Rng::with_seed(self.seed << 8 | minute as u64);
        programs.iter().for_each(|program| program.add_to(&mut profile, &self.recording, &mut rng));
        Queued { id: minute, run: Default::default(), profile }
    }
}
