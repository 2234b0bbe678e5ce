//! A storm of new processes. It floods every recorder on the machine, so it runs alone.

/// The daemon is stopped for the second half, so the storm can end only if nothing waits for it.
const SCRIPT: &str = "./storm 10000; kill -STOP $PPID; ./storm 10000
    ./brief 1500 & kill -CONT $PPID; wait";

#[test]
fn a_fork_storm_never_waits_for_the_daemon_and_what_it_costs_is_counted() {
    let (_turn, lab) = crate::alone(&["storm.c", "brief.c"]);
    lab.write("storm.sh", SCRIPT);
    let daemon = lab.start_profilerd("-F 499 -o out.folded -- sh storm.sh");
    let said = daemon.wait().expect_success("profilerd").stderr;

    let dropped = said.split_once("The kernel dropped ").unwrap_or_else(|| panic!("{said}")).1;
    let dropped: u64 = dropped.split(' ').next().unwrap().parse().unwrap();
    // Of 20,000 forks and exits, the rings hold some 8,000 for each CPU.
    assert!(dropped > 1000, "{said}");

    let stacks = lab.folded("out.folded");
    stacks.of("storm").assert_at_least(50.0, |stack| stack.has("main"));
    // It started while its records were being dropped.
    let survivor = stacks.of("brief");
    assert!(survivor.total() > 700, "{}", survivor.total());
    survivor.assert_at_least(95.0, |stack| stack.calls().contains("main;work"));
}
