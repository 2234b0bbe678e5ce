//! Stacks are true through assembly, code without tables, and stacks other than the thread's own.

use std::collections::{HashMap, HashSet};

use profiler_tests::{FRAME_POINTERS, Lab};

#[test]
fn each_kind_of_routine_in_assembly_has_its_name_and_its_caller() {
    let lab = Lab::default();
    lab.build("routines.c", "-g");
    let recorded = lab.record("./routines 1000");
    let routines = [
        "in_rax;helper",
        "by_expression",
        "in_red_zone",
        "empty_table",
        "realigned",
        "no_size",
        "no_type",
        "with_label",
    ];
    let is_in = |stack: &profiler_tests::Stack, routine| {
        !stack.is_cut() && stack.ends_with(&format!("main;calls;{routine}"))
    };
    for routine in routines {
        recorded.stacks.assert_at_least(4.0, |stack| is_in(stack, routine));
    }
    recorded.stacks.assert_at_least(97.0, |stack| routines.iter().any(|it| is_in(stack, it)));
    assert!(!recorded.stderr.contains("guessed"), "{}", recorded.stderr);
}

#[test]
fn calls_without_a_frame_and_functions_that_never_return_need_no_tables() {
    let lab = Lab::default();
    for flags in ["-O1", "-O2", "-Os", "-O1 -fno-omit-frame-pointer"] {
        lab.build(
            "frameless.c",
            &format!("{flags} -fno-asynchronous-unwind-tables -fno-toplevel-reorder"),
        );
        let hashing = lab.record("./frameless 100").stacks.only(|stack| stack.has("hash"));
        hashing.assert_at_least(100.0, |stack| {
            ["main;handle;look_up;hash", "main;finish;hash"].iter().any(|it| stack.ends_with(it))
        });
        hashing.assert_at_least(5.0, |stack| stack.has("finish"));
    }
}

#[test]
fn openssl_is_whole_in_its_ciphers_hashes_and_signatures() {
    let lab = Lab::default();
    for work in ["-bytes 16384 -evp aes-128-gcm", "-bytes 16384 sha512", "rsa2048"] {
        let stacks = lab.record(&format!("openssl speed -seconds 1 {work}")).stacks;
        // It runs by the clock, so on a shared CPU the dynamic linker has more of the samples.
        let loaded = stacks.only(|stack| !stack.has("_dl_start"));
        loaded.assert_at_least(98.0, |stack| stack.has("__libc_start_main") && !stack.is_cut());
    }
}

/// By function, the targets of its calls and of its jumps; `*` stands for a pointer.
fn call_graph(disassembly: &str) -> HashMap<&str, [HashSet<&str>; 2]> {
    let (mut graph, mut function) = (HashMap::<_, [HashSet<_>; 2]>::new(), "");
    for line in disassembly.lines() {
        let named = line.rsplit_once('<').and_then(|(_, name)| name.split(['+', '>']).next());
        let instruction = line.split('\t').nth(1).unwrap_or_default();
        if line.ends_with(">:") {
            function = named.unwrap();
        } else if instruction.starts_with("call") || instruction.starts_with('j') {
            let target = if instruction.contains('*') { "*" } else { named.unwrap() };
            graph.entry(function).or_default()[usize::from(instruction.starts_with('j'))]
                .insert(target);
        }
    }
    graph
}

