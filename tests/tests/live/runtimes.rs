//! Debian's Python, Java and Node, by their own function names and with no flag.

use profiler_tests::runtimes::{Language, Runtime, functions};
use profiler_tests::{Folded, Lab};

fn python() -> Runtime {
    Runtime::new(Language::Python, "/usr/bin/python3")
}

fn java() -> Runtime {
    Runtime::new(Language::Java, "/usr/lib/jvm/default-java/bin/java")
}

fn node() -> Runtime {
    Runtime::new(Language::JavaScript, "/usr/bin/node")
}

#[test]
fn python_has_true_stacks() {
    python().check_everything();
}

#[test]
fn java_has_true_stacks() {
    java().check_everything();
}

#[test]
fn node_has_true_stacks() {
    node().check_everything();
}

#[test]
fn java_and_node_need_no_bpf_and_python_says_that_it_does() {
    for runtime in [java(), node()] {
        runtime.record("--sampler perf", &runtime.command("split", "2000"));
        runtime.check_split();
    }
    let python = python();
    let said = python.lab.record_with("--sampler perf", &python.command("split", "500")).stderr;
    assert!(said.contains("most in [python]: only the BPF sampler"), "{said}");
}

#[test]
fn processes_that_live_200_ms_in_a_container_are_named_at_the_usual_rate() {
    for runtime in [python(), java(), node()] {
        let rounds =
            format!("for round in $(seq 15); do {}; done", runtime.command("split", "150"));
        let line = format!("profilerd -o out.pb.gz -- unshare -pf --mount-proc sh -c '{rounds}'");
        runtime.lab.run(&line);
        let in_language = runtime.stacks().only(|stack| !stack.frames.is_empty());
        in_language.assert_at_least(90.0, |stack| !stack.mentions("]_[j]"));
        assert!(in_language.only(|stack| functions(stack).contains(&"spin")).total() >= 30);
    }
}

#[test]
fn python_is_found_under_any_name_and_stripped() {
    let lab = Lab::default();
    let library = "/usr/lib/python3.11/config-3.11-x86_64-linux-gnu/libpython3.11.a";
    lab.run(&format!(
        "gcc -I/usr/include/python3.11 -s -o shared $W/embed.c -lpython3.11
        gcc -I/usr/include/python3.11 -s -o static $W/embed.c -no-pie -rdynamic {library} -lm -lz -lexpat"
    ));
    for program in ["shared", "static"] {
        let runtime = Runtime::new(Language::Python, lab.path(program));
        runtime.record("", &format!("env PYTHONHOME=/usr {}", runtime.command("split", "2000")));
        runtime.check_split();
    }
}

#[test]
fn runtimes_on_a_fuse_mount_are_read() {
    for (language, folder, program) in [
        (Language::Python, "/usr", "bin/python3.11"),
        (Language::Java, "/usr/lib/jvm/default-java/", "bin/java"),
    ] {
        let local = Runtime::new(language, format!("{folder}/{program}"));
        let split = local.command("split", "2000").replacen(folder, "mount", 1);
        // The namespaces take the mount and its server along when they end.
        local.lab.run(&format!(
            "mkdir mount; unshare -mpf --mount-proc sh -ec 'bindfs -r --resolve-symlinks {folder} mount; profilerd -F 4999 -o out.pb.gz -- {split}'"
        ));
        local.check_split();
    }
}

