//! The line that ends a report, on real runtimes. Its shares are checked against the folded stacks.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, Stack};

/// The report, and the shares in its line on stacks that are followed by these words.
fn shares<const N: usize>(lab: &Lab, source: &str, words: [&str; N]) -> (String, [f64; N]) {
    let report = lab.attempt(&format!("profctl top {source}")).expect_success(source);
    let said = report.stdout + &report.stderr;
    let line = said.lines().find(|line| line.starts_with("Stacks: ")).unwrap();
    let share = |word| match line.split_once(&format!("% {word}")) {
        Some((before, _)) => before.rsplit(' ').next().unwrap().parse().unwrap(),
        None => 0.0,
    };
    let shares = words.map(share);
    (said, shares)
}

fn stacks(lab: &Lab, source: &str) -> Folded {
    Folded::parse(&lab.run(&format!("profctl folded {source}")))
}

fn runs_named_code(stack: &Stack) -> bool {
    stack.frames.last().is_none_or(|leaf| !leaf.starts_with('['))
}

#[test]
fn a_python_that_cannot_be_walked_is_mostly_unnamed_and_its_neighbour_is_not_blamed() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    let both = "/usr/bin/python3 $W/split.py 1000; ./brief 300";
    lab.run(&format!("profilerd --sampler perf -F 997 --name both -- sh -c '{both}'"));

    let (said, [named]) = shares(&lab, "both@comm=python3 --verbatim", ["named"]);
    let counted = stacks(&lab, "both@comm=python3").percent(runs_named_code);
    assert!((counted - named).abs() < 0.11, "{counted}%: {said}");
    let (said, [named]) = shares(&lab, "both@comm=python3", ["named"]);
    assert!(named < 20.0 && said.contains("most in [python]"), "{said}");

    let (said, [named]) = shares(&lab, "both@comm=brief", ["named"]);
    assert!(named > 95.0 && !said.contains("python"), "{said}");
}
