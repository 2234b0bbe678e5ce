//! What the daemon and its child hold, as `/proc` tells.

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub descriptors: usize,
    /// The sum of resident sizes, which counts shared pages and the ring buffer twice.
    pub resident_bytes: u64,
    /// The proportional set size, which counts each page once.
    pub memory_bytes: u64,
    /// CPU time, with that of the children that have ended.
    pub cpu_seconds: f64,
}

/// The fields of `stat` from the third on.
fn stat(pid: u32) -> Vec<u64> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit(") ")
        .next()
        .unwrap_or_default()
        .split(' ')
        .map(|field| field.parse().unwrap_or(0))
        .collect()
}

/// A process's CPU time to the nanosecond; `stat` has only hundredths of a second.
fn own_cpu_seconds(pid: u32) -> f64 {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both calls write to variables that outlive them.
    unsafe {
        if libc::clock_getcpuclockid(pid as i32, &mut clock) == 0 {
            libc::clock_gettime(clock, &mut time);
        }
    }
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// The children of a process that it has not yet waited for.
pub fn children(parent: u32) -> Vec<u32> {
    let pids = std::fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    pids.filter(|&pid| stat(pid).get(1) == Some(&parent.into())).collect()
}

impl Footprint {
    pub fn of(daemon: u32) -> Self {
        // Between `fork` and `exec`, a child has its parent's name and shows its parent's memory.
        let is_symbolizer = |pid: &u32| {
            std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"profilerd-syms\n")
        };
        let mut sum = Self::default();
        for pid in children(daemon).into_iter().filter(is_symbolizer).chain([daemon]) {
            let stat = stat(pid);
            sum.descriptors +=
                std::fs::read_dir(format!("/proc/{pid}/fd")).map_or(0, Iterator::count);
            // SAFETY: the call has no preconditions.
            sum.resident_bytes +=
                stat.get(21).unwrap_or(&0) * unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
            let pages =
                std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
            let kilobytes = pages
                .split_once("Pss:")
                .and_then(|(_, rest)| rest.split_whitespace().next()?.parse::<u64>().ok());
            sum.memory_bytes += kilobytes.unwrap_or(0) * 1024;
            sum.cpu_seconds +=
                own_cpu_seconds(pid) + stat.iter().skip(13).take(2).sum::<u64>() as f64 / 100.0;
        }
        sum
    }
}
