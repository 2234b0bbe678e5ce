//! Whole and true stacks, of long and of short processes.

use profiler_tests::guest::Sections;

/// A guest that shares the host's CPUs misses most ticks, and its daemon is slow to start reading.
pub const SCRIPT: &str = "
record split -F 499 -- ./split 3000
record deep -F 199 -- sh -c 'cp deep shallow; ./shallow 4000 100; ./deep 6000 700'
record libc -F 997 -- ./libc 4500
record calls -F 499 -- sh -c './calls 4000; ./bare 3000; ./signals 2500; ./leaves 1500'
record brief -F 499 -- sh -c 'for round in $(seq 30); do ./brief 30; done'
";

pub fn check(guest: &Sections, has_bpf: bool) {
    let split = guest.stacks("split").only(|stack| stack.has("burn"));
    split.assert_at_least(99.0, |stack| {
        ["half", "three_tenths", "fifth"]
            .iter()
            .any(|it| stack.calls().contains(&format!("main;{it};burn")))
    });
    let deviation = 50.0 / (split.total() as f64).sqrt();
    split.assert_at_least((50.0 - 5.0 * deviation).min(35.0), |stack| stack.has("half"));

    let bottom = guest.stacks("deep").only(|stack| stack.has("bottom"));
    let depth = |stack: &profiler_tests::Stack| stack.calls().matches("descend").count();
    bottom.of("shallow").assert_at_least(97.0, |stack| stack.has("main") && depth(stack) == 100);
    bottom.of("deep").assert_at_least(97.0, |stack| {
        if has_bpf { stack.has("main") && depth(stack) == 700 } else { stack.is_cut() }
    });

    let sorting = guest.stacks("libc").only(|stack| stack.mentions("qsort"));
    sorting.assert_at_least(99.0, |stack| stack.calls().contains("main;sort;"));

    let calls = guest.stacks("calls");
    for program in ["calls", "bare"] {
        let below_outer = calls
            .of(program)
            .only(|stack| ["middle", "inner", "leaf"].iter().any(|it| stack.has(it)));
        below_outer.assert_at_least(98.0, |stack| {
            let needed = if stack.has("leaf") {
                ";main;outer;middle;inner;leaf"
            } else {
                ";main;outer;middle"
            };
            stack.calls().contains(needed) && !stack.is_cut()
        });
    }
    calls.only(|stack| stack.has("in_handler")).assert_at_least(95.0, |stack| {
        stack.calls().contains("main;run;") && stack.ends_with("handler;in_handler")
    });
    calls.only(|stack| stack.ends_with("main.leaf")).assert_at_least(98.0, |stack| {
        stack.calls() == "runtime.goexit;runtime.main;main.main;main.caller;main.leaf"
    });

    let brief = guest.stacks("brief").of("brief");
    brief.assert_at_least(95.0, |stack| !stack.is_cut());
    // Under emulation, most of such a life goes to loading it.
    assert!(brief.only(|stack| stack.calls().contains("main;work")).total() > 50, "{brief:?}");
}

pub const SCRIPT_32_BIT: &str = "record spin32 -F 499 -d 1s -- timeout 2 ./spin32\n";

pub fn check_32_bit(guest: &Sections) {
    let spinning = guest.stacks("spin32").only(|stack| stack.has("spin"));
    spinning.assert_at_least(100.0, |stack| stack.calls() == "[truncated];spin");
}
