//! A bad binary loses its own names, and costs nothing else.

use profiler_tests::{FRAME_POINTERS, Lab, wait_until};

use crate::names::is_in_work;

#[test]
fn corrupt_and_huge_binaries_leave_the_other_processes_named() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.run(
        "cp brief huge; truncate -s 9G huge
        head -c -1500 brief > shortened
        head -c 900 /dev/urandom > noise; objcopy --update-section .debug_info=noise brief corrupt
        chmod +x shortened",
    );
    let recorded = lab.record_with(
        "--verbose",
        "sh -c 'for program in huge shortened corrupt brief; do ./$program 100; done'",
    );
    recorded.stacks.of("huge").assert_at_least(85.0, |stack| stack.has("[huge]"));
    recorded.stacks.of("shortened").assert_at_least(85.0, |stack| stack.has("[shortened]"));
    // Its symbol table is sound.
    recorded.stacks.of("corrupt").assert_at_least(85.0, is_in_work);
    recorded.stacks.of("brief").assert_at_least(85.0, is_in_work);
    assert!(recorded.stderr.contains("binary-too-large"), "{}", recorded.stderr);
}

#[test]
fn a_library_that_is_truncated_while_mapped_costs_only_its_own_names() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.build_as("cut.so", "plugin.c", "-g -shared -fPIC -DWORK=in_library");
    let host = "#include <unistd.h>
        void enter(double);
        int main(void) { enter(400); truncate(\"cut.so\", 0); _exit(0); }";
    lab.write("host.c", host);
    lab.run("gcc -Wl,-z,now -o host host.c ./cut.so");
    let recorded = lab.record_with("--verbose --window 1h", "sh -c './host; ./brief 200'");
    recorded.stacks.of("host").assert_at_least(85.0, |stack| stack.has("[cut.so]"));
    recorded.stacks.of("brief").assert_at_least(85.0, is_in_work);
    assert!(recorded.stderr.contains("binary-damaged"), "{}", recorded.stderr);
}

#[test]
fn five_thousand_short_lived_binaries_are_let_go_and_their_filesystem_with_them() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    lab.write(
        "churn.sh",
        "mkdir disk; mount -t tmpfs none disk; echo mounted; read
        for batch in 1 2 3 4 5; do
            for half in a b; do tee disk/${batch}${half}{1..500} < brief > /dev/null; done
            chmod +x disk/*; for program in disk/*; do $program 1; done; rm disk/*
            echo batch $batch
        done
        until umount disk 2>/dev/null; do sleep 0.5; done; echo unmounted",
    );
    let mut churn = lab.start("unshare --mount bash -e churn.sh");
    churn.wait_for("mounted");
    let daemon =
        lab.start_profilerd(&format!("--pid {} -F 997 --window 1s --name churn", churn.pid()));
    churn.send_line();
    let mut peaks = Vec::new();
    for batch in 1..=5 {
        let mut peak = (0, 0);
        wait_until(
            || churn.said(),
            || {
                let now = daemon.footprint();
                peak = (peak.0.max(now.descriptors), peak.1.max(now.resident_bytes / 1000));
                std::thread::sleep(std::time::Duration::from_millis(200));
                churn.said().contains(&format!("batch {batch}"))
            },
        );
        peaks.push(peak);
    }
    churn.wait_for("unmounted");
    println!("descriptors and kilobytes by thousand binaries: {peaks:?}");
    assert!(
        peaks.iter().all(|peak| peak.0 < 2000) && peaks[4].1 < peaks[1].1 + 15_000,
        "{peaks:?}"
    );
    daemon.wait().expect_success("profilerd");
    let stacks = profiler_tests::Folded::parse(&lab.run("profctl folded churn"));
    assert!(stacks.only(is_in_work).total() > 3000, "{stacks:?}");
}

#[test]
fn a_symbolizer_that_is_killed_twice_in_a_row_blames_no_binary() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    // Each child is caught as it starts, and is killed with its first request unanswered.
    lab.write(
        "killer.py",
        "import ctypes, os, sys, time
libc, daemon = ctypes.CDLL(None), int(sys.argv[1])
SEIZE, CONTINUE, DETACH, FOLLOW_FORKS, ALL = 0x4206, 7, 17, 0x6, 0x40000000
threads = [int(tid) for tid in os.listdir(f'/proc/{daemon}/task')]
[namer] = [tid for tid in threads if open(f'/proc/{daemon}/task/{tid}/comm').read() == 'namer\\n']
assert libc.ptrace(SEIZE, namer, 0, FOLLOW_FORKS | 0x10) == 0
print('ready', flush=True)
killed = 0
while killed < 2:
    pid, status = os.waitpid(-1, ALL)
    if status >> 16 == 4:
        os.kill(pid, 9)
        # The daemon gets the status only after its tracer.
        time.sleep(0.1)
    elif os.WIFSTOPPED(status):
        libc.ptrace(CONTINUE, pid, 0, 0)
    else:
        killed += 1",
    );
    let mut target = lab.start("./brief 300 wait");
    target.wait_for("ready");
    let daemon = lab.start_profilerd(&format!("--pid {} -F 999 -v -o out.folded", target.pid()));
    let killer = lab.start(&format!("python3 killer.py {}", daemon.pid()));
    killer.wait_for("ready");
    target.send_line();
    killer.wait().expect_success("two kills");
    let said = daemon.wait().expect_success("profilerd").stderr;
    assert!(!said.contains("damaged") && said.contains("100% named"), "{said}");
    lab.folded("out.folded").assert_at_least(90.0, is_in_work);
}
