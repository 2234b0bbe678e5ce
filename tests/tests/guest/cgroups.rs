//! Selecting by cgroup and by unit.

use profiler_tests::Folded;
use profiler_tests::guest::Sections;

/// A unit that is restarted, in a cgroup that is made anew, on version 2 and then on version 1.
pub const SCRIPT: &str = r#"
id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
inside() { cp brief $2; mkdir -p $1; sh -c "echo \$\$ > $1/cgroup.procs; exec ./$2 500"; rmdir $1; }
select() {
    name=$1 root=$2; shift 2
    profilerd -F 199 --name $name "$@" 2> log & daemon=$!
    until grep -qs Recording log; do kill -0 $daemon || break; sleep 0.2; done
    inside $root/system.slice/web.service first; inside $root/system.slice/web.service second
    inside $root/system.slice/docker-$id.scope boxed; inside $root/other.service other
    kill $daemon; wait $daemon; rm log
    section $name; profctl folded $name 2>/dev/null
    section $name.container; profctl folded $name@container=0123456789ab 2>/dev/null
    section $name.unit; profctl folded $name@unit=web.service 2>/dev/null
}
mount -t cgroup2 none /sys/fs/cgroup
select unit /sys/fs/cgroup --unit web
select slice /sys/fs/cgroup --cgroup /sys/fs/cgroup/system.slice
umount /sys/fs/cgroup; mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/systemd; mount -t cgroup -o none,name=systemd none /sys/fs/cgroup/systemd
select version1 /sys/fs/cgroup/systemd --cgroup system.slice
"#;

pub fn check(guest: &Sections) {
    let programs = |section: String| {
        let stacks = Folded::parse(guest.text(&section)).only(|stack| stack.has("work"));
        let found = ["first", "second", "boxed", "other"]
            .into_iter()
            .filter(|name| stacks.of(name).total() > 0);
        found.collect::<Vec<_>>().join(" ")
    };
    for (name, expected) in [
        ("unit", ["first second", "first second", ""]),
        ("slice", ["first second boxed", "first second", "boxed"]),
        ("version1", ["first second boxed", "first second", "boxed"]),
    ] {
        assert_eq!(
            ["", ".unit", ".container"].map(|part| programs(format!("{name}{part}"))),
            expected,
            "{name}"
        );
    }
}
