//! `profctl diff --fail-over` on real runs, in the store and in the files that the daemon writes.

use profiler_tests::{FRAME_POINTERS, Lab};

const SOURCES: [&str; 2] = ["ab", "ab.pb.gz@end=old ab.pb.gz@end=new"];

/// Both variants do the same work, and the new one then runs `ending`.
fn record(ending: &str) -> Lab {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.write("old", "./brief 30");
    lab.write("new", format!("./brief 30; {ending}"));
    lab.attempt("profilerd --name ab -o ab.pb.gz -F 997 --repeat 4 --vary end=old,new -- sh {end}");
    lab
}

#[test]
fn a_build_that_sleeps_fails_the_gate() {
    let lab = record("sleep 1");
    for source in SOURCES {
        let gate = lab.attempt(&format!("profctl diff {source} --fail-over 50%"));
        assert!(gate.status == 1 && gate.stderr.contains("elapsed time rose"), "{gate:?}");
        lab.run(&format!("profctl diff {source} --fail-over 200% --kind cpu"));
    }
}

#[test]
fn a_build_that_crashes_gets_status_2() {
    let lab = record("kill -SEGV $$");
    for source in SOURCES {
        let gate = lab.attempt(&format!("profctl diff {source} --fail-over 2%"));
        assert!(gate.status == 2 && gate.stderr.contains("status 139"), "{gate:?}");
    }
}

#[test]
fn runs_that_took_no_sample_count_in_a_file_as_in_the_store() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run("profilerd --name ab -o ab.pb.gz --repeat 8 -- sh -c '[ -e once ] || { : > once; ./brief 100; }'");
    for source in ["ab", "ab.pb.gz"] {
        let report = lab.run(&format!("profctl diff {source} {source}"));
        assert!(report.contains("in 8 runs a side"), "{report}");
    }
}
