//! Whether `profctl diff` tells a regression from noise in real runs on this machine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use xshell::cmd;

use super::measure::median;
use super::{Bench, table};
use crate::setup::as_root;

const RUNS: usize = 40;
const SPLITS: usize = 1000;
const TRIES: usize = 10;
const A_SIDE: usize = 10;

pub(super) fn run(bench: &Bench) -> Result<()> {
    let rig = Rig { bench, daemon: bench.binary("profilerd")?, profctl: bench.binary("profctl")? };
    for (name, flags) in [("old", &[][..]), ("new", &["--cfg", "new"])] {
        let binary = bench.path(name);
        cmd!(bench.shell, "rustc --edition 2024 -O {flags...} tests/workloads/app.rs -o {binary}")
            .arg("-Cforce-frame-pointers=yes")
            .quiet()
            .run()?;
    }

    table::header(&["Real runs, ten a side, at 997 Hz", "Measured", "Target"]);
    let (alarms, spread) = rig.false_alarms()?;
    table::row(&[
        "Run-to-run spread of the total (standard deviation)",
        &format!("{:.1}%", 100.0 * spread),
        "",
    ]);
    let target = table::verdict("at most 5%", alarms * 20 <= SPLITS);
    table::row(&[
        "Splits of one program that report anything",
        &format!("{alarms} of {SPLITS}"),
        &target,
    ]);

    let tries: Vec<Try> = (0..TRIES).map(|number| rig.planted(number)).collect::<Result<_>>()?;
    let count = |test: fn(&Try) -> bool| tries.iter().filter(|one| test(one)).count();
    let share = median(tries.iter().map(|one| one.share));
    table::row(&[
        "Cost of the function that is made 20% slower",
        &format!("{:.0}%", 100.0 * share),
        "",
    ]);
    let first = count(|one| one.ranked_first);
    table::row(&[
        "It is ranked first",
        &format!("{first} of {TRIES}"),
        &table::verdict("8", first >= 8),
    ]);
    table::row(&[
        "The rename and the inlining are both called moved",
        &format!("{} of {TRIES}", count(|one| one.moves_paired)),
        "",
    ]);
    Ok(())
}

struct Rig<'a> {
    bench: &'a Bench<'a>,
    daemon: PathBuf,
    profctl: PathBuf,
}

struct Try {
    share: f64,
    ranked_first: bool,
    moves_paired: bool,
}

impl Rig<'_> {
    fn record(&self, name: &str, runs: usize, binaries: &str) -> Result<PathBuf> {
        let (store, folder) = (self.bench.path(name), self.bench.path(""));
        as_root(self.bench.shell, &self.daemon.to_string_lossy())
            .args([
                "--frequency",
                "997",
                "--repeat",
                &runs.to_string(),
                "--vary",
                &format!("bin={binaries}"),
            ])
            .arg("--store")
            .arg(&store)
            .arg("--")
            .arg(folder.join("{bin}"))
            .quiet()
            .ignore_stderr()
            .run()?;
        Ok(store)
    }

    /// The rows of a report as CSV, without its header.
    fn rows(&self, store: &Path, arguments: &[&str]) -> Result<Vec<String>> {
        let profctl = &self.profctl;
        let csv = cmd!(self.bench.shell, "{profctl} --store {store} --format csv {arguments...}")
            .quiet()
            .ignore_stderr()
            .read()?;
        Ok(csv.lines().skip(1).map(str::to_owned).collect())
    }

    /// How many random splits report anything, and the relative spread of the runs' totals.
    fn false_alarms(&self) -> Result<(usize, f64)> {
        let store = self.record("same", RUNS, "old")?;
        let mut files = Vec::new();
        let mut totals = Vec::new();
        for run in 1..=RUNS {
            let file = self.bench.path(&format!("{run}.pb.gz")).display().to_string();
            let (profctl, source) = (&self.profctl, format!("@run={run}"));
            cmd!(self.bench.shell, "{profctl} --store {store} export {source} -o {file}")
                .quiet()
                .ignore_stderr()
                .run()?;
            totals.push(column(&self.rows(&store, &["top", &file])?, 1).sum::<f64>());
            files.push(file);
        }
        let mean = totals.iter().sum::<f64>() / RUNS as f64;
        let variance = totals.iter().map(|total| (total / mean - 1.0).powi(2)).sum::<f64>()
            / (RUNS - 1) as f64;

        let sides = ["a", "b"].map(|side| self.bench.path(side).display().to_string());
        let mut random = fastrand::Rng::with_seed(1);
        let mut alarms = 0;
        for _ in 0..SPLITS {
            random.shuffle(&mut files);
            for (side, runs) in sides.iter().zip(files.chunks(A_SIDE)) {
                self.bench.shell.remove_path(side)?;
                fs::create_dir(side)?;
                runs.iter()
                    .enumerate()
                    .try_for_each(|(at, run)| fs::hard_link(run, format!("{side}/{at}")))?;
            }
            alarms += usize::from(!self.rows(&store, &["diff", &sides[0], &sides[1]])?.is_empty());
        }
        Ok((alarms, variance.sqrt()))
    }

    fn planted(&self, number: usize) -> Result<Try> {
        let store = self.record(&format!("try-{number}"), A_SIDE, "old,new")?;
        let before = self.rows(&store, &["top", "@bin=old"])?;
        let checksum: Vec<_> =
            before.iter().filter(|row| row.starts_with("app::checksum,")).cloned().collect();
        let diff = self.rows(&store, &["diff", "@bin=old", "@bin=new"])?;
        let is = |row: &String, name: &str, verdict: &str| {
            row.starts_with(&format!("app::{name},")) && row.contains(verdict)
        };
        Ok(Try {
            share: column(&checksum, 1).sum::<f64>() / column(&before, 1).sum::<f64>(),
            ranked_first: diff.first().is_some_and(|row| is(row, "checksum", ",slower,")),
            moves_paired: ["tokenize", "split_tokens", "score"]
                .iter()
                .all(|name| diff.iter().any(|row| is(row, name, ",moved,"))),
        })
    }
}

/// The numbers of one column, counted from the right, since names can hold commas.
fn column(rows: &[String], from_right: usize) -> impl Iterator<Item = f64> {
    rows.iter().filter_map(move |row| row.rsplit(',').nth(from_right)?.parse().ok())
}
