//! Made-up windows, and profiles as plain maps that can be compared.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use profiler_model::{
    Aggregation, Cost, FunctionKind, LabelSetId, Measure, Meta, Profile, SampleType, Series,
    StackId, Unit,
};
use profiler_store::{
    Error, Kind, Loaded, NewRecording, Problem, Recorder, Retention, Selection, Source, Store,
    TimeRange, Upkeep,
};
use proptest::test_runner::{Config, RngSeed};

pub(crate) const MINUTE: i64 = 60;
pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;

pub(crate) const RESIDENT: SampleType = SampleType {
    name: Cow::Borrowed("resident"),
    unit: Unit::Bytes,
    aggregation: Aggregation::Level,
};

/// (labels, stack) to cost; labels as `a=1,b=2`, stacks as `main;work`.
pub(crate) type Sums = BTreeMap<(String, String), Cost>;

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() }
}

/// Seconds after 2020-01-01T00:00Z.
pub(crate) fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(1_577_836_800 + seconds).unwrap()
}

/// Each sample is (labels, stack, count), and its value is 1,000 times its count.
pub(crate) fn window(start: i64, seconds: i64, samples: &[(&str, &str, u64)]) -> Profile {
    let duration = Duration::from_secs(seconds as u64);
    let meta = Meta { start: Some(at(start)), duration, ..Meta::default() };
    let mut profile = Profile::new(meta, Measure { period: Some(1000), ..SampleType::CPU.into() });
    for &(labels, stack, count) in samples {
        add(&mut profile, labels, stack, Cost { count, value: count * 1000 });
    }
    profile
}

pub(crate) fn add(profile: &mut Profile, labels: &str, stack: &str, cost: Cost) {
    add_to(profile, SampleType::CPU, labels, stack, cost);
}

pub(crate) fn add_to(
    profile: &mut Profile,
    measure: impl Into<Measure>,
    labels: &str,
    stack: &str,
    cost: Cost,
) {
    let series = profile.intern_series(measure);
    let (labels, stack) = intern(profile, labels, stack);
    profile.add_to(series, stack, labels, cost);
}

pub(crate) fn intern(profile: &mut Profile, labels: &str, stack: &str) -> (LabelSetId, StackId) {
    let labels = profile.intern_labels(labels.split(',').filter_map(|pair| pair.split_once('=')));
    let stack = stack.split_terminator(';').fold(Default::default(), |caller, name| {
        let frame = profile.intern_stand_in(name, FunctionKind::Named);
        profile.push_frame(caller, frame)
    });
    (labels, stack)
}

pub(crate) fn sums(profile: &Profile) -> Sums {
    let mut sums = Sums::new();
    add_sums(&mut sums, profile, &[]);
    sums
}

pub(crate) fn add_sums(sums: &mut Sums, profile: &Profile, without: &[&str]) {
    add_series(sums, profile, profile.series(), without);
}

pub(crate) fn sums_of(profile: &Profile, sample_type: &SampleType) -> Sums {
    let mut sums = Sums::new();
    add_series(&mut sums, profile, profile.series_of(sample_type).unwrap(), &[]);
    sums
}

fn add_series(sums: &mut Sums, profile: &Profile, series: &Series, without: &[&str]) {
    for sample in series.samples() {
        let kept = profile.labels(sample.labels).filter(|(key, _)| !without.contains(key));
        let mut labels: Vec<_> = kept.map(|(key, value)| format!("{key}={value}")).collect();
        labels.sort();
        let mut stack: Vec<_> = profile
            .frames_from_leaf(sample.stack)
            .map(|frame| profile.function_name(frame))
            .collect();
        stack.reverse();
        *sums.entry((labels.join(","), stack.join(";"))).or_default() += sample.cost;
    }
}

pub(crate) fn begin(dir: &Path, kind: Kind, name: Option<&str>) -> Recorder {
    let name = name.map(str::to_owned);
    Recorder::begin(dir, NewRecording { name, kind, ..NewRecording::default() }).unwrap()
}

pub(crate) fn service(dir: &Path) -> Recorder {
    begin(dir, Kind::Service, None)
}

pub(crate) fn maintain(recorder: &mut Recorder, retention: &Retention, now: i64) {
    while recorder.maintain(retention, at(now)).unwrap() == Upkeep::Unfinished {}
}

