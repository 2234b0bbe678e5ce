//! What must hold for every version of Go.

use crate::{Folded, Lab, Stack};

/// Before Go 1.21, the functions that switch stacks have no frame, and so lose their caller.
pub fn check_stack_switches(go: &str, has_frames: bool) {
    let lab = Lab::default();
    lab.write(
        "back.c",
        "void inGo(void);\nvoid call_back(void) { inGo(); __asm__ volatile(\"\"); }",
    );
    lab.write("go.mod", "module switches\ngo 1.19");
    lab.run(&format!("cp $W/switches.go .; CC=gcc CGO_ENABLED=1 {go} build -buildvcs=false"));
    let stacks = lab.record_with("-o out.pb.gz", "./switches").stacks;
    let with = |frame: &str| stacks.only(|stack| stack.has(frame));

    with("main.inGo").assert_at_least(97.0, |stack| {
        let calls = stack.calls();
        let after_main = calls.split_once("main.main;main.throughC;").map(|(_, rest)| rest);
        !stack.is_cut() && after_main.is_some_and(|rest| rest.contains("call_back;inGo;crosscall2"))
    });
    with("runtime.morestack").assert_at_least(100.0, Stack::is_cut);
    with("runtime.mcall").assert_at_least(97.0, |stack| stack.frames[0] == "runtime.mcall");
    stacks.only(|stack| stack.mentions("runtime.callers.func1")).assert_at_least(97.0, |stack| {
        stack.calls().starts_with("runtime.goexit;runtime.main;main.main;main.traceBack;")
    });
    let report = lab.attempt("profctl top out.pb.gz --focus runtime.callers.func1");
    let said = report.stdout + &report.stderr;
    assert_eq!(said.contains("Callers may be missing"), !has_frames, "{said}");
}

/// Each sample has the route of its function, and the shares are those of Go's own profile.
pub fn check_routes(go: &str, flags: &str) {
    let lab = Lab::default();
    lab.run(&format!("CC=gcc {go} build {flags} $W/routes.go"));
    lab.record_between_lines("-F 999 --request-label route,trace_id --name r", "./routes 2");
    let folded = |source: &str| Folded::parse(&lab.run(&format!("profctl folded {source}")));
    let count = |stacks: &Folded, function| stacks.only(|stack| stack.has(function)).total();
    let (all, traced) = (folded("r"), folded(&format!("r@trace_id={}", "a0".repeat(16))));
    let (search, cart) = (folded("r@route=/search"), folded("r@route=/cart"));
    for (labelled, own, other) in [
        (&search, "main.search", "main.cart"),
        (&cart, "main.cart", "main.search"),
        (&traced, "main.cart", "main.search"),
    ] {
        assert!(count(&all, own) > 100);
        assert_eq!((count(labelled, own), count(labelled, other)), (count(&all, own), 0), "{own}");
    }
    // Go takes 100 samples a second, so chance alone is 3 points here.
    let share = |search: &Folded, cart: &Folded| {
        search.total() as f64 / (search.total() + cart.total()) as f64
    };
    let own = share(&folded("own.pb.gz@route=/search"), &folded("own.pb.gz@route=/cart"));
    assert!((share(&search, &cart) - own).abs() < 0.15, "{} and {own}", share(&search, &cart));
    assert!(!lab.run("profctl export r -o r.pb.gz; zcat r.pb.gz | strings").contains("secret"));
}
