//! The always-on daemon, without systemd: its configuration, its health, and a store that fails.

use profiler_tests::clickhouse::free_addresses;
use profiler_tests::{FRAME_POINTERS, Folded, Lab, Running, wait_until};

fn samples(lab: &Lab, source: &str) -> u64 {
    Folded::parse(&lab.attempt(&format!("profctl folded {source}")).stdout).total()
}

/// A mount namespace in which the store has 2 MB.
struct SmallDisk<'a> {
    lab: &'a Lab,
    holder: Running,
}

impl<'a> SmallDisk<'a> {
    fn new(lab: &'a Lab) -> Self {
        let holder = lab.start(
            "unshare --mount sh -ec 'mkdir store; mount -t tmpfs -o size=2m none store; echo mounted; read line'",
        );
        holder.wait_for("mounted");
        Self { lab, holder }
    }

    fn inside(&self, line: &str) -> String {
        format!("nsenter --target {} --mount --wd {line}", self.holder.pid())
    }

    fn start(&self, line: &str) -> Running {
        self.lab.start(&self.inside(line))
    }

    fn run(&self, line: &str) -> String {
        self.lab.attempt(&self.inside(line)).stdout
    }
}

#[test]
fn a_service_samples_at_19_hz_unless_its_configuration_says_otherwise() {
    let lab = Lab::default();
    lab.write("config.toml", "comm = ['^no such name$']");
    assert!(lab.start_profilerd("--config config.toml").stop().stderr.contains("at 19 Hz"));
}

#[test]
fn windows_that_wait_for_a_full_disk_outlive_a_reload() {
    let lab = Lab::default();
    let name = format!("r{}", std::process::id());
    lab.build_as(&name, "brief.c", FRAME_POINTERS);
    lab.write("config.toml", format!("comm = ['^{name}$']\nwindow = '200ms'\nfrequency = 2999\n"));
    let disk = SmallDisk::new(&lab);
    let daemon = disk.start("profilerd --config config.toml");
    daemon.wait_for("Recording ");
    disk.run("dd if=/dev/zero of=store/ballast bs=4k");
    daemon.wait_for("Sampling goes on");
    lab.run(&format!("./{name} 1000"));
    daemon.signal(libc::SIGHUP);
    daemon.wait_for("Windows that wait are kept");
    disk.run("rm store/ballast");
    daemon.wait_for("can be written again");
    daemon.stop();
    let stored = Folded::parse(&disk.run("profctl folded 5m")).total();
    assert!(stored > 2850, "{stored} of 2,999 samples");
}

#[test]
fn a_reload_waits_for_no_symbolizer() {
    let lab = Lab::default();
    let (target, config) = lab.start_busy();
    lab.write("config.toml", &config);
    let daemon = lab.start_profilerd("--config config.toml -F 499");
    wait_until(|| daemon.said(), || samples(&lab, "5m") > 0);
    let [symbolizer] = daemon.children()[..] else { panic!("{}", daemon.said()) };
    // A new copy of the program gives the stopped symbolizer work.
    let name = lab.run(&format!("cat /proc/{}/comm", target.pid()));
    let name = name.trim();
    lab.run(&format!("kill -STOP {symbolizer}; mkdir new; cp {name} new; new/{name} 100"));
    lab.write("config.toml", format!("{config}[labels]\nphase = 'two'\n"));
    daemon.signal(libc::SIGHUP);
    wait_until(|| daemon.said(), || samples(&lab, "5m@phase=two") > 0);
    let state = lab.run(&format!("grep State /proc/{symbolizer}/status; kill -CONT {symbolizer}"));
    assert!(state.contains("stopped"), "{state}");
    daemon.stop();
}

#[test]
fn a_run_that_fails_while_the_disk_is_full_is_left_out() {
    let lab = Lab::default();
    lab.build("brief.c", FRAME_POINTERS);
    // The second of three runs fills the disk for a while, after its first windows are stored.
    lab.write(
        "run.sh",
        "echo >> runs; ./brief 400
        [ $(wc -l < runs) = 2 ] || exit 0
        dd if=/dev/zero of=store/ballast bs=4k 2> /dev/null
        (sleep 1.5; rm store/ballast) & exit 3",
    );
    let disk = SmallDisk::new(&lab);
    let recorder = disk.start("profilerd --name ab --repeat 3 --window 100ms -- sh run.sh").wait();
    assert_eq!(recorder.status, 3, "{}", recorder.stderr);
    let report = disk.run("profctl top ab --by run --format json");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    let mut runs: Vec<_> = report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["name"].as_str().unwrap())
        .collect();
    runs.sort_unstable();
    assert_eq!(runs, ["1", "3"], "{report}");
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
    let disk = SmallDisk::new(&lab);
    let daemon = disk.start("profilerd --config config.toml");
    daemon.wait_for("Recording ");
    let inside = |line: &str| disk.run(line);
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
    wait_until(|| get("metrics"), || metric("store_errors_total") >= 3.0);
    assert!(get("healthz").ends_with("503"));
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
