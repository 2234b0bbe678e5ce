//! Puts off Ctrl-Z, and the stops of a job in the background, until the probes of `--memory` are off.
//! A stopped daemon could not keep them within their budget.

use std::io;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tokio::io::unix::AsyncFd;

const STOPS: [Signal; 3] = [Signal::SIGTSTP, Signal::SIGTTIN, Signal::SIGTTOU];

/// Its descriptor is never read. The signal stays pending, so that a `SIGCONT` still cancels it.
pub(super) struct Suspension(Option<AsyncFd<SignalFd>>);

impl Suspension {
    /// Call it before any thread starts, so that all of them inherit the mask.
    pub(super) fn intercept(has_probes: bool) -> io::Result<Self> {
        if !has_probes {
            return Ok(Self(None));
        }
        let stops = SigSet::from_iter(STOPS);
        stops.thread_block()?;
        let descriptor =
            SignalFd::with_flags(&stops, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // SAFETY: a `SignalFd` owns its descriptor, and keeps the same one open.
        Ok(Self(Some(unsafe { AsyncFd::register(descriptor)? })))
    }

    pub(super) async fn wanted(&self) -> io::Result<()> {
        match &self.0 {
            Some(descriptor) => descriptor.readable().await.map(|mut ready| ready.clear_ready()),
            None => std::future::pending().await,
        }
    }

    /// Lets the pending signal stop the daemon, and returns when that is continued.
    pub(super) fn allow() {
        let stops = SigSet::from_iter(STOPS);
        let _ = stops.thread_unblock().and_then(|()| stops.thread_block());
    }
}
