//! Stacks are true, or say that they are not.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, Stack, TIMED, assert_near};

fn reaches_main(stack: &Stack) -> bool {
    stack.has("main") && !stack.is_cut()
}

#[test]
fn a_known_split_is_measured_and_the_samples_match_the_cpu_time() {
    let lab = Lab::default();
    lab.build("split.c", TIMED);
    let stacks = lab.record("./split 1500").stacks;
    lab.times()[0].assert_sampled(stacks.total(), 2999);
    stacks.assert_at_least(95.0, |stack| stack.has("burn"));
    let burning = stacks.only(|stack| stack.has("burn"));
    for (function, share) in [("half", 50.0), ("three_tenths", 30.0), ("fifth", 20.0)] {
        let found = burning.percent(|stack| stack.ends_with(&format!("main;{function};burn")));
        // Four standard deviations of as many random samples.
        assert_near(function, &[found], share, 3.0);
    }
}

#[test]
fn prologues_epilogues_stubs_and_frameless_leaves_keep_their_callers() {
    for linker in ["bfd", "lld", "mold"] {
        let lab = Lab::default();
        lab.build("calls.c", &format!("{FRAME_POINTERS} -fuse-ld={linker}"));
        let is_in_leaf = |stack: &Stack| stack.has("leaf");
        // Some processors take only one interrupt in fifty there.
        let mut stacks = Folded::default();
        for _ in 0..8 {
            stacks.0.extend(lab.record("./calls 700").stacks.0);
            if stacks.only(is_in_leaf).total() >= 100 {
                break;
            }
        }
        let in_work = stacks.only(|stack| {
            ["outer", "middle", "inner", "leaf", "strlen"].iter().any(|it| stack.mentions(it))
        });
        in_work.assert_at_least(99.5, |stack| {
            let calls = stack.calls();
            let (_, below) = calls.split_once(";main;").unwrap_or_default();
            let (callers, leaf) = below.rsplit_once(';').unwrap_or_default();
            ["outer", "outer;middle", "outer;middle;inner"].contains(&below)
                || (callers == "outer;middle;inner"
                    && (leaf == "leaf" || leaf.contains("strlen") || leaf == "[libc.so.6]"))
        });
        stacks.only(is_in_leaf).assert_at_least(99.5, |stack| stack.ends_with("inner;leaf"));

        lab.build("stub.c", &format!("{FRAME_POINTERS} -fuse-ld={linker} -Wl,-z,norelro"));
        let stacks = lab.record("./stub 200").stacks;
        let is_in_stub = |stack: &Stack| stack.ends_with("getppid@plt");
        stacks.assert_at_least(80.0, is_in_stub);
        stacks
            .only(is_in_stub)
            .assert_at_least(100.0, |it| it.ends_with("main;caller;getppid@plt"));
    }
}

#[test]
fn seven_hundred_frames_are_whole_and_two_thousand_are_marked() {
    let lab = Lab::default();
    lab.build("deep.c", FRAME_POINTERS);
    let depth = |stack: &Stack| stack.frames.iter().filter(|&frame| frame == "descend").count();
    let at_bottom = lab.record("./deep 500 700").stacks.only(|stack| stack.has("bottom"));
    at_bottom.assert_at_least(99.0, |stack| reaches_main(stack) && depth(stack) == 700);

    let recorded = lab.record("./deep 200 2000");
    let at_bottom = recorded.stacks.only(|stack| stack.has("bottom"));
    at_bottom.assert_at_least(100.0, Stack::is_cut);
    // A walk ends early at a page that the kernel is moving.
    at_bottom.assert_at_least(97.0, |stack| depth(stack) > 1000);
    assert!(
        recorded.stderr.contains("too-deep") && recorded.stderr.contains("deeper than 1,024"),
        "{}",
        recorded.stderr
    );
}

#[test]
fn the_c_library_and_programs_without_frame_pointers_are_bridged() {
    for flags in [
        FRAME_POINTERS,
        "-fomit-frame-pointer",
        "-static",
        "-g -gz -fno-asynchronous-unwind-tables",
    ] {
        let lab = Lab::default();
        lab.build("libc.c", flags);
        let stacks = lab.record("./libc 800").stacks;
        stacks
            .only(|stack| !stack.calls().is_empty())
            .assert_at_least(99.0, |stack| !stack.is_cut());
        stacks.only(|stack| stack.has("compare")).assert_at_least(99.0, |stack| {
            stack.calls().contains("main;sort;") && stack.mentions("qsort")
        });
        stacks.assert_at_least(5.0, |stack| stack.calls().contains("main;copy;"));
        stacks.assert_at_least(1.0, |stack| {
            stack.calls().contains("main;ask_time;") && stack.has("__vdso_clock_gettime")
        });
    }
}

