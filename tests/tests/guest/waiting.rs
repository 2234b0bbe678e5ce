//! `--off-cpu` on kernels without `sched_exit_tp`, and without BPF.

use profiler_tests::accuracy::ShortWaits;
use profiler_tests::guest::Sections;
use profiler_tests::{assert_near, numbers};

pub const SCRIPT: &str = r#"
record naps --off-cpu --kind off-cpu -- sh -c 'sleep 1; ./waits naps 300'
./waits deadlock > stuck & stuck=$!
until grep -qs stuck stuck; do sleep 0.1; done; sleep 1
record deadlock --off-cpu --kind off-cpu --window 700ms -d 2s -p $stuck; kill $stuck
record timed --off-cpu --kind wall -F 499 --window 300ms -- sh -c 'for run in 1 2 3; do
    cp waits waits$run; ./waits$run naps 600 >> waits.out
    cp scale scale$run; ./scale$run sleeper 1 200 >> scale.out
done'
section waits.out; cat waits.out; section scale.out; cat scale.out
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
    check_against_the_workloads(guest);
}

/// These kernels have the stack of a wait walked as its thread leaves the CPU. The tolerances are
/// wide since a busy host stalls the guest, which the guest's clocks count and its timer does not.
fn check_against_the_workloads(guest: &Sections) {
    let wall = guest.stacks("timed");
    let runs = |program: &str| {
        let printed: Vec<&str> = guest.text(&format!("{program}.out")).lines().collect();
        [1, 2, 3].map(|run| (wall.of(&format!("{program}{run}")), printed[run - 1]))
    };
    let short = runs("waits").map(|(stacks, printed)| ShortWaits::new(&stacks, printed));
    let totals = short.map(|run| run.microseconds.ratio());
    assert_near("short waits, of the measured", &totals, 1.0, 0.25);
    let errors = short.map(|run| run.share_of_shorter.difference());
    assert_near("error of the shorter waits' share", &errors, 0.0, 0.15);

    let naps = runs("scale").map(|(stacks, printed)| {
        let [_, _, milliseconds] = numbers(printed);
        stacks.only(|stack| stack.has("nap")).total() as f64 / 1e3 / milliseconds
    });
    assert_near("long waits, of the measured", &naps, 1.0, 0.15);
}
