//! The watcher's thread. It takes records in bursts, since waking costs more than any of them.

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use super::watcher::Watcher;
use crate::system::mailbox::{Client, Mailbox, mailbox};
use crate::system::threads;
use crate::system::waker::{Sleeper, Waker};

/// A process starts with some eight records in a millisecond or two. One that ends within the
/// pause is known only through its parent, so the pause is a small part of the sampling period.
const BURST: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_millis(4);
/// While no new process is a target, the pause is 1% of how long that has been so, up to this.
/// The rings hold far more.
const LONGEST_PAUSE: Duration = Duration::from_millis(40);

/// `period` is the time between two samples, in nanoseconds.
pub(crate) fn spawn(watcher: Watcher, period: u64) -> io::Result<Client<Watcher>> {
    let waker = Waker::new()?;
    let sleeper = Sleeper::new(&waker, watcher.sources())?;
    let (client, mailbox) = mailbox(waker);
    let burst = Duration::from_nanos(period / 12).clamp(*BURST.start(), *BURST.end());
    threads::spawn_urgent("watcher", move || run(watcher, &mailbox, &sleeper, burst))?;
    Ok(client)
}

fn run(mut watcher: Watcher, mailbox: &Mailbox<Watcher>, sleeper: &Sleeper, burst: Duration) {
    let mut last_start = Instant::now();
    while mailbox.serve(&mut watcher) {
        let activity = watcher.take_activity();
        if activity.has_start {
            last_start = Instant::now();
        }
        if activity.expects_more {
            let pause = (last_start.elapsed() / 100).clamp(burst, LONGEST_PAUSE);
            mailbox.serve_until(Instant::now() + pause, &mut watcher);
        }
        sleeper.sleep(None);
    }
}