#[test]
fn python_threads_without_the_gil_forked_workers_and_waits_have_their_lines() {
    let python = python();
    let stacks = python.record("--off-cpu", &python.command("threads", "1200"));
    for (function, root) in [("hashing", "_bootstrap"), ("counting", "<module>")] {
        stacks
            .only(|stack| functions(stack).contains(&function))
            .assert_at_least(99.0, |stack| functions(stack)[0] == root);
    }
    let line = python.lab.run("grep -n '# blocks' $W/threads.py | cut -d: -f1");
    let waits =
        python.lab.json("top out.pb.gz --kind off-cpu --by line --sort total --focus ^sleeping");
    let rows = waits["rows"].as_array().unwrap();
    let blocked =
        rows.iter().find(|row| row["name"].as_str().unwrap().starts_with("sleeping (")).unwrap();
    assert!(blocked["name"].as_str().unwrap().ends_with(&format!(":{}", line.trim())), "{blocked}");
    assert!(blocked["total"].as_f64().unwrap() > 50.0 * 0.5e9, "{blocked}");
}

#[test]
fn a_python_stack_of_10000_frames_is_cut_and_keeps_its_native_frames() {
    let lab = Lab::default();
    lab.write(
        "deep.py",
        "import sys, time\nsys.setrecursionlimit(20000)\ndef bottom(end):\n    while time.time() < end: pass\ndef down(n): return down(n - 1) if n else bottom(time.time() + 0.5)\ndown(10000)",
    );
    let recorded = lab.record("/usr/bin/python3 deep.py");
    recorded
        .stacks
        .only(|stack| stack.mentions("bottom ("))
        .assert_at_least(100.0, |stack| stack.is_cut() && stack.has("Py_BytesMain"));
    assert!(recorded.stderr.contains("Stacks are cut: they are deeper"), "{}", recorded.stderr);
}

#[test]
fn an_unknown_python_keeps_its_native_stack_and_is_counted() {
    let lab = Lab::default();
    // A copy that says it is 3.99. It is not position-independent, and starts at that address.
    lab.run(
        "cp /usr/bin/python3 future
        at=$((0x$(nm -D future | awk '$3 == \"Py_Version\" { print $1 }') - 0x400000 + 2))
        printf c | dd of=future bs=1 seek=$at conv=notrunc status=none",
    );
    let recorded = lab.record("env PYTHONHOME=/usr ./future $W/split.py 500");
    recorded
        .stacks
        .only(|stack| stack.has("_PyEval_EvalFrameDefault"))
        .assert_at_least(99.0, |stack| stack.has("Py_BytesMain") && stack.has("[python]_[j]"));
    assert!(recorded.stderr.contains("version of the runtime is not known"), "{}", recorded.stderr);
}

#[test]
fn reports_fold_the_plumbing_and_answer_in_the_language() {
    let python = python();
    let lab = &python.lab;
    python.record("-o out.folded", &python.command("split", "700"));
    let first = |report: &str| lab.json(report)["rows"][0]["name"].as_str().unwrap().to_owned();
    assert_eq!(first("top out.pb.gz"), "spin (split.py)");
    assert_eq!(first("top out.folded"), "spin (split.py)");
    assert_eq!(first("top out.pb.gz --by language"), "python");
    assert!(lab.run("profctl top out.pb.gz --verbatim --all").contains("_PyEval_EvalFrameDefault"));
    let callers = lab.json("callers out.pb.gz half");
    assert_eq!(callers["callers"][0]["name"], "serve (split.py)");
    assert!(lab.run("profctl annotate out.pb.gz spin").contains("# hot"));
    assert!(lab.run("profctl flamegraph out.pb.gz -o out.svg; cat out.svg").contains(">Python<"));
    let exported = lab.run("go tool pprof -symbolize=none -top -lines out.pb.gz");
    assert!(
        exported.contains("Cart.half (split.py)") && exported.contains("split.py:16"),
        "{exported}"
    );
    // A stack without a frame of the language has nothing to charge its plumbing to.
    let all = Folded::parse(&lab.run("profctl folded out.pb.gz"));
    let shown = lab.json("top out.pb.gz --sort total");
    let is_starting = |row: &serde_json::Value| row["name"] == "Py_BytesMain";
    assert!(all.percent(|stack| stack.has("Py_BytesMain")) > 90.0);
    assert!(shown["rows"].as_array().unwrap().iter().any(is_starting));
}
