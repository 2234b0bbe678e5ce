//! Says why the kernel would not let us sample, and what to do about it.

use std::io;

use anyhow::{Error, Result, anyhow, ensure};
use rustix::thread::{CapabilitySet, capabilities};

use crate::system::own;

fn held() -> CapabilitySet {
    capabilities(None).map_or(CapabilitySet::empty(), |sets| sets.effective)
}

fn paranoia() -> i64 {
    own::kernel_setting("perf_event_paranoid").unwrap_or(0)
}

/// Quicker than trying.
pub(super) fn check_privileges() -> Result<()> {
    ensure!(
        held().contains(CapabilitySet::SYS_ADMIN)
            || held().contains(CapabilitySet::BPF | CapabilitySet::PERFMON),
        "BPF needs root, or CAP_BPF and CAP_PERFMON (`sudo profilerd`)"
    );
    Ok(())
}

pub(super) fn of_bpf(error: Error) -> Error {
    // It may hold the verifier's whole log.
    tracing::debug!("{error:?}");
    let Some(cause) = error.chain().find_map(|cause| cause.downcast_ref::<io::Error>()) else {
        return error;
    };
    if let Some(locked) = locked_by_debian() {
        locked
    } else if cause.raw_os_error() == Some(libc::EPERM) {
        anyhow!(
            "the kernel refuses BPF; a container needs --privileged and no user namespace, and lockdown must be below `confidentiality`"
        )
    } else if cause.kind() == io::ErrorKind::NotFound {
        error
    } else {
        anyhow!("the kernel rejects the BPF sampler ({cause}); --verbose shows more")
    }
}

pub(super) fn of_perf(error: io::Error) -> Error {
    match error.raw_os_error() {
        Some(libc::EACCES | libc::EPERM) => locked_by_debian().unwrap_or_else(|| {
            anyhow!("the kernel refuses perf events ({error}); run `sudo profilerd`, and in a container allow perf_event_open or use --privileged")
        }),
        None => anyhow!("cannot sample: {error}"),
        _ => anyhow!("this kernel gives no perf events ({error}); it needs Linux 5.6 or later, with CONFIG_PERF_EVENTS"),
    }
}

/// Levels above 2 are an addition of Debian's and Ubuntu's.
fn locked_by_debian() -> Option<Error> {
    (paranoia() > 2 && !held().contains(CapabilitySet::SYS_ADMIN)).then(|| {
        anyhow!(
            "this kernel keeps perf events from all without CAP_SYS_ADMIN; run `sudo profilerd`, or `sudo sysctl kernel.perf_event_paranoid=2`"
        )
    })
}
