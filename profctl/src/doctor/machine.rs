//! Whether this machine lets profilerd sample.

use anyhow::{Context, Result};

use super::finding::{Finding, Subject};
use super::proc;

/// The first kernel with `bpf_loop`.
const OLDEST_KERNEL: [u32; 2] = [5, 17];
const FALLBACK: &str = "so the perf sampler takes over, which costs more and cuts deep stacks";
const CAP_SYS_ADMIN: u64 = 1 << 21;
const CAP_PERFMON_AND_BPF: u64 = 0b11 << 38;

pub(super) fn examine() -> Result<Subject> {
    let release =
        setting("osrelease").context("only Linux can record; give a binary to check instead")?;
    Ok(Subject::new("This machine", vec![kernel(&release), btf(), privileges(), kernel_names()]))
}

fn setting(name: &str) -> Option<String> {
    Some(std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().to_owned())
}

fn level(name: &str) -> i32 {
    setting(name).and_then(|value| value.parse().ok()).unwrap_or(0)
}

fn kernel(release: &str) -> Finding {
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    if version[..] >= OLDEST_KERNEL[..] {
        Finding::ok(
            "kernel",
            format!("Linux {release}, up to {} Hz", level("perf_event_max_sample_rate")),
        )
    } else {
        Finding::warn(
            "kernel",
            format!("Linux {release} cannot run the BPF walker, {FALLBACK}"),
            "use Linux 5.17 or later",
        )
    }
}

fn btf() -> Finding {
    if std::path::Path::new("/sys/kernel/btf/vmlinux").exists() {
        Finding::ok("BTF", "the kernel describes its types")
    } else {
        Finding::warn(
            "BTF",
            format!("/sys/kernel/btf/vmlinux is missing, {FALLBACK}"),
            "mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y",
        )
    }
}

fn privileges() -> Finding {
    let held = proc::status("self").map_or(0, |status| status.capeff);
    if held & CAP_SYS_ADMIN != 0 {
        Finding::ok("privileges", "those of root")
    } else if held & CAP_PERFMON_AND_BPF == CAP_PERFMON_AND_BPF && level("perf_event_paranoid") <= 2
    {
        Finding::ok("privileges", "CAP_BPF and CAP_PERFMON")
    } else if level("perf_event_paranoid") > 2 {
        Finding::warn(
            "privileges",
            "this kernel lets only root sample",
            "record with `sudo profilerd`, or run `sudo sysctl kernel.perf_event_paranoid=2`",
        )
    } else {
        Finding::warn(
            "privileges",
            format!("this shell may not load BPF programs, {FALLBACK}"),
            "record with `sudo profilerd`; in a container, start it with --privileged",
        )
    }
}

fn kernel_names() -> Finding {
    if level("kptr_restrict") < 2 {
        Finding::ok("kernel symbols", "root can read them")
    } else {
        Finding::warn(
            "kernel symbols",
            "they are hidden, so the perf sampler shows kernel frames as [kernel]",
            "sudo sysctl kernel.kptr_restrict=1",
        )
    }
}
