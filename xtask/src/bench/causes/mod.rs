//! Whether `profctl diff` names the cause of regressions that are planted in real software.

mod alarms;
mod cases;
mod naming;
mod record;

use anyhow::Result;
use profiler_tests::Lab;

use super::Bench;
use crate::{conda, released, setup};

const RUNTIMES: [&str; 4] = ["python=3.12", "openjdk=21", "nodejs=22", "postgresql=17"];

pub(super) fn run(bench: &Bench) -> Result<()> {
    let lab = bench.lab()?;
    let store = bench.recordings();
    setup::install_packages(bench.shell, &["libjackson2-databind-java"])?;
    let conda = conda::prepare(bench.shell, &RUNTIMES)?;
    lab.write("env", format!("export CONDA={conda:?} PROFILERD_STORE={store:?}"));
    if !store.exists() {
        lab.run(". ./env; $W/regressions/prepare.sh");
        record::all(&lab)?;
    }
    std::os::unix::fs::symlink(store, lab.path("store"))?;
    std::os::unix::fs::symlink(released::prepare(bench.shell)?, lab.path("released"))?;
    cases::PROGRAMS.iter().for_each(|program| export(&lab, program));
    naming::print(&lab);
    alarms::print(&lab);
    Ok(())
}

/// Gives each minute and each variant's runs a folder of files, for tools that read no store.
fn export(lab: &Lab, program: &cases::Program) {
    let (name, [first, second]) = (program.name, program.cases.each_ref().map(|it| it.variant));
    lab.run(&format!(
        "for minute in calm4 {first} {second}; do
            mkdir {name}-$minute.minute; profctl export {name}-$minute -o {name}-$minute.minute/0.pb.gz
        done
        for run in $(seq {}); do
            for variant in base {first} {second}; do
                mkdir -p {name}-$variant.runs
                profctl export {name}-runs@v=$variant@run=$run -o {name}-$variant.runs/$run.pb.gz
            done
            mkdir -p {name}-again.runs; profctl export {name}-again@run=$run -o {name}-again.runs/$run.pb.gz
        done",
        record::RUNS
    ));
}
