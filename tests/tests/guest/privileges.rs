//! Each level of `kernel.perf_event_paranoid`, with and without privileges.

use profiler_tests::guest::Sections;
use profiler_tests::taken_and_lost;

/// The mask is that of CAP_PERFMON and CAP_BPF.
pub const SCRIPT: &str = r#"
chmod 777 .; chosen=$SAMPLER; SAMPLER=
for level in -1 0 1 2 3; do
    sysctl -qw kernel.perf_event_paranoid=$level
    AS="./become 0" record user$level -F 499 -- sh -c './split 3000; ./syscalls 200'
    [ $level -lt 2 ] || AS="./become 0xc000000000" record capable$level -F 499 -- ./split 1500
done
record root -F 499 -- ./split 1500

sysctl -qw kernel.perf_event_paranoid=2
./become 0 ./split 600000 & own=$!; sleep 1
AS="./become 0" record own -F 499 -d 2s --off-cpu --kind cpu -p $own
AS="./become 0" record foreign -d 1s -p 1
AS="./become 0" record everyone -d 1s
kill $own
(ulimit -l 0; AS="./become 0" record little-memory -F 499 -- ./split 3000)
# Nothing more is written to the full ring, so the ring itself never tells of the loss.
AS="taskset 2 ./become 0" record stalled -F 499 -- sh -c '
    kill -STOP $PPID; taskset 1 ./split 600000 & sleep 3; taskset -p 2 $!; kill $!; wait; kill -CONT $PPID'
SAMPLER=$chosen
"#;

pub fn check(guest: &Sections) {
    let log = |name: &str| guest.text(&format!("{name}.log"));
    for name in ["user-1", "user0", "user1", "user2", "capable2", "root", "own", "little-memory"] {
        let burning = guest.stacks(name).only(|stack| stack.has("burn"));
        assert!(burning.total() >= 40, "{name}: {}", log(name));
        burning.assert_at_least(99.0, |stack| stack.has("main") && !stack.is_cut());
        let times_told = log(name).matches("Sampling by perf events instead").count();
        assert_eq!(times_told, usize::from(!["capable2", "root"].contains(&name)), "{}", log(name));
    }
    let (taken, lost) = taken_and_lost(log("stalled"));
    assert!(lost > 3 * taken, "{}", log("stalled"));
    for level in -1..=2 {
        let name = format!("user{level}");
        let sees_kernel = guest.stacks(&name).0.iter().any(|stack| stack.mentions("_[k]"));
        let lacks = ["time in the kernel is not sampled", "less than a period are missed"]
            .map(|it| log(&name).contains(it));
        assert_eq!((sees_kernel, lacks), (level < 2, [level >= 2, level >= 1]), "{}", log(&name));
    }
    for (name, fix) in [
        ("user3", "sysctl kernel.perf_event_paranoid=2"),
        ("capable3", "sysctl kernel.perf_event_paranoid=2"),
        ("foreign", "not yours to sample; run `sudo profilerd`"),
        ("everyone", "give --pid"),
    ] {
        assert!(log(name).contains(fix) && log(name).lines().count() == 1, "{name}: {}", log(name));
    }
}
