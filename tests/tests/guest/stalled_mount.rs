//! A FUSE file system whose server has stopped costs the programs on it their names, and nothing
//! else. It runs in a guest: whatever else looked at such a mount would hang too.

use profiler_tests::guest::{self, Sections};
use profiler_tests::{FRAME_POINTERS, Folded, Lab, rig};

const SET_UP: &str = r#"
[ ! -e fuse.ko ] || insmod fuse.ko
ip link set lo up; mkdir real mounted; mv remote real/; mkfifo go; exec 3<>go
export PROFILERD_STORE=/work/store
printf "comm = ['^local$', '^remote$']\nwindow = '1s'\n" > config.toml
./local 900000 &
await() { for try in $(seq 120); do eval "$1" && return; sleep 1; done; echo "gave up on: $1" >&2; }
samples() { profctl folded 1h 2>/dev/null | awk -v frames="$1" '$0 ~ frames { n += $NF } END { print n + 0 }'; }
# The program on the mount begins its work when it is sent a line.
mount_and_start() {
    rm -rf store; ./bindfs -f real mounted & server=$!
    await 'grep -q mounted /proc/mounts'
    mounted/remote 900000 wait <go >said & program=$!
    await 'grep -q ready said'
}
serve() { profilerd --config config.toml --sampler bpf -F 199 --metrics 127.0.0.1:9000 >log 2>&1 & daemon=$!; }
# stop NAME: the daemon's exit status and the seconds that it took to end, as NAME.
stop() {
    asked=$(date +%s); kill $daemon; wait $daemon; status=$?
    section $1; echo $status $(($(date +%s) - asked)); section $1.log; cat log
    kill -9 $server $program; wait $server $program; umount -l mounted
}
"#;

const STALLED_FROM_THE_START: &str = r#"
mount_and_start; echo >&3; await '[ $(cut -d" " -f14 /proc/$program/stat) -gt 20 ]'; kill -STOP $server; serve
await '[ $(samples "main;work") -gt 100 ] && [ $(samples ^remote) -gt 100 ]'
section stalled; profctl folded 1h 2>/dev/null
section metrics; for route in healthz metrics; do wget -qO- 127.0.0.1:9000/$route || echo failed; done
section report; profctl top 1h@comm=remote 2>&1
kill -CONT $server; await '[ $(samples "main;remote_work") -gt 100 ]'
section resumed; profctl folded 1h 2>/dev/null
kill -STOP $server; stop first
"#;

const STALLED_WHILE_OPEN: &str = r#"
mount_and_start; serve; await '[ $(samples "main;work") -gt 0 ]'
kill -STOP $server; echo >&3; await '[ $(samples ^remote) -gt 100 ]'
so_far=$(samples "main;work"); await '[ $(samples "main;work") -gt $((so_far + 100)) ]'
section since; echo $(($(samples "main;work") - so_far))
section open; profctl folded 1h 2>/dev/null
stop second
"#;

fn samples_in(stacks: &Folded, calls: &str) -> u64 {
    stacks.only(|stack| stack.ends_with(calls) && !stack.is_cut()).total()
}

#[track_caller]
fn assert_stopped_soon(guest: &Sections, name: &str) {
    let (status, seconds) = guest.text(name).split_once(' ').unwrap();
    assert_eq!(status, "0", "{}", guest.text(&format!("{name}.log")));
    assert!(seconds.parse::<u32>().unwrap() < 30, "SIGTERM took {seconds} s");
}

#[test]
fn a_binary_on_a_stalled_mount_suffers_alone_and_only_while_that_lasts() {
    let lab = Lab::default();
    lab.run(&format!(
        "mkdir files; cd files; cp $(command -v bindfs) $(find {}/6.1-amd64 -name fuse.ko) .
        gcc -O2 {FRAME_POINTERS} -o local $W/brief.c
        gcc -O2 {FRAME_POINTERS} -DWORK=remote_work -o remote $W/brief.c",
        rig().display()
    ));
    let script = [SET_UP, STALLED_FROM_THE_START, STALLED_WHILE_OPEN].concat();
    let guest = guest::boot(&lab, "6.1-amd64", "files/*", &script);
    let stacks = |section| Folded::parse(guest.text(section));

    let stalled = stacks("stalled");
    assert!(samples_in(&stalled, "main;work") > 90 && stalled.of("remote").total() > 100);
    stalled.of("remote").assert_at_least(100.0, |stack| !stack.has("remote_work"));
    let metrics = guest.text("metrics");
    assert!(!metrics.lines().any(|line| line == "failed"), "{metrics}");
    assert!(metrics.contains("unnamed_samples_total{reason=\"binary-stalled\"}"), "{metrics}");
    assert!(metrics.contains("lost_samples_total{reason=\"buffer-full\"} 0"), "{metrics}");
    let report = guest.text("report");
    assert!(report.contains("most in remote: the file system"), "{report}");
    assert!(samples_in(&stacks("resumed"), "main;remote_work") > 90);
    assert_stopped_soon(&guest, "first");

    assert!(stacks("open").of("remote").total() > 100);
    assert!(guest.text("since").parse::<u32>().unwrap() > 100);
    assert_stopped_soon(&guest, "second");
}
