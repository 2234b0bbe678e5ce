//! A month of a host with 50 services at 19 Hz, and all that happens to it without being a regression.

use std::convert::Infallible;
use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;
use jiff::tz::TimeZone;
use profiler_model::{Cost, Deploy, DeployKind, FunctionKind, Sample, Slice, SliceCosts, Slices};
use profiler_report::changes::{ChangeOptions, Changes, changes};

use crate::chance::{normal, poisson};

pub(crate) const SERVICES: usize = 50;
pub(crate) const HOURS: usize = 720;
pub(crate) const HOUR: f64 = 3.6e12;
/// A Thursday, at midnight.
const FIRST_HOUR: f64 = 490_056.0;
const PERIOD: u64 = 1_000_000_000 / 19;
const ENDPOINTS: usize = 5;
const STEPS: usize = 6;
const HELPERS: usize = 8;

pub(crate) struct Host {
    pub(crate) services: Vec<Service>,
    /// The hours in which nothing was recorded.
    gaps: Vec<Range<usize>>,
    pub(crate) deploys: Vec<Deploy>,
    seed: u64,
}

pub(crate) struct Service {
    pub(crate) cores: f64,
    pub(crate) paths: Vec<Path>,
    peak_hour: f64,
    weekend_load: f64,
    /// By endpoint: how far its part of the requests swings through the day, when it peaks, and
    /// its factor at weekends.
    mix: [[f64; 3]; ENDPOINTS],
    /// The load is so many times the usual from this hour on.
    pub(crate) more_load: (f64, f64),
}

/// A stack, and what it costs as a part of the service's usual CPU time.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) frames: Vec<String>,
    pub(crate) cost: f64,
    /// None for work that does not follow the load.
    endpoint: Option<usize>,
    /// The hours in which it runs.
    times: Vec<Range<f64>>,
    /// The hours over which it grows from nothing to its cost.
    ramp: Range<f64>,
}

impl Path {
    fn new(frames: &[&str], cost: f64, endpoint: Option<usize>, times: Vec<Range<f64>>) -> Self {
        let frames = ["main"].iter().chain(frames).map(|&it| it.to_owned()).collect();
        Self { frames, cost, endpoint, times, ramp: -2.0..-1.0 }
    }

    fn part_of(&self, hour: f64) -> f64 {
        let overlap =
            |time: &Range<f64>| (time.end.min(hour + 1.0) - time.start.max(hour)).max(0.0);
        let grown =
            ((hour + 0.5 - self.ramp.start) / (self.ramp.end - self.ramp.start)).clamp(0.0, 1.0);
        grown * self.times.iter().map(overlap).sum::<f64>()
    }
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * random.f64()
}

fn during(time: Range<f64>) -> Vec<Range<f64>> {
    Vec::from([time])
}

impl Service {
    fn new(cores: f64, random: &mut Rng) -> Self {
        let has_weekend_mix = random.bool();
        let mix = [(); ENDPOINTS].map(|()| {
            let weekend = if has_weekend_mix { between(random, 0.75, 1.25) } else { 1.0 };
            [between(random, 0.1, 0.3), between(random, 0.0, 24.0), weekend]
        });
        let (peak_hour, weekend_load) = (between(random, 10.0, 20.0), between(random, 0.5, 1.0));
        let mut service =
            Self { cores, paths: Vec::new(), peak_hour, weekend_load, mix, more_load: (0.0, 1.0) };
        service.add_requests(random);
        service.add_jobs_and_spikes(random);
        for _ in 0..2 {
            service.rename(random);
            service.inline(random);
        }
        service
    }

    fn add_requests(&mut self, random: &mut Rng) {
        for endpoint in 0..ENDPOINTS {
            for step in 0..STEPS {
                let cost = between(random, 0.5, 1.5) / ((endpoint + 1) * (step + 1)) as f64;
                let [handler, own, inner] = [
                    format!("handle_{endpoint}"),
                    format!("step_{endpoint}_{step}"),
                    format!("work_{endpoint}_{step}"),
                ];
                let helper = format!("helper_{}", random.usize(..HELPERS));
                let callees: [&[&str]; 3] = [&[], &[&inner], &[&helper, "malloc"]];
                for (callees, part) in callees.into_iter().zip([0.5, 0.3, 0.2]) {
                    let frames = [&["serve", &handler, &own], callees].concat();
                    self.paths.push(Path::new(
                        &frames,
                        cost * part,
                        Some(endpoint),
                        during(0.0..f64::MAX),
                    ));
                }
            }
        }
        let total: f64 = self.paths.iter().map(|path| path.cost).sum();
        self.paths.iter_mut().for_each(|path| path.cost *= 0.97 / total);
        self.paths.push(Path::new(&["timers", "flush_metrics"], 0.03, None, during(0.0..f64::MAX)));
    }

