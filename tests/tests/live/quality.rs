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
fn node_without_a_perf_map_is_mostly_unnamed_and_its_neighbour_is_not_blamed() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run("profilerd -F 997 --name both -- sh -c 'node $W/hot.js 1500; ./brief 300'");

    let (said, [named]) = shares(&lab, "both@comm=node", ["named"]);
    let counted = stacks(&lab, "both@comm=node").percent(runs_named_code);
    assert!((counted - named).abs() < 0.11 && named < 50.0, "{counted}%: {said}");
    assert!(said.contains("most in [jit]: generated code needs a perf map"), "{said}");

    let (said, [named]) = shares(&lab, "both@comm=brief", ["named"]);
    assert!(named > 95.0 && !said.contains("perf map"), "{said}");
}

#[test]
fn a_jvms_stacks_are_guessed_unless_it_keeps_frame_pointers() {
    let lab = Lab::default();
    lab.run(
        "javac -d . $W/Hot.java
        profilerd -F 997 --name plain -- java -cp . Hot 1500
        profilerd -F 997 --name kept -- java -XX:+PreserveFramePointer -cp . Hot 1500",
    );
    let (said, [whole, guessed]) = shares(&lab, "plain", ["whole", "guessed"]);
    let through_java = stacks(&lab, "plain").percent(|stack| stack.mentions("_[j]"));
    assert!(through_java > 30.0 && whole <= 100.0 - through_java, "{through_java}%: {said}");
    assert!(guessed == 0.0 || said.contains("-XX:+PreserveFramePointer"), "{said}");

    let (said, [whole, guessed]) = shares(&lab, "kept", ["whole", "guessed"]);
    assert!(whole > 90.0 && guessed < 1.0 && !said.contains("PreserveFramePointer"), "{said}");
}
