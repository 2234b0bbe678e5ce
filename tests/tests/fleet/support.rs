//! Servers with the schema, hosts with made-up windows, and daemons that push.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use profiler_model::reasons::{Cut, Guess, Unnamed};
use profiler_model::{Aggregation, Cost, Losses, Measure, Meta, Profile, SampleType, Unit, label};
use profiler_model::{Frame, FrameId, Function, FunctionKind, Language, Module, Step, TRUNCATED};
use profiler_remote::ClickHouseExporter;
use profiler_store::{Kind, NewRecording, Outbox, Recorder, Store};
use profiler_tests::clickhouse::{CLUSTER, ClickHouse, free_addresses};
use profiler_tests::{Lab, Running, rig};

pub const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fleet");
/// Of every made-up sample, in nanoseconds.
pub const PERIOD: u64 = 10_000_000;

pub const RESIDENT: SampleType = SampleType {
    name: Cow::Borrowed("resident"),
    unit: Unit::Bytes,
    aggregation: Aggregation::Level,
};

pub fn connect(url: &str) -> Store {
    profiler_remote::connect(url.parse().unwrap()).unwrap()
}

/// Asks any engine with curl, and returns the rows as text.
#[track_caller]
pub fn query(lab: &Lab, url: &str, sql: &str) -> String {
    lab.write("query.sql", sql);
    let root = url.replace("clickhouse://", "http://").replace("/profiles", "/");
    lab.run(&format!("curl -sS --fail-with-body --data-binary @query.sql {root}"))
        .trim_end()
        .to_owned()
}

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
    let (engine, url) = empty_chdb(lab);
    lab.run(&format!("profctl schema create --store {url}"));
    (engine, url)
}

pub fn empty_chdb(lab: &Lab) -> (Running, String) {
    let [address] = free_addresses();
    let engine = lab.start(&format!(
        "env PYTHONPATH={} python3 {SCRIPTS}/engine.py {} {}",
        rig().join("chdb").display(),
        address.ip(),
        address.port()
    ));
    engine.wait_for("ready");
    (engine, format!("clickhouse://{address}/profiles"))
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

/// Sends what the host `h` has queued, and returns profilerd's words.
pub fn flush(lab: &Lab, url: &str) -> String {
    let line = format!("profilerd --store h --label host=flusher -F 1 --push '{url}' -- true");
    lab.attempt(&line).expect_success(&line).stderr
}

/// A time that is not too old for Pyroscope.
pub fn recently() -> Timestamp {
    Timestamp::now() - SignedDuration::from_secs(60)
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
        let target = "every process".to_owned();
        let service = NewRecording { kind: Kind::Service, target, ..Default::default() };
        Self::new(lab, url, name, labels, service)
    }

    /// Ten seconds. Each sample is (labels, stack, count); a stack is as `main;work`. A sample with
    /// the label of a wait or of a scheduler total goes to that series.
    pub fn window(&self, start: Timestamp, samples: &[(&str, &str, u64)]) -> Profile {
        let meta =
            Meta { start: Some(start), duration: Duration::from_secs(10), ..Meta::default() };
        let mut window =
            Profile::new(meta, Measure { period: Some(PERIOD), ..SampleType::CPU.into() });
        window.losses = Some(Losses::default());
        for &(labels, stack, count) in samples {
            let has = |wanted| pairs(labels).any(|(key, _)| key == wanted);
            let sample_type = if has(label::ACCOUNT) {
                SampleType::SCHEDULER
            } else if has(label::WAIT) {
                SampleType::OFF_CPU
            } else {
                SampleType::CPU
            };
            self.add(
                &mut window,
                sample_type,
                labels,
                stack,
                Cost { count, value: count * PERIOD },
            );
        }
        window
    }

    /// One process with a sample of each type that profilerd records.
    pub fn window_of_every_type(&self, start: Timestamp) -> Profile {
        let process = "comm=a,unit=a.service,container=0123abcd";
        let [wait, total] = ["wait=io", "sched=running"].map(|it| format!("{process},{it}"));
        let mut window =
            self.window(start, &[(process, "work", 5), (&wait, "read", 3), (&total, "", 9)]);
        for (measure, stack, count, value) in [
            (SampleType::ALLOCATED.into(), "grow", 4, 4096),
            (SampleType::RETAINED.into(), "grow", 1, 1024),
            (Measure { readings: 2, ..RESIDENT.into() }, "", 0, 1000),
            (SampleType::event("cache-misses").into(), "miss", 7, 7000),
        ] {
            self.add(&mut window, measure, process, stack, Cost { count, value });
        }
        window
    }

    pub fn add(
        &self,
        window: &mut Profile,
        measure: impl Into<Measure>,
        labels: &str,
        stack: &str,
        cost: Cost,
    ) {
        let series = window.intern_series(measure);
        let labels = window.intern_labels(pairs(labels).chain(pairs(&self.labels)));
        let frames: Vec<_> = stack.split_terminator(';').map(|name| frame(window, name)).collect();
        let stack = window.intern_stack(frames);
        window.add_to(series, stack, labels, cost);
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
            let mut exporter = ClickHouseExporter::new(url.parse().unwrap()).unwrap();
            exporter.send(&batch.recording, batch.heartbeat.as_ref(), &batch.windows).unwrap();
        }
        outbox.settle(&batch).unwrap();
    }
}

