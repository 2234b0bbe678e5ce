//! A helper process: the running program again, under another name, with a socket to its parent.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// Even a killed process stays for as long as a file system owes it an answer.
const LONGEST_EXIT: Duration = Duration::from_secs(1);

pub struct Helper {
    process: Child,
    pub socket: UnixStream,
}

impl Helper {
    /// `name` is its `argv[0]`.
    pub fn spawn(name: &str) -> io::Result<Self> {
        let (socket, helpers_end) = UnixStream::pair()?;
        // The link works even after an upgrade has replaced the file.
        let process = Command::new("/proc/self/exe")
            .arg0(name)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(helpers_end))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { process, socket })
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    /// Whether there is something to receive, or the socket is closed, within `limit`.
    pub fn answers_within(&self, limit: Duration) -> bool {
        is_readable_within(&self.socket, limit)
    }

    /// How it ended, if it does so soon.
    pub fn wait_for_exit(&mut self) -> Option<ExitStatus> {
        if self.is_alive() {
            let process = pidfd_open(Pid::from_child(&self.process), PidfdFlags::empty()).ok()?;
            is_readable_within(&process, LONGEST_EXIT);
        }
        self.process.try_wait().ok()?
    }

    /// Does not wait. [`Self::is_alive`] tells when it has ended.
    pub fn kill(&mut self) {
        // Without CAP_KILL, a child that has become another user ends only at the end of its input.
        let _ = self.socket.shutdown(std::net::Shutdown::Both);
        let _ = self.process.kill();
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.kill();
        self.wait_for_exit();
    }
}

/// A helper's first call.
pub fn socket_to_parent() -> io::Result<UnixStream> {
    // They are the profiled command's, and may be open for writing.
    // SAFETY: nothing in this process owns a descriptor above standard error yet.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

fn is_readable_within(source: &impl AsFd, limit: Duration) -> bool {
    let limit = Timespec::try_from(limit).unwrap_or_default();
    let wait = || poll(&mut [PollFd::new(source, PollFlags::IN)], Some(&limit));
    rustix::io::retry_on_intr(wait).is_ok_and(|ready| ready > 0)
}
