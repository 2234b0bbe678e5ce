//! The clock that stamps samples and side-band records.

use std::sync::LazyLock;

use rustix::time::{ClockId, clock_gettime};

pub(crate) const SECOND: u64 = 1_000_000_000;

/// How far a time namespace has set our clock ahead of the one that BPF and perf events read.
static OFFSET: LazyLock<i64> = LazyLock::new(|| time_namespace_offset().unwrap_or(0));

/// The host's `CLOCK_MONOTONIC`, in nanoseconds.
pub(crate) fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    (time.tv_sec * SECOND as i64 + time.tv_nsec - *OFFSET) as u64
}

/// Of this thread, in nanoseconds.
pub(crate) fn own_cpu_time() -> u64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

fn time_namespace_offset() -> Option<i64> {
    // The offsets are those of our children's namespace, which old kernels do not enter at `exec`.
    let link = |name| std::fs::read_link(format!("/proc/self/ns/{name}")).ok();
    if link("time")? != link("time_for_children")? {
        return None;
    }
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").ok()?;
    let mut fields = offsets.split_whitespace().skip_while(|&word| word != "monotonic").skip(1);
    let mut number = || fields.next()?.parse::<i64>().ok();
    Some(number()? * SECOND as i64 + number()?)
}

/// Says when something that recurs is due.
pub(crate) struct Interval {
    length: u64,
    /// None until it is first asked, which starts it.
    last: Option<u64>,
}

impl Interval {
    pub(crate) fn new(length: u64) -> Self {
        Self { length, last: None }
    }

    pub(crate) fn starting(length: u64, now: u64) -> Self {
        Self { length, last: Some(now) }
    }

    pub(crate) fn is_due(&mut self, now: u64) -> bool {
        let is_due = now.saturating_sub(*self.last.get_or_insert(now)) >= self.length;
        if is_due {
            self.last = Some(now);
        }
        is_due
    }
}
