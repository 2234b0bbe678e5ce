//! clang builds with the profiles that we write for it.

use profiler_tests::Lab;
use regex::Regex;

const CLANG: &str = "clang-14 -O2 -gline-tables-only -fdebug-info-for-profiling";

/// How likely clang takes the arm that holds `WORK(arm)` to be, in percent.
fn likelihood(code: &str, arm: u32) -> f64 {
    // Blocks are numbered within their function, and the weights follow all functions.
    let code = &code[code[..code.find(&format!("# {arm}\"")).unwrap()].rfind("define ").unwrap()..];
    let find = |pattern: String| {
        let found = Regex::new(&pattern).unwrap().captures(code);
        let found = found.unwrap_or_else(|| panic!("no {pattern} in {code}"));
        Vec::from_iter(found.iter().skip(1).map(|it| it.map_or("", |it| it.as_str()).to_owned()))
    };
    let block = &find(format!(r#"(?m)^(\d+):.*\n.* asm .*# {arm}""#))[0];
    let branch = find(format!(
        r"br i1 \S+ (?:(label %{block}), \S+ \S+|\S+ \S+ label %{block},).*!prof (!\d+)"
    ));
    let weights = find(format!(r#"{} = !\{{!"branch_weights", i32 (\d+), i32 (\d+)"#, branch[1]));
    let [first, second] = [0, 1].map(|at| weights[at].parse::<f64>().unwrap());
    100.0 * if branch[0].is_empty() { second } else { first } / (first + second)
}

#[test]
fn clangs_branch_weights_follow_the_planted_ones() {
    let lab = Lab::default();
    lab.run(&format!("{CLANG} -o branches $W/branches.cc"));
    lab.record_with("--name run --off-cpu -o out.llvm.prof -o out.pb.gz", "./branches");
    // The store and our pprof files keep all that it takes.
    lab.run("profctl export run -o stored.llvm.prof; profctl export out.pb.gz -o read.llvm.prof");
    let profile = lab.read("out.llvm.prof");
    assert_eq!([lab.read("stored.llvm.prof"), lab.read("read.llvm.prof")], [&*profile; 2]);
    lab.run("llvm-profdata-14 merge --sample -o merged out.llvm.prof");

    let code = lab.run(&format!(
        "{CLANG} -Werror -fprofile-sample-use=out.llvm.prof -S -emit-llvm -o - $W/branches.cc"
    ));
    for (arm, planted) in [(1, 90.0), (3, 20.0), (5, 0.0)] {
        let found = likelihood(&code, arm);
        assert!((found - planted).abs() < 10.0, "{found}% for {planted}%:\n{profile}");
    }
}

#[test]
fn a_profile_that_a_compiler_could_not_use_is_refused_with_the_fix() {
    let lab = Lab::default();
    lab.build("brief.c", "-g");
    let recorded =
        lab.attempt("profilerd -F 999 --name gcc -o a.llvm.prof -o a.folded -- ./brief 50");
    let exported = lab.attempt("profctl export gcc -o a.pgo");
    for (outcome, fix) in [(recorded, "-fdebug-info-for-profiling"), (exported, "Go 1.20")] {
        assert!(outcome.status != 0 && outcome.stderr.contains(fix), "{outcome:?}");
    }
    assert_eq!(lab.run("ls a.*"), "a.folded\n");

    // With a file for each process, those that have nothing to say get none.
    lab.run("clang-14 -O2 -g -o bare $W/brief.c");
    let each =
        lab.attempt("profilerd -F 999 -o 'each/%p.llvm.prof' -- sh -c './brief 50; ./bare 50'");
    let said = each.expect_success("profilerd").stderr;
    assert!(
        said.contains("chance decides") && said.contains("-fdebug-info-for-profiling"),
        "{said}"
    );
    assert_eq!(lab.run("ls each").lines().count(), 1);
}
