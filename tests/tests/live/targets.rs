//! The right processes are recorded, with what they had mapped at the time.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, TIMED, Times, taken_and_lost};

#[test]
fn a_pid_brings_its_threads_and_children_and_no_stranger() {
    for main_thread in ["", "gone"] {
        let lab = Lab::default();
        lab.build("family.c", FRAME_POINTERS);
        lab.build("brief.c", FRAME_POINTERS);
        let (mut family, _stranger) =
            (lab.start(&format!("./family 200 {main_thread}")), lab.start("./brief 2000"));
        family.wait_for("ready");
        let daemon = lab.start_profilerd(&format!(
            "--pid {} -F 2999 -o out.folded --name family",
            family.pid()
        ));
        family.send_line();
        daemon.wait().expect_success("the target's exit ends the recording");

        let stacks = lab.folded("out.folded");
        stacks.assert_at_least(100.0, |stack| stack.process == "family");
        for path in ["early_thread;burn", "late_thread;burn", "early_thread;in_child;burn"] {
            stacks.assert_at_least(28.0, |stack| stack.ends_with(path) && !stack.is_cut());
        }
        let late = Folded::parse(&lab.run("profctl folded family@thread=late"));
        late.assert_at_least(95.0, |stack| stack.has("late_thread"));
    }
}

#[test]
fn children_that_ran_already_count_too() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    let mut shell = lab.start("sh -c './brief 200 wait; true'");
    shell.wait_for("ready");
    let daemon = lab.start_profilerd(&format!("--pid {} -F 999 -o out.folded", shell.pid()));
    shell.send_line();
    daemon.wait();
    lab.folded("out.folded")
        .assert_at_least(90.0, |stack| stack.process == "brief" && stack.has("work"));
}

#[test]
fn two_hundred_processes_of_ten_milliseconds_are_named() {
    let lab = Lab::default();
    // At fixed addresses, so that a mapping that outlived its process would give a wrong name.
    lab.build_as("even", "brief.c", "-no-pie -DWORK=even_work");
    lab.build_as("odd", "brief.c", "-no-pie -DWORK=odd_work");
    let stacks = lab.record("sh -c 'for round in $(seq 100); do ./even 10; ./odd 10; done'").stacks;
    for (program, other) in [("even", "odd"), ("odd", "even")] {
        let own = stacks.of(program);
        assert!(own.total() > 2800, "{}", own.total());
        own.assert_at_least(97.0, |stack| {
            !stack.is_cut() && !stack.has(&format!("[{program}]")) && !stack.has("[unknown]")
        });
        own.assert_at_least(80.0, |stack| stack.calls().contains(&format!("main;{program}_work")));
        assert_eq!(own.percent(|stack| stack.has(&format!("{other}_work"))), 0.0);
    }
}

#[test]
fn two_plugins_in_turn_at_one_address_keep_their_names() {
    let lab = Lab::default();
    lab.build("plugins.c", FRAME_POINTERS);
    for name in ["alpha", "omega"] {
        lab.build_as(&format!("{name}.so"), "plugin.c", &format!("-shared -fPIC -DWORK={name}"));
    }
    let stacks = lab.record("./plugins 800 ./alpha.so ./omega.so").stacks;
    for (caller, plugin, other) in [("first", "alpha", "omega"), ("second", "omega", "alpha")] {
        stacks.only(|stack| stack.has(plugin)).assert_at_least(100.0, |stack| stack.has(caller));
        let inside =
            stacks.only(|stack| stack.has(caller) && !stack.has("dlopen") && !stack.has("dlclose"));
        inside.assert_at_least(97.0, |stack| stack.has(plugin) && !stack.has(other));
    }
}

#[test]
fn without_a_target_it_records_its_pid_namespace_and_those_inside() {
    let lab = Lab::default();
    for name in ["earlier", "nested", "outsider"] {
        lab.build_as(name, "brief.c", FRAME_POINTERS);
    }
    let _outsider = lab.start("./outsider 3000");
    lab.write(
        "inside.sh",
        "./earlier 5000 & earlier=$!
        profilerd -F 999 -o out.folded --name all 2> log & daemon=$!
        until grep -qs Recording log; do kill -0 $daemon; sleep 0.05; done
        unshare --pid --fork ./nested 300
        kill -INT $daemon; wait $daemon; echo $earlier",
    );
    let earlier = lab.run("unshare --pid --fork --mount-proc bash -e inside.sh");
    let stacks = lab.folded("out.folded");
    assert_eq!(stacks.of("outsider").total(), 0);
    for name in ["earlier", "nested"] {
        stacks.of(name).assert_at_least(95.0, |stack| stack.has("work"));
    }
    let by_pid = lab.run(&format!("profctl folded all@pid={}", earlier.trim()));
    assert!(by_pid.lines().all(|line| line.starts_with("earlier;")), "{by_pid}");
}

