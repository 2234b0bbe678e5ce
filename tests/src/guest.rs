//! Boots another kernel under QEMU, and runs a script there.

use std::collections::HashMap;

use crate::{Folded, Lab, rig};

const SECTION: &str = "section() { echo; echo \"=== $1\"; }";
const BUSYBOX_SET_UP: &str = "#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
export PATH=/bin HOME=/root
# record NAME ARGUMENTS...: profilerd's words as NAME.log, and its stacks as NAME.
record() { name=$1; shift; rm -f out.folded; section $name.log; $AS profilerd $SAMPLER -o out.folded \"$@\" 2>&1; section $name; cat out.folded; }";
const SCRIPT_UNIT: &str = "[Service]
Type=oneshot
ExecStart=/bin/sh /script
StandardOutput=tty
TTYPath=/dev/ttyS0";

/// What a guest's script printed, by `section`.
pub struct Sections(HashMap<String, String>);

/// Boots BusyBox with our programs. `kernel` is a folder of the rig, and the script runs among
/// copies of the lab's `files`. What the lab has in a folder `root` is in the guest's root.
pub fn boot(lab: &Lab, kernel: &str, files: &str, script: &str) -> Sections {
    write_script(lab, BUSYBOX_SET_UP, script);
    let programs = if is_arm(kernel) {
        r#"aarch64-linux-gnu-strip -o root/bin/profilerd "$(dirname "$(command -v profilerd)")/../aarch64-unknown-linux-gnu/guest/profilerd"
        cp /usr/aarch64-linux-gnu/lib/{ld-linux-aarch64.so.1,libc.so.6,libm.so.6,libgcc_s.so.1} root/lib/"#
    } else {
        r#"for program in profilerd profctl; do strip -o root/bin/$program "$(command -v $program)"; done
        ldd root/bin/* root/work/* 2>/dev/null | grep -o '[[:space:]]/[^ :]*' | sort -u | xargs cp --parents -t root"#
    };
    lab.run(&format!(
        "mkdir -p root/{{bin,dev,lib,proc,sys,tmp,root,work}}
        install script root/init; cp {files} root/work/; cp {}/{kernel}/bin/busybox root/bin/
        {programs}
        (cd root; find . | cpio --quiet -o -H newc) > initrd",
        rig().display()
    ));
    run(lab, kernel, "-initrd initrd", "")
}

/// Boots Debian 12, with systemd and its own kernel.
pub fn boot_debian(lab: &Lab, files: &str, script: &str) -> Sections {
    write_script(lab, "exec 2>&1; export SYSTEMD_PAGER= SYSTEMD_COLORS=0 NO_COLOR=1", script);
    lab.write("script.service", SCRIPT_UNIT);
    lab.run(&format!(
        "mkdir -p root/work; tar --extract --file {}/debian.tar --directory root
        cp script root/; cp script.service root/etc/systemd/system/; cp {files} root/work/
        mke2fs -q -t ext4 -d root disk 1G",
        rig().display()
    ));
    let disk =
        "-drive file=disk,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=1";
    run(
        lab,
        "6.1-amd64",
        disk,
        "root=/dev/nvme0n1 rootwait rw systemd.unit=script.service systemd.show_status=0",
    )
}

pub fn is_arm(kernel: &str) -> bool {
    kernel.contains("arm64")
}

fn write_script(lab: &Lab, set_up: &str, script: &str) {
    lab.write("script", format!("{set_up}\n{SECTION}\ncd /work\n{script}\nsection dmesg; dmesg | cat; section end; sleep 1; poweroff -f\n"));
}

fn run(lab: &Lab, kernel: &str, devices: &str, parameters: &str) -> Sections {
    let rig = rig().display().to_string();
    // This processor authenticates pointers, by a method that is quick to emulate.
    let (machine, console) = match is_arm(kernel) {
        true => ("aarch64 -M virt -cpu max,pauth-impdef=on,sve=off,sme=off", "ttyAMA0"),
        false => ("x86_64", "ttyS0"),
    };
    let console = lab.attempt(&format!(
        "timeout 900 {rig}/qemu {machine} -accel tcg -smp 2 -m 1536 -nic none -display none -serial stdio -no-reboot {devices} \
            -kernel {rig}/{kernel}/boot/vmlinuz-* -append 'console={console} loglevel=1 panic=-1 no_timer_check {parameters}'"
    ));
    let text = console.stdout.replace('\r', "");
    eprintln!("{text}");
    let sections =
        text.split("\n=== ").map(|section| section.split_once('\n').unwrap_or((section, "")));
    let sections =
        Sections(sections.map(|(name, text)| (name.to_owned(), text.trim().to_owned())).collect());
    assert!(sections.0.contains_key("end"), "the guest did not finish: {}", console.stderr);
    let is_alarming = |line: &&str| {
        ["WARNING: CPU", "BUG:", "Oops", "Call Trace", "Call trace"]
            .iter()
            .any(|sign| line.contains(sign))
    };
    assert_eq!(
        sections.text("dmesg").lines().find(is_alarming),
        None,
        "{}",
        sections.text("dmesg")
    );
    sections
}

impl Sections {
    #[track_caller]
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).unwrap_or_else(|| panic!("no section {name}"))
    }

    /// The stacks that the script's `record NAME` wrote.
    #[track_caller]
    pub fn stacks(&self, name: &str) -> Folded {
        let log = self.text(&format!("{name}.log"));
        assert!(log.contains("Wrote "), "{name}: {log}");
        Folded::parse(self.text(name))
    }
}
