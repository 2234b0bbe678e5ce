//! A bad call gets one line with the cause and the fix, before anything is recorded.

use profiler_tests::Lab;

#[track_caller]
fn assert_refused(lab: &Lab, line: &str, status: i32, words: &[&str]) {
    let outcome = lab.attempt(line);
    let is_clear = outcome.stderr.lines().count() == 1
        && words.iter().all(|word| outcome.stderr.contains(word));
    assert!(
        outcome.status == status && outcome.stdout.is_empty() && is_clear,
        "{line}: {outcome:?}"
    );
    assert!(!lab.path("ran").exists(), "{line} ran its command");
}

#[test]
fn bad_calls_name_their_cause_and_fix() {
    let lab = Lab::default();
    lab.run("touch plain; echo 'frequency = 19\nfrequncy = 1' > typo.toml");
    lab.write("months.toml", "[retention]\nmax_age = '3m'");
    lab.write("comma.toml", "[retention]\nmax_size = '1,5 GB'");
    lab.write("appended.toml", "[labels]\nmetrics = '127.0.0.1:9464'");
    for (arguments, status, words) in [
        ("--pid 4194300", 125, &["no process 4194300", "pgrep"][..]),
        ("-F 0 -- touch ran", 125, &["from 1 to"]),
        ("-F 200000 -- touch ran", 125, &["frequency must be"]),
        (
            "-o missing/out.svg -- touch ran",
            125,
            &["cannot write", "missing/out.svg", "folder that exists"],
        ),
        ("-o /proc/out.svg -- touch ran", 125, &["cannot write"]),
        ("-o out.png -- touch ran", 125, &[".folded", ".svg"]),
        ("-o '%q{UNSET}.svg' -- touch ran", 125, &["UNSET", "not set"]),
        ("--store plain/store -- touch ran", 125, &["plain/store"]),
        ("--name 15m -- touch ran", 125, &["time range", "another name"]),
        ("--label function=x -- touch ran", 125, &["function", "another key"]),
        ("--config typo.toml -- touch ran", 125, &["typo.toml, line 2", "frequncy"]),
        ("--config months.toml -- touch ran", 125, &["max_age", "`m` means minutes"]),
        ("--config comma.toml -- touch ran", 125, &["line 2", "max_size = \"1.5 GB\""]),
        ("--config appended.toml -- touch ran", 125, &["`metrics` is a setting", "[labels]"]),
        ("-- no-such-program", 127, &["not found", "sudo -E"]),
        ("-- ./plain", 126, &["chmod +x"]),
    ] {
        assert_refused(&lab, &format!("profilerd {arguments}"), status, words);
    }
    assert!(!lab.path("store").exists(), "a refused call leaves no recording");
    assert_eq!(lab.attempt("profilerd --duration 10").status, 125);
}

#[test]
fn a_frequency_over_the_kernels_limit_names_the_setting() {
    let lab = Lab::default();
    let line = "echo 500 > limit; unshare --mount sh -ec 'mount --bind limit /proc/sys/kernel/perf_event_max_sample_rate; profilerd -F 501 -- touch ran'";
    assert_refused(&lab, line, 125, &["limit of 500", "kernel.perf_event_max_sample_rate"]);
}

#[test]
fn without_privilege_or_btf_the_bpf_sampler_says_what_it_lacks() {
    let lab = Lab::default();
    lab.run("chmod 777 .; cp \"$(command -v profilerd)\" .");
    assert_refused(
        &lab,
        "setpriv --reuid 1234 ./profilerd --sampler bpf -o out.svg -- touch ran",
        125,
        &["sudo profilerd"],
    );
    let line = "unshare --mount sh -ec 'mount -t tmpfs none /sys/kernel/btf; profilerd --sampler bpf -o out.svg -- touch ran'";
    assert_refused(&lab, line, 125, &["no BTF", "CONFIG_DEBUG_INFO_BTF"]);
}
