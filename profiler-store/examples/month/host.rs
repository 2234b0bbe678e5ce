//! A made-up busy host: 50 units whose stacks are Zipf-distributed and slowly replaced.

use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use profiler_model::{
    Cost, Event, EventKind, Frame, FrameId, Function, Importer, LabelSetId, Losses, Measure, Meta,
    Module, Profile, Sample, SampleType, StackId,
};

const UNITS: usize = 50;
const FUNCTIONS_A_UNIT: usize = 1000;
const THREADS_A_UNIT: usize = 4;
const FREQUENCY: u64 = 19;
const PERIOD: u64 = 1_000_000_000 / FREQUENCY;
/// Of the times that the daemon gives its samples at this frequency.
const PRECISION: u64 = 100_000;
/// The daemon moves its period by these thousandths, in turn, every 200 periods.
const SHIFTS: [i64; 6] = [5, -10, 15, -5, 10, -15];

pub(crate) struct Host {
    /// Holds the stacks and labels, and no samples.
    tables: Profile,
    cpus: u64,
    /// Whether windows of the finest tier have them.
    pub(crate) has_events: bool,
    rng: Rng,
    frames: Vec<Vec<FrameId>>,
    threads: Vec<Vec<LabelSetId>>,
    /// By rank; rank `r` belongs to unit `r % UNITS`.
    stacks: Vec<StackId>,
    /// The sum of 1/r over all ranks.
    harmonic: f64,
}

impl Host {
    pub(crate) fn new(cpus: u64, stacks: usize) -> Self {
        let mut tables = Profile::default();
        let frames = (0..UNITS).map(|unit| functions(&mut tables, unit)).collect();
        let harmonic = (1..=stacks).map(|rank| 1.0 / rank as f64).sum();
        let rng = Rng::with_seed(1);
        let mut host = Self {
            tables,
            cpus,
            has_events: true,
            rng,
            frames,
            threads: vec![],
            stacks: vec![],
            harmonic,
        };
        for rank in 0..stacks {
            let stack = host.new_stack(rank % UNITS);
            host.stacks.push(stack);
        }
        host.restart_units();
        host
    }

    /// A day passes: 2% of the stacks are replaced, and every unit gets a new process.
    pub(crate) fn deploy(&mut self) {
        for _ in 0..self.stacks.len() / 50 {
            let rank = self.rng.usize(..self.stacks.len());
            self.stacks[rank] = self.new_stack(rank % UNITS);
        }
        self.restart_units();
    }

    /// A window of whole seconds. Those over a minute stand for old history, and use one thread.
    pub(crate) fn window(&mut self, start: i64, seconds: u64) -> Profile {
        let (mut samples, threads) = (Vec::new(), if seconds > 60 { 1 } else { THREADS_A_UNIT });
        let (mut events, has_events) = (Vec::new(), self.has_events && seconds <= 10);
        let taken = (self.cpus * FREQUENCY * seconds) as f64;
        // The ranks' expected counts lie end to end; samples fall on them as a Poisson process.
        let (mut reached, mut next) = (0.0, self.exponential());
        for rank in 0..self.stacks.len() {
            reached += taken / self.harmonic / (rank + 1) as f64;
            if next >= reached {
                continue;
            }
            let mut costs = [Cost::default(); THREADS_A_UNIT];
            while next < reached {
                let tick = self.rng.u64(..seconds * FREQUENCY);
                let turn = (start as u64 * FREQUENCY + tick) / 200;
                let shift = PERIOD as i64 / 1000 * SHIFTS[turn as usize % SHIFTS.len()];
                let (value, thread) =
                    (PERIOD.saturating_add_signed(shift), self.rng.usize(..threads));
                costs[thread] += Cost { count: 1, value };
                if has_events {
                    events.push(self.event(rank, thread, start, tick, value));
                }
                next += self.exponential();
            }
            let (stack, labels) = (self.stacks[rank], &self.threads[rank % UNITS]);
            let hit = costs.into_iter().zip(labels).filter(|(cost, _)| cost.count > 0);
            samples.extend(hit.map(|(cost, &labels)| Sample { stack, labels, cost }));
        }
        let (start, duration) = (Timestamp::from_second(start).ok(), Duration::from_secs(seconds));
        let measure = Measure { period: Some(PERIOD), ..SampleType::CPU.into() };
        let mut window = Profile::new(Meta { start, duration, ..Meta::default() }, measure);
        window.losses = Some(Losses::default());
        let mut importer = Importer::new(&self.tables);
        samples.into_iter().for_each(|sample| importer.add(&mut window, sample));
        for event in events {
            let stack = importer.stack(&mut window, event.stack);
            let labels = importer.labels(&mut window, event.labels);
            window.events.push(Event { stack, labels, ..event });
        }
        window
    }

