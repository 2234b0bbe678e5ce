//! The profilers that are compared, each from attaching to a folded file.

use anyhow::{Result, ensure};
use profiler_tests::{Folded, Lab};
use xshell::cmd;

use super::Bench;
use super::measure::{Usage, measure};
use crate::setup;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Profiler {
    Ours,
    OursFramePointers,
    Perf,
    PerfDwarf,
    ProfileBee,
    ProfileBeeDwarf,
}

/// A lab with the release build of profilerd, and the peers, on its PATH.
pub(super) fn lab(bench: &Bench) -> Result<Lab> {
    ensure!(setup::is_root(), "this suite samples with BPF and perf; run it as root");
    let lab = Lab::with_programs_in(bench.binary("profilerd")?.parent().unwrap_or(".".as_ref()));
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

/// It needs tracefs.
pub(super) fn probee(arguments: &str) -> String {
    format!(
        "unshare --mount sh -ec 'mount -t tracefs none /sys/kernel/tracing; ./probee --skip-idle -o out.folded {arguments}'"
    )
}

impl Profiler {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ours => "profilerd",
            Self::OursFramePointers => "profilerd --unwind fp",
            Self::Perf => "perf -g",
            Self::PerfDwarf => "perf --call-graph dwarf",
            Self::ProfileBee => "profile-bee",
            Self::ProfileBeeDwarf => "profile-bee --dwarf",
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
        let ours = |flags| {
            format!("profilerd {flags} -p {pid} -F {frequency} -d {seconds}s -o out.folded")
        };
        // With the period left out, the weights are counts.
        let perf = |flags| {
            format!(
                "perf record -q -N -e cpu-clock {flags} -F {frequency} -p {pid} -- sleep {seconds}; perf script --no-inline -F -period | ./collapse --kernel > out.folded"
            )
        };
        let bee = |flags| probee(&format!("{flags} -p {pid} -f {frequency} -t {seconds}000"));
        let line = match self {
            Self::Ours => ours(""),
            Self::OursFramePointers => ours("--unwind fp"),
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
