//! Servers with the schema, hosts with made-up windows, and daemons that push.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use profiler_model::{Cost, Frame, FrameKind, Meta, Module, Profile};
use profiler_store::{Kind, NewRecording, Outbox, Recorder, Uplink};
use profiler_tests::clickhouse::{CLUSTER, ClickHouse, free_addresses};
use profiler_tests::{Lab, Running, rig};

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet");
/// Of every made-up sample, in nanoseconds.
pub const PERIOD: u64 = 10_000_000;

pub fn server(lab: &Lab) -> ClickHouse {
    let [server] = ClickHouse::start(rig());
    lab.run(&format!("profctl schema create --store {}", server.url()));
    server
}

pub fn cluster(lab: &Lab) -> [ClickHouse; 2] {
    let servers = ClickHouse::start(rig());
    let [first, second] = servers.each_ref().map(ClickHouse::url);
    lab.run(&format!(
        "profctl schema create --store {first} --cluster {CLUSTER} --member {second}"
    ));
    servers
}

/// Today's engine behind ClickHouse's HTTP interface, and its URL.
pub fn chdb(lab: &Lab) -> (Running, String) {
    let [address] = free_addresses();
    let engine = lab.start(&format!(
        "env PYTHONPATH={} python3 {SCRIPTS}/engine.py {} {}",
        rig().join("chdb").display(),
        address.ip(),
        address.port()
    ));
    engine.wait_for("ready");
    let url = format!("clickhouse://{address}/profiles");
    lab.run(&format!("profctl schema create --store {url}"));
    (engine, url)
}

pub fn busy(lab: &Lab) -> (Running, String) {
    let (target, config) = lab.start_busy();
    (target, config + "frequency = 499\n")
}

/// The figure `field` of the first destination in `profctl status`; 0 before there is one.
pub fn pushed(lab: &Lab, store: &str, field: &str) -> u64 {
    let status = lab.attempt(&format!("profctl status --format json --store {store}")).stdout;
    let status: serde_json::Value = serde_json::from_str(&status).unwrap_or_default();
    status["recorders"][0]["push"][0][field].as_u64().unwrap_or(0)
}

/// Seconds after 2020-01-01T23:59Z, so that a test's windows span two days.
pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_577_923_140 + seconds).unwrap()
}

/// A host whose made-up windows wait for `url`.
pub struct Host {
    pub recorder: Recorder,
    pub dir: PathBuf,
    labels: String,
    url: String,
}

impl Host {
    /// `labels` are as `a=1,b=2`.
    pub fn new(lab: &Lab, url: &str, name: &str, labels: &str, new: NewRecording) -> Self {
        let recording = NewRecording {
            host: name.to_owned(),
            labels: pairs(labels).map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            destinations: vec![url.to_owned()],
            ..new
        };
        let (dir, labels) = (lab.path(name), format!("host={name},{labels}"));
        Self {
            recorder: Recorder::begin(&dir, recording).unwrap(),
            dir,
            labels,
            url: url.to_owned(),
        }
    }

    pub fn service(lab: &Lab, url: &str, name: &str, labels: &str) -> Self {
        Self::new(
            lab,
            url,
            name,
            labels,
            NewRecording { kind: Kind::Service, ..Default::default() },
        )
    }

    /// Ten seconds. Each sample is (labels, stack, count); a stack is as `main;work`.
    pub fn window(&self, start: Timestamp, samples: &[(&str, &str, u64)]) -> Profile {
        let (start, duration) = (Some(start), Duration::from_secs(10));
        let mut profile =
            Profile::new(Meta { start, duration, period: Some(PERIOD), ..Meta::default() });
        for &(labels, stack, count) in samples {
            let labels = profile.intern_labels(pairs(labels).chain(pairs(&self.labels)));
            let frames: Vec<_> =
                stack.split_terminator(';').map(|name| frame(&mut profile, name)).collect();
            let stack = profile.intern_stack(frames);
            profile.add(stack, labels, Cost { count, value: count * PERIOD });
            profile.quality.samples += count;
        }
        profile
    }

    pub fn record(&mut self, start: Timestamp, samples: &[(&str, &str, u64)]) {
        let window = self.window(start, samples);
        self.recorder.write_window(&window).unwrap();
    }

    /// Ends the recording, and sends every batch twice.
    pub fn push(self) -> PathBuf {
        self.recorder.finish().unwrap();
        send_twice(&self.dir, &self.url);
        self.dir
    }
}

fn send_twice(dir: &Path, url: &str) {
    let outbox = Outbox::open(dir, url).unwrap();
    while let Some(batch) = outbox.next(4).unwrap() {
        for _ in 0..2 {
            let mut uplink = Uplink::new(url.parse().unwrap()).unwrap();
            uplink.send(&batch.recording, batch.heartbeat.as_ref(), &batch.windows).unwrap();
        }
        outbox.settle(&batch).unwrap();
    }
}

fn pairs(labels: &str) -> impl Iterator<Item = (&str, &str)> {
    labels.split(',').filter_map(|pair| pair.split_once('='))
}

/// Every field follows from the name, and differs from its default for some.
fn frame(profile: &mut Profile, name: &str) -> profiler_model::FrameId {
    let kind = if name.starts_with("sys_") { FrameKind::Kernel } else { FrameKind::Native };
    let path = if kind == FrameKind::Kernel { "[kernel]" } else { "/bin/app" };
    let [function, file, path, build_id] =
        [name, "app.c", path, "abc123"].map(|it| profile.intern_string(it));
    let module =
        profile.intern_module(Module { path, build_id, is_main: kind == FrameKind::Native });
    profile.intern_frame(Frame { function, file, line: name.len() as u32, module, kind })
}

/// Count and nanoseconds by labels and stack, with every field of every frame.
pub fn sums<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> BTreeMap<String, (u64, u64)> {
    let mut sums = BTreeMap::<_, (u64, u64)>::new();
    for profile in profiles {
        for sample in profile.samples() {
            let labels: BTreeMap<_, _> = profile.labels(sample.labels).collect();
            let frames = profile.frames_from_leaf(sample.stack).map(|id| {
                let (frame, module) = (profile.frame(id), profile.module(profile.frame(id).module));
                let texts = [frame.function, frame.file, module.path, module.build_id];
                (texts.map(|text| profile.string(text)), frame.line, frame.kind, module.is_main)
            });
            let sum =
                sums.entry(format!("{labels:?} {:?}", frames.collect::<Vec<_>>())).or_default();
            *sum = (sum.0 + sample.cost.count, sum.1 + sample.cost.value);
        }
    }
    sums
}
