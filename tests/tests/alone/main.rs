//! Measurements against workloads with known answers, which run one at a time since they need both
//! CPUs. Each is held to what the workload itself measured, or is the median of three runs.

mod leaks;
mod lockstep;
mod speedup;
mod stalls;
mod storm;
mod waiting;

use std::sync::{Mutex, MutexGuard, PoisonError};

use profiler_tests::{FRAME_POINTERS, Lab};

/// Waits for the test's turn, and builds its workloads.
fn alone(sources: &[&str]) -> (MutexGuard<'static, ()>, Lab) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let lab = Lab::default();
    sources.iter().for_each(|source| lab.build(source, FRAME_POINTERS));
    (turn, lab)
}

fn three_runs<T>(run: impl Fn() -> T) -> [T; 3] {
    std::array::from_fn(|_| run())
}
