//! The real daemon on other kernels and on aarch64, where the kernel's settings may be changed.

mod beyond_time;
mod cgroups;
mod kernel_settings;
mod privileges;
mod resident;
mod runtimes;
mod stacks;
mod stalled_mount;
mod waiting;

use profiler_tests::guest::{self, Sections};
use profiler_tests::{FRAME_POINTERS, Lab, rig};

/// So that a program that the verifier rejects fails the test, and no other sampler takes over.
const ONLY_BPF: &str = "SAMPLER='--sampler bpf'\n";

/// Runs the tests of stacks and of waiting, and `more`.
fn boot(kernel: &str, has_bpf: bool, more: &[&str]) -> Sections {
    let lab = Lab::default();
    let is_arm = guest::is_arm(kernel);
    // Return addresses are signed wherever the processor can.
    let compiler =
        if is_arm { "aarch64-linux-gnu-gcc -mbranch-protection=standard" } else { "gcc" };
    let go_arch = if is_arm { "arm64" } else { "amd64" };
    // One of each kind of kernel is enough, and emulation is slow.
    let goes_beyond_time = has_bpf && kernel != "6.1-arm64";
    lab.run(&format!(
        "mkdir files; cd files
        for name in split deep libc calls signals brief syscalls filter scale waits become grow; do {compiler} -O2 -pthread {FRAME_POINTERS} -o $name $W/$name.c; done
        {compiler} -O2 -fomit-frame-pointer -o bare $W/calls.c
        GOARCH={go_arch} go build -ldflags='-s -w' -o leaves $W/leaves.go
        gcc -m32 -nostdlib -static -o spin32 $W/spin32.S
        cp $(find {}/{kernel} -name 'brd.ko*') .; [ -e brd.ko ] || unxz brd.ko.xz",
        rig().display()
    ));
    if goes_beyond_time {
        lab.run(&format!("cd files; {}", beyond_time::build(compiler, go_arch)));
    }
    let sampler = if has_bpf { ONLY_BPF } else { "" };
    let beyond = if goes_beyond_time { beyond_time::SCRIPT } else { "" };
    let script = [&[sampler, stacks::SCRIPT, waiting::SCRIPT, beyond], more].concat();
    let guest = guest::boot(&lab, kernel, "files/*", &script.concat());
    stacks::check(&guest, has_bpf);
    waiting::check(&guest, has_bpf);
    if goes_beyond_time {
        beyond_time::check(&lab, &guest, kernel.starts_with("6.12"));
    }
    guest
}

/// Also runs the perf sampler, whose rings are counted in pages.
fn boot_arm(kernel: &str, page_size: &str) {
    let script = "section page; grep -m1 KernelPageSize /proc/self/smaps
        SAMPLER='--sampler perf'; record plain -F 499 -- ./libc 1500";
    let guest = boot(kernel, true, &[script]);
    assert!(guest.text("page").ends_with(page_size), "{}", guest.text("page"));
    let sorting = guest.stacks("plain").only(|stack| stack.mentions("qsort"));
    sorting.assert_at_least(99.0, |stack| stack.calls().contains("main;sort;"));
}

#[test]
fn aarch64_linux_6_1() {
    boot_arm("6.1-arm64", " 4 kB");
}

#[test]
fn aarch64_linux_6_12_with_16_kib_pages() {
    boot_arm("6.12-arm64-16k", " 16 kB");
}

#[test]
fn linux_5_10() {
    let guest = boot("5.10-amd64", false, &[stacks::SCRIPT_32_BIT]);
    stacks::check_32_bit(&guest);
    let said = guest.text("split.log");
    assert!(
        said.contains("Sampling by perf events instead: BPF sampling needs Linux 5.17"),
        "{said}"
    );
}

#[test]
fn linux_6_1() {
    let guest =
        boot("6.1-amd64", true, &[stacks::SCRIPT_32_BIT, kernel_settings::SCRIPT, cgroups::SCRIPT]);
    stacks::check_32_bit(&guest);
    kernel_settings::check(&guest);
    cgroups::check(&guest);
}

#[test]
fn linux_6_12() {
    let guest = boot("6.12-amd64", true, &[resident::SCRIPT, privileges::SCRIPT]);
    resident::check(&guest);
    privileges::check(&guest);
}
