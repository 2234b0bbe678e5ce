//! Says when CPUs may have gone or come. Asking their events interrupts every CPU, idle or not.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::system::clock::{self, Interval, SECOND};

pub(super) struct Hotplug {
    /// The kernel's count of announcements about devices, CPUs among them.
    announcements: Option<File>,
    last_count: [u8; 24],
    /// A suspend stops CPUs unannounced.
    anyway: Interval,
}

impl Hotplug {
    pub(super) fn new() -> Self {
        let announcements = File::open("/sys/kernel/uevent_seqnum").ok();
        Self { announcements, last_count: [0; 24], anyway: Interval::new(30 * SECOND) }
    }

    pub(super) fn may_have_happened(&mut self) -> bool {
        let mut count = [0; 24];
        let is_known =
            self.announcements.as_ref().is_some_and(|file| file.read_at(&mut count, 0).is_ok());
        std::mem::replace(&mut self.last_count, count) != count
            || !is_known
            || self.anyway.is_due(clock::now())
    }
}
