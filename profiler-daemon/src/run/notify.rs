//! Tells the service manager how the daemon is doing, as sd_notify(3) does.

use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

/// How long a manager whose queue is full may hold up the caller.
const SEND_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub(super) enum State {
    Ready,
    Watchdog,
    Stopping,
}

/// Without a service manager it does nothing.
pub(super) fn notify(state: State) {
    let message = match state {
        State::Ready => "READY=1\n",
        State::Watchdog => "WATCHDOG=1\n",
        State::Stopping => "STOPPING=1\n",
    };
    if let Err(error) = send(message) {
        tracing::debug!("cannot send {state:?} to NOTIFY_SOCKET: {error}");
    }
}

/// The sd-notify crate takes an abstract socket's name for a path.
fn send(message: &str) -> io::Result<()> {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name)?,
        None => SocketAddr::from_pathname(name)?,
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(SEND_TIMEOUT))?;
    socket.send_to_addr(message.as_bytes(), &address).map(drop)
}

/// How often to send [`State::Watchdog`]; none unless a watchdog watches this process.
pub(super) fn watchdog_interval() -> Option<Duration> {
    let number = |name| std::env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    let timeout = number("WATCHDOG_USEC").filter(|&timeout| timeout > 0 && is_ours)?;
    Some(Duration::from_micros(timeout) / 3)
}
