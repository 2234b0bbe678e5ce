//! Receives signals through a descriptor. No handler is installed, so a command inherits the
//! same ignored signals as it would without profilerd.

use std::cell::Cell;
use std::io;
use std::time::{Duration, Instant};

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tokio::io::unix::AsyncFd;

use super::suspension::Suspension;

const HANDLED: [Signal; 6] = [
    Signal::SIGINT,
    Signal::SIGTERM,
    Signal::SIGHUP,
    Signal::SIGQUIT,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
];

/// One stop often arrives twice within this time: from the terminal and from a parent, say.
pub(crate) const ECHO: Duration = Duration::from_secs(2);

pub(crate) struct Signals {
    last_stop: Cell<Option<Instant>>,
    descriptor: AsyncFd<SignalFd>,
    pub(crate) original_mask: SigSet,
    pub(super) suspension: Suspension,
}

pub(crate) struct Received {
    pub(crate) signal: Signal,
    /// A terminal's signals reach the command by themselves; those from `kill` reach only us.
    pub(crate) is_from_process: bool,
    /// Whether a stop came just before it.
    pub(crate) is_echo: bool,
}

impl Received {
    pub(crate) fn asks_to_stop(&self) -> bool {
        !matches!(self.signal, Signal::SIGUSR1 | Signal::SIGUSR2)
    }
}

impl Signals {
    /// Call it before any thread starts, so that all of them inherit the mask.
    pub(crate) fn intercept(reloads_on_hangup: bool, has_probes: bool) -> io::Result<Self> {
        let mut handled = SigSet::from_iter(HANDLED);
        // Under `nohup`, a closed terminal is no reason to stop. A blocked signal arrives even if
        // it is ignored, so a service can still be reloaded.
        if !reloads_on_hangup && is_ignored(Signal::SIGHUP) {
            handled.remove(Signal::SIGHUP);
        }
        let original_mask = handled.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        let descriptor =
            SignalFd::with_flags(&handled, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // SAFETY: a `SignalFd` owns its descriptor, and keeps the same one open.
        let descriptor = unsafe { AsyncFd::register(descriptor)? };
        let suspension = Suspension::intercept(has_probes)?;
        Ok(Self { last_stop: Cell::new(None), descriptor, original_mask, suspension })
    }

    pub(crate) async fn next(&self) -> io::Result<Received> {
        let read = |descriptor: &SignalFd| {
            descriptor.read_signal()?.ok_or(io::Error::from(io::ErrorKind::WouldBlock))
        };
        let info = self.descriptor.async_io(tokio::io::Interest::READABLE, read).await?;
        let received = Received {
            signal: Signal::try_from(info.ssi_signo as i32)?,
            is_from_process: info.ssi_code <= 0,
            is_echo: self.last_stop.get().is_some_and(|at| at.elapsed() <= ECHO),
        };
        if received.asks_to_stop() && !received.is_echo {
            self.last_stop.set(Some(Instant::now()));
        }
        Ok(received)
    }
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
