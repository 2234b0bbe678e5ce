//! A workload that is busy in one function for a tenth of each period.

use profiler_tests::accuracy::periodic_share;
use profiler_tests::assert_near;

use crate::alone;

/// A timer that kept in step would give the function all samples or none, and be off by 10 or 90.
#[test]
fn a_workload_in_step_with_the_timer_reads_true() {
    let (_turn, lab) = alone(&["periodic.c"]);
    for (frequency, milliseconds) in [(97, 4200), (1000, 1200)] {
        let share = periodic_share(&lab, frequency, frequency, milliseconds);
        assert_near(&format!("percent at {frequency} Hz"), &[share.recorded], share.measured, 6.0);
    }
}
