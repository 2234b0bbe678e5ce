//! `--event`, against the kernel's own counts.

use profiler_tests::{Folded, Lab, numbers};

fn record(lab: &Lab, name: &str, event: &str, pages: u32) -> ([f64; 2], Folded) {
    let counts =
        numbers(&lab.run(&format!("profilerd --event {event} --name {name} -- ./faults {pages}")));
    (counts, Folded::parse(&lab.run(&format!("profctl folded {name} --event {event}"))))
}

#[test]
fn page_faults_add_up_to_the_kernels_count_and_a_diff_names_where_they_rose() {
    let lab = Lab::default();
    lab.build("faults.c", "-g");
    let ([faults, _], stacks) = record(&lab, "before", "page-faults", 10);
    assert!((stacks.total() as f64 / faults - 1.0).abs() < 0.02, "{} of {faults}", stacks.total());
    let share = stacks.percent(|stack| stack.has("many"));
    assert!((share - 75.0).abs() < 8.0, "{share}");

    record(&lab, "after", "page-faults", 30);
    let diff = lab.run("profctl diff before after --event page-faults");
    assert!(
        diff.contains("page-faults") && (diff.contains("many") || diff.contains("main")),
        "{diff}"
    );
    assert!(lab.run("profctl top after").contains(" cores"), "CPU time is recorded too");
}

#[test]
fn context_switches_are_where_the_thread_left_its_cpu() {
    let lab = Lab::default();
    lab.build("faults.c", "-g");
    let ([_, switches], stacks) = record(&lab, "s", "context-switches", 1);
    assert!(
        (stacks.total() as f64 / switches - 1.0).abs() < 0.05,
        "{} of {switches}",
        stacks.total()
    );
    assert!(stacks.only(|stack| stack.has("rest")).total() > 850);
}

#[test]
fn a_counter_is_sampled_where_perf_has_it_and_refused_elsewhere() {
    let lab = Lab::default();
    lab.build("faults.c", "-g");
    let has_counter = !lab.run("perf stat -e instructions true 2>&1").contains("not supported");
    let outcome = lab.attempt("profilerd --event instructions -o out.folded -- ./faults 10");
    if has_counter {
        assert!(lab.folded("out.folded").total() > 1_000_000, "{}", outcome.stderr);
    } else {
        assert!(
            outcome.status == 125 && outcome.stderr.contains("no counter"),
            "{}",
            outcome.stderr
        );
    }
    let unknown = lab.attempt("profilerd --event cycels -- true").stderr;
    assert!(unknown.contains("cycles") && unknown.contains("page-faults"), "{unknown}");
    let plain = lab.attempt("profilerd --event page-faults --sampler perf -- true").stderr;
    assert!(plain.contains("--event needs BPF"), "{plain}");
}
