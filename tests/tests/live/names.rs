//! Frames have the names that their authors gave them, wherever the binary lies.

use profiler_tests::{FRAME_POINTERS, Lab, Stack, wait_until};

pub(crate) fn is_in_work(stack: &Stack) -> bool {
    stack.calls().contains("main;work")
}

fn line_of(source: &str, text: &str) -> usize {
    source.lines().position(|line| line.contains(text)).unwrap() + 1
}

#[test]
fn every_layout_is_named() {
    let lab = Lab::default();
    for flags in [
        "-pie",
        "-no-pie",
        "-static",
        "-static-pie",
        "-fuse-ld=lld",
        "-fuse-ld=mold",
        "-fuse-ld=lld -no-pie",
        "-g -gz",
        "-Wl,--build-id=none",
    ] {
        lab.build("brief.c", flags);
        lab.record("./brief 100")
            .stacks
            .assert_at_least(90.0, |stack| is_in_work(stack) && !stack.is_cut());
    }
}

#[test]
fn a_program_that_is_run_through_the_dynamic_linker_is_named() {
    let lab = Lab::default();
    lab.build("brief.c", "");
    let stacks = lab.record("/lib64/ld-linux-x86-64.so.2 ./brief 100").stacks;
    stacks.assert_at_least(90.0, |stack| is_in_work(stack) && !stack.is_cut());
}

#[test]
fn rust_closures_are_told_apart_by_where_they_are_declared() {
    let source = include_str!("../../workloads/closures.rs");
    let [heavy, light, block] =
        ["let heavy", "let light", "async {"].map(|text| line_of(source, text));
    let lab = Lab::default();
    for flags in ["-g", "-g -Csymbol-mangling-version=v0", "-g -Clto=thin -Ccodegen-units=4"] {
        lab.build("closures.rs", flags);
        let stacks = lab.record("./closures 400").stacks;
        let share = |kind, line| {
            stacks.percent(|stack| {
                stack.has(&format!("closures::main::{{{kind}@closures.rs:{line}}}"))
                    && stack.mentions("spin")
            })
        };
        let shares =
            [share("closure", heavy), share("closure", light), share("async_block", block)];
        assert!(
            shares[0] > 1.5 * shares[1]
                && shares[1] > 5.0
                && shares[2] > 5.0
                && shares.iter().sum::<f64>() > 97.0,
            "{flags}: {shares:?}\n{stacks:?}"
        );
        stacks.assert_at_least(100.0, |stack| {
            !stack.mentions(".llvm.") && !stack.mentions("_ZN") && !stack.mentions("::h0")
        });
    }
}

#[test]
fn without_debug_information_rust_closures_are_numbered() {
    let lab = Lab::default();
    for flags in ["", "-Csymbol-mangling-version=v0", "-Cdebuginfo=line-tables-only"] {
        lab.build("closures.rs", flags);
        let stacks = lab.record("./closures 300").stacks;
        for number in 0..3 {
            stacks.assert_at_least(5.0, |stack| {
                stack.ends_with(&format!("closures::main::{{closure#{number}}}"))
            });
        }
    }
}

#[test]
fn cpp_is_demangled_and_its_lambdas_are_told_apart() {
    let source = include_str!("../../workloads/lambdas.cc");
    let lab = Lab::default();
    lab.build("lambdas.cc", FRAME_POINTERS);
    let stacks = lab.record("./lambdas 300").stacks;
    let [kept_apart, inlined] = ["auto kept_apart", "auto inlined"]
        .map(|text| format!("main::{{lambda@lambdas.cc:{}}}", line_of(source, text)));
    for frame in [kept_apart, format!("{inlined}_[i]"), "shapes::Grid<long>::fill".to_owned()] {
        stacks.assert_at_least(15.0, |stack| stack.frames.contains(&frame));
    }
}

#[test]
fn frames_carry_their_file_and_line() {
    let lab = Lab::default();
    lab.build("split.c", FRAME_POINTERS);
    lab.record_with("-o out.pb.gz", "./split 200");
    let line = line_of(include_str!("../../workloads/split.c"), "void burn");
    let top = lab.run("go tool pprof -symbolize=none -lines -top -nodecount=1 out.pb.gz");
    assert!(top.contains("burn") && top.contains(&format!("split.c:{line}")), "{top}");
}

#[test]
fn a_binary_that_was_deleted_or_replaced_keeps_its_names() {
    for change in ["rm brief", "mv other brief"] {
        let lab = Lab::default();
        lab.build("brief.c", FRAME_POINTERS);
        lab.build_as("other", "brief.c", "-DWORK=impostor");
        let mut target = lab.start("./brief 200 wait");
        target.wait_for("ready");
        lab.run(change);
        let daemon = lab.start_profilerd(&format!("--pid {} -F 999 -o out.folded", target.pid()));
        target.send_line();
        daemon.wait();
        lab.folded("out.folded").assert_at_least(98.0, is_in_work);
    }
}

