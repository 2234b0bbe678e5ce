//! What a command costs: wall time, CPU time and peak memory.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
pub(super) use profiler_tests::median;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Usage {
    pub(super) wall_seconds: f64,
    /// User and system time, with that of the children that the command waited for.
    pub(super) cpu_seconds: f64,
    /// The largest resident size of any one of those processes.
    pub(super) peak_megabytes: f64,
}

/// Runs `command` to its end, and fails if it does.
pub(super) fn measure(command: &mut Command) -> Result<Usage> {
    let started = Instant::now();
    let pid = command.spawn().with_context(|| format!("cannot run {command:?}"))?.id();
    let mut status = 0;
    // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(pid as i32, &mut status, 0, &mut usage), usage)
    };
    ensure!(waited > 0 && status == 0, "{command:?} failed with wait status {status}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Ok(Usage {
        wall_seconds: started.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    })
}

/// Measures every way in each round, every other round backwards. Returns the results by way.
pub(super) fn interleave<W, T>(
    ways: &[W],
    rounds: usize,
    mut measure: impl FnMut(&W) -> Result<T>,
) -> Result<Vec<Vec<T>>> {
    let mut results: Vec<Vec<T>> = ways.iter().map(|_| Vec::new()).collect();
    let mut order: Vec<usize> = (0..ways.len()).collect();
    for _ in 0..rounds {
        for &way in &order {
            results[way].push(measure(&ways[way])?);
        }
        order.reverse();
    }
    Ok(results)
}

/// The median of the ratios between two ways, round by round.
pub(super) fn median_ratio(values: &[f64], base: &[f64]) -> f64 {
    median(values.iter().zip(base).map(|(value, base)| value / base))
}
