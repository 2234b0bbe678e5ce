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
fn the_caller_that_began_to_call_more_is_blamed_not_the_one_that_calls_most() {
    let scratch = Scratch::with_runs(
        "main;load;memcpy 900\nmain;save;memcpy 100",
        "main;load;memcpy 900\nmain;save;memcpy 400",
    );
    assert_eq!(scratch.verdicts("diff a b"), ["slower save"]);
    assert_eq!(row(&scratch.json("diff a b"), "save")["callees"][0]["name"], "memcpy");
}

#[test]
fn a_function_that_got_dearer_for_all_its_callers_is_blamed_itself() {
    let found = verdicts(
        "main;load;escape 300\nmain;save;escape 100\nmain;load 500\nmain;save 500\nmain;io 900",
        "main;load;escape 600\nmain;save;escape 200\nmain;load 500\nmain;save 500\nmain;io 900",
    );
    assert_eq!(found, ["slower escape"]);
}

#[test]
fn a_new_function_is_one_finding_with_its_library_calls_and_unnamed_helpers() {
    let rest = "main;serve;parse 900\nmain;serve;parse;memcmp 40\nmain;[app] 500";
    let new = "main;serve;find 800\nmain;serve;find;memcmp 1500\nmain;serve;find;[app] 700";
    assert_eq!(verdicts(rest, &format!("{rest}\n{new}")), ["slower find"]);
}

#[test]
fn a_librarys_slower_function_is_not_charged_to_the_main_that_calls_the_library() {
    let side = |search| {
        format!(
            "main;std::run;std::parse 500\nmain;std::run;std::print;std::search {search}\nmain;std::run;std::print 400\ngc 200"
        )
    };
    assert_eq!(verdicts(&side(50), &side(1500)), ["slower std::search"]);
}

#[test]
fn a_call_that_got_dearer_deep_in_a_library_names_both_ends_and_leads_the_first_line() {
    let side = |build, gc| {
        format!(
            "main;reply;std::write;std::find;std::build {build}\nmain;reply;std::write 60\nmain;reply 200\nmain;read 900\ngc {gc}"
        )
    };
    let text = Scratch::with_runs(&side(10, 50), &side(910, 100)).text("diff a b");
    for part in [
        "2 regressions in 10 runs a side; 94% of the rise is reply.",
        "reply calling std::write",
        "reply: the change is in std::build.",
    ] {
        assert!(text.contains(part), "{part} in {text}");
    }
}

#[test]
fn a_runtimes_compiler_ranks_after_the_code_that_keeps_it_busy() {
    let side = |reply, compile| {
        format!(
            "run (a.js)_[j];reply (a.js)_[j] {reply}\nrun (a.js)_[j] 2000\nthread;compile {compile}"
        )
    };
    let found = Scratch::with_runs(&side(50, 900), &side(850, 1900)).verdicts("diff a b");
    assert_eq!(found, ["slower reply (a.js)", "slower compile"]);
}

#[test]
fn a_new_call_from_one_library_to_another_is_the_callers() {
    let rest = "main;net/http.serve;net/http.read 900\nmain;net/http.serve;net/http.route 300";
    let new = "main;net/http.serve;net/http.route;fmt.Sprintf 500";
    assert_eq!(verdicts(rest, &format!("{rest}\n{new}")), ["slower net/http.route"]);
}

#[test]
fn a_closure_without_a_name_of_its_own_counts_in_its_function() {
    let rest = "main;app::decode;{closure#0} 900\nmain;app::redact 300";
    let new = "main;app::redact;{closure#0};std::compile 500";
    assert_eq!(verdicts(rest, &format!("{rest}\n{new}")), ["slower app::redact"]);
}

