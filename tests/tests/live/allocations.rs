//! `--memory` where every call is seen, so that its figures must be exact; and what it must not do.

use profiler_tests::{Folded, Lab, leaks, wait_until};

/// What `allocators.cc` keeps in each of its 50 rounds.
const WAYS: [(&str, u64); 6] = [
    ("by_malloc", 1000),
    ("by_calloc", 2000),
    ("by_realloc", 3000),
    ("by_aligned_alloc", 4000),
    ("by_posix_memalign", 5000),
    ("by_new", 6000),
];

fn bytes(lab: &Lab, kind: &str) -> impl Fn(&str) -> u64 + use<> {
    let stacks = Folded::parse(&lab.run(&format!("profctl folded m --kind {kind}")));
    move |function| stacks.only(|stack| stack.mentions(function)).total()
}

fn check_ways(lab: &Lab, command: &str, ways: &[(&str, u64)]) {
    lab.run(&format!(
        "profilerd --memory --memory-budget 100% --window 300ms --name m -- {command}"
    ));
    let (allocated, retained) = (bytes(lab, "allocated"), bytes(lab, "retained"));
    for &(way, size) in ways {
        let moved = if way == "by_realloc" { 500 } else { 0 };
        assert_eq!(
            (allocated(way), retained(way)),
            (50 * (size + moved), 50 * size),
            "{command}: {way}"
        );
    }
    assert!(allocated("passing") >= 50 * 7000 && retained("passing") == 0, "{command}");
}

#[test]
fn each_way_to_allocate_counts_once_in_each_allocator_and_exceptions_get_through() {
    let lab = Lab::default();
    lab.build("allocators.cc", "-g -DTHROWS");
    for library in ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        check_ways(&lab, &format!("env LD_PRELOAD={library} ./allocators"), &WAYS);
    }
    // Debian's mimalloc has no exceptions.
    lab.build("allocators.cc", "-g");
    check_ways(&lab, "env LD_PRELOAD=libmimalloc.so.2 ./allocators", &WAYS);
}

#[test]
fn musl_is_probed_and_a_program_without_symbols_is_said_not_to_be() {
    let lab = Lab::default();
    for flags in ["", "-static"] {
        lab.run(&format!("musl-gcc -O2 -g {flags} -x c $W/allocators.cc -o allocators"));
        check_ways(&lab, "./allocators", &WAYS[..5]);
    }
    lab.run("strip allocators; profilerd --memory --name m -- ./allocators now");
    let report = lab.run("profctl top m --kind retained 2>&1");
    assert!(report.contains("no allocator with symbols"), "{report}");
}

#[test]
fn go_survives_and_its_own_heap_is_left_to_its_own_tool() {
    let lab = Lab::default();
    lab.build("cgo_leak.go", "-buildmode=pie");
    lab.run("profilerd --memory --memory-budget 100% --name m -- ./cgo_leak");
    assert_eq!(bytes(&lab, "retained")("keep_copy"), 100 * 3000);
    let report = lab.run("profctl top m --kind retained 2>&1");
    assert!(report.contains("cannot see") && report.contains("pprof"), "{report}");
}

/// A script that prints the first byte of a process's `malloc`.
fn first_byte(pid: u32) -> String {
    format!(
        "libc=$(awk '/libc.so/ {{ print $6; exit }}' /proc/{pid}/maps)
        base=$(awk -F- '/libc.so/ {{ print $1; exit }}' /proc/{pid}/maps)
        offset=$(nm -D $libc | awk '$3 ~ /^malloc@/ {{ print $1; exit }}')
        dd if=/proc/{pid}/mem bs=1 count=1 skip=$((0x$base + 0x$offset)) status=none | od -An -tx1"
    )
}

#[test]
fn probes_are_off_while_the_daemon_is_suspended() {
    let lab = Lab::default();
    lab.build("leak.c", "");
    let server = leaks::start(&lab, "nice ./leak", (64, 0), 1);
    let first_byte = first_byte(server.pid());
    let untouched = lab.run(&first_byte);
    for (command, status) in [("", 0), ("-- sleep 100", 128 + libc::SIGTERM)] {
        // As a shell's job. The kernel drops these signals in an orphaned process group, as CI may have.
        let job = r#"perl -e 'setpgrp; $SIG{TSTP} = $SIG{TTIN} = "DEFAULT"; exec @ARGV'"#;
        let flags = format!("--memory --memory-budget 100% --pid {}", server.pid());
        let daemon = lab.start(&format!("{job} profilerd {flags} {command}"));
        daemon.wait_for("Recording ");
        let state = || lab.run(&format!("ps -o state= {}", daemon.pid()));
        for stop in [libc::SIGTSTP, libc::SIGTTIN] {
            wait_until(|| "a breakpoint".to_owned(), || lab.run(&first_byte) != untouched);
            daemon.signal(stop);
            wait_until(state, || state().starts_with('T'));
            assert_eq!(lab.run(&first_byte), untouched, "{command}");
            daemon.signal(libc::SIGCONT);
        }
        daemon.signal(libc::SIGTERM);
        assert_eq!(daemon.wait().status, status);
    }
}

#[test]
fn probes_go_with_a_daemon_that_is_killed() {
    let lab = Lab::default();
    lab.build("leak.c", "");
    let mut server = leaks::start(&lab, "nice ./leak", (64, 0), 1);
    let first_byte = first_byte(server.pid());
    let untouched = lab.run(&first_byte);
    let daemon =
        lab.start_profilerd(&format!("--memory --memory-budget 100% --pid {}", server.pid()));
    wait_until(|| "a breakpoint".to_owned(), || lab.run(&first_byte) != untouched);
    daemon.signal(libc::SIGKILL);
    wait_until(|| "the code as it was".to_owned(), || lab.run(&first_byte) == untouched);
    let served = leaks::counts(&mut server).served;
    wait_until(|| "more requests".to_owned(), || leaks::counts(&mut server).served > served);
}

#[test]
fn files_show_what_was_retained_unless_another_kind_is_asked_for() {
    let lab = Lab::default();
    lab.build("allocators.cc", "-g");
    let record = "profilerd --memory --memory-budget 100%";
    lab.run(&format!("{record} -o kept.folded -o all.pb.gz -- ./allocators"));
    lab.run(&format!("{record} --kind allocated -o asked.folded -- ./allocators"));
    let passing = |stacks: Folded| stacks.only(|stack| stack.has("passing")).total();
    assert_eq!(
        [passing(lab.folded("kept.folded")), passing(lab.folded("asked.folded"))],
        [0, 700_000]
    );
    let top = lab
        .run("go tool pprof -symbolize=none -top -cum -unit=B -sample_index=inuse_space all.pb.gz");
    assert!(
        top.lines().any(|line| line.contains(" 300000B ") && line.ends_with("by_new")),
        "{top}"
    );
}
