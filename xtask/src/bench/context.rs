//! What a suite works with: the programs that it measures, and a scratch folder.

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use profiler_tests::Lab;
use tempfile::TempDir;
use xshell::{Shell, cmd};

use super::options::Options;
use super::table;
use crate::{setup, target_dir};

pub(super) struct Bench<'a> {
    /// In the project's root.
    pub(super) shell: &'a Shell,
    options: &'a Options,
    scratch: TempDir,
    /// The rows of the table that ends a suite with `--beside`.
    comparison: RefCell<Vec<[String; 4]>>,
}

/// A profilerd that is measured.
#[derive(Clone, PartialEq)]
pub(super) struct Build {
    pub(super) name: &'static str,
    /// Its path, quoted for a shell line.
    pub(super) program: String,
}

impl Build {
    fn new(name: &'static str, path: PathBuf) -> Self {
        Self { name, program: format!("'{}'", path.to_string_lossy().replace('\'', r"'\''")) }
    }
}

impl<'a> Bench<'a> {
    pub(super) fn new(shell: &'a Shell, options: &'a Options) -> Result<Self> {
        Ok(Self { shell, options, scratch: tempfile::tempdir()?, comparison: RefCell::default() })
    }

    pub(super) fn has_peers(&self) -> bool {
        !self.options.quick
    }

    /// A length or a number of rounds, by whether the run is `--quick`.
    pub(super) fn full_or_quick<T>(&self, full: T, quick: T) -> T {
        if self.options.quick { quick } else { full }
    }

    /// A lab with our programs on its PATH.
    pub(super) fn lab(&self) -> Result<Lab> {
        ensure!(setup::is_root(), "this suite samples with BPF and perf; run it as root");
        Ok(Lab::with_programs_in(&self.binary("profilerd")?.with_file_name("")))
    }

    /// Our profilerd, then that of `--beside`.
    pub(super) fn builds(&self) -> Result<Vec<Build>> {
        Ok(self.with_the_other(self.binary("profilerd")?))
    }

    /// As `builds`, with `--experiment`. The programs of a folder that lack that flag are left out.
    pub(super) fn builds_with_experiments(&self) -> Result<Vec<Build>> {
        let ours = match self.options.programs {
            Some(_) => self.binary("profilerd")?,
            None => self.build_experiments()?,
        };
        let mut builds = self.with_the_other(ours);
        builds.retain(|build| {
            let line = format!("{} --experiment race-walks --version", build.program);
            let has_flag = cmd!(self.shell, "sh -c {line}").quiet().ignore_stderr().read().is_ok();
            if !has_flag {
                eprintln!("{} was built without the feature `experiments`", build.program);
            }
            has_flag
        });
        Ok(builds)
    }

    fn with_the_other(&self, ours: PathBuf) -> Vec<Build> {
        let mut builds = vec![Build::new("profilerd", ours)];
        if let Some(folder) = &self.options.beside {
            builds.push(Build::new("The other profilerd", folder.join("profilerd")));
        }
        builds
    }

    fn build_experiments(&self) -> Result<PathBuf> {
        let build = "build --quiet --release --package profiler-daemon --features experiments";
        cmd!(self.shell, "cargo").args(build.split(' ')).quiet().run()?;
        let copy = self.path("profilerd-experiments");
        self.shell.copy_file(target_dir()?.join("release/profilerd"), &copy)?;
        // Cargo keeps both builds, and this puts the one that ships back in its place.
        self.binary("profilerd")?;
        Ok(copy)
    }

    /// Notes a figure for the closing table: ours, then that of `--beside` if there is one.
    pub(super) fn compare(&self, figure: &str, values: impl IntoIterator<Item = f64>) {
        if let [ours, other] = Vec::from_iter(values)[..] {
            let [ours, other, ratio] = [ours, other, ours / other].map(|it| format!("{it:.3}"));
            self.comparison.borrow_mut().push([figure.to_owned(), ours, other, ratio]);
        }
    }

    /// Prints a row of figure, profiler, value and verdict for each build, and notes the figure.
    pub(super) fn report(
        &self,
        figure: &str,
        unit: &str,
        builds: &[Build],
        values: impl IntoIterator<Item = f64>,
        at_most: Option<f64>,
    ) {
        let values = Vec::from_iter(values);
        for (build, &value) in builds.iter().zip(&values) {
            let target =
                at_most.map(|most| table::verdict(&format!("{most} {unit}"), value <= most));
            let decimals = if value < 1.0 { 3 } else { 1 };
            let value = format!("{value:.decimals$} {unit}");
            table::row(&[figure, build.name, &value, &target.unwrap_or_default()]);
        }
        self.compare(&format!("{figure}, in {unit}"), values);
    }

    pub(super) fn print_comparison(&self) {
        if let Some(folder) = &self.options.beside {
            table::header(&["Figure", "Ours", &folder.display().to_string(), "Ratio"]);
            self.comparison.borrow().iter().for_each(|row| table::row(row));
            println!();
        }
    }

    /// The release build of `profilerd`, `profctl`, or `examples/NAME` of a library.
    pub(super) fn binary(&self, name: &str) -> Result<PathBuf> {
        if let Some(folder) = &self.options.programs
            && !name.starts_with("examples/")
        {
            return Ok(folder.join(name));
        }
        // Built apart, profctl and the examples would each get their own build of the libraries.
        let targets = match name {
            "profilerd" => "--package profiler-daemon",
            _ => {
                "--package profiler-store --package profiler-remote --package profiler-report --examples --package profctl --bin profctl"
            }
        };
        cmd!(self.shell, "cargo build --quiet --release").args(targets.split(' ')).quiet().run()?;
        Ok(target_dir()?.join("release").join(name))
    }

    /// One of inferno's programs, such as `inferno-flamegraph`.
    pub(super) fn inferno(&self, program: &str) -> Result<PathBuf> {
        setup::install_crate(self.shell, program, &["inferno", "--version", "0.12.8"])
    }

    /// The store of `--recordings`, or one that is removed after the suite.
    pub(super) fn recordings(&self) -> PathBuf {
        let kept = self.options.recordings.as_ref();
        kept.map_or_else(|| self.path("store"), |path| self.shell.current_dir().join(path))
    }

    /// A path in a folder that is removed after the suite.
    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }
}