#[test]
fn equal_cost_alone_makes_no_move() {
    let server = "server;main;work 900";
    for (gone, new) in [
        ("server;main;check_login 400", "server;main;send_telemetry 400"),
        ("server;main;read_settings;malloc 400", "server;main;leak_buffers;malloc 400"),
        ("bench;main;send 400", "python3;_start;eval 400"),
        ("bench;[libc.so.6] 400", "python3;[libc.so.6] 400"),
        ("server;main;vfs_read_[k] 400", "server;main;accumulate 400"),
        ("server;main;total (shop.py)_[j] 400", "server;main;accumulate 400"),
    ] {
        let diff = Scratch::with_runs(&format!("{server}\n{gone}"), &format!("{server}\n{new}"));
        let diff = diff.json("diff a b");
        assert_eq!(diff["moves"], json!([]), "{gone}");
        assert!(diff["regressed"].as_f64().unwrap() > 390.0, "{gone}: {diff:#}");
    }
}

#[test]
fn a_function_that_is_renamed_and_slower_is_slower() {
    let diff = Scratch::with_runs("main;parse 1000\nmain;io 500", "main;reparse 1250\nmain;io 500")
        .json("diff a b");
    assert_eq!(diff["rows"].as_array().unwrap().len(), 1);
    let new = row(&diff, "reparse");
    assert_eq!(
        [&new["verdict"], &new["before"], &new["includes"]],
        [&json!("slower"), &json!(1000), &json!(["parse"])]
    );
}

#[test]
fn work_that_moves_to_another_caller_is_slower_if_it_also_grew() {
    let side =
        |cart, search| format!("main;cart;encode {cart}\nmain;find;encode {search}\nmain;io 900");
    let moved = Scratch::with_runs(&side(2000, 100), &side(500, 1600)).json("diff a b");
    assert_eq!([&moved["moves"][0]["from"], &moved["moves"][0]["to"]], ["cart", "find"]);
    assert_eq!(moved["regressed"], 0);
    assert!(verdicts(&side(2000, 100), &side(500, 2030)).contains(&"slower find".to_owned()));
}

#[test]
fn a_bundle_whose_name_holds_its_hash_is_the_same_script() {
    let side = |hash, cost| {
        let other = |at| format!("run (app.{hash}.js)_[j];step{at} (app.{hash}.js)_[j] {at}\n");
        (10..40).map(other).collect::<String>()
            + &format!("run (app.{hash}.js)_[j];scan (app.{hash}.js)_[j] {cost}")
    };
    assert_eq!(verdicts(&side("3f2a", 200), &side("9c8d", 900)), ["slower scan (app.9c8d.js)"]);
}

#[test]
fn a_callee_that_a_finding_holds_says_so_and_has_its_own_verdict_in_the_plain_table() {
    let scratch = Scratch::with_runs(
        "main;io 900\nmain;io;memcmp 20",
        "main;io 900\nmain;io;memcmp 20\nmain;find 500\nmain;find;memcmp 700",
    );
    assert_eq!(row(&scratch.json("diff a b --all"), "memcmp")["counted_in"], "find");
    let plain = scratch.json("diff a b --by file:function --all");
    assert_eq!(row(&plain, "???:memcmp")["verdict"], "slower");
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
        ["faster get", "slower scan"]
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
fn a_closure_pairs_with_the_one_near_its_line_and_not_with_one_of_its_cost() {
    let side = |closures: [(u32, u32); 3]| {
        closures.map(|(line, cost)| format!("main;f::{{closure@a.rs:{line}}} {cost}")).join("\n")
    };
    let before = side([(10, 900), (700, 500), (3000, 100)]);
    let found = verdicts(&before, &side([(701, 500), (3001, 900), (5000, 100)]));
    assert!(found.contains(&"slower f::{closure@a.rs:3001}".to_owned()), "{found:?}");
}

#[test]
fn programs_of_different_names_are_paired() {
    let found =
        verdicts("old;main;work 500\nold;main;io 500", "new;main;work 1500\nnew;main;io 500");
    assert_eq!(found, ["slower work"]);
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

#[test]
fn a_wobble_in_a_callers_other_work_does_not_take_the_blame_from_a_plain_cause() {
    let scratch = Scratch::new();
    for (file, check, reply) in [("a", 4, 16), ("b", 130, 36)] {
        let stacks = format!(
            "main;cart;check {check}\nmain;cart;reply {reply}\nmain;list 300\nmain;find 200\n"
        );
        std::fs::write(scratch.path(file), stacks).unwrap();
    }
    assert_eq!(scratch.json("diff a b")["rows"][0]["name"], "check");
}
