//! Runs the linters, after installing what they need.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{circles, ebpf, setup};

pub(crate) fn run(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo fmt --all --check").run()?;
    let workloads = cmd!(shell, "git ls-files tests/workloads/*.rs").read()?;
    let workloads = workloads.lines();
    cmd!(shell, "rustfmt --edition 2024 --check {workloads...}").run()?;
    circles::check(shell)?;
    // "All" leaves out a test that is not run by default.
    for targets in ["--all-targets", "--test=runtimes"] {
        cmd!(shell, "cargo clippy --workspace {targets} --locked -- -D warnings").run()?;
    }
    setup::install_npm(shell)?;
    cmd!(shell, "npm ci --silent").run()?;
    cmd!(shell, "npm run --silent lint").run()?;
    check_for_macos(shell)?;
    ebpf::cargo(shell, "clippy", &["--", "-D", "warnings"])?;
    ebpf::build(shell, true)
}

/// Types only: `true` stands in for the C compiler, since no SDK is at hand.
fn check_for_macos(shell: &Shell) -> Result<()> {
    const MACOS: &str = "aarch64-apple-darwin";
    setup::add_rust_target(shell, MACOS)?;
    let stand_ins = [("CC_aarch64_apple_darwin", "true"), ("AR_aarch64_apple_darwin", "true")];
    Ok(cmd!(shell, "cargo check --package profctl --locked --target {MACOS}")
        .envs(stand_ins)
        .run()?)
}
