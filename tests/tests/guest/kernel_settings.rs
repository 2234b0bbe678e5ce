//! CPUs that go and come, hidden symbols, modules and BPF programs.

use profiler_tests::guest::Sections;

pub const SCRIPT: &str = r#"
cpu=/sys/devices/system/cpu/cpu1/online
echo 0 > $cpu
record offline -F 199 -- sh -c "echo 1 > $cpu; sleep 3; taskset 2 ./brief 2000"
record replugged -F 199 -- sh -c "echo 0 > $cpu; echo 1 > $cpu; sleep 5; taskset 2 ./brief 2000"

sysctl -qw kernel.kptr_restrict=2
record restricted -F 199 -- ./syscalls 2000
SAMPLER="--sampler perf" record hidden -F 199 -- ./syscalls 2000
sysctl -qw kernel.kptr_restrict=0

record module -F 499 --window 300ms -- sh -c './syscalls 300; sleep 2; insmod brd.ko; for n in $(seq 60); do dd if=/dev/zero of=/dev/ram0 bs=1M count=4 oflag=direct 2>/dev/null; done'
sysctl -qw net.core.bpf_jit_kallsyms=1
record bpf -F 997 --window 300ms -- sh -c './syscalls 300; sleep 1; ./filter 2000'
"#;

pub fn check(guest: &Sections) {
    for name in ["offline", "replugged"] {
        guest.stacks(name).of("brief").assert_at_least(70.0, |stack| stack.has("work"));
    }
    guest
        .stacks("restricted")
        .assert_at_least(50.0, |stack| stack.has("read_zeroes") && stack.has("vfs_read_[k]"));
    guest
        .stacks("hidden")
        .assert_at_least(50.0, |stack| stack.has("read_zeroes") && stack.has("[kernel]_[k]"));
    assert!(guest.text("hidden.log").contains("kptr_restrict"));
    guest.stacks("module").of("dd").assert_at_least(5.0, |stack| stack.has("brd_submit_bio_[k]"));
    // The kernel names a program after its tag, which is 16 hexadecimal digits.
    let is_program = |frame: &String| {
        let tag = frame.strip_prefix("bpf_prog_").and_then(|rest| rest.get(..16));
        tag.is_some_and(|tag| u64::from_str_radix(tag, 16).is_ok())
    };
    guest
        .stacks("bpf")
        .of("filter")
        .assert_at_least(10.0, |stack| stack.frames.iter().any(is_program));
}
