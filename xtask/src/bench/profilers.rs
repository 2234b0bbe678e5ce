//! The profilers that are compared, each from attaching to a folded file.

use anyhow::{Result, ensure};
use profiler_tests::{Folded, Lab, Running};
use xshell::cmd;

use super::context::{Bench, Build};
use super::measure::{Usage, measure};
use crate::setup;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profiler<'a> {
    Profilerd(&'a Build),
    ProfilerdFramePointers(&'a Build),
    Perf,
    PerfDwarf,
    ProfileBee,
    ProfileBeeDwarf,
}

/// A lab with our programs, and with the peers unless they are left out.
pub(super) fn lab(bench: &Bench) -> Result<Lab> {
    let lab = bench.lab()?;
    if !bench.has_peers() {
        return Ok(lab);
    }
    std::os::unix::fs::symlink(bench.inferno("inferno-collapse-perf")?, lab.path("collapse"))?;
    let bee = setup::install_crate(
        bench.shell,
        "probee",
        &["profile-bee", "--version", "0.3.13", "--no-default-features"],
    )?;
    std::os::unix::fs::symlink(bee, lab.path("probee"))?;
    Ok(lab)
}

/// As on most servers, for the processes that `work` starts. With one, we read DWARF for inlined
/// frames and lines, which the peers are not asked for.
pub(super) fn without_debug_packages<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let shell = xshell::Shell::new()?;
    // SAFETY: the call takes no pointer, and xtask's paths mean the same in the copy.
    ensure!(unsafe { libc::unshare(libc::CLONE_NEWNS) } == 0, "cannot unshare the mounts");
    cmd!(shell, "mount --make-rprivate /").quiet().run()?;
    cmd!(shell, "mount --types tmpfs none /usr/lib/debug").quiet().run()?;
    let done = work();
    cmd!(shell, "umount /usr/lib/debug").quiet().run()?;
    done
}

/// Returns once `build` is sampling.
pub(super) fn start(lab: &Lab, build: &Build, arguments: &str) -> Running {
    let daemon = lab.start(&format!("{} {arguments}", build.program));
    daemon.wait_for("Recording ");
    daemon
}

/// A line that runs profile-bee, which needs tracefs.
pub(super) fn probee(arguments: &str) -> String {
    format!(
        "unshare --mount sh -ec 'mount -t tracefs none /sys/kernel/tracing; ./probee --skip-idle -o out.folded {arguments}'"
    )
}

impl Profiler<'_> {
    pub(super) fn name(self) -> String {
        match self {
            Self::Profilerd(build) => build.name.to_owned(),
            Self::ProfilerdFramePointers(build) => format!("{} --unwind fp", build.name),
            Self::Perf => "perf -g".to_owned(),
            Self::PerfDwarf => "perf --call-graph dwarf".to_owned(),
            Self::ProfileBee => "profile-bee".to_owned(),
            Self::ProfileBeeDwarf => "profile-bee --dwarf".to_owned(),
        }
    }

    /// Samples a running process. The usage is the profiler's own.
    pub(super) fn attach(
        self,
        lab: &Lab,
        pid: u32,
        frequency: u32,
        seconds: u32,
    ) -> Result<(Folded, Usage)> {
        let profilerd = |Build { program, .. }: &Build, flags| {
            format!("{program} {flags} -p {pid} -F {frequency} -d {seconds}s -o out.folded")
        };
        // With the period left out, the weights are counts.
        let perf = |flags| {
            format!(
                "perf record -q -N -e cpu-clock {flags} -F {frequency} -p {pid} -- sleep {seconds}; perf script --no-inline -F -period | ./collapse --kernel > out.folded"
            )
        };
        let bee = |flags| probee(&format!("{flags} -p {pid} -f {frequency} -t {seconds}000"));
        let line = match self {
            Self::Profilerd(build) => profilerd(build, ""),
            Self::ProfilerdFramePointers(build) => profilerd(build, "--unwind fp"),
            Self::Perf => perf("-g"),
            Self::PerfDwarf => perf("--call-graph dwarf"),
            Self::ProfileBee => bee(""),
            Self::ProfileBeeDwarf => bee("--dwarf"),
        };
        let usage =
            measure(&mut lab.command(&format!(": > out.folded; {{ {line}; }} > log 2>&1")))?;
        Ok((lab.folded("out.folded"), usage))
    }
}
