//! The project's development tasks, as `cargo xtask COMMAND`.

mod apt;
mod bench;
mod circles;
mod conda;
mod demo;
mod dist;
mod ebpf;
mod fuzz;
mod lint;
mod offsets;
mod paths;
mod released;
mod rig;
mod setup;
mod test;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;
use xshell::Shell;

use paths::{project_root, target_dir};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Profile two versions of a bundled program, print the diff, and draw the graphs
    Demo,
    /// Install what the tests need, and run all of them
    Test {
        /// For `cargo test`, such as a part of a test's name
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Install the language runtimes in all known versions with micromamba, and run the tests of those
    TestRuntimes {
        /// For `cargo test`, such as a part of a test's name
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<String>,
    },
    /// Run only the tests that boot other kernels
    Vm,
    /// Run the tests of the parsers, whose names start with `fuzz_`, for long and with fresh seeds
    Fuzz(fuzz::Options),
    /// Make the Debian package and the tarball
    Dist {
        /// Package the programs in this folder, and build none
        #[arg(long, value_name = "DIR")]
        programs: Option<PathBuf>,
        /// For aarch64, whatever this machine is
        #[arg(long)]
        aarch64: bool,
        /// Where they go [default: target/dist]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Run rustfmt, clippy, ESLint and tsc, type-check profctl for macOS, and check for import circles and a stale BPF object
    Lint,
    /// Only check that no files import each other in a circle
    Circles,
    /// Compile the BPF programs into the object that profilerd embeds
    BuildEbpf {
        /// Change nothing; fail if the committed object differs from its source
        #[arg(long)]
        check: bool,
    },
    /// Put the offsets of one version of Ruby, PHP or Perl into its table, from its headers
    RuntimeOffsets(offsets::Options),
    /// Measure profilerd and profctl beside their peers
    Bench(bench::Options),
}

fn main() -> Result<()> {
    // `cargo run` sets these for xtask, and build scripts that watch them would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            // SAFETY: no other thread exists yet.
            unsafe { std::env::remove_var(name) };
        }
    }
    let shell = Shell::new()?;
    shell.change_dir(project_root());
    match Task::parse() {
        Task::Demo => demo::run(&shell),
        Task::Test { arguments } => {
            test::run(&shell, &arguments.iter().map(String::as_str).collect::<Vec<_>>())
        }
        Task::TestRuntimes { arguments } => {
            test::run_on_runtimes(&shell, &arguments.iter().map(String::as_str).collect::<Vec<_>>())
        }
        Task::Vm => test::run(&shell, &["--test", "guest", "--test", "package"]),
        Task::Fuzz(options) => fuzz::run(&shell, &options),
        Task::Dist { programs, aarch64, out } => dist::run(&shell, programs, aarch64, out),
        Task::Lint => lint::run(&shell),
        Task::Circles => circles::check(&shell),
        Task::BuildEbpf { check } => ebpf::build(&shell, check),
        Task::RuntimeOffsets(options) => offsets::run(&shell, &options),
        Task::Bench(options) => bench::run(&shell, &options),
    }
}
