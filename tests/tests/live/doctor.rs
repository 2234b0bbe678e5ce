//! `profctl doctor` tells what will profile badly, and the fix.

use profiler_tests::Lab;

#[track_caller]
fn assert_verdict(lab: &Lab, subject: &str, status: i32, words: &[&str]) {
    let outcome = lab.attempt(&format!("profctl doctor {subject}"));
    let said = outcome.stdout.clone() + &outcome.stderr;
    assert!(
        outcome.status == status && words.iter().all(|word| said.contains(word)),
        "{subject}: {}\n{said}",
        outcome.status
    );
}

#[test]
fn a_binary_that_omits_frame_pointers_fails_with_the_flag_of_its_toolchain() {
    let lab = Lab::default();
    for (source, flags, status, words) in [
        ("calls.c", "-g -fno-omit-frame-pointer", 0, &["100% of"][..]),
        ("calls.c", "-fno-omit-frame-pointer -s", 0, &["stripped"]),
        (
            "calls.c",
            "-fno-omit-frame-pointer -fno-asynchronous-unwind-tables",
            0,
            &["-fasynchronous-unwind-tables"],
        ),
        ("calls.c", "", 1, &["-fno-omit-frame-pointer"]),
        ("calls.c", "-fno-asynchronous-unwind-tables", 1, &["worked out from its instructions"]),
        ("calls.c", "-s", 1, &["-fno-omit-frame-pointer"]),
        ("closures.rs", "", 1, &["force-frame-pointers=yes", ".cargo/config.toml"]),
        ("closures.rs", "-Cstrip=symbols", 1, &["force-frame-pointers=yes"]),
        ("closures.rs", "-Cforce-frame-pointers=yes", 0, &[]),
        ("leaves.go", "-ldflags='-s -w'", 0, &["Go"]),
    ] {
        lab.build_as("program", source, flags);
        assert_verdict(&lab, "program", status, words);
    }
}

#[test]
fn debug_information_that_names_nothing_is_not_taken_for_symbols() {
    let lab = Lab::default();
    lab.write("stray.c", "int stray(int n) { return n + 1; }");
    lab.run("gcc -O2 -g -c stray.c");
    lab.build("calls.c", "-fno-omit-frame-pointer stray.o");
    assert_verdict(&lab, "calls", 0, &["function names only"]);
    lab.run("strip --keep-section='.debug_*' calls");
    assert_verdict(&lab, "calls", 0, &["warn  symbols: stripped", "--symbols"]);
    assert!(!lab.run("profctl doctor calls").contains("dnf"));
}

#[test]
fn a_process_is_judged_by_each_binary_and_by_its_runtime() {
    let lab = Lab::default();
    let node = lab.start("node -e 'console.log(\"up\"); setTimeout(() => {}, 60000)'");
    node.wait_for("up");
    assert_verdict(&lab, &format!("--pid {}", node.pid()), 0, &["V8 1", "read from its memory"]);

    lab.write("Idle.java", "class Idle { public static void main(String[] a) throws Exception { System.out.println(\"up\"); System.in.read(); } }");
    let java = lab.start("java Idle.java");
    java.wait_for("up");
    assert_verdict(&lab, &format!("--pid {}", java.pid()), 0, &["HotSpot 17.", "inlined calls"]);

    let python = lab.start("/usr/bin/python3 $W/split.py 1 wait");
    python.wait_for("up");
    assert_verdict(&lab, &format!("--pid {}", python.pid()), 0, &["Python 3.11.", "with lines"]);
}

#[test]
fn a_stock_program_passes_and_its_libraries_share_their_lines() {
    let lab = Lab::default();
    assert_verdict(&lab, "/bin/sh", 0, &["No check failed"]);
    lab.write("no-elf", "text");
    lab.write(
        "idle.py",
        "import mmap, ssl, time\nfile = open('no-elf')\ncode = mmap.mmap(file.fileno(), 0, prot=5)\nprint('up', flush=True)\ntime.sleep(60)",
    );
    let server = lab.start("/usr/bin/python3 idle.py");
    server.wait_for("up");
    let [brief, each] = ["", "--all"].map(|flag| {
        let outcome = lab.attempt(&format!("profctl doctor --pid {} {flag}", server.pid()));
        assert_eq!(outcome.status, 0, "{outcome:?}");
        outcome.stdout
    });
    let lines = |text: &str| text.matches("unwind tables: present").count();
    assert!(lines(&brief) == 2 && lines(&each) > 4, "{brief}{each}");
    assert!(brief.matches("warn ").count() <= 7, "{brief}");
    assert!(brief.contains("In no-elf") && !brief.contains("sudo profctl"), "{brief}");
}

#[test]
fn the_machine_is_judged_by_its_kernel() {
    let lab = Lab::default();
    assert_verdict(&lab, "", 0, &["BTF", "root"]);
    let outcome =
        lab.attempt("unshare --mount sh -c 'mount -t tmpfs none /sys/kernel/btf; profctl doctor'");
    let says = |words| outcome.stdout.contains(words);
    assert!(
        outcome.status == 0 && says("CONFIG_DEBUG_INFO_BTF") && says("perf sampler"),
        "{outcome:?}"
    );
}

#[test]
fn aarch64_binaries_are_judged_too() {
    let lab = Lab::default();
    for (flags, status, words) in [
        ("-g", 0, "100% of"),
        ("-g -mbranch-protection=standard", 0, "100% of"),
        ("-fomit-frame-pointer", 1, "-fno-omit-frame-pointer"),
    ] {
        lab.run(&format!("aarch64-linux-gnu-gcc -O2 {flags} -o program $W/calls.c"));
        assert_verdict(&lab, "program", status, &[words]);
    }
}

#[test]
fn what_is_not_a_binary_is_a_bad_call() {
    let lab = Lab::default();
    lab.write("script", "#!/bin/sh\n");
    assert_verdict(&lab, "script", 2, &["not an ELF file"]);
    assert_verdict(&lab, "./missing", 2, &["missing"]);
    assert_verdict(&lab, "--pid 4194300", 2, &["no process"]);
}