#[test]
fn a_walk_crosses_a_signal_handler() {
    let lab = Lab::default();
    for flags in [FRAME_POINTERS, "-fomit-frame-pointer"] {
        lab.build("signals.c", flags);
        for stack in ["", "own-stack"] {
            let stacks = lab.record(&format!("./signals 600 {stack}")).stacks;
            stacks.only(|stack| stack.has("in_handler")).assert_at_least(97.0, |stack| {
                stack.calls().contains("main;run;") && stack.ends_with("handler;in_handler")
            });
        }
    }
}

#[test]
fn code_without_tables_or_frame_pointers_is_whole() {
    let lab = Lab::default();
    lab.build("split.c", "-fomit-frame-pointer -fno-asynchronous-unwind-tables");
    lab.record("./split 200").stacks.only(|stack| stack.has("burn")).assert_at_least(
        100.0,
        |stack| {
            ["half", "three_tenths", "fifth"]
                .iter()
                .any(|it| stack.ends_with(&format!("main;{it};burn")))
        },
    );
}

#[test]
fn looping_and_garbage_chains_are_cut_and_counted() {
    let lab = Lab::default();
    lab.build("garbage.c", FRAME_POINTERS);
    let recorded = lab.record("./garbage 400");
    let in_garbage = recorded.stacks.only(|stack| stack.has("spin_with_frame_pointer"));
    in_garbage
        .assert_at_least(99.5, |stack| stack.is_cut() && stack.calls().split(';').count() <= 3);
    assert!(recorded.stderr.contains("broken-chain"), "{}", recorded.stderr);
    recorded.stacks.assert_at_least(15.0, |stack| stack.ends_with("[garbage]"));
    assert_eq!(recorded.stacks.percent(|stack| stack.has("neighbour")), 0.0);
}

#[test]
fn stripped_go_is_named_and_its_frameless_leaves_keep_their_callers() {
    let lab = Lab::default();
    for flags in ["", "-ldflags='-s -w'", "-buildmode=pie -ldflags='-s -w'"] {
        lab.build("leaves.go", flags);
        let stacks = lab.record("./leaves 500").stacks;
        let in_leaf = stacks.only(|stack| stack.ends_with("main.leaf"));
        in_leaf.assert_at_least(99.5, |stack| {
            stack.calls() == "runtime.goexit;runtime.main;main.main;main.caller;main.leaf"
        });
        stacks.assert_at_least(98.0, |stack| !stack.has("[leaves]") && !stack.is_cut());
    }
}

#[test]
fn unwind_fp_is_the_kernels_chain_alone() {
    let lab = Lab::default();
    lab.build("split.c", FRAME_POINTERS);
    let in_leaf =
        lab.record_with("--unwind fp", "./split 200").stacks.only(|stack| stack.has("burn"));
    in_leaf.assert_at_least(99.0, |stack| reaches_main(stack) && stack.ends_with("main;burn"));
}

#[test]
fn a_sample_in_the_kernel_has_both_stacks() {
    let lab = Lab::default();
    lab.build("syscalls.c", FRAME_POINTERS);
    let stacks = lab.record("./syscalls 300").stacks;
    stacks.assert_at_least(80.0, |stack| {
        stack.calls().contains("main;read_zeroes;") && stack.has("vfs_read_[k]")
    });
}

#[test]
fn debians_python_and_redis_are_whole() {
    let lab = Lab::default();
    lab.record("/usr/bin/python3 $W/hot.py 1000")
        .stacks
        .assert_at_least(97.0, |stack| stack.has("Py_BytesMain") && !stack.is_cut());

    let redis = lab.start("redis-server --port 0 --unixsocket redis.sock --save ''");
    redis.wait_for("eady to accept");
    let daemon = lab.start_profilerd(&format!("--pid {} -F 2999 -o redis.folded", redis.pid()));
    lab.run("redis-benchmark -s redis.sock -q -n 100000 -P 8 -t set,get,lpush,hset");
    daemon.stop();
    lab.folded("redis.folded")
        .assert_at_least(97.0, |stack| reaches_main(stack) && stack.has("aeMain"));
}

#[test]
fn a_32_bit_process_is_marked() {
    let lab = Lab::default();
    lab.run("gcc -m32 -nostdlib -static -o spin32 $W/spin32.S");
    let recorded = lab.record("./spin32");
    recorded.stacks.assert_at_least(95.0, |stack| stack.calls() == "[truncated];spin");
    assert!(recorded.stderr.contains("32-bit"), "{}", recorded.stderr);
}

#[test]
fn a_shell_is_whole_inside_vfork() {
    let stacks =
        Lab::default().record("dash -c 'for round in $(seq 1500); do /bin/true; done'").stacks;
    stacks.only(|stack| stack.mentions("vfork")).assert_at_least(97.0, |stack| !stack.is_cut());
}

#[test]
fn rustc_is_whole_in_spite_of_its_huge_frames() {
    let lab = Lab::default();
    lab.run("profilerd -F 199 -o out.folded -- rustc -O --edition 2024 $W/app.rs");
    lab.folded("out.folded").of("rustc").assert_at_least(90.0, |stack| !stack.is_cut());
}
