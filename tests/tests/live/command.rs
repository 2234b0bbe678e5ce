//! A command runs as it would without profilerd, also under sudo.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, TIMED, Times};

#[test]
fn input_output_descriptors_and_status_pass_through() {
    let lab = Lab::default();
    let outcome = lab.attempt("echo in | env -u HOME profilerd -o out.folded -- sh -c 'cat; echo side >&7; exit 42' 7> side");
    assert_eq!((outcome.status, &*outcome.stdout, &*lab.read("side")), (42, "in\n", "side\n"));
    assert_eq!(lab.attempt("profilerd -o out.folded -- sh -c 'kill -KILL $$'").status, 128 + 9);
}

#[test]
fn the_command_inherits_what_it_would_have() {
    let lab = Lab::default();
    let show =
        "sh -c 'ls /proc/$$/fd; ulimit -n; nice; exec grep -E \"^Sig(Blk|Ign)\" /proc/self/status'";
    let with = |wrapper| lab.run(&format!("trap '' USR2 HUP; ulimit -Sn 300; {wrapper} {show}"));
    assert_eq!(with("profilerd -o out.folded --"), with("env"));
}

#[test]
fn a_signal_from_kill_reaches_the_command_and_the_last_window_is_written() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    let daemon = lab.start_profilerd("-F 999 -o out.folded -- sh -c 'trap \"exit 7\" TERM; ./brief 200; echo step $((1+1)); while :; do sleep 0.05; done'");
    daemon.wait_for("step 2");
    daemon.signal(libc::SIGTERM);
    assert_eq!(daemon.wait().status, 7);
    lab.folded("out.folded").assert_at_least(70.0, |stack| stack.has("work"));
}

#[test]
fn duration_ends_the_recording_and_not_the_command() {
    let lab = Lab::default();
    let outcome = lab.attempt("profilerd -d 100ms -o out.folded -- sh -c 'until [ -e out.folded ]; do sleep 0.05; done; exit 3'");
    assert_eq!(outcome.status, 3, "{outcome:?}");
}

#[test]
fn repeated_runs_are_interleaved_and_labelled_and_a_failed_one_is_left_out() {
    let lab = Lab::default();
    lab.build("brief.c", TIMED);
    let script = "echo {ms}; ./brief {ms}; [ $(wc -l < order) != 6 ]";
    let outcome = lab.attempt(&format!(
        "profilerd -F 999 --name ab --repeat 3 --vary ms=50,150 -- sh -c '{script}' > order"
    ));
    assert_eq!((outcome.status, &*lab.read("order")), (1, "50\n150\n150\n50\n50\n150\n"));
    assert!(
        outcome.stderr.contains("Run 6 of 6 failed")
            && outcome.stderr.contains("profctl diff --store"),
        "{outcome:?}"
    );
    let work = |source| {
        Folded::parse(&lab.run(&format!("profctl folded {source}")))
            .only(|stack| stack.has("work"))
            .total()
    };
    let times = lab.times();
    for (source, runs) in
        [("ab@ms=50", &[0, 3, 4][..]), ("ab@ms=150", &[1, 2]), ("ab@ms=150@run=2", &[2])]
    {
        Times::sum(runs.iter().map(|&run| times[run])).assert_sampled(work(source), 999);
    }
}

#[test]
fn under_sudo_the_command_the_files_and_the_store_are_the_users() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    // The account exists only inside this mount namespace.
    lab.write("inside.sh", r#"
        mkdir -p home/tools root-only upper; cp brief home/tools/own-tool; chown -R 1234:1234 home
        cp "$(command -v profilerd)" "$(command -v profctl)" .
        mount -t tmpfs none upper; mkdir upper/etc upper/work
        mount -t overlay none -o lowerdir=/etc,upperdir=upper/etc,workdir=upper/work /etc
        echo "tester:x:1234:1234::$PWD/home:/bin/sh" >> /etc/passwd; echo 'tester:*:19000::::::' >> /etc/shadow
        printf 'Defaults !fqdn\ntester ALL=(ALL) NOPASSWD: ALL\n' > /etc/sudoers.d/tester
        cd home
        as_user() { setpriv --reuid 1234 --regid 1234 --clear-groups env -i HOME=$PWD PATH=$PWD/tools:/usr/bin:/bin "$@"; }
        as_user sudo ../profilerd -F 999 --name mine -o out.svg -- sh -c 'id -u; echo $HOME; own-tool 200'
        as_user ../profctl folded mine > ../out.folded
        as_user sudo ../profilerd -o ../root-only/out.svg -- true || echo refused $?
        find . ! -user 1234"#);
    let said = lab.run("unshare --mount bash -e inside.sh");
    assert_eq!(said, format!("1234\n{}\nrefused 125\n", lab.path("home").display()));
    lab.folded("out.folded")
        .assert_at_least(85.0, |stack| stack.process == "own-tool" && stack.has("work"));
}

#[test]
fn a_sudo_user_without_an_account_is_still_not_root() {
    let lab = Lab::default();
    assert_eq!(
        lab.run("chmod 777 .; SUDO_UID=54321 SUDO_GID=54321 profilerd -o out.folded -- id -u"),
        "54321\n"
    );
}

#[test]
fn a_command_that_never_starts_does_not_hide_an_older_recording() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(
        "profilerd --name kept -- ./brief 100; printf '#!/nowhere\\n' > script; chmod +x script",
    );
    let outcome = lab.attempt("profilerd --name kept -- ./script");
    assert!(
        outcome.status == 127 && outcome.stderr.contains("interpreter is missing"),
        "{outcome:?}"
    );
    assert!(lab.run("profctl folded kept").contains(";work"));
}

#[test]
fn a_run_whose_recorder_was_killed_is_left_out() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.write(
        "run.sh",
        "echo >> runs; ./brief 200; [ $(wc -l < runs) = 2 ] || exit 0
        until profctl top ab@run=2; do sleep 0.1; done; kill -KILL $PPID",
    );
    lab.attempt("profilerd --name ab --repeat 2 --window 100ms -- sh run.sh");
    let report = lab.run("profctl top ab --by run --format csv");
    assert_eq!(report.lines().skip(1).map(|row| &row[..2]).collect::<Vec<_>>(), ["1,"]);
    assert!(lab.run("profctl top ab").contains("1 run left out"));
}
