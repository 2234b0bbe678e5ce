//! What `profctl changes` finds: in simulated months beside Apache Otava, and in real deploys.

use anyhow::Result;
use serde_json::Value;
use xshell::cmd;

use super::{Bench, table};
use crate::{rig, setup};

const PACKAGES: [&str; 5] =
    ["nginx-light", "postgresql", "gunicorn", "python3-flask", "python3-psycopg2"];
const SECONDS_A_RELEASE: u32 = 130;

pub(super) fn run(bench: &Bench) -> Result<()> {
    simulated(bench)?;
    real(bench)
}

fn simulated(bench: &Bench) -> Result<()> {
    let (shell, otava) = (bench.shell, setup::cache_dir()?.join("otava"));
    if !otava.join("otava").exists() {
        rig::pip(shell, &["apache-otava==0.8.0"], &otava)?;
    }
    let steps = bench.binary("examples/steps")?;
    let cases = cmd!(shell, "{steps}").quiet().read()?;
    println!(
        "The smallest step that is found in 9 of 10 months, within so many hours of its time.\n"
    );
    table::header(&[
        "Cores",
        "Ours, 1 h",
        "Ours, 12 h",
        "Otava, 1 h",
        "Otava, 12 h",
        "Ours, of 2% steps",
        "Our findings in an unchanged service",
        "Otava's in one unchanged function",
    ]);
    let script = cmd!(shell, "python3 tests/workloads/deploys/otava_steps.py");
    Ok(script.env("PYTHONPATH", otava).stdin(cases).quiet().run()?)
}

fn real(bench: &Bench) -> Result<()> {
    setup::install_packages(bench.shell, &PACKAGES)?;
    bench.binary("profctl")?;
    let lab = bench.lab()?;
    let releases =
        lab.run(&format!("unshare -pf --mount-proc $W/deploys/run.sh {SECONDS_A_RELEASE}"));
    println!("\nThe releases began at:\n\n{releases}\n{}", lab.run("profctl changes"));
    let report = lab.json("changes");
    let names: Vec<&Value> =
        report["rows"].as_array().into_iter().flatten().map(|row| &row["name"]).collect();
    println!(
        "{}",
        table::verdict("The bad deploy alone, by its function", names == ["price_of (store.py)"])
    );
    Ok(())
}
