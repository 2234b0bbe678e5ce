//! Runs the service, as it is packaged, over a PID namespace of its own, and watches its footprint.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use profiler_tests::{Footprint, Lab, wait_until};

use super::context::{Bench, Build};

/// Reading a large symbol table takes memory for about as long as lies between two of these.
const READINGS_A_SECOND: usize = 10;

/// Each build has a numbered folder in the lab.
pub(super) struct Services {
    pub(super) lab: Lab,
    pub(super) builds: Vec<Build>,
}

/// The readings of one service.
#[derive(Clone, Default)]
pub(super) struct Footprints(Vec<Footprint>);

impl Services {
    pub(super) fn new(bench: &Bench) -> Result<Self> {
        let (lab, builds) = (bench.lab()?, bench.builds()?);
        // It samples itself too, and would read its own debug information.
        for (number, Build { program, .. }) in builds.iter().enumerate() {
            lab.run(&format!(
                "mkdir {number}; strip --strip-debug -o {number}/profilerd {program}"
            ));
        }
        Ok(Self { lab, builds })
    }

    /// `host` is a line for a shell, which shares its mounts with the services.
    pub(super) fn watch(
        &self,
        config: &str,
        host: &str,
        seconds: usize,
    ) -> Result<Vec<Footprints>> {
        let (lab, services) = (&self.lab, self.builds.len());
        lab.write("config.toml", config);
        lab.run("rm -rf ./*/store");
        let start =
            |number| format!("{number}/profilerd --config config.toml --store {number}/store & ");
        let starts: String = (0..services).map(start).collect();
        let namespace = lab.start(&format!(
            "unshare --pid --fork --kill-child --mount-proc sh -c '{host} & {starts} wait'"
        ));
        let have_started = || namespace.said().matches("Recording ").count() >= services;
        wait_until(|| namespace.said(), have_started);
        let processes = profiler_tests::children(namespace.children()[0]);
        let find = |number| {
            let program = lab.path(&format!("{number}/profilerd")).canonicalize()?;
            let runs_it = |pid: &u32| {
                std::fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|path| path == program)
            };
            processes.iter().copied().find(runs_it).with_context(|| namespace.said())
        };
        let daemons = (0..services).map(find).collect::<Result<Vec<_>>>()?;
        let (mut footprints, began) = (vec![Footprints::default(); services], Instant::now());
        for reading in 0..=seconds * READINGS_A_SECOND {
            let due = Duration::from_secs_f64(reading as f64 / READINGS_A_SECOND as f64);
            std::thread::sleep(due.saturating_sub(began.elapsed()));
            for (own, &daemon) in footprints.iter_mut().zip(&daemons) {
                own.0.push(Footprint::of(daemon));
            }
        }
        Ok(footprints)
    }
}

impl Footprints {
    pub(super) fn since(&self, second: usize) -> &[Footprint] {
        &self.0[second * READINGS_A_SECOND..]
    }

    pub(super) fn percent_of_a_core(&self, from_second: usize) -> f64 {
        let readings = self.since(from_second);
        let used = readings[readings.len() - 1].cpu_seconds - readings[0].cpu_seconds;
        100.0 * used * READINGS_A_SECOND as f64 / (readings.len() - 1) as f64
    }
}

/// Of the proportional set size, in MB.
pub(super) fn peak(readings: &[Footprint]) -> f64 {
    readings.iter().map(|reading| reading.memory_bytes).max().unwrap_or(0) as f64 / 1e6
}
