//! Tells the heap watcher of the targets' code, and never waits for it.
//!
//! A process of which it has missed a notice is not probed until its next `exec`: with a part of its
//! code unknown, probes could be set where they are not safe.

use std::sync::Arc;

use crossbeam_channel::Sender;
use foldhash::HashSet;

use super::binary::Binary;
use crate::system::waker::Waker;

/// What the heap watcher hears of targets.
pub(crate) enum Notice {
    Map {
        pid: u32,
        binary: Arc<Binary>,
    },
    Fork {
        pid: u32,
        parent: u32,
    },
    Exec {
        pid: u32,
    },
    /// No process is a target any more.
    Clear,
}

pub(super) struct Notices {
    channel: Sender<Notice>,
    waker: Waker,
    /// Each is a target, so their number is bounded.
    missed: HashSet<u32>,
    /// The missed processes that the heap watcher has yet to be told to let go of.
    untold: HashSet<u32>,
    owes_clear: bool,
    /// How many processes have been missed since this was last taken.
    pub(super) unprobed: u64,
}

impl Notices {
    pub(super) fn new((channel, waker): (Sender<Notice>, Waker)) -> Self {
        let (missed, untold) = Default::default();
        Self { channel, waker, missed, untold, owes_clear: false, unprobed: 0 }
    }

    pub(super) fn tell(&mut self, notice: Notice) {
        let (pid, is_known) = match notice {
            Notice::Map { pid, .. } if self.missed.contains(&pid) => return,
            Notice::Map { pid, .. } | Notice::Exec { pid } => (pid, true),
            Notice::Fork { pid, parent } => (pid, !self.missed.contains(&parent)),
            Notice::Clear => {
                self.missed.clear();
                self.untold.clear();
                self.owes_clear = true;
                self.catch_up();
                return;
            }
        };
        if self.catch_up() && is_known && self.send(notice) {
            self.missed.remove(&pid);
        } else {
            self.untold.insert(pid);
            self.unprobed += u64::from(self.missed.insert(pid));
        }
    }

    /// For a process that has ended, or whose code is about to be told anew.
    pub(super) fn forget(&mut self, pid: u32) {
        self.missed.remove(&pid);
    }

    /// Sends what is owed, as far as there is room. Returns whether that was all.
    pub(super) fn catch_up(&mut self) -> bool {
        self.owes_clear = self.owes_clear && !self.send(Notice::Clear);
        if !self.owes_clear && !self.untold.is_empty() && !self.channel.is_full() {
            let mut untold = std::mem::take(&mut self.untold);
            untold.retain(|&pid| !self.send(Notice::Exec { pid }));
            self.untold = untold;
        }
        !self.owes_clear && self.untold.is_empty()
    }

    /// False if there is no room.
    fn send(&self, notice: Notice) -> bool {
        let is_full = self.channel.try_send(notice).is_err_and(|error| error.is_full());
        self.waker.wake();
        !is_full
    }
}
