//! Runs the BPF iterator over all threads, on a thread of its own: reading the stack of a process
//! that is stuck with its address space locked blocks for as long as that lasts.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use aya::Ebpf;
use aya::programs::Iter;
use parking_lot::Mutex;

use super::load::program;
use crate::system::threads;

/// How many threads go into the ring between two drains.
const THREADS_A_READ: usize = 8;
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Census {
    /// The last one's reader. Only one may run, since they share their scratch space.
    reader: Option<JoinHandle<io::Result<()>>>,
}

impl Census {
    /// Calls `drain` all along. Returns whether every thread was visited.
    pub(super) fn take(&mut self, programs: &Mutex<Ebpf>, mut drain: impl FnMut()) -> Result<bool> {
        if self.reader.as_ref().is_some_and(|reader| !reader.is_finished()) {
            return Ok(false);
        }
        let (visits, (progress, steps)) = (open(&mut programs.lock())?, mpsc::sync_channel(0));
        drain();
        self.reader = Some(threads::spawn_urgent("census", move || read_all(visits, &progress))?);
        let mut last_step = Instant::now();
        loop {
            match steps.recv_timeout(Duration::from_millis(20)) {
                Ok(()) => last_step = Instant::now(),
                Err(RecvTimeoutError::Timeout) => ensure!(
                    last_step.elapsed() < PATIENCE,
                    "a process is stuck with its memory locked"
                ),
                Err(RecvTimeoutError::Disconnected) => {
                    return Ok(self.reader.take().map(threads::join).transpose()?.is_some());
                }
            }
            drain();
        }
    }
}

fn open(programs: &mut Ebpf) -> Result<File> {
    let census: &mut Iter = program(programs, "take_census")?;
    let link = census.attach()?;
    Ok(census.take_link(link)?.into_file()?)
}

fn read_all(mut visits: File, progress: &SyncSender<()>) -> io::Result<()> {
    loop {
        match visits.read(&mut [0; THREADS_A_READ]) {
            Ok(0) => return Ok(()),
            // The kernel pauses after a million tasks that gave nothing.
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => progress.send(()).map_err(io::Error::other)?,
        }
    }
}