#[test]
fn comm_follows_a_program_through_its_restarts() {
    let lab = Lab::default();
    let name = format!("w{}", std::process::id());
    lab.build_as(&name, "brief.c", TIMED);
    lab.build("brief.c", FRAME_POINTERS);
    let daemon = lab.start_profilerd(&format!("--comm '^{name}$' -F 999 -o out.folded"));
    lab.run(&format!("./{name} 150; ./brief 150; ./{name} 150"));
    assert!(daemon.stop().stderr.contains("Processes that do will be recorded"));
    let stacks = lab.folded("out.folded");
    stacks.assert_at_least(95.0, |stack| stack.process == name && stack.has("work"));
    Times::sum(lab.times()).assert_sampled(stacks.total(), 999);
}

#[test]
fn a_stalled_reader_loses_samples_countably() {
    let lab = Lab::default();
    lab.build("deep.c", TIMED);
    let daemon = lab.start_profilerd(
        "-F 2999 -o out.pb.gz -- sh -c 'kill -STOP $PPID; ./deep 1000 500; kill -CONT $PPID'",
    );
    let said = daemon.wait().expect_success("profilerd").stderr;
    let (taken, lost) = taken_and_lost(&said);
    assert!(lost > 1000, "{said}");
    lab.times()[0].assert_sampled(taken + lost, 2999);
    assert!(lab.run("profctl top out.pb.gz").contains("samples lost"));
}

#[test]
fn a_stall_at_the_very_start_of_a_run_is_counted_too() {
    let lab = Lab::default();
    lab.build("deep.c", FRAME_POINTERS);
    // On their one CPU, the recorder comes last from the second run on.
    lab.write(
        "stall",
        r#"kill -STOP $PPID; ./deep 150 500
        recorder=$(grep -l recorder /proc/$PPID/task/*/comm | cut -d/ -f5)
        renice -n 19 -p $recorder; kill -CONT $PPID"#,
    );
    let line = "taskset -c 0 profilerd -F 2999 --repeat 6 -o out.pb.gz -- sh stall";
    let said = lab.attempt(line).expect_success(line).stderr;
    let (taken, lost) = taken_and_lost(&said);
    assert!(lost > 1000 && taken + lost > 2550, "{said}");
}

#[test]
fn comm_takes_a_long_name_and_the_children_that_were_forked_before_it_matched() {
    let lab = Lab::default();
    let name = format!("a-rather-long-name-{}", std::process::id());
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(&format!("cp /bin/dash {name}"));
    let daemon = lab.start_profilerd(&format!("--comm '^{name}$' -F 999 -o out.folded"));
    daemon.signal(libc::SIGSTOP);
    let mut parent = lab.start(&format!("./{name} -c './brief 200 wait; true'"));
    parent.wait_for("ready");
    daemon.signal(libc::SIGCONT);
    std::thread::sleep(std::time::Duration::from_millis(500));
    parent.send_line();
    parent.wait();
    daemon.stop();
    lab.folded("out.folded").assert_at_least(90.0, |stack| stack.has("work"));
}

#[test]
fn beside_another_target_a_command_is_the_load_and_is_not_sampled() {
    let lab = Lab::default();
    lab.build_as("server", "brief.c", FRAME_POINTERS);
    lab.build_as("load", "brief.c", FRAME_POINTERS);
    let server = lab.start("./server 60000");
    lab.run(&format!("profilerd -p {} -F 999 --name ab --repeat 2 -- ./load 500", server.pid()));
    for run in [1, 2] {
        let stacks = Folded::parse(&lab.run(&format!("profctl folded ab@run={run}")));
        stacks.assert_at_least(100.0, |stack| stack.process == "server");
        stacks.assert_at_least(90.0, |stack| stack.has("work"));
    }
}

#[test]
fn command_lines_tell_processes_of_one_name_apart_and_are_kept_only_on_request() {
    let lab = Lab::default();
    lab.build("brief.c", TIMED);
    lab.write("both.sh", "./brief 100; ./brief 200");
    lab.run("profilerd -F 999 --cmdline --name asked -- sh both.sh");
    for (run, line) in ["brief 100", "brief 200"].into_iter().enumerate() {
        let own = Folded::parse(&lab.run(&format!("profctl folded 'asked@cmdline={line}'")));
        lab.times()[run].assert_sampled(own.total(), 999);
    }
    lab.run("profilerd -F 999 --name unasked -- sh both.sh");
    assert_eq!(lab.attempt("profctl top unasked --by cmdline").status, 2);
}
