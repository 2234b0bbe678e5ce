//! What was recorded arrives in the store and in every file.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, TIMED};

#[test]
fn pprof_the_store_and_the_folded_file_agree_on_the_total() {
    let lab = Lab::default();
    lab.build("split.c", FRAME_POINTERS);
    let recorded = lab.record_with(
        "--window 100ms --name a --label team=db -o cpu.pb.gz -o flame.svg",
        "./split 500",
    );
    let top = lab.run("go tool pprof -symbolize=none -sample_index=samples -top cpu.pb.gz");
    assert!(top.contains(&format!("of {} total", recorded.stacks.total())), "{top}");
    assert_eq!(
        Folded::parse(&lab.run("profctl folded a@team=db")).total(),
        recorded.stacks.total()
    );
    assert!(
        lab.read("flame.svg").contains("three_tenths")
            && lab.run("profctl list").contains("./split 500")
    );
    assert!(
        recorded.stderr.contains("no samples lost")
            && recorded.stderr.contains("Next: profctl top"),
        "{}",
        recorded.stderr
    );
}

#[test]
fn two_attached_recordings_show_what_changed() {
    let lab = Lab::default();
    for name in ["before", "after"] {
        lab.build("brief.c", &format!("-DWORK=work_{name}"));
        let target = lab.start("./brief 60000");
        lab.run(&format!("profilerd --pid {} --duration 600ms -F 999 --name {name}", target.pid()));
    }
    let (table, graph) = (
        lab.run("profctl diff before after --all"),
        lab.run("profctl flamegraph --diff before after"),
    );
    assert!(
        [table, graph]
            .iter()
            .all(|report| report.contains("work_before") && report.contains("work_after"))
    );
}

#[test]
fn sigint_and_sigterm_write_the_last_partial_window() {
    let lab = Lab::default();
    lab.build("brief.c", TIMED);
    for (run, signal) in [libc::SIGINT, libc::SIGTERM].into_iter().enumerate() {
        let mut target = lab.start("sh -c 'read line; ./brief 200; echo done; read line'");
        let daemon = lab.start_profilerd(&format!("--pid {} -F 999 --name part", target.pid()));
        target.send_line();
        target.wait_for("done");
        daemon.signal(signal);
        daemon.wait().expect_success("profilerd");
        let stored = Folded::parse(&lab.run("profctl folded part"));
        lab.times()[run].assert_sampled(stored.total(), 999);
    }
}

#[test]
fn patterns_give_each_process_a_file_and_nothing_is_stored() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    let pids = lab.run("RANK=3 profilerd -F 999 -o 'out/%h-%q{RANK}-%p.csv' -- sh -c 'for n in 1 2; do ./brief 50 & echo $!; wait; done'");
    let host = lab.run("uname -n");
    for pid in pids.lines() {
        let table = lab.read(&format!("out/{}-3-{pid}.csv", host.trim()));
        assert!(
            table.starts_with("function,file,line,self,total") && table.contains("\nwork,"),
            "{table}"
        );
    }
    assert!(!lab.path("store").exists());
}

#[test]
fn a_file_that_cannot_be_finished_does_not_appear() {
    let lab = Lab::default();
    lab.build("paths.c", FRAME_POINTERS);
    let line = "mkdir small; unshare --mount sh -c 'mount -t tmpfs -o size=8k none small; profilerd -F 2999 -o small/out.folded -o kept.folded -- ./paths 300 > /dev/null; echo $?; ls -A small'";
    let outcome = lab.attempt(line);
    assert!(outcome.stdout == "125\n" && outcome.stderr.contains("No space left"), "{outcome:?}");
    assert!(lab.folded("kept.folded").total() > 800);
}

#[test]
fn hostile_names_stay_one_frame_and_stay_text() {
    let lab = Lab::default();
    lab.build("brief.c", "");
    lab.run(r"objcopy --redefine-sym work=$'a;b <&>\x01\xff 7' brief; mv brief $'=p;q\n<\xfe'");
    let recorded =
        lab.record_with("-o out.svg -o out.pb.gz -o out.csv --name odd", r"$'./=p;q\n<\xfe' 200");
    let is_one_frame = |frame: &String| frame.starts_with("a:b <&>") && frame.contains('\u{fffd}');
    recorded.stacks.assert_at_least(85.0, |stack| {
        stack.process.starts_with("=p:q") && stack.frames.iter().any(is_one_frame)
    });
    lab.run("python3 -c 'import xml.dom.minidom as xml; xml.parse(\"out.svg\")'");
    assert!(lab.run("go tool pprof -symbolize=none -top out.pb.gz").contains("a;b <&>"));
    for report in ["top odd", "top odd --by comm", "list"] {
        assert!(
            !lab.run(&format!("profctl {report}"))
                .contains(|letter: char| letter.is_control() && letter != '\n')
        );
    }
}

#[test]
fn a_terminal_shows_a_live_status_line() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    let target = lab.start("./brief 60000");
    let shown = lab.run(&format!(
        "TERM=xterm script -qec 'stty cols 100; profilerd --pid {} -d 1s -o out.svg' /dev/null",
        target.pid()
    ));
    assert!(shown.matches(" cut, 0 lost").count() > 1, "{shown:?}");
}
