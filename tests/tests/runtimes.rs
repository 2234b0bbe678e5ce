//! Every known version of each language runtime, from conda-forge, and real programs on them.
//! `cargo xtask test-runtimes` installs them and runs this.

#[path = "runtimes/pgo.rs"]
mod pgo;
#[path = "runtimes/scripts.rs"]
mod scripts;

use std::path::PathBuf;

use profiler_tests::runtimes::{Language, Runtime, functions};
use profiler_tests::{Folded, Lab, conda, wait_until};

fn runtime(environment: &str) -> Runtime {
    let (language, program) = match &environment[..4] {
        "pyth" => (Language::Python, "python"),
        "open" => (Language::Java, "java"),
        "ruby" => (Language::Ruby, "ruby"),
        "php=" => (Language::Php, "php"),
        "perl" => (Language::Perl, "perl"),
        _ => (Language::JavaScript, "node"),
    };
    Runtime::new(language, path(environment, program))
}

fn path(environment: &str, program: &str) -> PathBuf {
    conda().join(environment).join("bin").join(program)
}

macro_rules! versions {
    ($($test:ident: $environment:literal,)*) => {$(
        #[test]
        fn $test() {
            runtime($environment).check_everything();
        }
    )*};
}

versions! {
    python_3_9: "python=3.9",
    python_3_10: "python=3.10",
    python_3_12: "python=3.12",
    python_3_13: "python=3.13",
    python_3_13_free_threaded: "python-freethreading=3.13",
    python_3_14: "python=3.14",
    python_3_14_free_threaded: "python-freethreading=3.14",
    python_3_15: "python=3.15",
    java_8: "openjdk=8",
    java_11: "openjdk=11",
    java_21: "openjdk=21",
    java_25: "openjdk=25",
    node_18: "nodejs=18",
    node_20: "nodejs=20",
    node_22: "nodejs=22",
    node_26: "nodejs=26",
}

/// Its middle tier, Maglev, does not say what it has inlined where.
#[test]
fn node_24_is_exact_or_says_that_it_guesses() {
    let mut node = runtime("nodejs=24");
    node.flags = "--no-maglev";
    node.check_everything();

    node.flags = "--no-turbofan";
    let stacks = node.record("", &node.command("split", "1000"));
    let in_program = stacks.only(|stack| stack.mentions("serve (") || stack.mentions("spin ("));
    let is_exact = |stack: &profiler_tests::Stack| {
        let calls = functions(stack);
        matches!(calls[..], [.., "main", "serve", "half" | "third" | "fifth", "spin"])
    };
    let report = node.lab.attempt("profctl top out.pb.gz --focus '^(serve|spin) '");
    let said = report.stdout + &report.stderr;
    assert!(share(&said, "% whole") <= in_program.percent(is_exact) + 3.0, "{said}");
}

