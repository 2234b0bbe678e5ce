//! Swap and out-of-memory kills, which need a kernel of our own.

use profiler_tests::guest::Sections;
use serde_json::Value;

/// The victim's cgroup stays in `two`, and in `gone` is made anew, as for a restart. A
/// larger process of another cgroup ends at the same time.
pub const SCRIPT: &str = r#"
start() { cp grow $1; mkfifo $1.in $1.out; mkdir $2; sh -c "echo \$\$ > $2/cgroup.procs; exec ./$1" <> $1.in 1<> $1.out & }
tell() { echo "$2" > $1.in; read answer < $1.out; }
provoke() {
    name=$1 root=$2
    start $name $root/$name.service; victim=$!; start $name-by $root/other.service; bystander=$!
    tell $name 'anonymous 24'; tell $name-by 'anonymous 64'; echo 40M > $root/$name.service/$3
    profilerd $SAMPLER --name $name --pid $victim --pid $bystander --pid $4 2> log & daemon=$!
    until grep -qs Recording log; do kill -0 $daemon || break; sleep 0.2; done; sleep 1
    kill -STOP $daemon; echo 'anonymous 100' > $name.in; wait $victim; kill $bystander; wait $bystander
    [ $name != gone ] || { rmdir $root/$name.service; mkdir $root/$name.service; }
    kill -CONT $daemon; kill $daemon; wait $daemon; rm log; rmdir $root/other.service
    section oom.$name; profctl top $name --kind resident --format json; section shell
}
dmesg | grep -E 'WARNING: CPU|BUG:|Oops|Call Trace' > alarms
mount -t cgroup2 none /sys/fs/cgroup; echo +memory > /sys/fs/cgroup/cgroup.subtree_control
start swapper /sys/fs/cgroup/swapper.service; swapper=$!
provoke two /sys/fs/cgroup memory.max $swapper
provoke gone /sys/fs/cgroup memory.max $swapper
# A kill logs a call trace, which is no fault of ours.
dmesg -c > /dev/null; cat alarms > /dev/kmsg
insmod brd.ko rd_size=65536 2> /dev/null; mkswap /dev/ram1 > /dev/null; swapon /dev/ram1
tell swapper 'anonymous 8'; tell swapper swap
profilerd $SAMPLER --name swapped --pid $swapper -d 200ms 2> /dev/null
section swapped; profctl top swapped --kind resident --format json; section shell
kill $swapper; wait $swapper; swapoff /dev/ram1; umount /sys/fs/cgroup
"#;

pub fn check(guest: &Sections) {
    let report = |name: &str| -> Value {
        serde_json::from_str(guest.text(name)).unwrap_or_else(|_| panic!("{}", guest.text(name)))
    };
    for (name, kind, marked) in [("two", "oom-kill", 1), ("gone", "host-oom-kill", 0)] {
        let top = report(&format!("oom.{name}"));
        let [kill] = &top["kills"].as_array().unwrap()[..] else { panic!("{top:#}") };
        assert!(kill["kind"] == kind && kill["name"] == name, "{top:#}");
        assert_eq!(kill["labels"]["unit"], format!("{name}.service"));
        assert_eq!(top["rows"][0]["kills"], marked, "{top:#}");
    }
    let swapped = &report("swapped")["rows"][0];
    let [swapped, anonymous] =
        ["swapped", "anonymous"].map(|part| swapped[part].as_u64().unwrap() >> 20);
    assert!(swapped >= 6 && swapped + anonymous <= 8, "{swapped} and {anonymous} MiB");
}
