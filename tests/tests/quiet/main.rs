//! Measurements against workloads with known answers, which need both CPUs to themselves.
//!
//! So they run one at a time and at real-time priority, and one that the machine has disturbed is
//! taken again.

mod lockstep;
mod speedup;
mod storm;
mod waiting;

use std::sync::{Mutex, MutexGuard, PoisonError};

use profiler_tests::{FRAME_POINTERS, Lab};
use serde_json::Value;

/// An attempt that a hypervisor has disturbed uses up one; any other, three.
const CHANCES: u64 = 36;

fn alone() -> (MutexGuard<'static, ()>, Lab) {
    static TURN: Mutex<()> = Mutex::new(());
    let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let lab = Lab::default();
    ["scale.c", "waits.c"].iter().for_each(|source| lab.build(source, FRAME_POINTERS));
    (turn, lab)
}

/// `measure` returns what it found, and its error as a multiple of the tolerance. The known answers
/// are those of a machine that nobody takes time from, so what a hypervisor takes widens that,
/// up to double.
#[track_caller]
fn comes_out_right(lab: &Lab, measure: impl Fn() -> (String, f64)) {
    let mut used = 0;
    while used < CHANCES {
        let before = lab.stolen();
        let (found, error) = measure();
        let stolen = lab.stolen() - before;
        eprintln!("{found}\n{error:.2} of the tolerance, with {stolen} ms stolen");
        if error <= 1.0 + (stolen as f64 / 15.0).min(1.0) {
            return;
        }
        used += if stolen > 15 { 1 } else { 3 };
    }
    panic!("wrong in every attempt");
}

fn json(lab: &Lab, arguments: &str) -> Value {
    serde_json::from_str(&lab.run(&format!("profctl {arguments} --format json"))).unwrap()
}

fn sum(report: &Value, field: &str) -> f64 {
    report["rows"].as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).sum()
}
