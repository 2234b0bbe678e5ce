//! The store on a generated month of a 64-CPU host: its size, and how quickly ranges are drawn.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result};
use xshell::cmd;

use super::measure::{Usage, measure, median};
use super::{Bench, table};

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const STACKS: u64 = 200_000;
/// Generating a month of ten times the stacks would take half an hour.
const TENFOLD_DAYS: u64 = 2;
const REPEATS: usize = 5;

/// What is drawn: its name, and its start and end in seconds before the history ends.
const RANGES: [(&str, u64, u64); 6] = [
    ("A recent hour", HOUR + 1030, 1030),
    ("An hour of yesterday", DAY + 1800, DAY - 1800),
    ("An older hour", 61 * HOUR, 60 * HOUR),
    ("A recent day", DAY + 1800, 1800),
    ("An older day", 66 * HOUR, 42 * HOUR),
    ("The month", 30 * DAY, 0),
];

struct Month {
    dir: PathBuf,
    /// When its history ends, in seconds since 1970.
    end: u64,
}

pub(super) fn run(bench: &Bench) -> Result<()> {
    let generator = bench.binary("examples/month")?;
    writing(bench, &generator)?;

    let profctl = bench.binary("profctl")?;
    let days = std::env::var("MONTH_DAYS").map_or(Ok(30), |days| days.parse());
    let days = days.ok().filter(|days| (3..=30).contains(days));
    let days = days.context("MONTH_DAYS must be a number from 3 to 30")?;
    let month = Month::generate(bench, &generator, STACKS, days)?;
    println!("\n{days} days take {} MB.\n", month.megabytes()?);
    flame_graphs(&profctl, &month)?;
    searches(&profctl, &month)?;
    upgrade(bench, &generator, &profctl)?;
    let many = Month::generate(bench, &generator, 10 * STACKS, TENFOLD_DAYS)?;
    tenfold(&profctl, &many)?;
    tenfold_search(&profctl, &Month::generate(bench, &generator, STACKS, TENFOLD_DAYS)?, &many)?;
    beside_inferno(bench, &profctl, &month)
}

fn flame_graphs(profctl: &Path, month: &Month) -> Result<()> {
    table::header(&["Flame graph of", "Wall", "CPU", "Peak"]);
    let (_, from, to) = RANGES[0];
    let hour = month.range(from, to)?;
    let variants = [
        ("The recent hour, with a focus that keeps 96%", from, to, vec!["--focus", "step_1"]),
        ("The recent hour, against the one before", from + HOUR, from, vec!["--diff", &hour]),
    ];
    let plain = RANGES.map(|(name, from, to)| (name, from, to, Vec::new()));
    for (name, from, to, flags) in plain.into_iter().chain(variants) {
        let usual = typical(|| {
            let mut command = month.profctl(profctl, "flamegraph", from, to)?;
            command.args(&flags);
            Ok(command)
        })?;
        table::row(&[
            name.to_owned(),
            format!("{:.2} s", usual.wall_seconds),
            format!("{:.2} s", usual.cpu_seconds),
            format!("{:.0} MB", usual.peak_megabytes),
        ]);
    }
    Ok(())
}

/// A flame graph of the same range is the peer: it reads the same stacks, and only their sums.
fn searches(profctl: &Path, month: &Month) -> Result<()> {
    println!();
    table::header(&["Changes of", "Wall", "CPU", "Peak", "CPU over a flame graph's", "Target"]);
    for (name, days, most) in [("A week", 7, 3.0), ("The month", 30, 10.0)] {
        let usual = |report| typical(|| month.profctl(profctl, report, days * DAY, 0));
        let (ours, graph) = (usual("changes")?, usual("flamegraph")?);
        let is_met = ours.wall_seconds <= most && ours.peak_megabytes <= 300.0;
        table::row(&[
            name.to_owned(),
            format!("{:.2} s", ours.wall_seconds),
            format!("{:.2} s", ours.cpu_seconds),
            format!("{:.0} MB", ours.peak_megabytes),
            format!("{:.1}", ours.cpu_seconds / graph.cpu_seconds),
            table::verdict(&format!("{most} s and 300 MB"), is_met),
        ]);
    }
    Ok(())
}

/// Changes of the same days, with the usual stacks and with ten times as many.
fn tenfold_search(profctl: &Path, usual: &Month, tenfold: &Month) -> Result<()> {
    let search =
        |month: &Month| typical(|| month.profctl(profctl, "changes", TENFOLD_DAYS * DAY, 0));
    let (usual, tenfold) = (search(usual)?, search(tenfold)?);
    let (time, memory) =
        (tenfold.cpu_seconds / usual.cpu_seconds, tenfold.peak_megabytes / usual.peak_megabytes);
    let verdict = table::verdict("At most ten times", time.max(memory) <= 10.0);
    println!(
        "\nChanges of {TENFOLD_DAYS} days then take {time:.1} times the CPU and {memory:.1} times the memory. {verdict}."
    );
    Ok(())
}

