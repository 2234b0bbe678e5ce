//! Speedup stacks.

use profiler_tests::accuracy::{Bottleneck, column_sum};
use profiler_tests::{assert_near, median};

use crate::{alone, three_runs};

#[track_caller]
fn assert_found(bottleneck: Bottleneck) {
    let (_turn, lab) = alone(&["scale.c"]);
    let runs = three_runs(|| bottleneck.record(&lab, 120));
    for run in runs {
        assert!((run.speedup.recorded + run.all_losses - 2.0).abs() < 1e-6, "{run:?}");
    }
    assert_near("speedup, of the measured", &runs.map(|run| run.speedup.ratio()), 1.0, 0.1);
    assert_near(bottleneck.loss, &runs.map(|run| run.loss), bottleneck.size, 0.25);
    assert!(median(runs.map(|run| run.loss - run.largest_other_loss)) > 0.0, "{runs:?}");
    assert!(runs.iter().filter(|run| run.names_the_function).count() >= 2, "{runs:?}");
}

#[test]
fn half_serial_is_serial() {
    assert_found(Bottleneck::SERIAL);
}

#[test]
fn a_pool_that_idles_through_serial_phases_is_not_contending() {
    assert_found(Bottleneck::POOL);
}

#[test]
fn one_lock_is_lock() {
    assert_found(Bottleneck::LOCK);
}

#[test]
fn uneven_work_is_imbalance_in_threads_and_in_processes() {
    assert_found(Bottleneck::UNEVEN_THREADS);
    assert_found(Bottleneck::UNEVEN_PROCESSES);
}

#[test]
fn a_spinner_is_inflation() {
    assert_found(Bottleneck::SPINNER);
}

#[test]
fn a_sleeper_is_sleep() {
    assert_found(Bottleneck::SLEEPER);
}

#[test]
fn more_threads_than_cpus_is_the_run_queue() {
    assert_found(Bottleneck::ONE_CPU);
}

#[test]
fn lost_events_are_unaccounted() {
    let (_turn, lab) = alone(&["waits.c"]);
    // The reader is stopped while far more happens than its buffer holds.
    lab.run("profilerd --name lossy --off-cpu --label threads=2 -- taskset 1 sh -c 'kill -STOP $PPID; ./waits pipes 400000; kill -CONT $PPID; sleep 0.5'");
    let report = lab.json("speedup lossy");
    let [unaccounted, wall] =
        [&report["runs"][0]["losses"]["unaccounted"], &report["runs"][0]["wall"]]
            .map(|it| it.as_f64().unwrap());
    assert!(
        unaccounted * wall > 0.2e9 && report["notes"].to_string().contains("scheduler events"),
        "{report}"
    );
    assert!(
        report["runs"][0]["speedup"].is_null()
            && lab.run("profctl speedup lossy").contains("utilization, not speedup")
    );
    assert!(column_sum(&lab.json("threads lossy"), "unaccounted") > 0.2e9);
}

#[test]
fn a_failed_run_is_left_out_and_a_wrong_recording_gets_the_right_command() {
    let (_turn, lab) = alone(&["scale.c"]);
    lab.attempt("profilerd --name sweep --off-cpu --vary threads=1,2,3 -- sh -c './scale even {threads} 50; [ {threads} != 3 ]'");
    let report = lab.json("speedup sweep -o stack.svg");
    assert!(
        report["runs"].as_array().unwrap().len() == 2
            && report["notes"].to_string().contains("1 failed run left out"),
        "{report}"
    );
    lab.run("profctl threads sweep -o bottle.svg; python3 -c 'import xml.dom.minidom as x; x.parse(\"stack.svg\"); x.parse(\"bottle.svg\")'");
    assert_eq!(lab.run("profctl speedup sweep --format csv").lines().count(), 3);

    lab.run(
        "profilerd --name cut --off-cpu -d 100ms --vary threads=1,2 -- ./scale even {threads} 500",
    );
    assert_eq!(lab.json("speedup cut")["has_baseline"], false);

    lab.run("profilerd --name plain -- ./scale even 1 50; profilerd --name uncounted --off-cpu -- ./scale even 1 50");
    for (line, words) in [
        ("speedup plain", "--off-cpu --repeat 3 --vary threads=1,2,4 -- ./scale even 1 50"),
        ("speedup uncounted", "do not say how many threads"),
        ("threads uncounted@comm=scale", "leave out labels"),
        ("threads plain", "sudo profilerd --off-cpu"),
        ("top plain --kind wall", "profilerd --off-cpu"),
    ] {
        let refused = lab.attempt(&format!("profctl {line}"));
        assert!(refused.status == 2 && refused.stderr.contains(words), "{line}: {refused:?}");
    }
}
