//! A process in the background, which ends with the test at the latest.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;

use crate::{Footprint, Outcome};

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

#[track_caller]
pub fn wait_until(what: impl Fn() -> String, mut is_done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_done() {
        assert!(Instant::now() < deadline, "waited a minute in vain: {}", what());
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Running {
    pub(crate) fn start(mut command: Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command
            .stdin(Stdio::piped())
            .stdout(stdout.reopen().unwrap())
            .stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Standard output, then standard error.
    pub fn said(&self) -> String {
        read(&self.stdout) + &read(&self.stderr)
    }

    #[track_caller]
    pub fn wait_for(&self, words: &str) {
        wait_until(|| format!("{words:?} in {:?}", self.said()), || self.said().contains(words));
    }

    pub fn send_line(&mut self) {
        self.child.stdin.as_ref().unwrap().write_all(b"\n").unwrap();
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the ID is that of our own child, which has not been waited for.
        assert_eq!(unsafe { libc::kill(self.pid() as i32, signal) }, 0);
    }

    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        let mut status = None;
        wait_until(
            || format!("the end of {:?}", read(&self.stderr)),
            || {
                status = self.child.try_wait().unwrap();
                status.is_some()
            },
        );
        Outcome {
            status: status.unwrap().code().unwrap_or(-1),
            stdout: read(&self.stdout),
            stderr: read(&self.stderr),
        }
    }

    /// Ends the process as a service manager would, and expects a clean exit.
    #[track_caller]
    pub fn stop(self) -> Outcome {
        self.signal(libc::SIGTERM);
        self.wait().expect_success("after SIGTERM")
    }

    pub fn children(&self) -> Vec<u32> {
        crate::children(self.pid())
    }

    /// From files, pipes and sockets.
    pub fn bytes_read(&self) -> u64 {
        let counts = std::fs::read_to_string(format!("/proc/{}/io", self.pid())).unwrap();
        counts.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub fn footprint(&self) -> Footprint {
        Footprint::of(self.pid())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn read(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned()
}
