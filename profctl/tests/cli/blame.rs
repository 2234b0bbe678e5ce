//! Whom a diff blames, and what it calls moved.

use serde_json::json;

use crate::scratch::{Scratch, row};

fn verdicts(before: &str, after: &str) -> Vec<String> {
    let mut verdicts = Scratch::with_runs(before, after).verdicts("diff a b");
    verdicts.sort();
    verdicts
}

#[test]
fn a_regression_ranks_before_a_rename_and_an_inlining() {
    let scratch = Scratch::with_runs(
        "main;worker;checksum 400\nmain;worker;tokenize 340\nmain;worker;score 130\nmain;worker 100\nmain;io 900",
        "main;worker;checksum 480\nmain;worker;split_tokens 340\nmain;worker 230\nmain;io 900",
    );
    let diff = scratch.json("diff a b");
    assert_eq!(diff["rows"][0], *row(&diff, "checksum"));
    assert_eq!(diff["rows"][0]["path"], json!(["main", "worker"]));
    assert!((75.0..85.0).contains(&diff["regressed"].as_f64().unwrap()));

    let text = scratch.text("diff a b");
    let words = |start| {
        text.lines()
            .map(str::trim)
            .find(|line| line.starts_with(start))
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()
    };
    assert!(
        text.starts_with(
            "1 regression in 10 runs a side. Total 1,870 -> 1,950 samples a run (+4%)."
        ),
        "{text}"
    );
    assert_eq!(words("slower")[..5], ["slower", "checksum", "400", "480", "+20%"]);
    assert_eq!(words("tokenize"), ["tokenize", "split_tokens", "340", "340", "renamed"]);
    assert_eq!(words("score"), ["score", "worker", "130", "130", "inlined"]);
    assert!(text.contains("would not show"));
}

#[test]
fn many_callees_that_each_grew_a_little_blame_their_deepest_common_caller_once() {
    let side = |count| {
        let callees: String =
            (0..60).map(|at| format!("main;serve;render;widget{at} {count}\n")).collect();
        callees + "main;serve;parse 5000\nmain;gc 3000"
    };
    let diff = Scratch::with_runs(&side(10), &side(12)).json("diff a b");
    assert_eq!(diff["rows"].as_array().unwrap().len(), 1, "{diff:#}");
    assert_eq!(row(&diff, "render")["scope"], "total");
    assert_eq!(row(&diff, "render")["path"], json!(["main", "serve"]));
}

#[test]
fn the_path_leads_to_the_call_that_grew_not_the_most_expensive() {
    let scratch = Scratch::with_runs(
        "main;load;memcpy 900\nmain;save;memcpy 100",
        "main;load;memcpy 900\nmain;save;memcpy 400",
    );
    assert_eq!(row(&scratch.json("diff a b"), "memcpy")["path"], json!(["main", "save"]));
}

#[test]
fn a_function_that_is_renamed_and_slower_is_slower() {
    let diff = Scratch::with_runs("main;old 1000\nmain;io 500", "main;new 1250\nmain;io 500")
        .json("diff a b");
    assert_eq!(diff["rows"].as_array().unwrap().len(), 1);
    let new = row(&diff, "new");
    assert_eq!(
        [&new["verdict"], &new["before"], &new["includes"]],
        [&json!("slower"), &json!(1000), &json!(["old"])]
    );
}

#[test]
fn code_that_replaces_other_code_is_no_rename() {
    assert_eq!(
        verdicts("main;quick 100\nmain 500", "main;bubble 700\nmain 500"),
        ["faster quick", "slower bubble"]
    );
    assert_eq!(
        verdicts(
            "main;get;hash 300\nmain;hash 90\nmain;cmp 90",
            "main;scan;cmp 300\nmain;hash 90\nmain;cmp 90"
        ),
        ["faster hash", "slower cmp"]
    );
}

#[test]
fn a_wrapper_that_comes_or_goes_only_moves() {
    let (wrapped, plain) = ("main;wrap;work 800\nmain;io 300", "main;work 800\nmain;io 300");
    assert_eq!(verdicts(wrapped, plain), ["moved main", "moved wrap"]);
    assert_eq!(verdicts(plain, wrapped), ["moved main", "moved wrap"]);
}

#[test]
fn inlining_at_one_call_of_several_only_moves() {
    let moved =
        verdicts("main;a;hash 400\nmain;a 100\nmain;b;hash 300", "main;a 500\nmain;b;hash 300");
    assert_eq!(moved, ["moved a", "moved hash"]);
}

#[test]
fn closures_that_shift_onto_each_others_lines_only_move() {
    let side = |first, second| {
        format!("main;f::{{closure@a.rs:{first}}} 900\nmain;f::{{closure@a.rs:{second}}} 200")
    };
    let diff = Scratch::with_runs(&side(14, 20), &side(20, 26)).json("diff a b");
    assert_eq!(diff["regressed"], 0);
    assert_eq!(
        [&diff["moves"][0]["from"], &diff["moves"][0]["to"]],
        ["f::{closure@a.rs:14}", "f::{closure@a.rs:20}"]
    );
}

#[test]
fn programs_of_different_names_are_paired() {
    let found =
        verdicts("old;main;work 500\nold;main;io 500", "new;main;work 1500\nnew;main;io 500");
    assert_eq!(found, ["moved new", "moved old", "slower work"]);
}

#[test]
fn hashes_suffixes_and_process_ids_make_no_difference() {
    let found = verdicts(
        "main;a::f::h0123456789abcdef 500\nmain;g.isra.0 300\nmain;g.cold 100\nmain;[perf-17.map] 200",
        "main;a::f::hfedcba9876543210.llvm.81 500\nmain;g.part.3 400\nmain;[perf-4242.map] 200",
    );
    assert_eq!(found, [""; 0]);
}

#[test]
fn mod_funcname_joins_names_before_they_are_compared() {
    let scratch = Scratch::with_runs("main;step_v1 300\nmain 500", "main;step_v2 900\nmain 500");
    assert_eq!(scratch.verdicts("diff a b --mod-funcname s/_v[0-9]//"), ["slower step"]);
}

#[test]
fn a_burst_in_one_run_is_noise() {
    let scratch = Scratch::with_runs("main;work 1000\nmain;io 400", "main;work 1000\nmain;io 400");
    scratch.write("b/3", "main;work 1000\nmain;io 400\nmain;page_fault 600");
    assert_eq!(scratch.verdicts("diff a b"), [""; 0]);
}
