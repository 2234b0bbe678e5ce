//! Runs the tests, after installing what they need.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::setup::{self, AARCH64};
use crate::{conda, released, rig};

/// `arguments` go to `cargo test`.
pub(crate) fn run(shell: &Shell, arguments: &[&str]) -> Result<()> {
    setup::install_packages(shell, setup::TEST_PACKAGES)?;
    setup::aarch64_toolchain(shell)?;
    let rig = std::thread::scope(|scope| {
        // Downloads wait for the network while the compiler has the CPUs.
        let fetching = scope.spawn(|| rig::prepare(&Shell::new()?));
        // The programs first: the live tests find them beside themselves.
        cmd!(shell, "cargo build --workspace --all-targets").run()?;
        cmd!(shell, "cargo build --package profiler-daemon --profile guest --target {AARCH64}")
            .run()?;
        fetching.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let _rig = shell.push_env("PROFILERD_RIG", rig);
    let _released = shell.push_env("PROFILERD_RELEASED", released::prepare(shell)?);
    let _modules = shell.push_env("NODE_PATH", setup::install_browser_driver(shell)?);
    cargo_test(shell, arguments)
}

/// Runs the tests of the runtimes from conda-forge.
pub(crate) fn run_on_runtimes(shell: &Shell, arguments: &[&str]) -> Result<()> {
    setup::install_packages(shell, setup::TEST_PACKAGES)?;
    let conda = std::thread::scope(|scope| {
        let fetching = scope.spawn(|| conda::prepare(&Shell::new()?, &conda::RUNTIMES));
        cmd!(shell, "cargo build --workspace --bins --test runtimes").run()?;
        fetching.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let _conda = shell.push_env("PROFILERD_CONDA", conda);
    cargo_test(shell, &[&["--test", "runtimes"], arguments].concat())
}

fn cargo_test(shell: &Shell, arguments: &[&str]) -> Result<()> {
    let mut test = cmd!(shell, "cargo test --workspace --no-fail-fast {arguments...}");
    if !setup::is_root() {
        eprintln!("The live tests load BPF programs, so the test programs run through sudo.");
        let path = format!("PATH={}", shell.var("PATH")?);
        let runner =
            format!("target.'cfg(all())'.runner = {:?}", ["sudo", "--preserve-env", "env", &path]);
        test =
            cmd!(shell, "cargo --config {runner} test --workspace --no-fail-fast {arguments...}");
    }
    Ok(test.run()?)
}
