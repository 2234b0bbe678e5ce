//! Planted leaks. A larger budget gives a few seconds the samples of a minute.

use std::time::Duration;

use profiler_tests::Folded;
use profiler_tests::leaks::{self, LEAKS, SERVERS};

const FLAGS: &str = "--memory-budget 20%";
const LENGTH: Duration = Duration::from_secs(3);

fn check(server: &str) {
    let (_turn, lab) = crate::alone(&[]);
    leaks::build(&lab);
    for leak in LEAKS {
        let found = leaks::record(&lab, server, leak, FLAGS, LENGTH);
        let (share, rate) = found.share_and_rate();
        let report = lab.run("profctl top m --kind retained 2>&1");
        assert!(
            share >= 70.0 && (1.0 / 1.5..1.5).contains(&rate),
            "{leak:?}: {share} {rate}\n{report}"
        );
        let first = lab.json("top m --kind retained")["rows"][0]["name"].to_string();
        assert!(
            ["filled", "remember_session", "keep_copy"].iter().any(|it| first.contains(it)),
            "{report}"
        );
        assert!(!report.contains("No leak shows"), "{report}");
    }
    leaks::record(&lab, server, (64, 0), FLAGS, LENGTH);
    let report = lab.json("top m --kind retained");
    assert_eq!(report["memory"]["shows_leak"], false, "{report:#}");
}

#[test]
fn a_leak_in_c_comes_first_at_its_rate_and_none_is_made_up() {
    check(SERVERS[0]);
}

#[test]
fn a_leak_in_rust_comes_first_at_its_rate_and_none_is_made_up() {
    check(SERVERS[1]);
}

#[test]
fn a_leak_in_an_extension_of_python_comes_first_at_its_rate_and_none_is_made_up() {
    check(SERVERS[2]);
}

#[test]
fn what_pythons_own_heap_leaks_is_not_laid_on_other_code() {
    let (_turn, lab) = crate::alone(&[]);
    leaks::build(&lab);
    let found = leaks::record(&lab, SERVERS[2], (0, 1), FLAGS, LENGTH);
    let report = lab.run("profctl top m --kind retained 2>&1");
    assert!(report.contains("cannot see") && report.contains("tracemalloc"), "{report}");
    let grown = lab.json("top m --kind resident")["grew"].as_f64().unwrap();
    assert!((found.retained.total() as f64) < 0.3 * grown, "{grown}\n{report}");
}

#[test]
fn entries_that_are_linked_anew_are_retained_and_a_batch_that_is_freed_at_once_is_not() {
    let (_turn, lab) = crate::alone(&[]);
    lab.build("tables.c", "-g");
    let tables = lab.start("./tables");
    tables.wait_for("up");
    lab.run(&format!("profilerd --memory --memory-budget 4% -p {} -d 6s --name m", tables.pid()));
    let retained = Folded::parse(&lab.run("profctl folded m --kind retained"));
    retained.assert_at_least(70.0, |stack| stack.has("add_to_table"));
    let grown = lab.json("top m --kind retained")["memory"]["grew"].as_f64().unwrap();
    assert!(retained.total() as f64 > 0.6 * grown, "{grown} {retained:?}");
}