    /// The thread is on any CPU, each of which has a timer of its own. That compresses worst.
    fn event(&mut self, rank: usize, thread: usize, start: i64, tick: u64, weight: u64) -> Event {
        let offset = tick * PERIOD + self.rng.u64(..self.cpus) * PERIOD / self.cpus;
        Event {
            time: start * 1_000_000_000 + (offset - offset % PRECISION) as i64,
            tid: (1000 + rank % UNITS * THREADS_A_UNIT + thread) as u32,
            kind: [EventKind::SampleAfterPause, EventKind::SampleWithoutPause][self.rng.usize(..2)],
            stack: self.stacks[rank],
            labels: self.threads[rank % UNITS][thread],
            weight,
            ..Event::default()
        }
    }

    fn exponential(&mut self) -> f64 {
        -f64::from(1.0 - self.rng.f32()).max(1e-9).ln()
    }

    /// 25 to 45 frames, of which all but the last 1 to 8 or more are those of a stack of the unit.
    fn new_stack(&mut self, unit: usize) -> StackId {
        let known = (self.stacks.len() + UNITS - 1 - unit) / UNITS;
        let like = (known > 0).then(|| self.stacks[self.rng.usize(..known) * UNITS + unit]);
        let mut frames: Vec<_> = self.tables.frames_from_leaf(like.unwrap_or_default()).collect();
        frames.reverse();
        let depth = (frames.len().max(30) + self.rng.usize(..=4) - 2).clamp(25, 45);
        let depth = if like.is_some() { depth } else { 35 };
        frames.truncate(depth - self.rng.usize(1..=8));
        frames.resize_with(depth, || self.frames[unit][self.rng.usize(..FUNCTIONS_A_UNIT)]);
        self.tables.intern_stack(frames)
    }

    fn restart_units(&mut self) {
        let unit = |unit| {
            let (pid, comm) = (self.rng.u32(300..4_000_000).to_string(), format!("app{unit}"));
            let name = format!("{comm}.service");
            let cgroup = format!("/system.slice/{name}");
            let thread = |thread| {
                self.tables.intern_labels([
                    ("host", "busy"),
                    ("pid", &pid),
                    ("comm", &comm),
                    ("thread", &format!("worker-{thread}")),
                    ("uid", "998"),
                    ("cgroup", &cgroup),
                    ("unit", &name),
                ])
            };
            (0..THREADS_A_UNIT).map(thread).collect()
        };
        self.threads = (0..UNITS).map(unit).collect();
    }
}

fn functions(tables: &mut Profile, unit: usize) -> Vec<FrameId> {
    let path = tables.intern_string(&format!("/usr/bin/app{unit}"));
    let build_id = tables.intern_string(&format!("{unit:040x}"));
    let module = tables.intern_module(Module { path, build_id, is_main: true });
    let frame = |at: usize| {
        let name = tables.intern_string(&format!("app{unit}::part{}::Handler::step_{at}", at / 20));
        let file = tables.intern_string(&format!("/build/app{unit}/src/part{}.rs", at / 20));
        let function =
            tables.intern_function(Function { name, file, module, ..Function::default() });
        tables.intern_frame(Frame { function, line: at as u32, ..Frame::default() })
    };
    (0..FUNCTIONS_A_UNIT).map(frame).collect()
}