#[test]
fn a_program_that_is_rebuilt_in_place_gets_its_new_names() {
    let lab = Lab::default();
    lab.build_as("old", "brief.c", "-g -DWORK=work_a");
    lab.build_as("new", "brief.c", "-g -DWORK=work_b");
    let stacks = lab
        .record_with(
            "--window 100ms",
            "sh -c 'cp old app; ./app 100; sleep 1; cat new > app; ./app 100'",
        )
        .stacks
        .of("app");
    stacks.assert_at_least(40.0, |stack| stack.has("work_a"));
    stacks.assert_at_least(40.0, |stack| stack.has("work_b"));
}

#[test]
fn short_processes_in_a_private_mount_namespace_or_a_chroot_are_named() {
    let lab = Lab::default();
    lab.build("brief.c", "-static");
    lab.run("mkdir private jail; cp brief jail/jailed");
    let script = "mount -t tmpfs none private; cp brief private/hidden; for round in $(seq 20); do private/hidden 20; chroot jail /jailed 20; done";
    let stacks = lab.record(&format!("unshare --mount sh -ec '{script}'")).stacks;
    for name in ["hidden", "jailed"] {
        stacks
            .of(name)
            .only(|stack| !stack.calls().is_empty())
            .assert_at_least(98.0, |stack| stack.has("_start") && !stack.is_cut());
        stacks.of(name).assert_at_least(80.0, is_in_work);
    }
}

#[test]
fn the_symbolizer_has_no_privileges_and_still_names_a_private_binary() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run("chmod 700 . brief");
    let target = lab.start("./brief 60000");
    let daemon = lab.start(&format!(
        "profilerd --pid {} -F 999 --window 200ms -o out.folded 9> inherited",
        target.pid()
    ));
    let status = || {
        daemon
            .children()
            .first()
            .and_then(|child| std::fs::read_to_string(format!("/proc/{child}/status")).ok())
            .unwrap_or_default()
    };
    wait_until(status, || status().contains("Seccomp:\t2"));
    let (status, none) = (status(), "0000000000000000");
    for (field, value) in [
        ("CapInh", none),
        ("CapPrm", none),
        ("CapEff", none),
        ("CapAmb", none),
        ("NoNewPrivs", "1"),
        ("Uid", "65534\t65534\t65534\t65534"),
    ] {
        assert!(status.contains(&format!("{field}:\t{value}\n")), "{field} in {status}");
    }
    let child = daemon.children()[0];
    // A descriptor may close while they are listed.
    let descriptors = lab.attempt(&format!("ls -l /proc/{child}/fd")).stdout;
    assert!(descriptors.contains("socket:") && !descriptors.contains("inherited"), "{descriptors}");
    assert!(lab.run(&format!("grep 'data size' /proc/{child}/limits")).contains("4294967296"));
    // As a file that shrinks under its mapping would.
    lab.run(&format!("kill -BUS {child}; sleep 0.1; kill -BUS {child} || true; sleep 0.5"));
    daemon.stop();
    lab.folded("out.folded").assert_at_least(98.0, is_in_work);
}

#[test]
fn a_program_that_is_overwritten_never_lends_its_names_to_the_old_one() {
    let lab = Lab::default();
    lab.build_as("old", "brief.c", "-g -DWORK=work_a");
    lab.build_as("new", "brief.c", "-g -DTIMED -DWORK=work_b");
    lab.run("touch --reference old new");
    let recorded =
        lab.record("sh -c 'cp -p old app; ./app 300; sleep 0.3; cp -p new app; ./app 100'");
    let named_as_new = recorded.stacks.only(|stack| stack.has("work_b"));
    // The old program's 900 samples would more than double the new one's.
    let own = lab.times()[0].held_milliseconds * 2.999;
    assert!((100.0..1.5 * own).contains(&(named_as_new.total() as f64)), "{named_as_new:?}");
    assert!(recorded.stderr.contains("changed while in use"), "{}", recorded.stderr);
}

#[test]
fn compressed_debug_information_is_unpacked_to_a_disk_and_not_kept_in_memory() {
    let lab = Lab::default();
    // 64 MB of names that nothing refers to.
    lab.build("brief.c", "-g");
    lab.run(
        "objcopy --dump-section .debug_str=names brief; truncate -s +64M names
        objcopy --update-section .debug_str=names brief; objcopy --compress-debug-sections brief",
    );
    let brief = lab.start("./brief 600000");
    let record = |folder: &str, name: &str| {
        let flags = format!("--pid {} --window 200ms --name {name}", brief.pid());
        let daemon = lab.start(&format!("env {folder} profilerd {flags}"));
        let lines = || lab.attempt(&format!("profctl folded {name} --lines")).stdout;
        wait_until(|| daemon.said(), || lines().contains("brief.c:"));
        let [child] = daemon.children()[..] else { panic!("{:?}", daemon.children()) };
        let status = std::fs::read_to_string(format!("/proc/{child}/status")).unwrap();
        daemon.stop();
        let resident = status.split_once("VmRSS:").unwrap().1.split_whitespace().next();
        resident.unwrap().parse::<u64>().unwrap() / 1000
    };
    let on_disk = record(&format!("CACHE_DIRECTORY={}", env!("CARGO_TARGET_TMPDIR")), "disk");
    let in_memory = record("CACHE_DIRECTORY=/nonexistent", "memory");
    assert!(on_disk + 50 < in_memory, "{on_disk} MB and {in_memory} MB");
}