/// Lets time pass for the store: a service records an idle host from `start` to `end`.
pub(crate) fn pass_time(dir: &Path, start: i64, end: i64) {
    let mut recorder = service(dir);
    recorder.write_window(&window(start, end - start, &[])).unwrap();
    maintain(&mut recorder, &Retention::default(), end);
    recorder.finish().unwrap();
}

/// With each step, what was recorded before the first goes down a tier.
pub(crate) const TIER_STEPS: [(i64, i64); 3] =
    [(HOUR, HOUR + 1), (2 * HOUR, 5 * HOUR), (DAY, 4 * DAY)];

pub(crate) fn span(start: i64, end: i64) -> TimeRange {
    TimeRange { start: at(start), end: at(end) }
}

pub(crate) fn range(start: i64, end: i64) -> Selection {
    Selection::all_of(Source::Range(span(start, end)))
}

pub(crate) fn named(dir: &Path, name: &str) -> Selection {
    let now = jiff::ZonedDateTime::now();
    Selection::all_of(Store::open(dir).unwrap().resolve(name, &now).unwrap())
}

pub(crate) fn filtered(mut selection: Selection, key: &str, value: &str) -> Selection {
    selection.filters.push((key.to_owned(), value.to_owned()));
    selection
}

pub(crate) fn load(dir: &Path, selection: &Selection) -> Loaded {
    Store::open(dir).unwrap().load(selection).unwrap()
}

pub(crate) fn count(dir: &Path, selection: &Selection) -> u64 {
    load(dir, selection).profile.total().count
}

pub(crate) fn refusal(dir: &Path, selection: &Selection) -> String {
    Store::open(dir).unwrap().load(selection).unwrap_err().to_string()
}

/// Asks SQLite itself.
pub(crate) fn query<T: rusqlite::types::FromSql>(dir: &Path, sql: &str) -> T {
    let read_only = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let db = rusqlite::Connection::open_with_flags(dir.join("profiles.db"), read_only).unwrap();
    db.query_row(sql, [], |row| row.get(0)).unwrap()
}

pub(crate) fn execute(dir: &Path, sql: &str) {
    rusqlite::Connection::open(dir.join("profiles.db")).unwrap().execute_batch(sql).unwrap();
}

pub(crate) fn format_of(dir: &Path) -> u8 {
    query(dir, "PRAGMA user_version")
}

/// Puts a store from `formats/` into `dir`, as its recorder left it.
pub(crate) fn restore(dir: &Path, dump: &str) {
    execute(dir, &format!("{dump} PRAGMA journal_mode = WAL;"));
}

pub(crate) fn problem<T>(result: Result<T, Error>) -> Option<Problem> {
    match result {
        Err(Error::Store { problem, .. }) => Some(problem),
        _ => None,
    }
}

/// Runs the current test again where it may mount, and gives that run an empty folder. In the first
/// run it gives none, once the second has passed.
pub(crate) fn folder_for_mounts() -> Option<std::path::PathBuf> {
    if store_of_child().is_none() {
        let mut child = Command::new("unshare");
        child.args(["--mount", "--map-root-user"]).arg(std::env::current_exe().unwrap());
        let output = output_of(as_child(&mut child, tempfile::tempdir().unwrap().path()));
        assert!(output.contains("1 passed"), "{output}");
    }
    store_of_child()
}

pub(crate) fn mount(options: &str, dir: &Path) {
    output_of(Command::new("mount").args(["-t", "tmpfs", "-o", options, "store"]).arg(dir));
}

/// A function name that does not compress.
pub(crate) fn random_name(rng: &mut fastrand::Rng) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(40).collect()
}

const CHILD_STORE: &str = "STORE_OF_CHILD";

/// Makes `program`, which is or starts this test binary, run only the current test, for which
/// [`store_of_child`] then gives `dir`.
pub(crate) fn as_child<'a>(program: &'a mut Command, dir: &Path) -> &'a mut Command {
    let test = std::thread::current().name().unwrap().to_owned();
    program.args(["--exact", &test, "--nocapture", "--quiet"]).env(CHILD_STORE, dir)
}

pub(crate) fn store_of_child() -> Option<std::path::PathBuf> {
    std::env::var_os(CHILD_STORE).map(Into::into)
}

/// What the child printed. It must succeed.
pub(crate) fn output_of(child: &mut Command) -> String {
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
