//! Sets a process's probes in the way that is safe for it, and takes them off without waiting.

use std::io;
use std::sync::{Arc, LazyLock};

use aya::util::KernelVersion;

use super::allocator::Allocator;
use crate::capture::{Link, Probe, Probes, Sites};
use crate::system::threads;

#[derive(Default)]
pub(super) struct Links {
    calls: Vec<Link>,
    frees: Vec<Link>,
}

impl Links {
    /// Frees come first and calls last, so that the fate of each block that is seen is seen too.
    pub(super) fn attach(
        probes: &Probes,
        allocators: &[Arc<Allocator>],
        pid: u32,
        may_replace_returns: bool,
    ) -> io::Result<Self> {
        let mut links = Self::default();
        let attach = |to: &mut Vec<Link>, probe, sites: fn(&Allocator) -> &Sites| {
            for allocator in allocators.iter().filter(|it| !sites(it).is_empty()) {
                to.push(probes.attach(probe, &allocator.file, sites(allocator), pid)?);
            }
            io::Result::Ok(())
        };
        attach(&mut links.frees, Probe::Free, |it| &it.frees)?;
        if may_replace_returns {
            attach(&mut links.calls, Probe::Return, |it| &it.returns.0)?;
            attach(&mut links.calls, Probe::ReturnInstruction, |it| &it.returns.1)?;
        } else {
            attach(&mut links.calls, Probe::ReturnInstruction, |it| &it.return_instructions)?;
        }
        attach(&mut links.calls, Probe::Call, |it| &it.calls)?;
        Ok(links)
    }

    /// Takes off a process the breakpoints that it has inherited, by setting and removing them.
    pub(super) fn clear(
        probes: &Probes,
        allocators: &[Arc<Allocator>],
        pid: u32,
    ) -> io::Result<()> {
        Self::attach(probes, allocators, pid, false).map(drop)
    }

    pub(super) fn detach_calls(&mut self) {
        close(&mut self.calls);
    }
}

impl Drop for Links {
    fn drop(&mut self) {
        close(&mut self.calls);
        close(&mut self.frees);
    }
}

/// Closing a link removes its probes at once, but may then wait some 80 ms for the kernel's readers.
/// The budget bounds how many of these threads there are.
fn close(links: &mut Vec<Link>) {
    for link in links.drain(..).rev() {
        let _ = threads::spawn("detach", move || drop(link));
    }
}

/// Whether a return probe makes a system call for its process, which a filter may kill it for, even a later one.
static RETURN_MAKES_CALL: LazyLock<bool> = LazyLock::new(|| {
    let unsafe_versions = [[(11, 0), (12, 20)], [(13, 0), (14, 0)]]
        .map(|ends| ends.map(|(minor, patch)| KernelVersion::new(6, minor, patch)));
    let is_among_them =
        |own| unsafe_versions.iter().any(|[first, end]| (*first..*end).contains(&own));
    cfg!(target_arch = "x86_64") && KernelVersion::current().is_ok_and(is_among_them)
});

/// Whether a process with this `/proc/PID/status` survives the kernel's own return probes.
pub(super) fn may_replace_returns(status: &str) -> bool {
    let features = status.lines().find_map(|line| line.strip_prefix("x86_Thread_features:"));
    !*RETURN_MAKES_CALL && !features.is_some_and(|it| it.contains("shstk"))
}