    fn add_jobs_and_spikes(&mut self, random: &mut Rng) {
        for (name, every, longest) in [("nightly_report", 24, 2.0), ("weekly_reindex", 168, 8.0)] {
            let (first, length) = (random.usize(..every), between(random, 0.3, 1.0) * longest);
            let run = |start| start as f64..start as f64 + length * between(random, 0.8, 1.2);
            let times = (first..HOURS).step_by(every).map(run).collect();
            if random.bool() {
                self.paths.push(Path::new(
                    &["jobs", name, "malloc"],
                    between(random, 0.2, 1.5),
                    None,
                    times,
                ));
            }
        }
        for _ in 0..4 {
            let start = between(random, 0.0, HOURS as f64);
            let like = self.paths[random.usize(..ENDPOINTS * STEPS * 3)].clone();
            let times = during(start..start + between(random, 0.2, 6.0));
            self.paths.push(Path { cost: between(random, 0.05, 1.0), times, ..like });
        }
        let restarts =
            (0..12).map(|_| between(random, 0.0, HOURS as f64)).map(|at| at..at + 0.1).collect();
        self.paths.push(Path::new(&["start_up", "load_caches"], 1.0, None, restarts));
    }

    fn rename(&mut self, random: &mut Rng) {
        let old = format!("step_{}_{}", random.usize(..2), random.usize(..3));
        let new = old.replace("step", "stage");
        self.rewrite(random, &old, |frames| {
            frames.iter_mut().filter(|it| **it == old).for_each(|it| it.clone_from(&new))
        });
    }

    fn inline(&mut self, random: &mut Rng) {
        let callee = format!("work_{}_{}", random.usize(..2), random.usize(..3));
        self.rewrite(random, &callee, |frames| frames.retain(|it| *it != callee));
    }

    /// From some hour on, the stacks that hold `name` look different and cost the same.
    fn rewrite(&mut self, random: &mut Rng, name: &str, edit: impl Fn(&mut Vec<String>)) {
        let hour = between(random, 0.0, HOURS as f64);
        for at in 0..self.paths.len() {
            if self.paths[at].frames.iter().any(|it| it == name) {
                let mut new = self.paths[at].clone();
                edit(&mut new.frames);
                new.times.iter_mut().for_each(|time| time.start = time.start.max(hour));
                self.paths[at].times.iter_mut().for_each(|time| time.end = time.end.min(hour));
                self.paths.push(new);
            }
        }
    }

    /// Adds `cost` to a function that is never renamed, or to a new one, and returns its name.
    pub(crate) fn regress(&mut self, cost: f64, time: Range<f64>, random: &mut Rng) -> String {
        let (endpoint, step) = (random.usize(..ENDPOINTS), random.usize(3..STEPS));
        let mut frames = vec![
            "serve".to_owned(),
            format!("handle_{endpoint}"),
            format!("step_{endpoint}_{step}"),
        ];
        frames.extend(
            [None, Some(format!("work_{endpoint}_{step}")), Some("validate".to_owned())]
                [random.usize(..3)]
            .clone(),
        );
        let names: Vec<_> = frames.iter().map(String::as_str).collect();
        self.paths.push(Path::new(&names, cost, Some(endpoint), during(time)));
        frames.pop().unwrap()
    }

    /// Adds more to the function of the last regression.
    pub(crate) fn again(&mut self, cost: f64, time: Range<f64>) {
        self.paths.push(Path { cost, times: during(time), ..self.paths.last().unwrap().clone() });
    }

    pub(crate) fn drift(&mut self, cost: f64, ramp: Range<f64>, random: &mut Rng) -> String {
        let name = self.regress(cost, 0.0..f64::MAX, random);
        self.paths.last_mut().unwrap().ramp = ramp;
        name
    }

    /// The CPU time of each path in an hour, in cores.
    fn costs(&self, hour: usize, seed: u64) -> impl Iterator<Item = f64> {
        let (is_weekend, time) = ((hour / 24 + 3) % 7 >= 5, hour as f64);
        let swing = |size: f64, peak: f64| 1.0 + size * (TAU * (time - peak) / 24.0).cos();
        let [mut hourly, mut daily] =
            [hour, HOURS + hour / 24].map(|at| Rng::with_seed(seed << 12 | at as u64));
        let mut load = swing(0.4, self.peak_hour)
            * (0.05 * normal(&mut hourly) + 0.04 * normal(&mut daily)).exp();
        load *= if is_weekend { self.weekend_load } else { 1.0 };
        load *= if time >= self.more_load.0 { self.more_load.1 } else { 1.0 };
        let mix = self.mix.map(|[size, peak, weekend]| {
            let chance = (0.03 * normal(&mut hourly) + 0.01 * normal(&mut daily)).exp();
            load * swing(size, peak) * chance * if is_weekend { weekend } else { 1.0 }
        });
        let cost = move |path: &Path| {
            self.cores * path.cost * path.part_of(time) * path.endpoint.map_or(1.0, |it| mix[it])
        };
        self.paths.iter().map(cost)
    }
}

