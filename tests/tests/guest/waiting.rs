//! `--off-cpu` on kernels without `sched_exit_tp`, and without BPF.

use profiler_tests::guest::Sections;

pub const SCRIPT: &str = r#"
record naps --off-cpu --kind off-cpu -- sh -c 'sleep 1; ./waits naps 300'
./waits deadlock > stuck & stuck=$!
until grep -qs stuck stuck; do sleep 0.1; done; sleep 1
record deadlock --off-cpu --kind off-cpu --window 700ms -d 2s -p $stuck; kill $stuck
"#;

pub fn check(guest: &Sections, has_bpf: bool) {
    let (naps, deadlock) = (guest.stacks("naps"), guest.stacks("deadlock"));
    let second = naps
        .of("sleep")
        .only(|stack| stack.has(if has_bpf { "[sleeping]" } else { "[blocked]" }))
        .total();
    // The timer starts before the thread blocks, and a busy host can stall the guest in between.
    assert!((700_000..5_000_000).contains(&second), "{naps:?}");
    assert!(deadlock.total() > 3 * 1_000_000, "{deadlock:?}");
    if !has_bpf {
        deadlock.assert_at_least(99.0, |stack| stack.calls() == "[no stack];[blocked]");
        assert!(guest.text("deadlock.log").contains("waits have no reason and no stack"));
        return;
    }
    naps.only(|stack| stack.has("[sleeping]")).of("waits").assert_at_least(90.0, |stack| {
        ["main;brief_nap;usleep", "main;longer_nap;usleep"]
            .iter()
            .any(|it| stack.calls().contains(it))
    });
    for function in ["forward", "backward"] {
        deadlock.assert_at_least(31.0, |stack| {
            stack.has(function) && stack.has("[waiting for a lock]") && !stack.is_cut()
        });
    }
}