fn pairs(labels: &str) -> impl Iterator<Item = (&str, &str)> {
    labels.split(',').filter_map(|pair| pair.split_once('='))
}

/// Every field follows from the name, and differs from its default for some.
fn frame(profile: &mut Profile, name: &str) -> FrameId {
    if name == TRUNCATED {
        return profile.intern_stand_in(name, FunctionKind::Truncated(Cut::TooDeep));
    }
    let mut function = Function::default();
    let mut frame = Frame { line: name.len() as u32, ..Frame::default() };
    let (mut name, mut path) = (name, "/bin/app");
    match name.split_once('_') {
        Some(("sys", _)) => {
            function.language = Language::Kernel;
            path = "[kernel]";
        }
        Some(("py", _)) => {
            function.language = Language::Python;
            function.start_line = 3;
            (function.system_name, frame.discriminator) = (profile.intern_string("_Z1fv"), 2);
            frame.is_inlined = name == "py_inlined";
        }
        Some(("at", offset)) => {
            function.kind = FunctionKind::Unnamed(Unnamed::NoSymbol);
            function.offset = offset.parse().ok();
            name = "[app]";
        }
        Some(("guessed", _)) => frame.step = Step::Guessed(Guess::NoUnwindTables),
        Some(("bridged", _)) => frame.step = Step::Bridged,
        _ => {}
    }
    let is_main = function.language != Language::Kernel;
    let [name, file, path, build_id] =
        [name, "app.c", path, "abc123"].map(|it| profile.intern_string(it));
    let module = profile.intern_module(Module { path, build_id, is_main });
    frame.function = profile.intern_function(Function { name, file, module, ..function });
    profile.intern_frame(frame)
}

/// Count and value by type, labels and stack, with every field of every frame.
pub fn sums<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> BTreeMap<String, Cost> {
    let mut sums = BTreeMap::<_, Cost>::new();
    for profile in profiles {
        for series in profile.all_series() {
            for sample in series.samples() {
                let labels: BTreeMap<_, _> = profile.labels(sample.labels).collect();
                let frames = profile.frames_from_leaf(sample.stack).map(|id| describe(profile, id));
                let key =
                    format!("{} {labels:?} {:?}", series.sample_type(), Vec::from_iter(frames));
                *sums.entry(key).or_default() += sample.cost;
            }
        }
    }
    sums
}

fn describe(profile: &Profile, id: FrameId) -> String {
    let Frame { line, discriminator, is_inlined, step, .. } = profile.frame(id);
    let Function { name, system_name, file, start_line, module, language, kind, offset } =
        profile.function(id);
    let Module { path, build_id, is_main } = profile.module(module);
    let texts = [name, system_name, file, path, build_id].map(|text| profile.string(text));
    format!(
        "{:?}",
        (texts, is_main, start_line, language, kind, offset, line, discriminator, is_inlined, step)
    )
}
