//! Records each program as a live service, minute by minute, and as runs of a command.

use std::io::Write;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use profiler_tests::Lab;

use super::cases::{PROGRAMS, Program};

pub(super) const CALM_MINUTES: [&str; 4] = ["calm1", "calm2", "calm3", "calm4"];
pub(super) const BUSY_MINUTES: [&str; 2] = ["busy1", "busy2"];
pub(super) const RUNS: usize = 10;
/// Services that run side by side, as on a real host.
const AT_ONCE: usize = 4;
const WARM_UP: Duration = Duration::from_secs(15);

/// The lab's recordings are named `flask-calm1`, `flask-rows`, `flask-runs` and `flask-again`.
pub(super) fn all(lab: &Lab) -> Result<()> {
    for programs in PROGRAMS.chunks(AT_ONCE) {
        std::thread::scope(|scope| {
            let each: Vec<_> = programs.iter().map(|it| scope.spawn(|| minutes(lab, it))).collect();
            each.into_iter()
                .try_for_each(|thread| thread.join().ok().context("a service failed")?)
        })?;
    }
    PROGRAMS.iter().for_each(|program| runs(lab, program));
    Ok(())
}

fn runs(lab: &Lab, Program { name, rate, cases: [first, second] }: &Program) {
    let command = format!("sh -c 'seq {} | $W/regressions/serve.sh {name} {{v}}'", 3 * rate);
    let changed = format!("base,{},{}", first.variant, second.variant);
    for (recording, variants) in [("runs", changed.as_str()), ("again", "base")] {
        lab.run(&format!(
            ". ./env; profilerd --name {name}-{recording} --repeat {RUNS} --vary v={variants} -- {command} > /dev/null"
        ));
    }
}

fn minutes(lab: &Lab, program: &Program) -> Result<()> {
    let mut service = Service::start(lab, program, "base")?;
    CALM_MINUTES.iter().try_for_each(|minute| service.record(minute, 1.0))?;
    BUSY_MINUTES.iter().try_for_each(|minute| service.record(minute, 1.5))?;
    for case in &program.cases {
        service.stop()?;
        service = Service::start(lab, program, case.variant)?;
        service.record(case.variant, 1.0)?;
    }
    service.stop()
}

struct Service<'a> {
    lab: &'a Lab,
    program: &'a Program,
    process: Child,
    random: fastrand::Rng,
}

impl<'a> Service<'a> {
    fn start(lab: &'a Lab, program: &'a Program, variant: &str) -> Result<Self> {
        let line = format!(". ./env; exec $W/regressions/serve.sh {} {variant}", program.name);
        let process = lab.command(&line).stdin(Stdio::piped()).stdout(Stdio::null()).spawn()?;
        let mut service = Self { lab, program, process, random: fastrand::Rng::with_seed(1) };
        let started = Instant::now();
        service.ask(1.0, || Ok(started.elapsed() > WARM_UP))?;
        Ok(service)
    }

    /// Sends requests at random moments, at `load` times the usual rate.
    fn ask(&mut self, load: f64, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        let input = self.process.stdin.as_mut().context("the service has no input")?;
        let mut next = Instant::now();
        while !is_done()? {
            input.write_all(b"\n")?;
            let pause = -(1.0 - self.random.f64()).ln() / (load * f64::from(self.program.rate));
            next += Duration::from_secs_f64(pause);
            std::thread::sleep(next.saturating_duration_since(Instant::now()));
        }
        Ok(())
    }

    fn record(&mut self, minute: &str, load: f64) -> Result<()> {
        let (name, pid) = (self.program.name, self.process.id());
        let line = format!(". ./env; profilerd -p {pid} -F 19 -d 60s --name {name}-{minute}");
        let mut recorder = self.lab.command(&line).stderr(Stdio::null()).spawn()?;
        self.ask(load, || Ok(recorder.try_wait()?.is_some()))?;
        ensure!(recorder.wait()?.success(), "{line} failed");
        Ok(())
    }

    fn stop(mut self) -> Result<()> {
        ensure!(self.process.wait()?.success(), "{} failed", self.program.name);
        Ok(())
    }
}
