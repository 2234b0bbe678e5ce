//! Generated code follows frame pointers, and is named from perf maps that can be trusted.

use profiler_tests::{FRAME_POINTERS, Lab};

#[test]
fn an_address_that_is_used_again_has_the_name_of_its_time_in_a_container() {
    let lab = Lab::default();
    lab.build("jit.c", FRAME_POINTERS);
    let stacks = lab.record(&contained("jit", "./jit 400")).stacks.of("jit");
    stacks
        .only(|stack| stack.has("early"))
        .assert_at_least(95.0, |stack| stack.ends_with("main;early;first tier_[j]"));
    stacks
        .only(|stack| stack.has("late"))
        .assert_at_least(95.0, |stack| stack.ends_with("main;late;second tier_[j]"));
}

#[test]
fn a_large_map_is_not_read_whole_for_each_window() {
    let lab = Lab::default();
    lab.build("large_map.c", FRAME_POINTERS);
    let mut target = lab.start("./large_map 10 2000");
    target.wait_for("up\n");
    let flags = format!("--pid {} -F 199 --window 100ms --name large", target.pid());
    let daemon = lab.start_profilerd(&flags);
    target.send_line();
    target.wait_for("done\n");
    let bytes_read = daemon.bytes_read();
    target.send_line();
    daemon.wait().expect_success(&flags);
    // Twenty windows would read 200 MB.
    assert!(bytes_read < 50_000_000, "{bytes_read}");
    lab.run("profctl folded large > out.folded");
    lab.folded("out.folded")
        .assert_at_least(90.0, |it| it.has("first tier_[j]") || it.has("second tier_[j]"));
}

#[test]
fn only_a_regular_file_of_the_targets_user_or_root_is_read() {
    let lab = Lab::default();
    lab.build("jit.c", FRAME_POINTERS);
    lab.write("planted", "70000000 b planted\n");
    let cases = [
        ("cp planted $MAP", true),
        ("cp planted $MAP; chown 1234 $MAP", true),
        ("cp planted $MAP; chown 4321 $MAP", false),
        ("cp planted $MAP; touch -d yesterday $MAP", false),
        ("cp planted $MAP; truncate -s 300M $MAP", false),
        ("ln -s $PWD/planted $MAP", false),
        ("mkfifo $MAP", false),
    ];
    for (plant, is_read) in cases {
        let mut target = lab.start("setpriv --reuid 1234 ./jit 100 wait");
        let map = format!("/tmp/perf-{}.map", target.pid());
        lab.run(&format!("MAP={map}; rm -f $MAP; {plant}"));
        let daemon = lab.start_profilerd(&format!("--pid {} -F 999 -o out.folded", target.pid()));
        target.send_line();
        let said = daemon.wait().expect_success(plant).stderr;
        std::fs::remove_file(map).unwrap();
        let name = if is_read { "planted_[j]" } else { "[jit]_[j]" };
        lab.folded("out.folded")
            .assert_at_least(85.0, |stack| stack.has(name) && stack.has("main"));
        assert_eq!(said.contains("perf map"), !is_read, "{plant}: {said}");
    }
}

/// Gives a command a `/tmp` of its own, so that it leaves no map behind.
fn contained(files: &str, command: &str) -> String {
    format!(
        "unshare --pid --fork --mount-proc sh -ec 'mount -t tmpfs none /tmp; cp {files} /tmp; cd /tmp; exec {command}'"
    )
}

#[test]
fn the_trampolines_of_a_python_that_cannot_be_read_are_crossed_and_name_its_functions() {
    let lab = Lab::default();
    lab.build_as("python-like", "trampoline.c", "-fomit-frame-pointer -rdynamic");
    let stacks = lab.record(&contained("python-like", "./python-like 400")).stacks;
    stacks.only(|stack| stack.has("_PyEval_EvalFrameDefault")).assert_at_least(99.0, |stack| {
        stack.ends_with("main;py::hot_loop:hot.py_[j];_PyEval_EvalFrameDefault")
    });
}

#[test]
fn generated_code_without_a_frame_pointer_is_walked_by_its_instructions() {
    let lab = Lab::default();
    lab.build("frameless_jit.c", FRAME_POINTERS);
    let stacks = lab.record("./frameless_jit 1000").stacks;
    stacks
        .only(|stack| stack.has("[jit]_[j]"))
        .assert_at_least(95.0, |stack| !stack.is_cut() && stack.ends_with("main;enter;[jit]_[j]"));
}