impl Host {
    /// Its services use from 8 cores down to 0.002.
    pub(crate) fn new(seed: u64) -> Self {
        Self::of(
            (0..SERVICES).map(|at| 8.0 * 4000_f64.powf(-(at as f64) / (SERVICES - 1) as f64)),
            seed,
        )
    }

    pub(crate) fn of(cores: impl Iterator<Item = f64>, seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let gap = |_| {
            let start = random.usize(..HOURS);
            start..start + random.usize(1..=10)
        };
        let gaps = (0..3).map(gap).collect();
        Self {
            services: cores.map(|cores| Service::new(cores, random)).collect(),
            gaps,
            deploys: Vec::new(),
            seed,
        }
    }

    /// All services get a new label.
    pub(crate) fn release(&mut self, hour: f64) {
        let time = jiff::Timestamp::from_second(((FIRST_HOUR + hour) * 3600.0) as i64).unwrap();
        let ([name, from, to], labels) = Default::default();
        self.deploys.push(Deploy { time, kind: DeployKind::Label, name, from, to, labels });
    }

    pub(crate) fn is_recorded(&self, hour: usize) -> bool {
        !self.gaps.iter().any(|gap| gap.contains(&hour))
    }

    /// Gives a service a regression in some hour that was recorded, and returns that and its function.
    pub(crate) fn plant(&mut self, service: usize, cost: f64, random: &mut Rng) -> (f64, String) {
        let mut hours = std::iter::repeat_with(|| between(random, 48.0, HOURS as f64 - 30.0));
        let hour = hours.find(|&hour| self.is_recorded(hour as usize)).unwrap();
        (hour, self.services[service].regress(cost, hour..f64::MAX, random))
    }

    /// The samples of each path of a service, in one hour.
    pub(crate) fn counts(&self, service: usize, hour: usize) -> impl Iterator<Item = u64> {
        let seed = self.seed << 8 | service as u64;
        let mut random = Rng::with_seed(!(seed << 12 | hour as u64));
        self.services[service]
            .costs(hour, seed)
            .map(move |cores| poisson(&mut random, cores * 3600.0 * 19.0))
    }

    /// What is found in `hours`, with those from `first` on to show what is usual.
    pub(crate) fn search(&self, first: usize, hours: Range<usize>) -> Changes {
        let time = |hour: usize| ((FIRST_HOUR + hour as f64) * HOUR) as i64;
        let recorded: Vec<_> = (first..hours.end).filter(|&hour| self.is_recorded(hour)).collect();
        let list = recorded
            .iter()
            .map(|&hour| Slice { span: time(hour)..time(hour + 1), recorded: HOUR as i64 });
        let mut slices = Slices { list: list.collect(), ..Slices::default() };
        for (number, service) in self.services.iter().enumerate() {
            let tables = &mut slices.tables;
            let labels = tables.intern_labels([("unit", format!("{number}.service").as_str())]);
            for path in &service.paths {
                let frames: Vec<_> = path
                    .frames
                    .iter()
                    .map(|it| tables.intern_stand_in(it, FunctionKind::Named))
                    .collect();
                let cost = Cost {
                    count: (service.cores * path.cost * 19.0 * 3600.0 * recorded.len() as f64)
                        as u64,
                    value: 0,
                };
                slices.samples.push(Sample { stack: tables.intern_stack(frames), labels, cost });
            }
        }
        let read = &mut |slice: usize, costs: &mut SliceCosts| {
            let counts =
                (0..self.services.len()).flat_map(|service| self.counts(service, recorded[slice]));
            costs.extend(
                (0..)
                    .zip(counts)
                    .filter(|it| it.1 > 0)
                    .map(|(at, count)| (at, Cost { count, value: count * PERIOD })),
            );
            Ok::<(), Infallible>(())
        };
        let source = &|_: &_| String::new();
        let options = ChangeOptions {
            since: time(hours.start),
            deploys: &self.deploys,
            zone: TimeZone::UTC,
            all: true,
            source,
            filters: &[],
            flags: &[],
        };
        changes(&slices, read, &options).unwrap()
    }
}

/// The hour of the month.
pub(crate) fn hour_of(time: jiff::Timestamp) -> f64 {
    time.as_second() as f64 / 3600.0 - FIRST_HOUR
}
