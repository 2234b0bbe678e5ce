//! The watcher's thread. It takes records in bursts, since waking costs more than any of them.

use std::mem::MaybeUninit;
use std::ops::RangeInclusive;
use std::os::fd::OwnedFd;
use std::sync::Weak;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::event::{Timespec, epoll};

use super::Watcher;

/// A process starts with some eight records in a millisecond or two. One that ends within the
/// pause is known only through its parent, so the pause is a small part of the sampling period.
const BURST: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(4);
/// While new processes are all strangers, the pause is 1% of how long that has been so, up to this.
/// The rings hold far more.
const LONGEST_PAUSE: Duration = Duration::from_millis(40);

/// What the last records were about.
#[derive(Default)]
pub(super) struct News {
    /// Of a target, or of a process that may become one.
    pub(super) has_start: bool,
    /// Not after such a process's exit.
    pub(super) expects_more: bool,
}

/// Returns when the watcher has been dropped.
pub(super) fn keep(watcher: &Weak<Mutex<Watcher>>, readable: &OwnedFd, period: u64) {
    let burst = Duration::from_nanos(period / 12).clamp(*BURST.start(), *BURST.end());
    let (patience, mut last_start) = (Timespec { tv_sec: 10, tv_nsec: 0 }, Instant::now());
    loop {
        let _ = epoll::wait(readable, &mut [MaybeUninit::uninit(); 64], Some(&patience));
        let Some(news) = watcher.upgrade().map(|watcher| watcher.lock().take_news()) else {
            return;
        };
        if news.has_start {
            last_start = Instant::now();
        }
        if news.expects_more {
            std::thread::sleep((last_start.elapsed() / 100).clamp(burst, LONGEST_PAUSE));
        }
    }
}