/// Starts a service on a copy of a month in format 1, which only an earlier release can generate.
fn upgrade(bench: &Bench, generator: &Path, profctl: &Path) -> Result<()> {
    let Some(original) = std::env::var_os("FORMAT_1_MONTH").map(PathBuf::from) else {
        println!("\nThe upgrade is not timed: FORMAT_1_MONTH is not set. See docs/history.md.");
        return Ok(());
    };
    let dir = bench.path("upgraded");
    cmd!(bench.shell, "cp -r {original} {dir}").quiet().run()?;
    // Else the first checkpoint would wait for the copy to reach the disk.
    File::open(dir.join("profiles.db"))?.sync_all()?;
    let month = Month::open(dir)?;
    let (dir, end, megabytes) = (&month.dir, month.end.to_string(), month.megabytes()?);
    let figures = cmd!(bench.shell, "{generator} upgrade {dir} {end}").quiet().read()?;
    println!("\nA service starts on {megabytes} MB of format 1, and upgrades them.\n");
    table::header(&["To begin, with the upgrade", "First window", "Longest upkeep"]);
    table::row(&figures.split(' ').map(|time| format!("{time} ms")).collect::<Vec<_>>());
    println!("\nIts old windows are then read as they are.\n");
    flame_graphs(profctl, &month)?;
    searches(profctl, &month)
}

fn tenfold(profctl: &Path, day: &Month) -> Result<()> {
    println!("\nWith ten times the stacks, {TENFOLD_DAYS} days take {} MB.\n", day.megabytes()?);
    table::header(&["Flame graph of", "CPU", "Peak"]);
    for (name, length) in [("An hour", HOUR), ("A day", DAY)] {
        let usage = measure(&mut day.profctl(profctl, "flamegraph", length, 0)?)?;
        let (cpu, peak) = (usage.cpu_seconds, usage.peak_megabytes);
        table::row(&[name, &format!("{cpu:.1} s"), &format!("{peak:.0} MB")]);
    }
    Ok(())
}

fn writing(bench: &Bench, generator: &Path) -> Result<()> {
    table::header(&["Busy CPUs", "Bytes a sample", "Time a sample", "Of those, for events"]);
    for cpus in ["1", "8", "64"] {
        let cost = |job: &str| -> Result<(f64, f64)> {
            let dir = bench.path(&format!("{job}-{cpus}"));
            let figures = cmd!(bench.shell, "{generator} {job} {dir} {cpus}").quiet().read()?;
            let (bytes, time) = figures.split_once(' ').context("the generator printed nothing")?;
            Ok((bytes.parse()?, time.parse()?))
        };
        let ((bytes, time), sums) = (cost("steady")?, cost("sums")?);
        let verdict = table::verdict("at most 4 bytes", bytes - sums.0 <= 4.0);
        let more = format!("{:.1} bytes and {:.2} us; {verdict}", bytes - sums.0, time - sums.1);
        table::row(&[cpus, &format!("{bytes:.1}"), &format!("{time:.1} us"), &more]);
    }
    Ok(())
}

/// The peer is given the hour already summed, as folded stacks.
fn beside_inferno(bench: &Bench, profctl: &Path, month: &Month) -> Result<()> {
    let (folded, (_, from, to)) = (bench.path("hour.folded"), RANGES[2]);
    measure(month.profctl(profctl, "folded", from, to)?.stdout(File::create(&folded)?))?;
    let mut inferno = Command::new(bench.inferno("inferno-flamegraph")?);
    inferno.arg(folded).stdout(Stdio::null());
    let mut ratios = Vec::new();
    for _ in 0..3 {
        let ours = measure(&mut month.profctl(profctl, "flamegraph", from, to)?)?;
        ratios.push(measure(&mut inferno)?.cpu_seconds / ours.cpu_seconds);
    }
    println!("\nOn the older hour, inferno-flamegraph takes {:.1} times our CPU.", median(ratios));
    Ok(())
}

fn typical(mut command: impl FnMut() -> Result<Command>) -> Result<Usage> {
    let runs = (0..REPEATS).map(|_| measure(&mut command()?)).collect::<Result<Vec<_>>>()?;
    Ok(Usage {
        wall_seconds: median(runs.iter().map(|run| run.wall_seconds)),
        cpu_seconds: median(runs.iter().map(|run| run.cpu_seconds)),
        peak_megabytes: median(runs.iter().map(|run| run.peak_megabytes)),
    })
}

impl Month {
    /// Generating takes minutes. With `KEEP_MONTHS_IN=DIR`, it is done once.
    fn generate(bench: &Bench, generator: &Path, stacks: u64, days: u64) -> Result<Self> {
        let parent = std::env::var_os("KEEP_MONTHS_IN").map_or_else(|| bench.path(""), Into::into);
        let dir = parent.join(format!("{stacks}-stacks-{days}-days"));
        if !dir.join("end").exists() {
            bench.shell.remove_path(&dir)?;
            let sizes = [stacks, days].map(|size| size.to_string());
            let end = cmd!(bench.shell, "{generator} fill {dir} {sizes...}").quiet().read()?;
            fs::write(dir.join("end"), end)?;
        }
        Self::open(dir)
    }

    /// The file `end` in `dir` holds what the generator printed.
    fn open(dir: PathBuf) -> Result<Self> {
        let path = dir.join("end");
        let end =
            fs::read_to_string(&path).with_context(|| format!("reading {}", path.display()))?;
        Ok(Self { end: end.trim().parse()?, dir })
    }

    fn megabytes(&self) -> Result<u64> {
        Ok(fs::metadata(self.dir.join("profiles.db"))?.len() / 1_000_000)
    }

    /// From its start and end in seconds before the history ends.
    fn range(&self, from: u64, to: u64) -> Result<String> {
        let since = SystemTime::UNIX_EPOCH.elapsed()?.as_secs() - self.end;
        Ok(format!("{}s..{}s", from + since, to + since))
    }

    fn profctl(&self, profctl: &Path, report: &str, from: u64, to: u64) -> Result<Command> {
        let mut command = Command::new(profctl);
        command.args([report, &self.range(from, to)?, "--store"]);
        command.arg(&self.dir).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }
}
