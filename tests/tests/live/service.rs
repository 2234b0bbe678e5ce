//! The always-on daemon, without systemd: its configuration, its health, and a store that fails.

use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{Folded, Lab, wait_until};

fn samples(lab: &Lab, source: &str) -> u64 {
    Folded::parse(&lab.attempt(&format!("profctl folded {source}")).stdout).total()
}

#[test]
fn sighup_applies_a_good_configuration_and_keeps_the_old_one_after_a_bad_one() {
    let lab = Lab::default();
    let (_target, config) = lab.start_busy();
    lab.write(
        "config.toml",
        format!("\u{feff}{config}[labels]\nphase = 'one'\n").replace('\n', "\r\n"),
    );
    // Without systemd it is often started so, with SIGHUP ignored.
    let daemon = lab.start("nohup profilerd --config config.toml");
    wait_until(|| daemon.said(), || samples(&lab, "5m@phase=one") > 0);

    lab.write("config.toml", "frequency = 'fast'");
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("The old settings stay");
    let [unused] = free_addresses();
    lab.write("config.toml", format!("{config}push = 'pyroscope://{unused}?credentials=absent'"));
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("absent");
    let so_far = samples(&lab, "5m@phase=one");
    wait_until(|| daemon.said(), || samples(&lab, "5m@phase=one") > so_far);
    assert_eq!(daemon.said().matches("Recording ").count(), 1, "{}", daemon.said());

    lab.write("config.toml", format!("{config}frequency = 199\n[labels]\nphase = 'two'\n"));
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("at 199 Hz");
    wait_until(|| daemon.said(), || samples(&lab, "5m@phase=two") > 0);
    assert!(lab.run("profctl status").contains("199"));
    daemon.stop();
}

#[test]
fn it_ends_although_it_may_not_kill_its_symbolizer() {
    let lab = Lab::default();
    let (_target, config) = lab.start_busy();
    lab.write("config.toml", config);
    let daemon = lab.start("setpriv --bounding-set -kill profilerd --config config.toml");
    wait_until(|| daemon.said(), || samples(&lab, "5m") > 0);
    let [symbolizer] = daemon.children()[..] else { panic!("{}", daemon.said()) };
    let status = lab.run(&format!("cat /proc/{symbolizer}/status"));
    assert!(!status.contains("Uid:\t0"), "{status}");
    daemon.stop();
}

#[test]
fn a_full_disk_is_logged_once_and_counted_and_writing_resumes() {
    let lab = Lab::default();
    let (_target, config) = lab.start_busy();
    let [address] = free_addresses();
    lab.write("config.toml", format!("{config}metrics = '{address}'\n"));
    let daemon = lab.start("unshare --mount sh -ec 'mkdir store; mount -t tmpfs -o size=2m none store; exec profilerd --config config.toml'");
    daemon.wait_for("Recording ");
    let inside = |line: &str| {
        lab.attempt(&format!("nsenter --target {} --mount --wd {line}", daemon.pid())).stdout
    };
    let get = |path| {
        lab.run(&format!("curl -s --noproxy '*' -w ' %{{http_code}}' http://{address}/{path}"))
    };
    let metric = |name: &str| {
        get("metrics")
            .lines()
            .find_map(|line| line.strip_prefix(&format!("profilerd_{name} "))?.parse::<f64>().ok())
            .unwrap()
    };
    wait_until(|| get("metrics"), || metric("samples_total") > 0.0);
    assert_eq!(get("healthz"), "ok\n 200");
    assert!(
        metric("memory_bytes") > 1e6
            && metric("store_bytes") > 0.0
            && metric("cpu_seconds_total") > 0.0
    );

    inside("dd if=/dev/zero of=store/ballast bs=4k");
    wait_until(|| daemon.said(), || metric("windows_waiting") >= 3.0);
    assert!(get("healthz").ends_with("503") && metric("store_errors_total") >= 3.0);
    inside("rm store/ballast");
    daemon.wait_for("can be written again");
    let taken = metric("samples_total");
    wait_until(
        || daemon.said(),
        || Folded::parse(&inside("profctl folded 5m")).total() as f64 >= taken,
    );
    assert_eq!(metric("lost_samples_total{reason=\"not-stored\"}"), 0.0);
    assert_eq!(daemon.stop().stderr.matches("Sampling goes on").count(), 1);
}
