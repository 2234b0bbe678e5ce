//! The Debian package, from installation to purge, in a guest with real systemd.

use profiler_tests::{FRAME_POINTERS, Folded, Lab, guest};

const SCRIPT: &str = r#"
useradd worker; useradd member; useradd stranger
as() { user=$1; shift; setpriv --reuid $user --regid $user --init-groups env HOME=/nonexistent "$@"; }
history() { as member profctl folded "$@" 2>/dev/null; }
await() { for try in $(seq 60); do "$@" > /dev/null && return; sleep 1; done; }
main_pid() { systemctl show --value -p MainPID profilerd; }

section install; dpkg -i first.deb > log 2>&1 || cat log; systemctl is-active profilerd; systemctl is-enabled profilerd
usermod -aG profiler member
section status; grep -E '^(Uid|CapEff|NoNewPrivs|Seccomp):' /proc/$(main_pid)/status
section ports; grep -h ' 0A ' /proc/net/tcp /proc/net/tcp6
section files; ls /usr/share/man/man1/prof* /usr/share/bash-completion/completions/prof*; grep -c inferno /usr/share/doc/profilerd/copyright

install -o worker -m 700 syscalls /opt/private
systemd-run --quiet --unit job --uid worker /opt/private 9000000
section reload
printf 'frequency = 199\nwindow = "1s"\n[labels]\nphase = "reloaded"\n' > /etc/profilerd/profilerd.toml
systemctl reload profilerd; await history 1h@phase=reloaded@unit=job.service; sleep 3
section member; history 1h@unit=job.service
systemd-run --quiet --unit shop --uid worker /usr/bin/python3.11 -S /work/split.py 9000000
names() { history 1h@unit=shop.service --frames language --focus '^spin '; }
await names; sleep 2; section python; names; systemctl stop shop
section stranger; as stranger profctl top 1h; as stranger cat /var/lib/profilerd/profiles.db
section health; as member profctl status

section bad-reload; before=$(main_pid); cp /etc/profilerd/profilerd.toml good.toml
echo nonsense >> /etc/profilerd/profilerd.toml; systemctl reload profilerd; sleep 2; cp good.toml /etc/profilerd/profilerd.toml
[ $before = $(main_pid) ] && journalctl -u profilerd -p err -o cat

section killed; sed -i s/reloaded/restarted/ /etc/profilerd/profilerd.toml
kill -9 $(main_pid); await history 1h@phase=restarted; systemctl is-active profilerd

systemctl stop profilerd
section stopped; history 1h@phase=reloaded
sed -i s/restarted/template/ /etc/profilerd/profilerd.toml
systemctl start profilerd@job; await history 1h@phase=template; sleep 2; systemctl stop profilerd@job
section template; history 1h@phase=template

sed -i s/template/upgraded/ /etc/profilerd/profilerd.toml; systemctl start profilerd; before=$(main_pid)
section upgrade; dpkg -i second.deb > /dev/null; [ $before != $(main_pid) ] && systemctl is-active profilerd
section upgraded; history 1h@phase=reloaded

section purge; dpkg --purge profilerd > /dev/null
ls -d /var/lib/profilerd /etc/profilerd /usr/bin/profilerd /etc/systemd/system/*/profilerd* 2>/dev/null; pidof profilerd
section journal; journalctl -u profilerd -u profilerd@job -o cat
"#;

#[test]
fn the_package_installs_records_survives_upgrades_and_purges() {
    let lab = Lab::default();
    lab.build("syscalls.c", FRAME_POINTERS);
    lab.run(
        r#"xtask dist --programs "$(dirname "$(command -v profilerd)")" --out "$PWD"; mv profilerd_*.deb first.deb
        tar --list --file profilerd-*.tar.gz | grep -qx usr/lib/systemd/system/profilerd@.service
        dpkg-deb --raw-extract first.deb next; sed -i '/^Version/s/$/+1/' next/DEBIAN/control; dpkg-deb -Znone --build next second.deb"#,
    );
    lab.run("mkdir root; cp -rL --parents /usr/bin/python3.11 /usr/lib/python3.11/{os.py,encodings} /usr/lib/*-gnu/libexpat.so.1 root");
    let guest = guest::boot_debian(&lab, "first.deb second.deb syscalls $W/split.py", SCRIPT);

    assert_eq!(guest.text("install"), "active\nenabled");
    // DAC_READ_SEARCH, SYS_PTRACE, SYS_ADMIN, SYSLOG, PERFMON, BPF and CHECKPOINT_RESTORE.
    let status = guest.text("status");
    assert!(
        !status.contains("Uid:\t0")
            && status.ends_with("CapEff:\t000001c400280004\nNoNewPrivs:\t1\nSeccomp:\t2"),
        "{status}"
    );
    assert_eq!(guest.text("ports"), "");
    for file in ["man1/profilerd.1.gz", "man1/profctl-diff.1.gz", "completions/profctl"] {
        assert!(guest.text("files").contains(file), "{}", guest.text("files"));
    }

    let stacks = |section| Folded::parse(guest.text(section));
    stacks("member").assert_at_least(80.0, |stack| {
        stack.calls().contains("main;read_zeroes") && stack.has("vfs_read_[k]")
    });
    stacks("python").assert_at_least(95.0, |stack| stack.has("serve (split.py)_[j]"));
    let refusal = guest.text("stranger");
    assert!(
        refusal.contains("group `profiler`") && refusal.contains("Permission denied"),
        "{refusal}"
    );
    assert!(guest.text("health").contains("199"), "{}", guest.text("health"));
    assert!(
        guest.text("bad-reload").contains("The old settings stay"),
        "{}",
        guest.text("bad-reload")
    );
    assert_eq!([guest.text("killed"), guest.text("upgrade")], ["active"; 2]);
    stacks("template").assert_at_least(100.0, |stack| stack.process == "private");
    assert!(stacks("stopped").total() > 300);
    assert_eq!(stacks("upgraded").total(), stacks("stopped").total());
    assert_eq!(guest.text("purge"), "");
}
