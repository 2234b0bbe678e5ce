//! Code that was recorded without names gets them when it is read.

use profiler_tests::{Folded, Lab};

use crate::names::is_in_work;

const ID: &str = "7000bb";

/// Leaves a recording and a file of a stripped program that is gone, and its symbols under `kept`.
fn recorded_stripped(flags: &str) -> Lab {
    let lab = Lab::default();
    lab.build("brief.c", &format!("-g -Wl,--build-id=0x{ID} {flags}"));
    lab.run("mkdir -p kept/deeper; cp brief kept/whole; objcopy --only-keep-debug brief kept/deeper/only.debug");
    lab.run("strip brief; profilerd -F 999 --name night -o out.pb.gz -- ./brief 200; rm brief");
    lab
}

#[test]
fn a_binary_a_debug_file_or_a_folder_names_a_store_and_a_file() {
    for flags in ["-pie", "-no-pie", "-fuse-ld=lld", "-fno-asynchronous-unwind-tables"] {
        let lab = recorded_stripped(flags);
        lab.run("chmod -R a+rX .; chmod -R a-w store");
        for source in ["night", "out.pb.gz"] {
            let read = |flags: &str| {
                let as_nobody = "setpriv --reuid 65534 --regid 65534 --clear-groups";
                Folded::parse(&lab.run(&format!(
                    "cp $(which profctl) .; {as_nobody} ./profctl folded {source} {flags}"
                )))
            };
            read("").assert_at_least(85.0, |stack| stack.ends_with("[brief];[brief]"));
            for path in ["kept/whole", "kept/deeper/only.debug", "kept"] {
                read(&format!("--symbols {path}")).assert_at_least(85.0, is_in_work);
            }
        }
    }
}

#[test]
fn reports_filter_and_count_by_the_new_names() {
    let lab = recorded_stripped("");
    let top =
        lab.attempt("profctl top night --symbols kept --focus '^work$'").expect_success("top");
    assert!(top.stdout.contains(" work") && (top.stdout + &top.stderr).contains("100% named"));
}

#[test]
fn installed_debug_files_and_debuginfod_need_no_flag() {
    let lab = recorded_stripped("");
    lab.run(&format!(
        "install -D kept/deeper/only.debug debug/.build-id/70/00bb.debug
        install -D kept/deeper/only.debug served/buildid/{ID}/debuginfo"
    ));
    for line in [
        "unshare --mount sh -ec 'mount --bind debug /usr/lib/debug; profctl folded night'",
        "DEBUGINFOD_URLS=file://$PWD/served DEBUGINFOD_CACHE_PATH=cache profctl folded night",
    ] {
        Folded::parse(&lab.run(line)).assert_at_least(85.0, is_in_work);
    }
}

#[test]
fn another_build_lends_no_names_and_the_user_is_told() {
    let lab = recorded_stripped("");
    lab.build("brief.c", "-g -DWORK=impostor");
    let outcome = lab.attempt("profctl folded night --symbols brief").expect_success("folded");
    assert!(!outcome.stdout.contains("impostor"), "{outcome:?}");
    assert!(outcome.stderr.contains(&format!("build ID of brief ({ID})")), "{outcome:?}");

    lab.run("strip -o stripped kept/whole");
    let said = lab.attempt("profctl folded night --symbols stripped").stderr;
    assert!(said.contains("--symbols was not used"), "{said}");

    lab.write("notes.txt", "text");
    for (path, cause) in [("missing", "No such file"), ("notes.txt", "not an ELF file")] {
        let outcome = lab.attempt(&format!("profctl top night --symbols {path}"));
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{outcome:?}");
    }
}

#[test]
fn verbatim_tells_unnamed_functions_apart_by_where_they_start() {
    let lab = recorded_stripped("-no-pie");
    let [main, work] = ["main", "work"].map(|name| {
        let address = lab.run(&format!("nm kept/whole | grep ' {name}$' | cut -c-16"));
        format!("[brief+0x{}]", address.trim().trim_start_matches('0'))
    });
    Folded::parse(&lab.run("profctl folded night --verbatim"))
        .assert_at_least(85.0, |stack| stack.calls().contains(&format!("{main};{work}")));
    assert_eq!(lab.json("top night --verbatim")["rows"][0]["name"], work);
}
