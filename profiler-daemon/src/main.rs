//! profilerd: samples stacks, names them, and keeps their history.
//!
//! A sample goes through `capture`, `collect`, `name` and `deliver`, and `track` follows its
//! process. With `--memory`, `heap` probes its allocator. `run::pipeline` wires them together. `system` is what they need of the machine.

mod capture;
mod collect;
mod deliver;
mod heap;
mod name;
#[cfg(all(test, target_arch = "x86_64"))]
#[expect(clippy::unwrap_used, reason = "it is all tests, which fail by panicking")]
mod replay;
mod run;
mod system;
mod track;

use std::process::ExitCode;

use clap::Parser;
use profiler_symbols::child as symbolizer;

use crate::run::{Flags, LaunchError, regressions};
use crate::system::files::server as file_server;

/// As `env` and `timeout` have it: the statuses below belong to the command.
const OWN_FAILURE: u8 = 125;

fn main() -> ExitCode {
    return_freed_memory();
    let as_helper = match std::env::args_os().next() {
        Some(name) if name == symbolizer::NAME => Some(symbolizer::run()),
        Some(name) if name == file_server::NAME => Some(file_server::run()),
        Some(name) if name == regressions::NAME => Some(regressions::run()),
        _ => None,
    };
    if let Some(outcome) = as_helper {
        return outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    }
    let flags = match Flags::try_parse() {
        Ok(flags) => flags,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { OWN_FAILURE } else { 0 });
        }
    };
    run::start_logging(flags.verbose);
    // The other stages would go on without a dead one, and look healthy.
    let report_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report_panic(panic);
        std::process::exit(OWN_FAILURE.into());
    }));
    ExitCode::from(run::record(&flags).unwrap_or_else(|error| {
        tracing::error!("{error:#}");
        error.downcast_ref().map_or(OWN_FAILURE, LaunchError::status)
    }))
}

/// Left alone, glibc gives each thread a heap of its own and learns to keep large blocks, so a
/// burst would stay in the footprint for good.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: no other thread exists yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 * 1024);
    }
}

#[cfg(test)]
fn seeded_proptest() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(97);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
