//! Every known version of Python, Java and Node, from conda-forge, and real programs on them.
//! `cargo xtask test-runtimes` installs them and runs this.

use std::path::PathBuf;

use profiler_tests::runtimes::{Language, Runtime, functions};
use profiler_tests::{Folded, Lab, conda, wait_until};

fn runtime(environment: &str) -> Runtime {
    let (language, program) = match &environment[..4] {
        "pyth" => (Language::Python, "python"),
        "open" => (Language::Java, "java"),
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
    node_24: "nodejs=24",
    node_26: "nodejs=26",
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
    let lab = Lab::default();
    let installed = conda().join("nodejs=26");
    lab.run(&format!(
        "strip -o $(basename {0}/lib/libnode.so.*) {0}/lib/libnode.so.*",
        installed.display()
    ));
    let node = runtime("nodejs=26");
    let libraries = format!("LD_LIBRARY_PATH={}/lib", installed.display());
    let stripped = format!("LD_PRELOAD=$(echo {}/libnode.so.*)", lab.path("").display());
    node.record("", &format!("env {libraries} {stripped} {}", node.command("split", "2000")));
    node.check_split();
    assert!(node.lab.run("profctl folded out.pb.gz").contains("[libnode.so"));
}

/// At least 95% of the last recording is named and not cut, as its report says.
fn assert_mostly_named(lab: &Lab) -> Folded {
    let report = lab.attempt("profctl top out.pb.gz").expect_success("top");
    let said = report.stdout + &report.stderr;
    let named: f64 =
        said.split_once("% named").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap();
    assert!(named >= 95.0, "{said}");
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