#[test]
fn musl_is_whole_and_each_of_its_calls_is_one_that_the_disassembly_has() {
    let lab = Lab::default();
    let build = "musl-gcc -O2 -fno-asynchronous-unwind-tables -o musl $W/musl.c";
    let is_whole = |stack: &profiler_tests::Stack| !stack.is_cut() && stack.has("serve");
    lab.run(build);
    lab.record("./musl 700").stacks.assert_at_least(98.0, is_whole);

    lab.run(&format!("{build} -static"));
    let stacks = lab.record("./musl 1500").stacks;
    stacks.assert_at_least(98.0, is_whole);
    let (disassembly, symbols) =
        (lab.run("objdump -d --no-show-raw-insn musl"), lab.run("nm musl"));
    let graph = call_graph(&disassembly);
    // A function may have several names, and several static ones the same.
    let places = |name: &str| -> HashSet<&str> {
        let own = symbols.lines().filter(|line| line.rsplit(' ').next() == Some(name));
        own.map(|line| &line[..16]).collect()
    };
    let targets = |function: &str, kind: usize| -> Vec<&str> {
        let own = graph.iter().filter(|(name, _)| !places(name).is_disjoint(&places(function)));
        own.flat_map(|(_, targets)| targets[kind].iter().copied()).collect()
    };
    let can_call = |caller: &str, callee: &str| {
        let (mut reached, mut left) = (HashSet::new(), targets(caller, 0));
        while let Some(next) = left.pop() {
            if reached.insert(next) {
                left.extend(targets(next, 1));
            }
        }
        reached.iter().any(|it| *it == "*" || !places(it).is_disjoint(&places(callee)))
    };
    let all: HashSet<String> = stacks.0.iter().map(|stack| stack.calls()).collect();
    let calls: HashSet<_> =
        all.iter().flat_map(|it| it.split(';').zip(it.split(';').skip(1))).collect();
    let own = calls.iter().filter(|(a, b)| !places(a).is_empty() && !places(b).is_empty());
    let (real, invented): (Vec<&(&str, &str)>, Vec<_>) =
        own.partition(|(caller, callee)| can_call(caller, callee));
    assert!(real.len() > 30 && invented.is_empty(), "{invented:?} beside {}", real.len());
}

#[test]
fn the_entry_of_a_fiber_is_a_root() {
    let lab = Lab::default();
    lab.build("fibers.cc", "");
    lab.run("g++ -O2 -DBOOST -o boost $W/fibers.cc -lboost_context");
    for (program, root) in [("./fibers 200", "__start_context"), ("./boost 200", "make_fcontext")] {
        let in_fiber = lab.record(program).stacks.only(|stack| stack.has("in_fiber"));
        in_fiber.assert_at_least(99.0, |stack| stack.frames[0] == root && stack.has("fiber_entry"));
    }
    // Without the C library's debug file, nothing has the root's name.
    lab.build("fibers.cc", "-static -s");
    lab.record("./fibers 200").stacks.assert_at_least(97.0, |stack| !stack.is_cut());
}

#[test]
fn a_deep_burst_is_whole_after_the_copy_has_shrunk() {
    let lab = Lab::default();
    lab.build("burst.c", FRAME_POINTERS);
    let recorded = lab.record_with("--verbose", "./burst 1200");
    let budgets =
        recorded.stderr.split("up to ").filter_map(|it| it.split_once(" bytes")?.0.parse().ok());
    assert!(
        budgets.into_iter().any(|bytes: u32| (1..60_000).contains(&bytes)),
        "{}",
        recorded.stderr
    );
    recorded
        .stacks
        .only(|stack| stack.has("burst"))
        .assert_at_least(100.0, |stack| stack.has("main"));
}

#[test]
fn debians_go_is_followed_from_one_stack_to_another() {
    profiler_tests::go::check_stack_switches("/usr/bin/go", false);
}

#[test]
fn code_that_was_moved_onto_anonymous_memory_keeps_its_binary() {
    let lab = Lab::default();
    lab.build("moved.c", "-g");
    lab.record("./moved 200").stacks.assert_at_least(90.0, crate::names::is_in_work);

    let mut target = lab.start("./moved 200 wait");
    target.wait_for("ready");
    let daemon = lab.start_profilerd(&format!("--pid {} -F 999 -o out.folded", target.pid()));
    target.send_line();
    daemon.wait();
    lab.folded("out.folded").assert_at_least(90.0, crate::names::is_in_work);
}
