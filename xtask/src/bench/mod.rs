//! Benchmarks: each suite measures us beside a peer in one run, and prints Markdown tables.

mod accuracy;
mod causes;
mod changes;
mod context;
mod diff;
mod fleet;
mod folded;
mod history;
mod host;
mod measure;
mod memory;
mod options;
mod overhead;
mod profilers;
mod programs;
mod requests;
mod ruby;
mod runtimes;
mod scaling;
mod service;
mod services;
mod slowdown;
mod stacks;
mod table;
mod waiting;
mod web;

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::setup;
use context::Bench;
pub(crate) use options::Options;

type Suite = fn(&Bench) -> Result<()>;

/// One suite a line.
#[rustfmt::skip]
const SUITES: &[(&str, Suite)] = &[
    ("accuracy", accuracy::run),
    ("causes", causes::run),
    ("changes", changes::run),
    ("diff", diff::run),
    ("fleet", fleet::run),
    ("folded", folded::run),
    ("history", history::run),
    ("host", host::run),
    ("memory", memory::run),
    ("overhead", overhead::run),
    ("programs", programs::run),
    ("requests", requests::run),
    ("ruby", ruby::run),
    ("runtimes", runtimes::run),
    ("scaling", scaling::run),
    ("service", service::run),
    ("slowdown", slowdown::run),
    ("stacks", stacks::run),
    ("waiting", waiting::run),
    ("web", web::run),
];

/// The suites that take `--beside` and `--quick`.
const SIDE_BY_SIDE: [&str; 7] =
    ["host", "overhead", "scaling", "service", "slowdown", "stacks", "waiting"];

pub(crate) fn run(shell: &Shell, options: &Options) -> Result<()> {
    let mut names: Vec<&str> = SUITES.iter().map(|&(name, _)| name).collect();
    let mut condition = "";
    if options.beside.is_some() || options.quick {
        names = SIDE_BY_SIDE.to_vec();
        condition = " for --beside and --quick";
    }
    for name in &options.suites {
        ensure!(
            names.contains(&name.as_str()),
            "there is no suite {name}{condition}; choose from {}",
            names.join(", ")
        );
    }
    if !options.suites.is_empty() {
        names.retain(|name| options.suites.iter().any(|chosen| chosen == name));
    }
    setup::install_packages(shell, setup::TEST_PACKAGES)?;
    for (name, suite) in SUITES.iter().filter(|(name, _)| names.contains(name)) {
        println!("## {name}\n");
        let bench = Bench::new(shell, options)?;
        suite(&bench)?;
        bench.print_comparison();
    }
    Ok(())
}
