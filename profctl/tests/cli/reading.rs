//! `top`, `callers`, the filters, and how tables are printed.

use serde_json::json;

use crate::scratch::{Scratch, row, rows, stdout};

const STACKS: &str = "main;fib;fib;fib;add 30\nmain;fib 20\nmain;io;add 10\nmain;io;read_[k] 40\n";

#[test]
fn recursion_counts_once() {
    let scratch = Scratch::with(&[("p", STACKS)]);
    let top = scratch.json("top p");
    assert_eq!((&top["unit"], &top["total"]), (&json!("samples"), &json!(100)));
    assert_eq!(*row(&top, "fib"), json!({"name": "fib", "self": 20, "total": 50}));

    let callers = scratch.json("callers p fib");
    assert_eq!(callers["callers"], json!([{"name": "main", "cost": 50}]));
    assert_eq!(callers["callees"], json!([{"name": "add", "cost": 30}]));
}

#[test]
fn filters_work_as_in_pprof() {
    let scratch = Scratch::with(&[("p", STACKS)]);
    assert_eq!(scratch.text("folded p --focus ^io$ --ignore read"), "main;io;add 10\n");
    assert_eq!(
        scratch.text("folded p --hide fib|read"),
        "main 20\nmain;add 30\nmain;io 40\nmain;io;add 10\n"
    );
    assert!(scratch.text("top p --focus fib").contains("The filters keep 50.0% of p."));
    assert!(scratch.text("top p --hide nothing").contains("--hide 'nothing' matches no function"));
}

#[test]
fn inlined_library_frames_are_charged_to_the_users_code() {
    let stack = "main;app::score_[i];core::intrinsics::likely_[i] 5\n";
    let scratch = Scratch::with(&[("p", stack)]);
    let hottest = |line| scratch.json(line)["rows"][0]["name"].clone();
    assert_eq!(hottest("top p"), "app::score");
    assert_eq!(hottest("top p --verbatim"), "core::intrinsics::likely");
    assert_eq!(hottest("top p --no-inline"), "main");
    assert_eq!(scratch.text("folded p"), stack);
    let count = |flag| {
        scratch.shell(&format!(
            "$PROFCTL export p -o t.csv -o t.svg {flag}; grep -l likely t.* | wc -l"
        ))
    };
    assert_eq!(["", "--verbatim"].map(count), ["0\n", "2\n"]);
}

#[test]
fn closures_are_listed_with_their_file_and_line() {
    let scratch = Scratch::with(&[(
        "p",
        "main;app::main::{closure@main.rs:14};f 7\nmain;g::{closure#2} 3\nmain 9",
    )]);
    let expected = "function,file,line,self,total\ng::{closure#2},,,3,3\napp::main::{closure@main.rs:14},main.rs,14,0,7\n";
    assert_eq!(scratch.text("top p --closures --format csv"), expected);
}

#[test]
fn a_folder_is_summed_and_standard_input_is_read() {
    let scratch =
        Scratch::with(&[("ranks/0", "a 1"), ("ranks/1", "a 2.5\nb 4"), ("ranks/.hidden", "junk")]);
    assert_eq!(scratch.text("folded ranks"), "a 3.5\nb 4\n");
    assert_eq!(scratch.shell("echo 'a 1' | $PROFCTL folded -"), "a 1\n");
}

#[test]
fn text_fits_the_terminal_and_keeps_the_end_of_a_name() {
    let name =
        "<alloc::vec::Vec<app::Row> as core::iter::traits::collect::FromIterator<T>>::from_iter";
    let scratch =
        Scratch::with(&[("p", &format!("{name} 5\n{}::終わり 3", "長い名前".repeat(20)))]);
    let text = stdout(scratch.command("top p").env("COLUMNS", "60"));
    let columns =
        |line: &str| line.chars().map(|c| if c > '\u{3000}' { 2 } else { 1 }).sum::<usize>();
    assert!(text.lines().all(|line| columns(line) <= 60), "{text}");
    assert!(text.contains("alloc::vec::Vec<…>::from_iter") && text.contains("::終わり"), "{text}");
    assert_eq!(scratch.json("top p")["rows"][0]["name"], name);
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let scratch = Scratch::with(&[("p", STACKS)]);
    let on_terminal = |env| {
        scratch.shell(&format!("env -u CI -u NO_COLOR TERM=xterm {env} script -qec '$PROFCTL top p' /dev/null </dev/null"))
    };
    assert!(on_terminal("").contains('\x1b'));
    assert!(!on_terminal("NO_COLOR=1").contains('\x1b'));
    assert!(!scratch.text("top p").contains('\x1b'));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let scratch = Scratch::with(&[(
        "p",
        &(0..30_000).map(|at| format!("main;function{at} 1\n")).collect::<String>(),
    )]);
    for report in
        ["folded p", "top p --all", "top p --format csv", "top p --format json", "diff p p --all"]
    {
        scratch.shell(&format!("($PROFCTL {report} 2>errors; echo $? >status) | head -c 1"));
        assert_eq!(scratch.shell("cat errors status"), "0\n", "{report}");
    }
}

#[test]
fn a_long_table_says_what_it_left_out() {
    let scratch =
        Scratch::with(&[("p", &(1..=100).map(|at| format!("f{at} 1\n")).collect::<String>())]);
    assert!(
        scratch
            .text("top p")
            .contains("Left out: 75 more functions, with 75.0% of the self cost (--all).")
    );
    assert_eq!(rows(&scratch.json("top p")).len(), 100);
    assert_eq!(rows(&scratch.json("top p -n 3")).len(), 3);
}

#[test]
fn names_become_neither_formulas_nor_markdown_nor_escape_codes() {
    let scratch = Scratch::with(&[(
        "p",
        "=cmd|'calc'!A0 5\n[x](http://e) `a` | <b> 4\nbell\x1b[31m\u{9b} 3",
    )]);
    let csv = scratch.text("top p --format csv");
    assert_eq!(csv.lines().nth(1), Some("'=cmd|'calc'!A0,5,5"));
    let markdown = scratch.text("top p --format markdown");
    assert!(markdown.contains("| `` [x](http://e) `a` \\| <b> `` |"), "{markdown}");
    assert!(
        scratch
            .text("callers p <b> --format markdown")
            .starts_with("**\\[x\\](http:\u{200b}//e) \\`a\\` \\| \\<b\\>")
    );
    for text in [
        csv,
        markdown,
        scratch.text("top p"),
        scratch.text("folded p"),
        scratch.text("top p --format json"),
    ] {
        assert!(!text.contains(['\x1b', '\u{9b}']));
    }
}

#[test]
fn a_flag_may_stand_between_the_source_and_the_function() {
    let scratch = Scratch::with(&[("p", STACKS)]);
    assert_eq!(scratch.json("callers p --no-inline fib")["total"], 50);
    scratch.refuses("annotate p --no-inline fib", "as folded stacks do");
    scratch.refuses("callers", "name a function");
}

#[test]
fn functions_whose_short_names_are_the_same_are_numbered() {
    let stacks = |count| {
        let call = |kind| format!("main;query::execution::try_execute::<query::caches::{kind}>");
        format!("{} {count}\n{} 1000", call("First<u8>"), call("Second<u8>"))
    };
    let scratch = Scratch::with(&[("p", &stacks(2000)), ("q", &stacks(4000))]);
    for line in ["top p", "callers p main", "diff p q --all"] {
        let text = scratch.text(line);
        assert!(text.contains("try_execute #1") && text.contains("try_execute #2"), "{text}");
        assert!(!scratch.text(&format!("{line} --verbatim")).contains('#'));
    }
}