/// The number before these words in a report.
fn share(report: &str, words: &str) -> f64 {
    report.split_once(words).unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_greenlet_is_whole_and_a_subinterpreter_has_its_own_functions() {
    let python = runtime("python=3.12");
    let spin = "def spin():\n    for _ in range(200000): pass\n";
    python.lab.write(
        "green.py",
        format!("import gevent\n{spin}def job():\n    for _ in range(40): spin(); gevent.sleep(0)\ngevent.joinall([gevent.spawn(job) for _ in range(3)])"),
    );
    let stacks =
        python.record("", &format!("{} green.py", path("python=3.12", "python").display()));
    let in_jobs = stacks.only(|stack| functions(stack).contains(&"spin"));
    in_jobs.assert_at_least(99.0, |stack| functions(stack) == ["job", "spin"] && !stack.is_cut());

    // Each interpreter numbers its code afresh, and gets the addresses of the last.
    python.lab.write(
        "sub.py",
        "from concurrent import interpreters\nfor n in range(4):\n    sub = interpreters.create()\n    sub.exec(f'def job{n}():\\n    for _ in range(5000000): pass\\njob{n}()')\n    sub.close()",
    );
    let stacks = python.record("", &format!("{} sub.py", path("python=3.14", "python").display()));
    let in_jobs = stacks.only(|stack| stack.mentions("job"));
    for job in ["job0", "job1", "job2", "job3"] {
        in_jobs.assert_at_least(10.0, |stack| functions(stack).contains(&job));
    }
}

#[test]
fn methods_that_an_agent_has_redefined_do_not_swap_names() {
    let (java, bin) = (runtime("openjdk=21"), path("openjdk=21", "").display().to_string());
    java.lab.write("manifest", "Premain-Class: Redefine\nCan-Retransform-Classes: true\n");
    java.lab.run(&format!(
        "{bin}javac -d . $W/Redefine.java; {bin}jar cfm agent.jar manifest Redefine*.class"
    ));
    let stacks =
        java.record("", &format!("{bin}java -Xint -javaagent:agent.jar -cp agent.jar Redefine"));
    stacks.only(|stack| stack.mentions("Target.work")).assert_at_least(100.0, |stack| {
        matches!(functions(stack)[..], [.., "calls1", "work1"] | [.., "calls2", "work2"])
    });
}

#[test]
fn pythons_perf_trampolines_give_no_frame_twice() {
    for environment in ["python=3.12", "python=3.15"] {
        let python = runtime(environment);
        // Its own /tmp takes the perf map.
        let split = format!("{} -X perf split.py 2000", path(environment, "python").display());
        let own_tmp = "mount -t tmpfs none /tmp; cp $W/split.py /tmp; cd /tmp";
        let stacks = python.record("", &format!("unshare -m sh -c '{own_tmp}; exec {split}'"));
        python.check_split();
        stacks.assert_at_least(99.0, |stack| !stack.mentions("py::"));
    }
}

#[test]
fn each_thread_of_a_free_threaded_python_has_the_lines_of_its_own_bytecode() {
    let python = runtime("python-freethreading=3.14");
    python.lab.write(
        "threaded.py",
        "import runpy, sys, threading\nthreading.Thread(target=runpy.run_path, args=[sys.argv.pop(1)]).start()",
    );
    let program = path("python-freethreading=3.14", "python");
    python.record("", &format!("{} threaded.py $W/split.py 2000", program.display()));
    python.check_split();
}

#[test]
fn a_stripped_node_has_its_functions_and_lines() {
    let (node, library) = (runtime("nodejs=26"), conda().join("nodejs=26/lib/libnode.so.*"));
    node.lab.run(&format!("strip -o $(basename {0}) {0}", library.display()));
    let libraries = format!("LD_LIBRARY_PATH={}", library.with_file_name("").display());
    let split = node.command("split", "2000");
    node.record(
        "",
        &format!("sh -c \"{libraries} LD_PRELOAD=$(echo ./libnode.so.*) exec {split}\""),
    );
    node.check_split();
    assert!(node.lab.run("profctl folded out.pb.gz").contains("[libnode.so"));
}

/// At least 95% of the last recording is named and not cut, as its report says.
fn assert_mostly_named(lab: &Lab) -> Folded {
    let report = lab.attempt("profctl top out.pb.gz").expect_success("top");
    let said = report.stdout + &report.stderr;
    assert!(share(&said, "% named") >= 95.0, "{said}");
    let stacks = Folded::parse(&lab.run("profctl folded out.pb.gz --frames language"));
    stacks.assert_at_least(95.0, |stack| !stack.is_cut());
    stacks
}

#[test]
fn flask_and_sqlalchemy_under_gunicorn() {
    let lab = Lab::default();
    let gunicorn = path("python=3.12", "gunicorn");
    let server = lab.start(&format!(
        "{} --workers 2 --bind unix:socket --pythonpath $W --env PYTHONDONTWRITEBYTECODE=1 shop:app",
        gunicorn.display()
    ));
    let request = "curl -sf --unix-socket socket http://shop/orders";
    wait_until(|| server.said(), || lab.attempt(request).status == 0);
    let daemon = lab.start_profilerd(&format!("-F 999 -o out.pb.gz --pid {}", server.pid()));
    lab.run(&format!("for round in $(seq 60); do {request}; done"));
    daemon.stop();
    server.stop();
    let in_rows = assert_mostly_named(&lab).only(|stack| functions(stack).contains(&"order_row"));
    in_rows.assert_at_least(99.0, |stack| stack.has("Flask.dispatch_request (app.py)_[j]"));
    let callers = lab.json("callers out.pb.gz order_row");
    assert_eq!(callers["callers"][0]["name"], "list_orders (shop.py)");
}

#[test]
fn javac() {
    let lab = Lab::default();
    let sources = conda().join("openjdk=8/src.zip");
    lab.run(&format!("unzip -q {} 'java/time/*'; mkdir classes", sources.display()));
    lab.run(&format!(
        "profilerd -F 999 -o out.pb.gz -- {} -XDignore.symbol.file -nowarn -d classes $(find java -name '*.java')",
        path("openjdk=8", "javac").display()
    ));
    let compiling = assert_mostly_named(&lab).only(|stack| stack.mentions("javac.comp.Attr."));
    compiling.assert_at_least(95.0, |stack| stack.frames[0] == "com.sun.tools.javac.Main.main_[j]");
}

#[test]
fn tsc() {
    let lab = Lab::default();
    let library = conda().join("typescript/node_modules/typescript/lib").display().to_string();
    lab.run(&format!(
        "profilerd -F 999 -o out.pb.gz -- {} {library}/tsc.js --noEmit --lib es2020,dom {library}/typescript.d.ts",
        path("nodejs=22", "node").display()
    ));
    let checking = assert_mostly_named(&lab).only(|stack| stack.mentions("checkSourceElement"));
    checking.assert_at_least(95.0, |stack| stack.mentions("executeCommandLine ("));
}

#[test]
fn go_1_26() {
    let go = path("go-nocgo=1.26", "go");
    profiler_tests::go::check_stack_switches(&go.display().to_string(), true);
    profiler_tests::go::check_routes(&go.display().to_string(), "-buildmode=pie -ldflags='-s -w'");
}

#[test]
fn node_is_named_on_large_pages() {
    let mut node = runtime("nodejs=22");
    node.flags = "--use-largepages=on";
    node.check_split_as_command();
    assert_mostly_named(&node.lab);
    node.check_split_attached();
    assert_mostly_named(&node.lab);
}

#[test]
fn mozillas_reader_agrees_on_the_totals_and_the_times_of_an_export() {
    let lab = Lab::default();
    lab.build("loop.c", profiler_tests::FRAME_POINTERS);
    lab.run("profilerd --name a -F 499 -o a.firefox.json.gz -- ./loop 1900 300 2000");
    let program = conda().join("profiler-cli/node_modules/.bin/profiler-cli");
    // `env` would take the folder's name for a variable.
    std::os::unix::fs::symlink(path("nodejs=24", "node"), lab.path("node")).unwrap();
    let reader = format!("env PROFILER_CLI_SESSION_DIR=$PWD/sessions ./node {}", program.display());
    // Its `load` gives up on a daemon that takes half a second to start.
    let daemon = lab.start(&format!("{reader} --daemon $PWD/a.firefox.json.gz --session own"));
    let is_up =
        || ["sock", "json"].iter().all(|it| lab.path(&format!("sessions/own.{it}")).exists());
    wait_until(|| daemon.said(), is_up);
    let has_loaded = || lab.attempt(&format!("{reader} profile info --session own")).status == 0;
    wait_until(|| daemon.said(), has_loaded);
    let samples_in = |function: &str| {
        let listed =
            lab.run(&format!("{reader} thread functions --json --search {function} --session own"));
        let listed: serde_json::Value = serde_json::from_str(&listed).unwrap();
        listed["functions"][0]["totalSamples"].as_u64().unwrap_or(0)
    };
    let ours =
        |function: &str| lab.json(&format!("top a --focus '^{function}$'"))["samples"].clone();
    for function in ["rebuild_index", "handle_request"] {
        assert_eq!(ours(function), samples_in(function));
    }
    lab.run(&format!("{reader} zoom push 0,0.8 --session own"));
    assert!(samples_in("rebuild_index") == 0 && samples_in("handle_request") > 0);
}
