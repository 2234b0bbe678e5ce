//! Benchmarks: each suite measures us beside a peer in one run, and prints Markdown tables.

mod context;
mod diff;
mod fleet;
mod folded;
mod history;
mod measure;
mod overhead;
mod profilers;
mod service;
mod slowdown;
mod stacks;
mod table;
mod waiting;
mod web;

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::setup;
use context::Bench;

type Suite = fn(&Bench) -> Result<()>;

/// One suite a line.
#[rustfmt::skip]
const SUITES: &[(&str, Suite)] = &[
    ("diff", diff::run),
    ("fleet", fleet::run),
    ("folded", folded::run),
    ("history", history::run),
    ("overhead", overhead::run),
    ("service", service::run),
    ("slowdown", slowdown::run),
    ("stacks", stacks::run),
    ("waiting", waiting::run),
    ("web", web::run),
];

pub(crate) fn run(shell: &Shell, chosen: &[String]) -> Result<()> {
    let names: Vec<&str> = SUITES.iter().map(|&(name, _)| name).collect();
    for name in chosen {
        ensure!(
            names.contains(&name.as_str()),
            "no suite is called {name}; there are {}",
            names.join(", ")
        );
    }
    setup::install_packages(shell, setup::TEST_PACKAGES)?;
    for (name, suite) in SUITES {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            println!("## {name}\n");
            suite(&Bench { shell, scratch: tempfile::tempdir()? })?;
        }
    }
    Ok(())
}
